#pragma once

#include "passes/in_place/array_access.h"
#include "passes/in_place/signature.h"

namespace ombre::in_place {

/// Clears the way for `StoragePlan`, with rewrites that keep arrays as values:
/// - a part of a constant array is read from a table;
/// - a call's result that is just its argument becomes that argument;
/// - a constant array that a callee reads is built once, outside any loop;
/// - an `extract` moves above the first update of its array where it can, so that the old array dies there.
void prepare(ir::Function& function, const Signatures& signatures, ConstantTables& tables);

}  // namespace ombre::in_place
