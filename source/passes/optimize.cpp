#include "passes/optimize.h"

#include "passes/simplify.h"

namespace ombre {

bool optimize(ir::Module& module, OptimizeOptions) { return simplify(module); }

}  // namespace ombre
