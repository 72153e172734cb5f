#pragma once

#include <map>

#include "ir/builder.h"
#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Writes maths functions of floats and doubles in IR, for SPIR-V and HLSL. Those targets have few functions of
/// doubles. Of floats they promise little: `sin` only from -pi to pi, `log` near 1 only to an absolute error, and so
/// on.
///
/// CUDA takes only `hypot` from here.
///
/// Each reduces its argument and sums a Taylor series. The error is a few units in the last place, but that of `pow`
/// grows with its exponent.
class ShaderMaths {
 public:
  ShaderMaths(ir::Module& module, Target target) : module_(module), target_(target) {}

  /// Whether the target's own form of an elementwise op on `kind` is missing or too rough.
  bool replaces(ir::Op op, ScalarKind kind) const;

  /// A function of scalars for an op that it replaces. That of `pow` takes only positive bases.
  ir::Function& function(ir::Op op, ScalarKind kind);

 private:
  ir::Module& module_;
  Target target_;
  std::map<std::pair<ir::Op, ScalarKind>, ir::Function*> functions_;
};

}  // namespace ombre::gpu
