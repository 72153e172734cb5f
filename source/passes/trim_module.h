#pragma once

#include "ir/module.h"

namespace ombre {

/// Removes what only a view of the whole module shows to be needless: functions that nothing reaches, results that no
/// caller uses, parameters that are unused or always get the same constant, and the module's own globals that nothing
/// reads.
///
///   func @f(%x, %unused, %k) { ... }   =>   func @f(%x) { ... with 2 for %k }
///   call @f(%a, %b, 2)                      call @f(%a)
///
/// A function keeps its signature if it has or is a derivative rule, or if a derivative call names it.
///
/// Requires: Form::Values.
/// Ensures:  the globals that the host sees are all still there.
bool trim_module(ir::Module& module);

}  // namespace ombre
