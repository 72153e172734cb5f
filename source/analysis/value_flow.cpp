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

}  // namespace ombre
