#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/host_interface.h"
#include "ir/module.h"

// The host calls a shader function like a NumPy ufunc. The kernel that does so is built here, as IR around the lowered
// function, so that it goes through the same passes and targets as any other.
// The host passes one array for each leaf; see leaves.h.

namespace ombre {

/// How one leaf of the arguments varies over the batch.
struct InputUse {
  /// Bit `k` is set if the leaf spans axis `k` of the batch, the last axis being 0. Buffers span none.
  uint32_t axes = 0;
  /// Whether it has a tangent, or is to get a gradient.
  bool is_active = false;
  /// Those of `axes` along which its items are all the same, and are stored once. Its derivatives still span them.
  uint32_t repeated_axes = 0;
  /// Whether a second derivative varies it.
  bool is_varied = false;
};

/// All that distinguishes one kernel of a function from another. Sizes are no part of it.
struct Mapping {
  Mode mode = Mode::Primal;
  /// The number of axes of the batch, after the host has merged those that every leaf treats alike.
  uint32_t rank = 1;
  /// For each parameter, the function that gives its value, or null if the host does.
  std::vector<ir::Function*> defaults;
  /// The leaves of the parameters that the host gives, then one for each of the module's `host_globals`.
  std::vector<InputUse> inputs;
  /// For each leaf of the results, whether it gives a tangent or takes a cotangent.
  std::vector<bool> active_outputs;
  /// Whether the kernel gives only the derivative of what `mode` gives; see second_derivative.h. In place of gradients
  /// it has `Role::SecondDerivative`, and in place of the results' tangents, their rates of change.
  bool is_second_order = false;
  /// Whether a backward kernel also writes the results. It does not if the function prints, or a custom rule could
  /// change them.
  bool is_fused = false;
  /// Whether the host takes the gradient of a half as a half. Else it is a float; see ir/cotangent_type.h.
  bool keeps_halves = false;
};

/// Makes the module's entry point a kernel that maps `function` over a batch. It is named after the function and the
/// mode. `result_names` has a name for each result. Returns a slot for each of the `host_globals` afterwards.
///
/// Requires: Form::Lowered.
std::vector<Slot> add_mapped_kernel(ir::Function& function, const std::vector<std::string>& result_names,
                                    const Mapping& mapping);

}  // namespace ombre
