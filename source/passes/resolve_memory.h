#pragma once

#include "ir/module.h"

namespace ombre {

/// Makes every access name its global, so that autodiff finds the shadow of each buffer and no target needs pointers.
///
///   func @get(%buffer, %i) { read %buffer, %i }    =>    func @get(%i) { read @weights, %i }
///   call @get(@weights, %i)                              call @get(%i)
///
/// A function is copied once for each set of globals that it is given. A handle that is chosen at run time becomes an
/// integer, and each access through it a `switch` over the globals that it may be. A zero handle reads zero.
///
/// Requires: Form::Flat.
/// Ensures:  Form::StaticMemory.
bool resolve_memory(ir::Module& module);

}  // namespace ombre
