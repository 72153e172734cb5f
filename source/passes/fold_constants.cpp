#include "passes/fold_constants.h"

#include <array>

#include "analysis/ranges.h"
#include "ir/checks.h"
#include "ir/clone.h"
#include "ir/evaluate.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

/// Each folded `insert` makes a new constant, so filling a long array that way would cost the square of its length.
constexpr uint32_t max_folded_insert_length = 16;

Constant* component(Module& module, Value* primitive, size_t index) {
  auto* constant = cast<Constant>(primitive);
  return constant->type()->is_scalar() ? constant : module.part(constant, index);
}

Constant* fold_elementwise(const Instruction& instruction) {
  Module& module = instruction.module();
  const Type* type = instruction.type();
  std::vector<Constant*> parts;
  for (size_t lane = 0; lane < type->width(); ++lane) {
    std::array<Scalar, 3> operands;
    for (size_t index = 0; index < instruction.operand_count(); ++index) {
      operands[index] = to_scalar(*component(module, instruction.operand(index), lane));
    }
    Scalar result = evaluate(instruction.op(), type->scalar, {operands.data(), instruction.operand_count()});
    parts.push_back(to_constant(module, result));
  }
  return type->is_scalar() ? parts.front() : module.aggregate(type, std::move(parts));
}

Constant* fold_sum(Module& module, Value* vector) {
  Scalar sum = to_scalar(*component(module, vector, 0));
  for (size_t lane = 1; lane < vector->type()->width(); ++lane) {
    sum = evaluate(Op::Add, sum.kind, {sum, to_scalar(*component(module, vector, lane))});
  }
  return to_constant(module, sum);
}

/// `path` is constant and in range.
Constant* part_at(Module& module, Constant* aggregate, ArrayRef<Value*> path) {
  for (const Value* index : path) aggregate = module.part(aggregate, *constant_integer(index));
  return aggregate;
}

Constant* with_part(Module& module, Constant* aggregate, Constant* part, ArrayRef<Value*> path) {
  if (path.empty()) return part;
  const Type* type = aggregate->type();
  if (type->part_count() > max_folded_insert_length) return nullptr;
  std::vector<Constant*> parts;
  for (size_t index = 0; index < type->part_count(); ++index) parts.push_back(module.part(aggregate, index));
  Constant*& changed = parts[*constant_integer(path.front())];
  changed = with_part(module, changed, part, path.drop_front());
  return changed ? module.aggregate(type, std::move(parts)) : nullptr;
}

/// All operands are constants.
Value* fold(Instruction& instruction) {
  if (is_elementwise(instruction.op())) return fold_elementwise(instruction);
  Module& module = instruction.module();
  auto* first = cast<Constant>(instruction.operand(0));
  switch (instruction.op()) {
    case Op::Construct: return Builder::before(instruction).construct(instruction.type(), instruction.operands());
    case Op::Splat:
      if (!first->is_zero() && !instruction.type()->is_vector()) return nullptr;
      return Builder::before(instruction).splat(instruction.type(), first);
    case Op::Sum: return fold_sum(module, first);
    case Op::Swizzle: {
      std::vector<Constant*> parts;
      for (int64_t lane : instruction.attributes.literals) parts.push_back(module.part(first, lane));
      return module.aggregate(instruction.type(), std::move(parts));
    }
    case Op::Extract: return is_in_bounds(instruction) ? part_at(module, first, instruction.path()) : nullptr;
    case Op::Insert:
      if (!is_in_bounds(instruction)) return nullptr;
      return with_part(module, first, cast<Constant>(instruction.operand(1)), instruction.path());
    case Op::Detach:
    case Op::Lose: return first;
    default: return nullptr;
  }
}

bool has_constants_from(const Instruction& instruction, size_t first) {
  for (size_t index = first; index < instruction.operand_count(); ++index) {
    if (!isa<Constant>(instruction.operand(index))) return false;
  }
  return true;
}

Value* fold_read(const Instruction& read) {
  auto* table = dyn_cast<Global>(read.operand(0));
  if (!table || table->space() != Space::Table || !has_constants_from(read, 1) || !is_in_bounds(read)) return nullptr;
  return part_at(read.module(), table->initializer, read.path());
}

bool drop_if_it_holds(Instruction& check) {
  if (constant_integer(Check(check).holds()) != 1) return false;
  if (check.is(Op::Checked)) return replace(check, check.operand(0));
  check.erase();
  return true;
}

}  // namespace

bool fold_constants(Instruction& instruction) {
  if (instruction.has(Checks)) return drop_if_it_holds(instruction);
  if (instruction.is(Op::Read)) return replace(instruction, fold_read(instruction));
  if (instruction.operand_count() == 0 || !has_constants_from(instruction, 0)) return false;
  if (instruction.is(Op::Call) && instruction.attributes.callee->rules.is_builtin) {
    inline_call(instruction);
    return true;
  }
  return instruction.has(Pure) && replace(instruction, fold(instruction));
}

bool fold_constants(Module& module) { return rewrite(module, fold_constants); }

}  // namespace ombre
