#include "passes/expand_copies.h"

#include "passes/in_place/array_access.h"

namespace ombre {

using namespace ir;

bool expand_copies(Module& module) {
  bool changed = false;
  for (Function* function : module.functions()) {
    function->body().walk([&](Instruction& copy) {
      if (!copy.is(Op::Copy)) return;
      Builder builder = Builder::before(copy);
      in_place::transfer_elements(builder, Op::Write, accessed_address(copy), copy_source(copy));
      copy.erase();
      changed = true;
    });
  }
  return changed;
}

}  // namespace ombre
