#pragma once

#include "autodiff/storage_policy.h"

namespace ombre::autodiff {

/// Spares an inner loop its second run, for the first few trips of the loop around it.
///
/// Saving every inner tape would take memory without bound, so the backward sweep runs the inner loop again for them.
/// But most outer loops are short, such as one over the batches of a list, and then a little memory saves a whole walk.
///
///   loop (%i) {                               loop (%i) {
///     loop (%j) { tape[%j] = %x }      =>       loop (%j) { if (%i < rows) kept[%i][%j] = %x }
///   }                                         }
///
/// The twin reads `kept` where that has a row, and otherwise runs the inner loop again for `tape`. `tapes` are results
/// of `inner`, each of which `twin` reads once.
void keep_first_tapes(ir::Loop inner, ir::Loop twin, const ir::Values& tapes, KeptRows rows, Replayer& replayer);

}  // namespace ombre::autodiff
