#include "targets/gpu/pass_lane_masks.h"

#include <unordered_set>

#include "analysis/call_graph.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

/// With no `lanes`, the vote is among the whole wave.
Value* lanes_where(Builder& builder, Value* condition, Value* lanes) {
  Values operands = {condition};
  if (lanes) operands.push_back(lanes);
  Value* chosen =
      builder.extract_at(builder.value(Op::WaveBallot, builder.types().vector(ScalarKind::U32, 4), operands), 0);
  chosen->name = "lanes";
  return chosen;
}

class MaskPasser {
 public:
  explicit MaskPasser(Module& module) : module_(module) {}

  void run() {
    for (Function* function : callees_first(module_)) {
      Region& body = function->body();
      if (!mark(body)) continue;
      functions_.insert(function);
      Builder builder = Builder::before(body.front());
      Value* lanes = function == module_.entry.function ? lanes_where(builder, module_.boolean(true), nullptr)
                                                        : body.add_argument(module_.types.u32());
      lanes->name = "lanes";
      pass(body, lanes);
    }
  }

 private:
  /// Notes the instructions of `region` that need a mask, at any depth, and returns whether there are any.
  bool mark(Region& region) {
    bool has_any = false;
    for (Instruction& instruction : region) {
      bool needs_mask = (is_wave_operation(instruction.op()) && instruction.has(Convergent)) ||
                        functions_.contains(instruction.attributes.callee);
      for (Region* inner : instruction.regions()) needs_mask |= mark(*inner);
      if (needs_mask) marked_.insert(&instruction);
      has_any |= needs_mask;
    }
    return has_any;
  }

  void pass(Region& region, Value* lanes) {
    for (Instruction* instruction : region.instructions()) {
      if (!marked_.contains(instruction)) continue;
      if (instruction->is(Op::Loop)) {
        pass_into_loop(Loop(*instruction), lanes);
      } else if (instruction->has(Structured)) {
        pass_into_arms(*instruction, lanes);
      } else {
        instruction->add_operand(lanes);
      }
    }
  }

  Value* takes_arm(Builder& builder, const Instruction& branch, int64_t arm) {
    Value* selector = branch.operand(0);
    if (branch.is(Op::If)) return selector;
    Value* takes = module_.boolean(false);
    const std::vector<int64_t>& literals = branch.attributes.literals;
    for (size_t at = 0; at < literals.size(); at += 2) {
      if (literals[at + 1] != arm) continue;
      takes = builder.apply(
          Op::Or, {takes, builder.apply(Op::Eq, {selector, module_.integer(selector->type(), literals[at])})});
    }
    return takes;
  }

  /// The last arm has the lanes that no other takes.
  void pass_into_arms(Instruction& branch, Value* lanes) {
    Builder builder = Builder::before(branch);
    Value* rest = lanes;
    for (size_t arm = 0; arm + 1 < branch.regions().size(); ++arm) {
      Value* taken = lanes_where(builder, takes_arm(builder, branch, arm), lanes);
      rest = builder.apply(Op::Xor, {rest, taken});
      pass(branch.region(arm), taken);
    }
    pass(*branch.regions().back(), rest);
  }

  void pass_into_loop(Loop loop, Value* lanes) {
    Builder before = Builder::before(loop.instruction());
    size_t number = loop.add_carried(lanes_where(before, before.apply(Op::Gt, {loop.count(), module_.i32(0)}), lanes));
    Value* inside = loop.carried(number);
    inside->name = "lanes";
    Builder end = Builder::before(loop.body().terminator());
    Value* has_more = loop.instruction().attributes.is_reversed
                          ? end.apply(Op::Gt, {loop.index(), module_.i32(0)})
                          : end.apply(Op::Lt, {end.add(loop.index(), module_.i32(1)), loop.count()});
    loop.set_next(number, lanes_where(end, end.apply(Op::And, {loop.again(), has_more}), inside));
    pass(loop.body(), inside);
  }

  Module& module_;
  std::unordered_set<const Function*> functions_;
  std::unordered_set<const Instruction*> marked_;
};

}  // namespace

void pass_lane_masks(Module& module) { MaskPasser(module).run(); }

}  // namespace ombre::gpu
