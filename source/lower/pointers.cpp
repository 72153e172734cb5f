#include "lower/pointers.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "ir/layout.h"
#include "lower/checks.h"

namespace ombre::lower {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

enum PointerField : uint8_t { PointerBuffer, PointerIndex, PointerIsSet };

/// `ir::Layout` gives a bool four bytes, and CUDA one.
const ir::Type* with_byte_bools(ir::Types& types, const ir::Type* type) {
  if (type->is_primitive()) return types.vector(packed_kind(type->scalar), type->width());
  if (type->is_matrix) return types.matrix(packed_kind(type->element->scalar), type->length, type->element->width());
  if (type->is_array()) return types.array(with_byte_bools(types, type->element), type->length);
  std::vector<ir::Field> fields = type->fields;
  for (ir::Field& field : fields) field.type = with_byte_bools(types, field.type);
  return types.structure(type->name, std::move(fields));
}

ir::Layout native_layout(const ir::Module& module) { return ir::Layout(ir::LayoutRules::Cuda, module.matrix_layout); }

Value* advance_address(ir::Builder& builder, Value* address, Value* count, uint64_t stride) {
  Value* bytes = builder.convert(count, ScalarKind::U64);
  if (stride != 1) bytes = builder.mul(bytes, builder.module().integer(address->type(), static_cast<int64_t>(stride)));
  return builder.add(address, bytes);
}

[[noreturn]] void fail_without_addresses(Location location, std::string_view what) {
  fail(location, "unsupported", fmt::format("{} is supported only in CUDA code for a native host", what),
       "use the buffer and an index");
}

}  // namespace

void refuse_pointer_parameter(Location location) {
  fail(location, "unsupported",
       "only a [CudaKernel] or a [CudaDeviceExport] can take a pointer or a tensor from its host",
       "run it with ombre.slangtorch or compile the whole file for CUDA; or else take a structured buffer");
}

Value* Pointers::native_memory(ScalarKind kind) {
  ir::Global*& memory = native_memories_[kind];
  if (!memory)
    memory = module_.add_global("memory", ir::Space::RWBuffer, module_.types.unsized(module_.types.scalar(kind)));
  return memory;
}

Place Pointers::native_place(ir::Builder& builder, const ir::Type* type, Value* address) {
  const ir::Type* packed = with_byte_bools(module_.types, type);
  const auto locate = [=](ir::Builder& at, const Values& path) {
    const ir::ByteAddress inside = native_layout(at.module()).address(packed, path);
    Value* found = address;
    for (const ir::ByteAddress::Term& term : inside.terms) found = advance_address(at, found, term.index, term.stride);
    return inside.offset == 0 ? found
                              : advance_address(at, found, at.module().u32(static_cast<int64_t>(inside.offset)), 1);
  };
  return Place::of_scalars(builder, {type, [this](ScalarKind kind) { return native_memory(kind); }, locate});
}

Place Pointers::element(ir::Builder& builder, const typed::Type& type, Value* source, Value* index) {
  if (source->type()->is_memory()) return Place::of_memory(builder, source).part(index).unwrapped(module_);
  if (matrix_layout_of(type.annotations)) {
    fail(blamed_, "unsupported", fmt::format("ombre does not support the matrix layout of '{}' here", type.name),
         "put the matrix in a struct, and the layout on its field");
  }
  const bool is_tensor = type.intrinsic == "tensor_data";
  const ir::Type* element = types_.stored(*type.element);
  if (types_.addressing == Addressing::Numbered) {
    fail(blamed_, "host-access", "a [TorchEntryPoint] function cannot reach the elements of a tensor",
         "do this in a [CudaKernel] function, and start that with '__dispatch_kernel'");
  }
  if (types_.addressing == Addressing::Native) {
    Value* address = source->type()->is_struct() ? builder.extract_at(source, 0) : source;
    const uint64_t stride = is_tensor ? 1 : native_layout(module_).size(with_byte_bools(module_.types, element));
    return native_place(builder, element, advance_address(builder, address, index, stride));
  }

  Value* buffer = builder.extract_at(source, PointerBuffer);
  Value* position = builder.extract_at(source, PointerIndex);
  Value* first = builder.add(position, builder.convert(index, ScalarKind::U32));
  if (!is_tensor) first = check_pointer_offset(builder, first, position, index);
  if (buffer->type()->element->element == element) return Place::of_memory(builder, buffer).part(first);
  const auto locate = [=](ir::Builder& at, const Values& path) {
    return path.empty() ? first : at.add(first, at.convert(path.front(), ScalarKind::U32));
  };
  return Place::of_scalars(builder, {element, [=](ScalarKind) { return buffer; }, locate});
}

Place Pointers::tensor_element(ir::Builder& builder, const typed::Type& view_type, Value* view, const Values& indices) {
  const typed::Type& data = *view_type.fields[TensorData].type;
  if (!types_.stored(*data.element)->is_primitive()) {
    fail(blamed_, "unsupported", fmt::format("a tensor cannot hold '{}'", data.element->name),
         "give it scalars or vectors");
  }
  // A sum that starts with the tensor's position ends with the constants, where the targets look for neighbours.
  Value* start = builder.extract_at(view, TensorData);
  Value* offset = start->type()->is_struct() ? builder.extract_at(start, PointerIndex) : nullptr;
  if (offset) start = builder.insert(start, module_.u32(0), {module_.i32(PointerIndex)});
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    Value* step = builder.mul(indices[axis], builder.extract(view, {module_.i32(TensorStrides), module_.i32(axis)}));
    offset = offset ? builder.add(offset, step) : step;
  }
  offset = check_tensor_indices(builder, offset, view, indices, types_.stored(*data.element)->width());
  return element(builder, data, start, offset);
}

Value* Pointers::address_of(ir::Builder& builder, const Place& place, const typed::Type& pointer_type) {
  const bool is_in_buffer =
      place.space == ir::Space::RWBuffer && place.components.size() <= 1 && !place.component_index;
  if (!is_in_buffer) {
    fail(blamed_, "unsupported", "a pointer can point only into a writable buffer or a tensor",
         "pass the variable as 'inout'");
  }
  if (types_.addressing == Addressing::Native) {
    if (!place.scalars) fail(blamed_, "unsupported", "a pointer cannot point to a parameter", "pass the pointer");
    return place.scalars->locate(builder, place.full_path(module_));
  }
  const ir::Type* type = types_.stored(pointer_type);
  const ir::Instruction* element = ir::defined_by(place.pointer(builder), Op::Element);
  const ir::Instruction* buffer = element ? ir::defined_by(element->operand(0), Op::Address) : nullptr;
  if (!buffer || buffer->operand(0)->type() != type->part(PointerBuffer))
    fail_without_addresses(blamed_, "a pointer to anything but a whole element of a buffer or a scalar of a tensor");
  return builder.construct(
      type, {buffer->operand(0), builder.convert(element->operand(1), ScalarKind::U32), module_.boolean(true)});
}

Value* Pointers::is_set(ir::Builder& builder, Value* pointer) {
  if (pointer->type()->is_struct()) return builder.extract_at(pointer, PointerIsSet);
  return builder.apply(Op::Ne, {pointer, module_.zero(pointer->type())});
}

Value* Pointers::cast(Value* from, const ir::Type* to) const {
  if (from->type() != to) fail_without_addresses(blamed_, "casting or comparing pointers");
  return from;
}

uint32_t Pointers::stride_unit(const typed::Type& data_type) const {
  return types_.addressing == Addressing::Native ? 1 : byte_size(packed_kind(data_type.element->scalar));
}

}  // namespace ombre::lower
