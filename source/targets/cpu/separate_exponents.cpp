#include "targets/cpu/separate_exponents.h"

#include "passes/rewrite.h"

namespace ombre::cpu {

using namespace ir;

namespace {

bool separate_choice(Instruction& power) {
  const Instruction* choice = power.is(Op::Pow) ? defined_by(power.operand(1), Op::Select) : nullptr;
  if (!choice || choice->operand(1) != power.module().real(power.type(), 1) || !isa<Constant>(choice->operand(2))) {
    return false;
  }
  Builder builder = Builder::before(power);
  Value* base = power.operand(0);
  return replace(power, builder.select(choice->operand(0), base, builder.apply(Op::Pow, {base, choice->operand(2)})));
}

}  // namespace

void separate_exponents(Module& module) { rewrite(module, separate_choice); }

}  // namespace ombre::cpu
