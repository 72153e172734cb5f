#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/module.h"

// What the kernels that the host asks for have in common, whether they map a function or derive an entry point.

namespace ombre {

enum class Mode : uint8_t { Primal, Forward, Backward };

constexpr std::array<std::string_view, 3> mode_names = {"primal", "forward", "backward"};

/// What the host binds to one global of a kernel.
struct Slot {
  enum class Role : uint8_t {
    Input,
    InputDerivative,  ///< A tangent to read, or a gradient: written if its leaf spans every axis, else added to.
    Output,
    OutputDerivative,  ///< A tangent to write, or a cotangent to read.
    ElementCount,
    AxisSize,
    TextureShape,      ///< Four i32: the lengths of the array that is an input.
    Variation,         ///< The direction in which a second derivative varies an input; see second_derivative.h.
    SecondDerivative,  ///< The rate at which that changes an input's gradient, or the tangent of a written buffer.
    Saved,             ///< One item for each element, which one kernel leaves for another; see saved_sweep.h.
  };

  ir::Global* global;
  Role role;
  /// The number of the leaf or of the axis.
  uint32_t index;
};

/// The module's globals that the host supplies, in the order in which devices take them.
std::vector<ir::Global*> host_globals(const ir::Module& module);

/// Requires: Form::StaticMemory.
bool is_written(const ir::Global& global);

/// Adds an empty function to be the entry point, named after `original` and the mode.
ir::Function& add_kernel_function(ir::Function& original, Mode mode);

/// Gives `global` the buffer that holds its tangent or its gradient. Unless it `keeps_halves`, a gradient has the
/// `cotangent_type`.
ir::Global* add_shadow(ir::Module& module, ir::Global& global, Mode mode, bool keeps_halves = false);

}  // namespace ombre
