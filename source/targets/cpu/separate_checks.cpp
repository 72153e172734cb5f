#include "targets/cpu/separate_checks.h"

#include "ir/builder.h"

namespace ombre::cpu {

using namespace ir;

void separate_checks(Module& module) {
  for (Function* function : module.functions()) {
    function->body().walk([](Instruction& checked) {
      if (!checked.is(Op::Checked)) return;
      Builder::before(checked).create(Op::Check, checked.operands(1), {}, checked.attributes);
      checked.replace_with({checked.operand(0)});
    });
  }
}

}  // namespace ombre::cpu
