#pragma once

#include "ir/module.h"

namespace ombre {

struct InPlaceOptions {
  /// Whether a mapped kernel copies the arrays of its own element to local memory, or reads them where they are. A CPU
  /// gains by transposing them into SIMD lanes once; a GPU would pay with its stack.
  bool copies_mapped_arrays = true;
};

/// Gives each array value a place in local memory, so that updating an element does not copy the array.
///
///   %a1 = loop %n, %a0 (%i, %a) {           %a = allocate
///     yield true, (insert %a, %x, %i)  =>   loop %n (%i) { write %a, %x, %i }
///   }                                       %y = read %a, %j
///   %y = extract %a1, %j
///
/// An `insert`, a loop or a call takes over the storage of an array that nothing needs afterwards, and works on a copy
/// otherwise. A part of an array is read where it lies. Constant arrays become tables. Arrays whose lifetimes are
/// disjoint share their storage.
///
/// Requires: Form::Differentiated.
/// Ensures:  Form::InPlace. Only `copy` moves arrays. An array is allocated at the top of its function, and a tape at
///           the top of the innermost region that holds all its uses, so that it starts empty each time.
bool update_in_place(ir::Module& module, const InPlaceOptions& options);
bool update_in_place(ir::Module& module);

}  // namespace ombre
