#include "targets/gpu/call_guarded_helpers.h"

#include <map>
#include <tuple>

#include "passes/rewrite.h"
#include "targets/gpu/support.h"
#include "targets/strong_zeros.h"

namespace ombre::gpu {
namespace {

using namespace ir;

/// The product's only use, if that adds it to something, or takes it from something, in the same region.
const Use* use_in_sum(const Instruction& product) {
  if (!product.is(Op::StrongMul) || !product.result()->has_one_use()) return nullptr;
  const Use* use = product.result()->uses().front();
  bool is_term = use->user()->is(Op::Add) || (use->user()->is(Op::Sub) && use->index() == 1);
  return is_term && use->user()->parent() == product.parent() ? use : nullptr;
}

class GuardedHelpers {
 public:
  explicit GuardedHelpers(Target target) : test_(target == Target::Cuda ? ZeroTest::Exact : ZeroTest::Tiny) {}

  void replace_strong(Instruction& strong) {
    const Use* use = use_in_sum(strong);
    if (!use) return replace_with_call(strong, strong.op(), strong.operands());
    Instruction& sum = *use->user();
    Values operands = concat(strong.operands(), {sum.operand(1 - use->index())});
    if (sum.is(Op::Sub)) operands[0] = Builder::before(sum).neg(operands[0]);
    replace_with_call(sum, strong.op(), operands);
    strong.erase();
  }

 private:
  void replace_with_call(Instruction& instruction, Op op, const Values& operands) {
    const Type* type = instruction.type();
    Function*& helper = helpers_[{op, operands.size(), type}];
    if (!helper) {
      std::string stem(operands.size() == 3 ? "strong_mul_add" : info(op).name);
      helper = &instruction.module().add_function(stem + "_" + primitive_name(type), types_of(operands), {type});
      const Values& parameters = helper->parameters();
      for (Value* parameter : parameters) parameter->name = "abc"[parameter->index()];
      Builder inside(helper->body(), instruction.location);
      inside.yield({guard_zeros(inside, op, parameters, test_)});
    }
    replace(instruction, Builder::before(instruction).call(*helper, operands).result());
  }

  ZeroTest test_;
  std::map<std::tuple<Op, size_t, const Type*>, Function*> helpers_;
};

}  // namespace

void call_guarded_helpers(Module& module, Target target) {
  GuardedHelpers helpers(target);
  for (Instruction* instruction : all_instructions(module)) {
    if (is_strong(instruction->op())) helpers.replace_strong(*instruction);
  }
}

}  // namespace ombre::gpu
