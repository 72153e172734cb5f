#include "analysis/value_flow.h"

namespace ombre {

using namespace ir;

void for_each_dependent(const Use& use, llvm::function_ref<void(Value*)> visit) {
  Instruction& user = *use.user();
  size_t position = use.index();
  if (is_return(user)) return;
  if (user.is(Op::Yield) || user.is(Op::Loop)) {
    Instruction& control = user.is(Op::Yield) ? *user.parent()->parent() : user;
    if (control.is(Op::Loop) && position == 0) return;  // its count, or whether it goes on
    if (control.is(Op::Loop)) visit(control.region().argument(position));
    return visit(control.result(position));
  }
  if (user.has(Structured | Stepwise) || user.is(Op::Detach) || user.is(Op::Length)) return;
  if (user.has(Indexes) && position >= user.path_start()) return;
  if (user.has(Writes) && position != 0) return isa<Global>(user.operand(0)) ? visit(user.operand(0)) : void();
  for (Value* result : user.results()) visit(result);
}

bool reinterprets(const Instruction& user, const Value& to, bool from_bits) {
  if (auto* memory = dyn_cast<Global>(&to)) return memory->space() == Space::RWBytes && !from_bits;
  if (user.is(Op::AtomicAdd)) return from_bits && to.type()->is_float();
  if (user.is(Op::Bitcast)) return is_integer(to.type()->innermost()->scalar) != from_bits;
  return user.is(Op::PackHalf) || user.is(Op::UnpackHalf);
}

bool can_hold(const Value& value, bool bits) {
  if (value.type()->is_memory()) return true;
  ScalarKind kind = value.type()->innermost()->scalar;
  return bits ? is_integer(kind) : is_float(kind);
}

bool has_rule(const Function& function, bool is_reverse) {
  return function.rules.forward || (function.rules.backward && is_reverse);
}

Function& differentiated_callee(const Instruction& call, bool is_reverse) {
  Function* callee = call.attributes.callee;
  while (!call.attributes.is_passive && !has_rule(*callee, is_reverse) && callee->rules.substitute) {
    callee = callee->rules.substitute;
  }
  return *callee;
}

}  // namespace ombre
