#include "passes/scalarize.h"

#include "analysis/ranges.h"
#include "passes/check_path.h"
#include "passes/forward_parts.h"
#include "passes/remove_dead_code.h"
#include "passes/rewrite.h"
#include "passes/split_values.h"

namespace ombre {

using namespace ir;

namespace {

Value* component(Builder& builder, Instruction& instruction, size_t lane) {
  if (instruction.is(Op::Splat)) return instruction.operand(0);
  if (instruction.is(Op::Swizzle))
    return builder.extract_at(instruction.operand(0), instruction.attributes.literals[lane]);
  Values operands = instruction.operands();
  for (Value*& operand : operands) operand = builder.extract_at(operand, lane);
  Value* scalar = builder.value(instruction.op(), instruction.type()->element, operands);
  if (!instruction.result()->name.empty()) scalar->name = instruction.result()->name + "_" + "xyzw"[lane];
  return scalar;
}

Value* add_components(Builder& builder, Value* vector) {
  Value* sum = nullptr;
  for (Value* part : parts_of(builder, vector)) sum = sum ? builder.add(sum, part) : part;
  return sum;
}

bool indexes_vector(const Instruction& instruction) {
  if (!instruction.has(Indexes) || !instruction.operand(0)->type()->is_vector()) return false;
  return instruction.is(Op::Insert) || !isa<Constant>(instruction.operand(1)) || !is_in_bounds(instruction);
}

bool scalarize_instruction(Instruction& instruction) {
  if (indexes_vector(instruction)) {
    check_path(instruction);
    index_among_parts(instruction);
    return true;
  }
  Builder builder = Builder::before(instruction);
  if (instruction.is(Op::Sum)) return replace(instruction, add_components(builder, instruction.operand(0)));
  bool is_by_lane = is_elementwise(instruction.op()) || instruction.is(Op::Splat) || instruction.is(Op::Swizzle);
  if (!is_by_lane || !instruction.type()->is_vector()) return false;
  Values components;
  for (size_t lane = 0; lane < instruction.type()->length; ++lane) {
    components.push_back(component(builder, instruction, lane));
  }
  return replace(instruction, builder.construct(instruction.type(), components));
}

}  // namespace

bool scalarize(Module& module) {
  bool changed = split_passed_values(CallGraph(module), [](const Value* value) { return value->type()->is_vector(); });
  for (Function* function : module.functions()) {
    function->body().walk([&](Instruction& instruction) { changed |= scalarize_instruction(instruction); });
  }
  if (!changed) return false;
  rewrite(module, forward_parts);
  remove_dead_code(module);
  return true;
}

}  // namespace ombre
