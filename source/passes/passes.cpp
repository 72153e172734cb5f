#include "passes/passes.h"

namespace ombre {

#define OMBRE_PASS(name, earliest, latest) bool name(ir::Module&);
#include "passes/passes.def"

ir::ArrayRef<Pass> all_passes() {
  static const std::vector<Pass> passes = {
#define OMBRE_PASS(name, earliest, latest) {#name, name, ir::Form::earliest, ir::Form::latest},
#include "passes/passes.def"
  };
  return passes;
}

}  // namespace ombre
