#include "analysis/ranges.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "ir/loop.h"

namespace ombre {

using namespace ir;

namespace {

constexpr int steps_per_query = 64;
constexpr int deepest_bit_search = 6;

Range join(Range a, Range b) { return {std::min(a.least, b.least), std::max(a.greatest, b.greatest)}; }

Range spanning(std::initializer_list<int64_t> values) { return {std::min(values), std::max(values)}; }

/// The least number of the form 2^n - 1 that is no less than `value`.
int64_t covering_mask(int64_t value) { return std::bit_ceil(static_cast<uint64_t>(value) + 1) - 1; }

Range product(Range a, Range b) {
  if (a.greatest > INT32_MAX && b.greatest > INT32_MAX) return {};
  if (std::max(a.greatest, b.greatest) > INT32_MAX && std::min(a.least, b.least) < 0) return {};
  return spanning({a.least * b.least, a.least * b.greatest, a.greatest * b.least, a.greatest * b.greatest});
}

Range quotient(Range a, Range b) {
  if (b.least < 0) return {};
  if (b.least == 0) return join(a, {0, 0});
  return spanning({a.least / b.least, a.least / b.greatest, a.greatest / b.least, a.greatest / b.greatest});
}

Range remainder(Range a, Range b) {
  int64_t limit = std::max({-b.least, b.greatest, int64_t{1}}) - 1;
  return {std::clamp<int64_t>(a.least, -limit, 0), std::clamp<int64_t>(a.greatest, 0, limit)};
}

/// As if nothing wrapped, for operands of at most 32 bits.
Range binary_range(Op op, Range a, Range b, int64_t bits) {
  bool is_plain_shift = Range{0, bits - 1}.contains(b);
  switch (op) {
    case Op::Add: return {a.least + b.least, a.greatest + b.greatest};
    case Op::Sub: return {a.least - b.greatest, a.greatest - b.least};
    case Op::Mul: return product(a, b);
    case Op::Div: return quotient(a, b);
    case Op::Rem: return remainder(a, b);
    case Op::Min: return {std::min(a.least, b.least), std::min(a.greatest, b.greatest)};
    case Op::Max: return {std::max(a.least, b.least), std::max(a.greatest, b.greatest)};
    case Op::And:
      if (a.least < 0 && b.least < 0) return {};
      return {0, std::min(a.least < 0 ? INT64_MAX : a.greatest, b.least < 0 ? INT64_MAX : b.greatest)};
    case Op::Or:
    case Op::Xor: return a.least < 0 || b.least < 0 ? Range{} : Range{0, covering_mask(a.greatest | b.greatest)};
    case Op::Shl: return is_plain_shift ? product(a, {int64_t{1} << b.least, int64_t{1} << b.greatest}) : Range{};
    case Op::Shr:
      if (!is_plain_shift) return join(a, {0, 0});
      return spanning({a.least >> b.least, a.least >> b.greatest, a.greatest >> b.least, a.greatest >> b.greatest});
    default: return {};
  }
}

Range constant_range(const Constant& constant) {
  if (constant.parts().empty()) return {constant.as_integer(), constant.as_integer()};
  Range range = constant_range(*constant.parts().front());
  for (const Constant* part : constant.parts().drop_front()) range = join(range, constant_range(*part));
  return range;
}

class RangeQuery {
 public:
  /// An array has the range of its elements.
  Range of(const Value* value) {
    const Type* type = value->type()->innermost();
    if (!type->is_primitive() || type->is_float()) return {};
    Range full = full_range(type->scalar);
    if (full == Range{} || --steps_left_ < 0) return full;
    Range range = unwrapped(value);
    return full.contains(range) ? range : full;
  }

 private:
  Range unwrapped(const Value* value) {
    if (const auto* constant = dyn_cast<Constant>(value)) return constant_range(*constant);
    if (value->definition()) return of_result(*value->definition(), value->index());
    Instruction* owner = value->region()->parent();
    if (!owner || !owner->is(Op::Loop) || value->index() != 0) return {};
    return {0, std::max<int64_t>(of(Loop(*owner).count()).greatest - 1, 0)};
  }

  Range of_operands(const Instruction& instruction, size_t first) {
    Range range = of(instruction.operand(first));
    for (size_t index = first + 1; index < instruction.operand_count(); ++index) {
      range = join(range, of(instruction.operand(index)));
    }
    return range;
  }

  Range of_yields(const Instruction& branch, size_t index) {
    std::optional<Range> range;
    for (Region* arm : branch.regions()) {
      Range yielded = of(arm->terminator().operand(index));
      range = join(range.value_or(yielded), yielded);
    }
    return *range;
  }

