#pragma once

#include "analysis/uniformity.h"
#include "ir/module.h"

namespace ombre::cpu {

/// Gives code a second version for when an index that might differ between lanes turns out not to.
///
/// The pixels of a packet mostly lie in one tile, and so walk one list. Knowing that turns gathers into scalar loads,
/// scatters into sums across lanes, and the work on each item of the list into scalar work. The index is found from
/// a loop whose count is read from a buffer. The rest of its region runs once for each value that many lanes share, and
/// as it was for the lanes that remain:
///
///                                  %done = loop 4 {
///                                    %shared = first_lane %tile
///   %count = read @counts, %tile       if (%tile == %shared) { if (many lanes) rest(%shared); break }
///   loop %count { ... }        =>  }
///                                  if (!%done) rest(%tile)
///
/// Requires and ensures: Form::InPlace.
void speculate_uniformity(ir::Function& function, const LaneModel& model, uint32_t lanes);

/// The index that it would choose, or null. Only the loops that no other loop holds count.
ir::Value* find_likely_shared_index(ir::Region& region, const Uniformity& uniformity);

}  // namespace ombre::cpu
