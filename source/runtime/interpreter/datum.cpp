#include "runtime/interpreter/datum.h"

#include <algorithm>

namespace ombre::runtime::interpreter {
namespace {

const Datum zero;

/// A negative index looks like a large one.
uint32_t index_limit(const ir::Type* type) { return type->is_unsized() ? INT32_MAX : type->part_count(); }

bool is_packed(const ir::Type* type) { return type->is_unsized() && type->element->is_primitive(); }

Parts& unshare(std::shared_ptr<Parts>& parts) {
  if (!parts) {
    parts = std::make_shared<Parts>();
  } else if (parts.use_count() > 1) {
    parts = std::make_shared<Parts>(*parts);
  }
  return *parts;
}

/// The lanes of a packed tape that a path names: those of an entry, or one of them.
struct LaneRun {
  size_t first;
  uint32_t count;
};

LaneRun lanes_at(const ir::Type* tape, Path path) {
  uint32_t width = tape->element->width();
  size_t start = size_t{path[0]} * width;
  return path.size() == 1 ? LaneRun{start, width} : LaneRun{start + path[1], 1};
}

std::optional<BadIndex> check_packed_path(const ir::Type* tape, Path path) {
  if (path[0] >= index_limit(tape)) return BadIndex{path[0], index_limit(tape)};
  if (path.size() > 1 && path[1] >= tape->element->width()) return BadIndex{path[1], tape->element->width()};
  return std::nullopt;
}

std::optional<BadIndex> read_packed(const Datum& tape, const ir::Type* type, Path path, Datum& part) {
  if (std::optional<BadIndex> fault = check_packed_path(type, path)) return fault;
  if (path[0] >= tape.length()) return std::nullopt;
  const Parts& parts = *tape.parts;
  auto [first, count] = lanes_at(type, path);
  for (uint32_t lane = 0; lane < count; ++lane) {
    part.lanes[lane] = parts.lanes[first + lane];
    if (first + lane < parts.nodes.size()) part.nodes[lane] = parts.nodes[first + lane];
  }
  return std::nullopt;
}

std::optional<BadIndex> write_packed(Datum& tape, const ir::Type* type, Path path, const Datum& part) {
  if (std::optional<BadIndex> fault = check_packed_path(type, path)) return fault;
  Parts& parts = unshare(tape.parts);
  parts.packed_count = std::max<size_t>(parts.packed_count, path[0] + 1);
  parts.lanes.resize(parts.packed_count * type->element->width());
  auto [first, count] = lanes_at(type, path);
  for (uint32_t lane = 0; lane < count; ++lane) {
    parts.lanes[first + lane] = part.lanes[lane];
    if (part.nodes[lane]) parts.nodes.resize(parts.lanes.size());
    if (first + lane < parts.nodes.size()) parts.nodes[first + lane] = part.nodes[lane];
  }
  return std::nullopt;
}

}  // namespace

const Datum& Datum::part(size_t index) const { return index < part_count() ? parts->items[index] : zero; }

std::vector<Datum>& Datum::own_parts(size_t count) {
  std::vector<Datum>& items = unshare(parts).items;
  if (items.size() < count) items.resize(count);
  return items;
}

std::optional<BadIndex> read_part(const Datum& whole, const ir::Type* type, Path path, Datum& part) {
  const Datum* place = &whole;
  for (; !path.empty(); path = path.drop_front()) {
    if (is_packed(type)) return read_packed(*place, type, path, part);
    uint32_t index = path.front();
    if (index >= index_limit(type)) return BadIndex{index, index_limit(type)};
    if (type->is_vector()) {
      part.copy_lane(0, *place, index);
      return std::nullopt;
    }
    place = &place->part(index);
    type = type->part(index);
  }
  part = *place;
  return std::nullopt;
}

std::optional<BadIndex> write_part(Datum& whole, const ir::Type* type, Path path, Datum part) {
  Datum* place = &whole;
  for (; !path.empty(); path = path.drop_front()) {
    if (is_packed(type)) return write_packed(*place, type, path, part);
    uint32_t index = path.front();
    if (index >= index_limit(type)) return BadIndex{index, index_limit(type)};
    if (type->is_vector()) {
      place->copy_lane(index, part, 0);
      return std::nullopt;
    }
    place = &place->own_parts(index + 1)[index];
    type = type->part(index);
  }
  *place = std::move(part);
  return std::nullopt;
}

Datum to_datum(const ir::Constant& constant) {
  Datum datum;
  ir::ArrayRef<ir::Constant*> parts = constant.parts();
  if (constant.type()->is_scalar()) datum.lanes[0] = to_scalar(constant).integer;
  for (size_t index = 0; index < parts.size(); ++index) {
    write_part(datum, constant.type(), {static_cast<uint32_t>(index)}, to_datum(*parts[index]));
  }
  return datum;
}

ir::Constant* to_constant(ir::Module& module, const Datum& datum, const ir::Type* type) {
  if (type->is_scalar()) return to_constant(module, datum.scalar(type->scalar));
  std::vector<ir::Constant*> parts(type->is_unsized() ? datum.length() : type->part_count());
  for (uint32_t index = 0; index < parts.size(); ++index) {
    Datum part;
    read_part(datum, type, {index}, part);
    parts[index] = to_constant(module, part, type->part(index));
  }
  return module.aggregate(type, std::move(parts));
}

}  // namespace ombre::runtime::interpreter
