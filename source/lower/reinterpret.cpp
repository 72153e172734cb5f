#include "lower/reinterpret.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "ir/layout.h"
#include "lower/numeric.h"

namespace ombre::lower {
namespace {

using namespace ir;

constexpr uint64_t max_bytes = 1 << 18;

void require_plain_data(const Type* type, Location location) {
  type = type->innermost();
  if (type->is_memory()) fail(location, "no-bytes", "a buffer or a texture cannot be treated as raw bytes");
  for (const Field& field : type->fields) require_plain_data(field.type, location);
}

/// Bytes, as 32-bit words that start as zero.
class Words {
 public:
  Words(Builder& builder, uint64_t size)
      : builder_(builder), module_(builder.module()), words_(round_up(size, 4) / 4, module_.u32(0)) {}

  void write(uint64_t offset, Value* scalar) {
    const uint32_t size = byte_size(scalar->type()->scalar);
    Value* bits = with_same_bits(scalar, unsigned_kind(size));
    Value* low = shift(Op::Shl, resize(bits, ScalarKind::U32), offset % 4 * 8);
    Value*& word = words_[offset / 4];
    word = is_zero(word) ? low : apply(Op::Or, word, low);
    if (size == 8) words_[offset / 4 + 1] = resize(shift(Op::Shr, bits, 32), ScalarKind::U32);
  }

  Value* read(uint64_t offset, ScalarKind kind) {
    const uint32_t size = byte_size(kind);
    Value* bits = resize(shift(Op::Shr, words_[offset / 4], offset % 4 * 8), unsigned_kind(size));
    if (size == 8) bits = apply(Op::Or, bits, shift(Op::Shl, resize(words_[offset / 4 + 1], ScalarKind::U64), 32));
    return with_same_bits(bits, kind);
  }

 private:
  Value* apply(Op op, Value* a, Value* b) { return apply_elementwise(builder_, op, a->type(), {a, b}); }
  Value* shift(Op op, Value* bits, int64_t count) {
    return count == 0 ? bits : apply(op, bits, module_.integer(bits->type(), count));
  }
  Value* resize(Value* bits, ScalarKind kind) { return convert(builder_, bits, module_.types.scalar(kind)); }

  Value* with_same_bits(Value* value, ScalarKind kind) {
    if (!is_float(kind) && !value->type()->is_float()) return resize(value, kind);
    return apply_elementwise(builder_, Op::Bitcast, module_.types.scalar(kind), {value});
  }

  Builder& builder_;
  Module& module_;
  Values words_;
};

}  // namespace

Value* reinterpret(Builder& builder, Value* value, const Type* type, bool must_keep_size) {
  const Type* from = value->type();
  if (from == type) return value;
  if (from->is_primitive() && type->is_primitive() && from->width() == type->width() &&
      byte_size(from->scalar) == byte_size(type->scalar) && !from->is_bool() && !type->is_bool()) {
    return apply_elementwise(builder, Op::Bitcast, type, {value});
  }
  require_plain_data(from, builder.location);
  require_plain_data(type, builder.location);
  const Layout layout;
  if (must_keep_size && layout.size(from) != layout.size(type)) {
    fail(builder.location, "size-mismatch",
         fmt::format("this casts {} bytes to a type of {}", layout.size(from), layout.size(type)),
         "'reinterpret' takes types of different sizes");
  }
  const uint64_t size = std::max(layout.size(from), layout.size(type));
  if (size > max_bytes) fail(builder.location, "limit", fmt::format("at most {} bytes can be cast at once", max_bytes));

  Words words(builder, size);
  Values scalars;
  append_scalars(builder, value, scalars);
  size_t next = 0;
  for (const Layout::ScalarPlace& place : layout.scalars(from)) words.write(place.offset, scalars[next++]);
  scalars.clear();
  for (const Layout::ScalarPlace& place : layout.scalars(type)) scalars.push_back(words.read(place.offset, place.kind));
  ArrayRef<Value*> rest = scalars;
  return take_scalars(builder, type, rest);
}

}  // namespace ombre::lower
