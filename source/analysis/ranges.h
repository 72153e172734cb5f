#pragma once

#include <cstdint>

#include "ir/module.h"

namespace ombre {

/// The integers from `least` to `greatest`, both included.
struct Range {
  int64_t least = INT64_MIN;
  int64_t greatest = INT64_MAX;

  bool contains(Range other) const { return least <= other.least && other.greatest <= greatest; }
  bool operator==(const Range&) const = default;
};

/// All values of a bool or integer kind. Either 64-bit kind gives the default range, which stands for "unknown".
Range full_range(ScalarKind kind);

/// Holds every component of a bool or integer value, wherever it is used.
///
/// It follows constants, loop indices, thread ids and arithmetic for a bounded number of steps, so it needs no cache
/// and is never stale.
Range range_of(const ir::Value* value);

/// How many of the lowest bits of an integer are surely zero. It looks only a few steps back.
int low_zero_bits(const ir::Value* value);

/// Whether `index` surely names a part of `aggregate`. Nothing is sure of an unsized array.
bool is_in_bounds(const ir::Type* aggregate, const ir::Value* index);

/// Whether that holds for the whole path of an instruction that `Indexes`.
bool is_in_bounds(const ir::Instruction& access);

}  // namespace ombre
