#pragma once

#include "ir/module.h"

namespace ombre::cpu {

/// Unrolls the short counted loops whose trips are each one long chain of results, with little that links one trip to
/// the next. The processor cannot see far enough ahead to overlap such trips, but `order_instructions` can.
///
/// Requires: Form::Differentiated, scalarized. It leaves code for `simplify` to clean up.
void overlap_trips(ir::Module& module);

}  // namespace ombre::cpu
