#pragma once

#include "ir/instruction.h"

namespace ombre::autodiff {

/// Finds the one write, just before the barrier that precedes `reader`, that gives `tile` all that `reader` reads of
/// it. Doing that write again then brings the tile back, with nothing saved. Null if that cannot be shown.
///
/// Either the threads together write every element, or, as for the last batch of a list, thread `t` writes element `t`
/// if `t < n`, and `reader` reads at the index of a loop up to `n`. The write is then in an arm of that `if`.
ir::Instruction* find_staging_write(ir::Instruction& reader, const ir::Global& tile);

}  // namespace ombre::autodiff
