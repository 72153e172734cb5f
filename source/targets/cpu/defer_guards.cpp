#include "targets/cpu/defer_guards.h"

#include "analysis/call_graph.h"
#include "analysis/value_flow.h"
#include "passes/rewrite.h"
#include "targets/strong_zeros.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// Whether a NaN in an operand of `user` either comes out as a NaN, or has no part in the outcome.
bool keeps_nans(const Instruction& user) {
  if (user.has(Reads | Writes)) {
    bool moves_or_adds = !user.has(Reads) || user.is(Op::Read) || user.is(Op::AtomicAdd) || user.is(Op::AtomicExchange);
    return moves_or_adds && isa<Global>(user.operand(0));
  }
  switch (user.op()) {
    case Op::Convert: return user.type()->is_float();
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Div:
    case Op::StrongMul:
    case Op::StrongDiv:
    case Op::Neg:
    case Op::Abs:
    case Op::Fma:
    case Op::Sqrt:
    case Op::Rsqrt:
    case Op::Hypot:
    case Op::Select:
    case Op::Construct:
    case Op::Splat:
    case Op::Sum:
    case Op::Swizzle:
    case Op::Extract:
    case Op::Insert:
    case Op::Length:
    case Op::WaveSum:
    case Op::WavePrefixSum:
    case Op::WaveRead:
    case Op::Loop:
    case Op::Yield:
    case Op::Call: return true;
    default: return false;
  }
}

/// Where a NaN can go from each value of a module, through calls and globals too.
class NanFlow {
 public:
  explicit NanFlow(Module& module) : calls_(module) {}

  /// The values that `sources` can pass a NaN to, and themselves.
  PointerSet spread(Values sources) {
    PointerSet reached;
    while (!sources.empty()) {
      Value* value = sources.back();
      sources.pop_back();
      if (!reached.insert(value)) continue;
      for (const Use* use : value->uses()) {
        if (!keeps_nans(*use->user())) {
          lost_at_.push_back(value);
          continue;
        }
        for_each_receiver(*use, [&](Value* receiver) {
          if (!receiver->type()->is_memory() && !receiver->type()->innermost()->is_float()) return;
          givers_[receiver].push_back(value);
          sources.push_back(receiver);
        });
      }
    }
    return reached;
  }

  /// Of the values that `spread` has reached, those from which a NaN can come to a use that may lose it.
  PointerSet exposed() const {
    PointerSet found;
    for (Values pending = lost_at_; !pending.empty();) {
      Value* value = pending.back();
      pending.pop_back();
      if (found.insert(value)) llvm::append_range(pending, givers_.get(value));
    }
    return found;
  }

 private:
  void for_each_receiver(const Use& use, llvm::function_ref<void(Value*)> visit) const {
    const Instruction& user = *use.user();
    if (user.is(Op::Call)) return visit(user.attributes.callee->parameters()[use.index()]);
    if (!is_return(user)) return for_each_dependent(use, visit);
    const Function& function = user.parent()->function();
    if (!calls_.is_reachable(function)) return;
    for (const Instruction* call : calls_.calls_to(function)) visit(call->result(use.index()));
  }

  CallGraph calls_;
  PointerMap<Values> givers_;
  Values lost_at_;
};

}  // namespace

PointerSet defer_guards(Module& module) {
  Values strong;
  bool may_run_twice = true;
  for (Function* function : callees_first(module)) {
    function->body().walk([&](Instruction& instruction) {
      if (is_strong(instruction.op())) strong.push_back(instruction.result());
      may_run_twice &= !instruction.is(Op::Foreign);
    });
  }
  NanFlow flow(module);
  flow.spread(strong);
  PointerSet exposed = flow.exposed();
  Values deferred;
  for (Value* result : strong) {
    if (may_run_twice && !exposed.contains(result)) {
      deferred.push_back(result);
    } else {
      Instruction& unguarded = *result->definition();
      Builder builder = Builder::before(unguarded);
      replace(unguarded, guard_zeros(builder, unguarded.op(), unguarded.operands(), ZeroTest::Exact));
    }
  }
  PointerSet reached = NanFlow(module).spread(deferred);
  PointerSet watched;
  for (const Global* global : module.globals()) {
    if (is_supplied_by_host(global->space()) && reached.contains(global)) watched.insert(global);
  }
  return watched;
}

}  // namespace ombre::cpu
