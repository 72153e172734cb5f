#pragma once

#include "ir/module.h"

namespace ombre {

/// Stops carrying an array whose updates nothing reads: each trip works on elements of its own, and the final array is
/// unused. The reverse of a loop that fills an array is of this kind, as it zeroes each cotangent that it has taken.
///
///   loop %n, %d0 (%i, %d) {                  loop %n (%i) {
///     %x = extract %d, %i              =>      %x = extract %d0, %i
///     yield true, (insert %d, 0, %i)           yield true
///   }                                        }
///
/// Requires: Form::Values.
bool drop_unread_updates(ir::Module& module);
/// As a `Rule`.
bool drop_unread_updates(ir::Instruction& instruction);

}  // namespace ombre
