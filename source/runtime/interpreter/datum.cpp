#include "runtime/interpreter/datum.h"

namespace ombre::runtime::interpreter {
namespace {

const Datum zero;

/// A negative index looks like a large one.
uint32_t index_limit(const ir::Type* type) { return type->is_unsized() ? INT32_MAX : type->part_count(); }

}  // namespace

const Datum& Datum::part(size_t index) const { return index < part_count() ? (*parts)[index] : zero; }

std::vector<Datum>& Datum::own_parts(size_t count) {
  if (!parts) {
    parts = std::make_shared<std::vector<Datum>>();
  } else if (parts.use_count() > 1) {
    parts = std::make_shared<std::vector<Datum>>(*parts);
  }
  if (parts->size() < count) parts->resize(count);
  return *parts;
}

std::optional<BadIndex> read_part(const Datum& whole, const ir::Type* type, Path path, Datum& part) {
  const Datum* place = &whole;
  for (uint32_t index : path) {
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
  for (uint32_t index : path) {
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
  std::vector<ir::Constant*> parts(type->is_unsized() ? datum.part_count() : type->part_count());
  for (uint32_t index = 0; index < parts.size(); ++index) {
    Datum part;
    read_part(datum, type, {index}, part);
    parts[index] = to_constant(module, part, type->part(index));
  }
  return module.aggregate(type, std::move(parts));
}

}  // namespace ombre::runtime::interpreter