  Range of_result(Instruction& instruction, size_t index) {
    auto operand = [&](size_t position) { return of(instruction.operand(position)); };
    switch (instruction.op()) {
      case Op::Convert:
      case Op::Bitcast:
      case Op::Checked:
      case Op::Splat:
      case Op::Swizzle: return operand(0);
      case Op::Construct: return instruction.operand_count() ? of_operands(instruction, 0) : Range{};
      case Op::Select: return of_operands(instruction, 1);
      case Op::Extract: return of_extract(instruction);
      case Op::Neg: return binary_range(Op::Sub, {0, 0}, operand(0), 0);
      case Op::Abs: {
        Range range = operand(0);
        return {0, std::max(-range.least, range.greatest)};
      }
      case Op::CountBits: return {0, 32};
      case Op::If:
      case Op::Switch: return of_yields(instruction, index);
      case Op::Loop: return index == 0 ? Range{0, std::max<int64_t>(operand(0).greatest, 0)} : Range{};
      case Op::GroupThreadId: return of_thread_id(instruction.module().entry, std::nullopt);
      default: break;
    }
    bool is_arithmetic = is_elementwise(instruction.op()) && instruction.type()->is_integer();
    if (!is_arithmetic || instruction.operand_count() != 2) return {};
    // The second operand is most often the constant that decides, so it is asked while there are steps left.
    Range second = operand(1);
    return binary_range(instruction.op(), operand(0), second, 8 * byte_size(instruction.type()->scalar));
  }

  static Range of_thread_id(const EntryPoint& entry, std::optional<int64_t> axis) {
    if (!entry.function) return {};
    const auto& size = entry.group_size;
    return {0, int64_t{axis ? size[*axis] : *std::max_element(size.begin(), size.end())} - 1};
  }

  Range of_extract(const Instruction& extract) {
    const Value* aggregate = extract.operand(0);
    const Value* index = extract.operand(1);
    bool is_inside = extract.operand_count() == 2 && !aggregate->type()->is_unsized() &&
                     Range{0, int64_t{aggregate->type()->part_count()} - 1}.contains(of(index));
    if (!is_inside) return join(of(aggregate), {0, 0});
    if (defined_by(aggregate, Op::GroupThreadId)) return of_thread_id(extract.module().entry, constant_integer(index));
    return of(aggregate);
  }

  int steps_left_ = steps_per_query;
};

int low_zero_bits_within(const Value* value, int depth) {
  if (std::optional<int64_t> known = constant_integer(value)) return std::countr_zero(static_cast<uint64_t>(*known));
  const Instruction* source = value->definition();
  if (!source || depth == 0 || !value->type()->is_scalar() || !value->type()->is_integer()) return 0;
  auto operand = [&](size_t position) { return low_zero_bits_within(source->operand(position), depth - 1); };
  switch (source->op()) {
    case Op::Add:
    case Op::Sub:
    case Op::Or: return std::min(operand(0), operand(1));
    case Op::And: return std::max(operand(0), operand(1));
    case Op::Mul: return operand(0) + operand(1);
    case Op::Shl: {
      int64_t count = constant_integer(source->operand(1)).value_or(0) & (8 * byte_size(value->type()->scalar) - 1);
      return operand(0) + static_cast<int>(count);
    }
    case Op::Checked:
    case Op::Convert: return source->operand(0)->type()->is_integer() ? operand(0) : 0;
    default: return 0;
  }
}

}  // namespace

int low_zero_bits(const Value* value) { return low_zero_bits_within(value, deepest_bit_search); }

Range full_range(ScalarKind kind) {
  if (kind == ScalarKind::Bool) return {0, 1};
  if (byte_size(kind) == 8) return {};
  int64_t count = int64_t{1} << 8 * byte_size(kind);
  return is_signed(kind) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

Range range_of(const Value* value) { return RangeQuery().of(value); }

bool is_in_bounds(const Type* aggregate, const Value* index) {
  return !aggregate->is_unsized() && Range{0, int64_t{aggregate->part_count()} - 1}.contains(range_of(index));
}

bool is_in_bounds(const Instruction& access) {
  if (access.is(Op::Copy)) return false;
  const Type* type = access.operand(0)->type();
  if (type->is_memory() || type->is_pointer()) type = type->element;
  for (size_t position = access.path_start(); position < access.operand_count(); ++position) {
    Value* index = access.operand(position);
    if (!is_in_bounds(type, index)) return false;
    type = type_at(type, index);
  }
  return true;
}

}  // namespace ombre
