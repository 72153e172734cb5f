// Where a number goes from one use of it, for the searches that follow a derivative forwards.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/module.h"

namespace ombre {

/// Visits the values of the same function that `use` may change smoothly, or the memory that it is written to. Nothing
/// follows from an index, a condition, a stepwise operation or `detach`, nor from a function's own `yield`. All results
/// of a call follow from each operand.
void for_each_dependent(const ir::Use& use, llvm::function_ref<void(ir::Value*)> visit);

inline bool is_return(const ir::Instruction& user) { return user.is(ir::Op::Yield) && !user.parent()->parent(); }

}  // namespace ombre
