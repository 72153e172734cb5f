#pragma once

#include <unordered_map>
#include <vector>

#include "ir/builder.h"

// Reverse mode through groupshared memory. A kernel that stages a tile has every thread read all of it, so saving what
// each thread reads would save the tile once for each thread. The backward sweep brings the tile back instead, and
// reads it again: by staging it anew where that is known to do (staging.h), and otherwise from one copy that the group
// saves, each thread a share.

namespace ombre::autodiff {

using Tiles = std::vector<ir::Global*>;
using TileReaders = std::unordered_map<const ir::Instruction*, Tiles>;

/// Finds the runs of code between barriers that read much of some tiles and do not write them, and wraps each in an
/// `if true`. Returns those tiles, which are among `written`, for each wrapper. The whole group reaches such a run, as
/// it reaches the barriers, and what a thread reads there cannot change under it without a data race.
TileReaders isolate_tile_readers(ir::Function& function, ir::ArrayRef<ir::Global*> written);

/// What one thread has to do to bring back its part of a tile: write `value` at `path`, if `condition` holds.
struct TileWrite {
  ir::Global* tile;
  ir::Value* condition;
  ir::Value* value;
  ir::Values path;
};

/// Reads this thread's share of `tiles`, just `before` an instruction that the whole group reaches.
std::vector<TileWrite> save_tiles(ir::Instruction& before, const Tiles& tiles);
/// The whole group must run it.
void restore_tiles(ir::Builder& builder, const std::vector<TileWrite>& writes);
/// The whole group must run it.
void clear_tiles(ir::Builder& builder, const Tiles& tiles);

}  // namespace ombre::autodiff
