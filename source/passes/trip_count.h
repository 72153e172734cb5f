#pragma once

#include "ir/builder.h"

namespace ombre {

/// The header `for (i = start; i comparison bound; i += step)`, on scalar integers of one type.
struct CountedRange {
  ir::Value* start;
  ir::Op comparison;
  ir::Value* bound;
  ir::Value* step;
};

/// Emits the number of times that the test passes, as an i32 that stops at `Loop::no_count`. Returns null, and emits
/// nothing, if there is no cheap way to be exact.
///
/// `i` may jump over the bound and wrap around. If `is_only_exit`, the test is taken to fail some time, and where
/// wrapping cannot be ruled out the emitted code checks for it and then counts step by step.
ir::Value* emit_trip_count(ir::Builder& builder, const CountedRange& range, bool is_only_exit);

}  // namespace ombre
