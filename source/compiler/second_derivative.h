#pragma once

#include <vector>

#include "autodiff/differentiate.h"
#include "compiler/host_interface.h"

// A second derivative is forward mode over a first one of either mode. The inputs are *varied* along a direction, and
// the kernel gives the rate at which the first derivative changes, while its own tangents or cotangents stay fixed.

namespace ombre {

/// Gives the memory of a kernel the shadows of the outer derivative, and adds their slots: a `Role::Variation` for each
/// input that `varied` flags and that lacks one, and a `Role::SecondDerivative` for each that has a shadow already.
///
/// Requires: Form::StaticMemory, with no textures.
OuterShadows add_outer_shadows(ir::Module& module, std::vector<Slot>& slots, const std::vector<bool>& varied);

}  // namespace ombre
