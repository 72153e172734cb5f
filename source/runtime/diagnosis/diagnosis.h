// Tells where a bad value or a bad gradient comes from, by tracing a run of unoptimised code on the interpreter.
// docs/debugging.md is the user's view.
#pragma once

#include <string>
#include <vector>

#include "runtime/interpreter/interpreter.h"
#include "runtime/interpreter/trace.h"

namespace ombre::runtime::diagnosis {

using interpreter::HostAddress;

/// A place in a function of the user's.
struct SourcePlace {
  std::string function;
  Location location;
};

struct NamedNumber {
  /// May be empty.
  std::string name;
  double value = 0;
};

struct Finding {
  /// Each search lists the kinds that it gives.
  std::string kind;
  /// The place, then the calls that led to it. Empty for an input.
  std::vector<SourcePlace> chain;
  /// The library function that the place calls, if that is where it happened.
  std::string library_function;
  std::string op;
  std::vector<NamedNumber> operands;
  std::vector<NamedNumber> results;
  /// Of a mapped kernel, the element.
  uint32_t group = 0;
  uint32_t thread = 0;
  HostAddress address;
};

/// A run to look into.
struct Run {
  ir::Module& module;
  std::span<const Argument> arguments;
  Launch launch;
  InterpreterOptions options;
  /// The arguments whose final contents matter.
  std::vector<uint32_t> outputs;
};

/// Some scalars of one argument: those whose first byte is set in `mask`, which repeats.
struct Inputs {
  uint32_t argument = 0;
  std::string mask;

  bool operator()(HostAddress address) const {
    return address.argument == argument && mask[address.offset % mask.size()] != 0;
  }
};

/// Follows the earliest infinity or NaN that reaches an output. Gives nothing, or in order: where it came from
/// ("input", with its address, or "origin"), perhaps where it "turns" from an infinity into a NaN, and the address of
/// the "output".
std::vector<Finding> find_non_finite(const Run& run);

/// The places where the derivative by `inputs` stops on its way to the outputs; see `reason_for_cut` for the kinds. If
/// it does reach one, gives each "custom derivative" or else "bit cast" that it passes, or just "stationary". If
/// nothing depends on the inputs, gives nothing.
///
/// Requires: the module has kept its rules and markers.
std::vector<Finding> find_cuts(const Run& run, const Inputs& inputs);

/// What may make the derivative by `inputs` differ from central differences of size `step`:
///
/// - a "forward derivative", "backward derivative" or "primal substitute" that is off by more than `tolerance` for the
///   operands of some call, innermost first. Its results are what it gives, what it should give, and the tangent or
///   cotangent that shows it;
/// - likewise a "nonlinear forward derivative" or "nonlinear backward derivative", which is off only if that is very
///   large or very small;
/// - an "unchecked rule", whose function writes memory or works across threads, or is too large or called too often;
/// - a "detach" or "no_diff", whose result is about how much of the derivative it drops, largest first;
/// - likewise a "bit cast", which rounds a float64 to its own type, and so makes steps;
/// - a "kink", a "jump" or a "condition" within the step.
///
/// Requires: the module has kept its rules and markers.
std::vector<Finding> find_faults(const Run& run, const Inputs& inputs, double step, double tolerance);

}  // namespace ombre::runtime::diagnosis
