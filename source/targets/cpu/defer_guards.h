#pragma once

#include "base/pointer_map.h"
#include "ir/module.h"

namespace ombre::cpu {

/// Decides which strong products and quotients may first be tried as plain ones.
///
/// A plain op gives what the strong one does, or else a NaN. Most arithmetic passes a NaN on, so if none reaches the
/// host's memory, every result is right; and if one does, the runtime runs the kernel again with its guards. That fails
/// where a NaN could be lost on the way, or steer the kernel: in a comparison, `min`, a conversion to an integer, a
/// `print`. The strong ops that lead to such a use get their guards here. So do all, in a kernel that cannot run twice.
///
///   %a = strong_mul %dx, %s            %a = mul (select ...), (select ...)
///   %c = lt %a, 0.0              =>    %c = lt %a, 0.0
///   %b = strong_mul %dy, %s            %b = strong_mul %dy, %s
///   write @out, %b, %i                 write @out, %b, %i                     // @out is returned
///
/// Returns the globals in which the remaining strong ops could leave a NaN.
///
/// Requires: Form::Differentiated or later.
PointerSet defer_guards(ir::Module& module);

}  // namespace ombre::cpu
