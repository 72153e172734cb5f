// Refuses, before the work is done, derivatives whose code would grow past all bounds. docs/limits.md has the limits.
#pragma once

#include <vector>

#include "autodiff/dependence.h"

namespace ombre::autodiff {

/// Fails if the control flow of the function is such that its backward sweep would be far larger than it is.
void check_reversible_size(const Activity& activity);

/// Fails if `saved`, which `loop` has to put on tapes, holds too many tapes of inner loops.
void check_saved_tapes(const ir::Instruction& loop, const ir::Values& saved);

/// Each order of a derivative of a derivative multiplies the code, unless its terms vanish. So the order alone has no
/// limit, and this judges by the orders that are done what the rest would come to.
class OrderForecast {
 public:
  /// Records that `call` was expanded into `made`, while `outer_orders` other derivatives wait to be taken of it.
  void add(const ir::Instruction& call, size_t outer_orders, ir::ArrayRef<ir::Function*> made);

 private:
  /// The size of the code that was made, by the number of orders that waited.
  std::vector<double> sizes_;
};

}  // namespace ombre::autodiff
