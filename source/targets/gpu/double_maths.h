#pragma once

#include <map>

#include "ir/builder.h"

namespace ombre::gpu {

/// Writes the transcendental functions of 64-bit floats in IR, for targets that have only their arithmetic.
///
/// Each reduces its argument and sums a Taylor series. The error is about 1e-15 of the result, or of 1 near a root of
/// `sin` or `cos`, whose arguments must be below 1e6; that of `pow` grows with its result's logarithm.
class DoubleMaths {
 public:
  explicit DoubleMaths(ir::Module& module) : module_(module) {}

  /// A function of scalars for an op that is `Transcendental`. That of `pow` takes only positive bases.
  ir::Function& function(ir::Op op);

 private:
  ir::Module& module_;
  std::map<ir::Op, ir::Function*> functions_;
};

}  // namespace ombre::gpu
