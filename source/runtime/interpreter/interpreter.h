#pragma once

#include <memory>
#include <vector>

#include "ir/module.h"
#include "runtime/program.h"

namespace ombre::runtime {

namespace interpreter {
class Trace;
}

struct InterpreterOptions {
  Bounds bounds = Bounds::Error;
  /// Computes every f16 and f32 as an f64. The host's arguments then hold them as f64 too, and are laid out so.
  bool floats_as_f64 = false;
};

/// Runs the module's compute entry point one invocation at a time, straight from IR of any form. It is the oracle for
/// passes and targets. Throws a `CompileError` for an op that it lacks, such as a derivative call.
///
/// A wave has 32 lanes. A run of a grid throws a `RunError` at a data race, or at a barrier that only part of a group
/// reaches. In a mapped kernel each element is a group of its own, and races go unnoticed.
std::unique_ptr<Program> make_interpreter_program(std::shared_ptr<ir::Module> module, InterpreterOptions options = {});

/// Which groups of a grid to run, or which elements of a mapped kernel.
struct Launch {
  std::array<uint32_t, 3> groups = {1, 1, 1};
  uint32_t first = 0;
  uint32_t end = UINT32_MAX;
};

/// Runs the module's entry point once, into `trace`. It does not look for races.
void trace_run(ir::Module& module, std::span<const Argument> arguments, Launch launch, InterpreterOptions options,
               interpreter::Trace& trace);

/// Calls one function, which must use no memory of the host's. With `floats_as_f64`, the results are rounded to their
/// own types at the end.
std::vector<ir::Constant*> interpret(ir::Function& function, ir::ArrayRef<ir::Constant*> arguments,
                                     InterpreterOptions options = {});

}  // namespace ombre::runtime
