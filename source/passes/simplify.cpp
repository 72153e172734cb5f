#include "passes/simplify.h"

namespace ombre {

bool simplify(ir::Function& function, Effects& effects) { return remove_dead_code(function, effects); }

bool simplify(ir::Function& function) {
  Effects effects;
  return simplify(function, effects);
}

bool simplify(ir::Module& module) {
  Effects effects;
  bool changed = false;
  for (ir::Function* function : module.functions()) changed |= simplify(*function, effects);
  return changed;
}

}  // namespace ombre
