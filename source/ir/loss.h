#pragma once

#include <cstdint>

namespace ombre::ir {

/// Why no right derivative can be made. The first few are the literal of a `lose`; autodiff finds the rest itself.
enum class Loss : uint8_t {
  Uncovered,     ///< In a function with a rule of the user's, a part of a parameter or a result that the rule lacks.
  CustomSum,     ///< In reverse mode, a field of a type whose `dadd` does not add.
  Bits,          ///< A number made from the changed bits of another.
  MixedFormats,  ///< A byte-address buffer holds bfloat16s, or floats of several sizes.
  Memory,        ///< Stored in memory that has no shadow.
  ReadByRule,    ///< Read from memory by a function that has a rule of the user's.
  WrittenByRule,
  ChangedUnderRule,  ///< Memory that a backward rule reads has changed by the time that the rule runs.
  NoForwardRule,
  NonlinearRule,
  Atomic,
  Foreign,
  Hardware,
  Fence,
};

}  // namespace ombre::ir
