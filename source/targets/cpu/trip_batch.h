#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "analysis/uniformity.h"
#include "ir/loop.h"

namespace ombre::cpu {

/// Dear work that is the same in all lanes, and that follows from a loop's index alone, such as the sine of the angle
/// of each item of a shared list. The lanes can do it for many trips at once, a trip in each.
struct TripBatch {
  /// Takes a loop index and `inputs`, and gives the results of `replaced`. It may be called for trips that never come,
  /// so an index out of range must not be reported.
  ir::Function* function;
  ir::Values inputs;
  std::vector<ir::Instruction*> replaced;
  /// The buffers that the loop reads at an index that the batch knows. The function gives each index's bits too, as a
  /// float, so that the element can be prefetched.
  std::vector<std::pair<ir::Global*, ir::Value*>> prefetched;
};

/// Adds the batch's function to the module, if the loop has one. The loop stays as it is.
std::optional<TripBatch> make_trip_batch(ir::Loop loop, const Uniformity& uniformity);

}  // namespace ombre::cpu
