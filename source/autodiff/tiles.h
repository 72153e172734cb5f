#pragma once

#include <unordered_map>
#include <vector>

#include "ir/builder.h"

// Reverse mode through groupshared memory. A kernel that stages a tile has every thread read all of it, so saving what
// each thread reads would save the tile once for each thread. The group saves it once instead, each thread a share, and
// puts it back for the backward sweep to read again.

namespace ombre::autodiff {

using Tiles = std::vector<ir::Global*>;
using TileReaders = std::unordered_map<const ir::Instruction*, Tiles>;

/// Finds the runs of code between barriers that read much of some tiles and do not write them, and wraps each in an
/// `if true`. Returns those tiles, which are among `written`, for each wrapper. The whole group reaches such a run, as
/// it reaches the barriers, and what a thread reads there cannot change under it without a data race.
TileReaders isolate_tile_readers(ir::Function& function, ir::ArrayRef<ir::Global*> written);

/// This thread's share of the contents of `tiles`, just `before` an instruction. The whole group must run it.
ir::Values save_tiles(ir::Instruction& before, const Tiles& tiles);
/// Writes the shares back. The whole group must run it.
void restore_tiles(ir::Builder& builder, const Tiles& tiles, const ir::Values& shares);
/// The whole group must run it.
void clear_tiles(ir::Builder& builder, const Tiles& tiles);

}  // namespace ombre::autodiff
