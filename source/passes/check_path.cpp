#include "passes/check_path.h"

#include "analysis/ranges.h"
#include "ir/checks.h"
#include "ir/type_rules.h"

namespace ombre {

using namespace ir;

void check_path(Instruction& access) {
  if (!access.module().has_checks) return;
  Builder builder = Builder::before(access);
  const Type* type = access.operand(0)->type();
  for (Value* index : access.path()) {
    // A tape may be read where nothing was written.
    if (type->is_unsized()) return;
    if (!is_in_bounds(type, index)) add_index_check(builder, index, type->length, access.operand(0)->name);
    type = type_at(type, index);
  }
}

}  // namespace ombre
