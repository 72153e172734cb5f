#include "targets/gpu/stored_form.h"

#include "targets/gpu/support.h"

namespace ombre::gpu {

using namespace ir;

namespace {

constexpr uint32_t register_bytes = 16;

/// `base + offset` as a u32, where a null `base` is zero.
Value* offset_from(Builder& builder, Value* base, uint64_t offset) {
  if (!base) return builder.module().u32(offset);
  return offset == 0 ? base : builder.add(base, builder.module().u32(offset));
}

Value* quotient(Builder& builder, Value* value, uint32_t divisor) {
  if (std::optional<int64_t> known = constant_integer(value)) return builder.module().u32(*known / divisor);
  return builder.div(value, builder.module().u32(divisor));
}

Value* remainder(Builder& builder, Value* value, uint32_t power_of_two) {
  if (std::optional<int64_t> known = constant_integer(value)) return builder.module().u32(*known % power_of_two);
  return builder.apply(Op::And, {value, builder.module().u32(power_of_two - 1)});
}

}  // namespace

ScalarKind bits_kind(ScalarKind kind) {
  switch (byte_size(kind)) {
    case 1: return ScalarKind::U8;
    case 2: return ScalarKind::U16;
    case 4: return ScalarKind::U32;
    default: return ScalarKind::U64;
  }
}

Storage::Storage(Module& module, const Type* contents, StoredForm form, LayoutRules rules, bool is_constant_buffer)
    : module_(module),
      contents_(contents),
      form_(form),
      layout_(rules, module.matrix_layout),
      is_constant_buffer_(is_constant_buffer),
      type_(form.is_words ? words_type() : outermost_type()) {}

const Type* Storage::words_type() const {
  Types& types = module_.types;
  if (!is_constant_buffer_)
    return types.unsized(types.scalar(form_.has_long_words ? ScalarKind::U64 : ScalarKind::U32));
  return types.array(types.vector(ScalarKind::U32, 4),
                     round_up(layout_.size(contents_), register_bytes) / register_bytes);
}

const Type* Storage::outermost_type() const {
  bool is_buffer = contents_->is_unsized() || form_.is_one_element;
  const Type* element = contents_->is_unsized() ? contents_->element : contents_;
  const Type* type = is_empty(element) ? module_.types.u32() : stored(element, {});
  if (form_.wraps_elements) {
    std::string name = element->is_vector() ? "packed_" + primitive_name(element) : "Element";
    type = module_.types.structure(name, {{"data", type}});
  }
  return is_buffer ? module_.types.unsized(type) : type;
}

const Type* Storage::stored_vector(ScalarKind kind, uint32_t width) const {
  if (kind == ScalarKind::Bool || (is_float(kind) && form_.floats_are_bits)) kind = bits_kind(kind);
  Types& types = module_.types;
  return form_.splits_vectors && width > 1 ? types.array(types.scalar(kind), width) : types.vector(kind, width);
}

const Type* Storage::stored(const Type* type, Layout::Order order) const {
  if (type->is_primitive()) return stored_vector(type->scalar, type->width());
  if (type->is_matrix && layout_.resolve(order) == MatrixLayout::ColumnMajor) {
    return module_.types.array(stored_vector(type->element->scalar, type->length), type->element->width());
  }
  if (type->is_array()) return module_.types.array(stored(type->element, order), type->length);
  std::vector<Field> fields;
  for (const Field& field : type->fields) {
    if (!is_empty(field.type)) fields.push_back({field.name, stored(field.type, field.matrix_layout)});
  }
  return module_.types.structure(type->name, std::move(fields));
}

std::vector<Cell> Storage::cells(Builder& builder, const Values& path) const {
  return form_.is_words ? word_cells(builder, path) : typed_cells(path);
}

std::vector<Cell> Storage::typed_cells(const Values& path) const {
  Values stored_path;
  const Type* type = contents_;
  ArrayRef<Value*> rest = path;
  auto step = [&] {
    type = type_at(type, rest.take_front());
    rest = rest.drop_front();
  };
  if (form_.is_one_element) stored_path.push_back(module_.i32(0));
  if (type->is_unsized()) {
    stored_path.push_back(rest.front());
    step();
  }
  if (form_.wraps_elements) stored_path.push_back(module_.i32(0));

  Layout::Order order;
  for (; !rest.empty() && !(type->is_matrix && layout_.resolve(order) == MatrixLayout::ColumnMajor); step()) {
    Value* index = rest.front();
    if (type->is_struct()) {
      auto field = type->fields.begin() + *constant_integer(index);
      order = field->matrix_layout;
      index = module_.i32(std::count_if(type->fields.begin(), field, [&](auto& each) { return !is_empty(each.type); }));
    }
    stored_path.push_back(index);
  }

  std::vector<Cell> cells;
  if (type->is_matrix) {
    Values row = type->length > 1 ? Values{rest[0]} : Values();
    if (rest.size() == 2) return {{concat(concat(stored_path, {rest[1]}), row)}};
    for (uint32_t column = 0; column < type->element->width(); ++column) {
      cells.push_back({concat(concat(stored_path, {module_.i32(column)}), row)});
    }
  } else if (type->is_vector() && form_.splits_vectors) {
    for (uint32_t index = 0; index < type->length; ++index)
      cells.push_back({concat(stored_path, {module_.i32(index)})});
  } else {
    cells.push_back({stored_path});
  }
  return cells;
}

Values Storage::word_path(Builder& builder, Value* base, uint64_t offset) const {
  Value* word = quotient(builder, offset_from(builder, base, offset), word_bytes());
  if (!is_constant_buffer_) return {word};
  return {quotient(builder, word, 4), remainder(builder, word, 4)};
}

std::vector<Cell> Storage::word_cells(Builder& builder, const Values& path) const {
  ByteAddress address = layout_.address(contents_, path);
  Value* base = nullptr;
  for (const ByteAddress::Term& term : address.terms) {
    Value* bytes = builder.mul(builder.convert(term.index, ScalarKind::U32), module_.u32(term.stride));
    base = base ? builder.add(base, bytes) : bytes;
  }
  std::vector<Cell> cells;
  uint32_t size = byte_size(address.type->scalar);
  for (uint32_t index = 0; index < address.type->width(); ++index) {
    uint64_t offset = address.offset + index * address.component_stride;
    Cell& cell = cells.emplace_back(Cell{word_path(builder, base, offset)});
    if (size > word_bytes()) cell.high_path = word_path(builder, base, offset + word_bytes());
    if (size < word_bytes()) {
      cell.shift = builder.mul(remainder(builder, offset_from(builder, base, offset), word_bytes()), module_.u32(8));
      cell.shift = builder.convert(cell.shift, type_->innermost()->scalar);
    }
  }
  return cells;
}

Value* Storage::length(Builder& builder, Value* stored_length) const {
  if (!form_.is_words) return stored_length;
  return builder.div(builder.mul(stored_length, module_.u32(word_bytes())), module_.u32(layout_.stride(contents_)));
}

}  // namespace ombre::gpu
