#pragma once

#include "analysis/uniformity.h"
#include "ir/module.h"

namespace ombre::cpu {

/// Joins the tapes that one loop writes into a tape of records, so that a trip checks for room once and writes one run
/// of memory. Uniform tapes get a record of their own, which stays scalar.
///
///   write %cosines, %c, %i          write %record, %c, %i, 0
///   write %sines, %s, %i       =>   write %record, %s, %i, 1
///
/// Requires: Form::InPlace, with each `allocate` before the first use of its array in its region.
/// Ensures:  the same, except that local memory may hold structs.
void fuse_tapes(ir::Function& function, const LaneModel& model);

}  // namespace ombre::cpu
