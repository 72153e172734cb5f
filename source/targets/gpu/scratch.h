#pragma once

#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Moves each tape of unknown length to a buffer that the host allocates, since a GPU's stack cannot grow. Autodiff
/// leaves such a tape only for a loop that it cannot replay.
///
/// A row of the buffer has one element of every tape, and a tape's handle becomes its number.
/// Word `w` of row `i` lies at `(i * row_words + w) * lanes + lane`, so that neighbouring invocations touch
/// neighbouring words. See `Scratch` for the header, and for what happens when the rows run out.
///
/// Returns the buffer, or null if there is no such tape, and sets `row_words`.
///
/// Requires and ensures: Form::InPlace, with no `copy`.
ir::Global* move_tapes_to_scratch(ir::Module& module, uint32_t& row_words);

}  // namespace ombre::gpu
