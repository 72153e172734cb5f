#pragma once

#include "analysis/effects.h"
#include "ir/module.h"

namespace ombre {

/// Moves work that only one arm of a branch uses into that arm, so that it is skipped with it. Nothing moves into a
/// loop.
///
///   %y = exp %x                         if %c {
///   if %c { write @out, %y }      =>      %y = exp %x
///                                         write @out, %y
///                                       }
///
/// In a linearized function this takes tangents along, so the backward sweep skips their work too.
///
/// Requires: Form::Values.
bool sink_into_arms(ir::Module& module);
bool sink_into_arms(ir::Function& function, Effects& effects);

}  // namespace ombre
