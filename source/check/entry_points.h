// The rules for a function that the host starts.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// The stage that `[shader(...)]` names; "compute" if there is only `[numthreads]`; else empty.
std::string declared_stage(Checker& c, Function& function);

/// Checks the parameters, the result and their semantics for that stage.
void check_entry_point(Checker& c, const Callee& callee, std::string_view stage);

}  // namespace ombre::check
