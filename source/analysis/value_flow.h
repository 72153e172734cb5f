// Where a number goes from one use of it, for the searches that follow a derivative forwards.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/module.h"

namespace ombre {

/// Visits the values of the same function that `use` may change smoothly, or the memory that it is written to. Nothing
/// follows from an index, a condition, a stepwise operation or `detach`, nor from a function's own `yield`. All results
/// of a call follow from each operand.
void for_each_dependent(const ir::Use& use, llvm::function_ref<void(ir::Value*)> visit);

/// Whether `to`, a dependent of an operand of `user`, holds a number's bits where the operand holds a number, or the
/// reverse. `from_bits` says that the operand is bits.
bool reinterprets(const ir::Instruction& user, const ir::Value& to, bool from_bits);

/// Whether it is memory, or else of the kind that holds bits, or of the kind that holds real numbers.
bool can_hold(const ir::Value& value, bool bits);

/// Whether a rule stands in for its body. Reverse mode can use either rule, and forward mode only its own.
bool has_rule(const ir::Function& function, bool is_reverse);

/// The function whose rule or body gives the derivative of `call`: its callee, or a primal substitute of that.
ir::Function& differentiated_callee(const ir::Instruction& call, bool is_reverse);

inline bool is_return(const ir::Instruction& user) { return user.is(ir::Op::Yield) && !user.parent()->parent(); }

}  // namespace ombre
