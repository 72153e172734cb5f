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

/// Where Slang puts the scalars of a value that is treated as bytes. Each is aligned to its size, and a struct to its
/// largest, as in C. But nothing pads the end of a struct or an array, so the next field may start there.
class BytePlan {
 public:
  /// With no `default_order`, all matrices go by rows, whatever their fields say.
  BytePlan(const Type* type, std::optional<MatrixLayout> order, std::optional<MatrixLayout> default_order)
      : default_order_(default_order) {
    add(type, order);
  }

  uint64_t size = 0;
  /// In the order of the source: a matrix's go row by row.
  std::vector<Layout::ScalarPlace> scalars;

 private:
  void add(const Type* type, std::optional<MatrixLayout> order) {
    size = round_up(size, aligned_.alignment(type));
    if (type->is_scalar()) {
      scalars.push_back({size, type->scalar});
      size += byte_size(type->scalar);
    } else if (type->is_matrix) {
      const MatrixLayout stored = default_order_ ? order.value_or(*default_order_) : MatrixLayout::RowMajor;
      for (const auto& [offset, kind] : aligned_.scalars(type, stored)) scalars.push_back({size + offset, kind});
      size += aligned_.size(type);
    } else {
      for (uint32_t i = 0; i < type->part_count(); ++i) {
        add(type->part(i), type->is_struct() ? type->fields[i].matrix_layout : order);
      }
    }
  }

  std::optional<MatrixLayout> default_order_;
  Layout aligned_;
};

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

Value* reinterpret(Builder& builder, Value* value, const Type* type, const ByteCast& cast) {
  const Type* from = value->type();
  if (from == type && cast.from_order == cast.to_order) return value;
  if (from->is_primitive() && type->is_primitive() && from->width() == type->width() &&
      byte_size(from->scalar) == byte_size(type->scalar) && !from->is_bool() && !type->is_bool()) {
    return apply_elementwise(builder, Op::Bitcast, type, {value});
  }
  require_plain_data(from, builder.location);
  require_plain_data(type, builder.location);
  if (const Layout padded; std::max(padded.size(from), padded.size(type)) > max_bytes) {
    fail(builder.location, "limit", fmt::format("at most {} bytes can be cast at once", max_bytes));
  }
  const auto default_order = cast.is_bit_cast ? std::nullopt : std::optional(builder.module().matrix_layout);
  const BytePlan source(from, cast.from_order, default_order), result(type, cast.to_order, default_order);
  if (cast.is_bit_cast && source.size != result.size) {
    fail(builder.location, "size-mismatch",
         fmt::format("this casts {} bytes to a type of {}", source.size, result.size),
         "'reinterpret' takes types of different sizes");
  }

  Words words(builder, std::max(source.size, result.size));
  Values scalars;
  append_scalars(builder, value, scalars);
  size_t next = 0;
  for (const Layout::ScalarPlace& place : source.scalars) words.write(place.offset, scalars[next++]);
  scalars.clear();
  for (const Layout::ScalarPlace& place : result.scalars) scalars.push_back(words.read(place.offset, place.kind));
  ArrayRef<Value*> rest = scalars;
  return take_scalars(builder, type, rest);
}

bool has_gaps(const Type* type) {
  if (type->innermost()->is_primitive()) return false;
  uint64_t used = 0;
  for (const Layout::ScalarPlace& place : BytePlan(type, {}, {}).scalars) used += byte_size(place.kind);
  return used != Layout().size(type);
}

Value* used_bytes(Module& module, const Type* type, const Type* words) {
  std::vector<int64_t> masks(words->length);
  for (const Layout::ScalarPlace& place : BytePlan(type, {}, {}).scalars) {
    for (uint64_t at = place.offset; at < place.offset + byte_size(place.kind); ++at) masks[at / 4] |= 1 << at % 4;
  }
  std::vector<Constant*> parts;
  for (const int64_t mask : masks) parts.push_back(module.u32(mask));
  return module.aggregate(words, std::move(parts));
}

}  // namespace ombre::lower
