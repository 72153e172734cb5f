#include "runtime/interpreter/host_memory.h"

#include <bit>
#include <cstring>
#include <utility>

#include "ir/layout.h"

namespace ombre::runtime::interpreter {
namespace {

static_assert(std::endian::native == std::endian::little, "a scalar is copied as the low bytes of a u64");

const ir::Type* with_f64(ir::Types& types, const ir::Type* type) {
  if (type->is_primitive()) return type->is_float() ? types.vector(ScalarKind::F64, type->width()) : type;
  if (type->is_struct()) {
    std::vector<ir::Field> fields = type->fields;
    for (ir::Field& field : fields) field.type = with_f64(types, field.type);
    return types.structure(type->name, std::move(fields));
  }
  const ir::Type* element = with_f64(types, type->element);
  if (type->is_matrix) return types.matrix(element->scalar, type->length, element->width());
  return type->is_array() ? types.array(element, type->length) : types.unsized(element);
}

HostShape shape_of(const ir::Layout& layout, const ir::Type* type, ir::Layout::Order order) {
  HostShape shape{.type = type, .size = layout.size(type, order)};
  for (size_t index = 0; index < type->fields.size(); ++index) {
    const ir::Field& field = type->fields[index];
    shape.parts.push_back({layout.field_offset(type, index), shape_of(layout, field.type, field.matrix_layout)});
  }
  if (!type->element) return shape;
  shape.stride = layout.stride(type, order);
  shape.parts.push_back({0, shape_of(layout, type->element, order)});
  if (type->is_matrix) shape.parts.front().shape.stride = layout.column_stride(type, order);
  return shape;
}

}  // namespace

HostShape host_shape(ir::Module& module, const ir::Type* contents, ir::Precision precision) {
  if (precision == ir::Precision::Float64) contents = with_f64(module.types, contents);
  return shape_of(ir::Layout(ir::LayoutRules::C, module.matrix_layout), contents, std::nullopt);
}

HostMemory::Place HostMemory::Place::part(uint32_t index) const {
  const HostShape::Part& found = shape->parts[shape->type->is_struct() ? index : 0];
  return {&found.shape, offset + found.offset + index * shape->stride};
}

std::optional<BadIndex> HostMemory::follow(Path path, Place& place) const {
  place = {shape_, 0};
  for (uint32_t index : path) {
    uint64_t limit = place.shape->type->part_count();
    if (place.shape == shape_ && shape_->type->is_unsized()) limit = shape_->stride ? length() : UINT64_MAX;
    if (index >= limit) return BadIndex{index, limit};
    place = place.part(index);
  }
  return std::nullopt;
}

std::optional<BadIndex> HostMemory::read(Path path, Datum& value) const {
  Place place;
  if (std::optional<BadIndex> fault = follow(path, place)) return fault;
  load(place, value);
  return std::nullopt;
}

std::optional<BadIndex> HostMemory::write(Path path, const Datum& value) {
  Place place;
  if (std::optional<BadIndex> fault = follow(path, place)) return fault;
  for_each_scalar(place, value, [&](uint64_t offset, ir::Scalar scalar, NodeId node) {
    store_scalar(offset, scalar);
    if (trace_) trace_->write({number_, offset}, node);
  });
  return std::nullopt;
}

std::optional<BadIndex> HostMemory::accumulate(Path path, const Datum& value) {
  Place place;
  if (std::optional<BadIndex> fault = follow(path, place)) return fault;
  for_each_scalar(place, value, [&](uint64_t offset, ir::Scalar term, NodeId node) {
    if (!is_float(term.kind)) return;
    if (node && !trace_->written().contains({number_, offset})) trace_->write({number_, offset}, node);
    sum_at(offset, term.kind) += term.real;
  });
  return std::nullopt;
}

void HostMemory::set_aside_if_busy(Path path) {
  Place place;
  if (trace_ || follow(path, place) || place.shape->type->scalar != ScalarKind::F32) return;
  additions_.resize(argument_.bytes / sizeof(float));
  for (uint32_t lane = 0; lane < place.shape->type->width(); ++lane) {
    uint64_t offset = place.offset + lane * place.shape->stride;
    if (++additions_[offset / sizeof(float)] != 0) continue;
    sum_at(offset, ScalarKind::F32) += load_scalar(offset, ScalarKind::F32).real;
    store_scalar(offset, ir::make_real(ScalarKind::F32, 0));
  }
}

void HostMemory::give_back(Path path) {
  Place place;
  if (trace_ || follow(path, place) || place.shape->type->scalar != ScalarKind::F32) return;
  for (uint32_t lane = 0; lane < place.shape->type->width(); ++lane) {
    uint64_t offset = place.offset + lane * place.shape->stride;
    double part = std::exchange(sum_at(offset, ScalarKind::F32), 0);
    if (part != 0)
      store_scalar(offset, ir::make_real(ScalarKind::F32, load_scalar(offset, ScalarKind::F32).real + part));
  }
}

double& HostMemory::sum_at(uint64_t offset, ScalarKind kind) {
  std::vector<double>& sums = sums_[kind];
  sums.resize(argument_.bytes / byte_size(kind));
  return sums[offset / byte_size(kind)];
}

void HostMemory::finish() {
  for (const auto& [kind, sums] : sums_) {
    for (size_t index = 0; index < sums.size(); ++index) {
      if (sums[index] == 0) continue;
      uint64_t offset = index * byte_size(kind);
      store_scalar(offset, ir::make_real(kind, load_scalar(offset, kind).real + sums[index]));
    }
  }
}

void HostMemory::load(Place place, Datum& value) const {
  const ir::Type* type = place.shape->type;
  if (type->is_primitive()) {
    for (uint32_t lane = 0; lane < type->width(); ++lane) {
      uint64_t offset = place.offset + lane * place.shape->stride;
      value.lanes[lane] = load_scalar(offset, type->scalar).integer;
      if (trace_) value.nodes[lane] = trace_->read({number_, offset}, value.scalar(type->scalar, lane));
    }
    return;
  }
  std::vector<Datum>& parts = value.own_parts(type->part_count());
  for (uint32_t index = 0; index < parts.size(); ++index) load(place.part(index), parts[index]);
}

void HostMemory::for_each_scalar(Place place, const Datum& value, ScalarVisitor visit) {
  const ir::Type* type = place.shape->type;
  if (type->is_primitive()) {
    for (uint32_t lane = 0; lane < type->width(); ++lane) {
      visit(place.offset + lane * place.shape->stride, value.scalar(type->scalar, lane), value.nodes[lane]);
    }
    return;
  }
  for (uint32_t index = 0; index < type->part_count(); ++index) {
    for_each_scalar(place.part(index), value.part(index), visit);
  }
}

ir::Scalar HostMemory::load_scalar(uint64_t offset, ScalarKind kind) const {
  ir::Scalar bits{ScalarKind::U64, {0}};
  std::memcpy(&bits.integer, static_cast<const char*>(argument_.data) + offset, byte_size(kind));
  return evaluate(ir::Op::Bitcast, kind, {bits});
}

void HostMemory::store_scalar(uint64_t offset, ir::Scalar value) {
  int64_t bits = evaluate(ir::Op::Bitcast, ScalarKind::U64, {value}).integer;
  std::memcpy(static_cast<char*>(argument_.data) + offset, &bits, byte_size(value.kind));
}

}  // namespace ombre::runtime::interpreter
