#pragma once

#include "ir/module.h"

namespace ombre {

/// Makes a zero strong in the user's derivative rules, as it is in the code that autodiff writes. A product or a
/// quotient becomes a strong one if a factor or the dividend follows from a tangent or cotangent that the rule is
/// given.
///
///   func @log_backward(%x, %dy) {          func @log_backward(%x, %dy) {
///     %slope = div 1.0, %x           =>      %slope = div 1.0, %x
///     %dx = mul %dy, %slope                  %dx = strong_mul %dy, %slope
///
/// A function that the rule hands such a value to is copied first, since other callers need it as it is.
///
/// Requires and ensures: Form::StaticMemory.
bool strengthen_rules(ir::Module& module);

}  // namespace ombre
