#pragma once

#include <unordered_map>

#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Sums into neighbouring floats, which CUDA does in one call; see gather_sums.h.
struct SumRun {
  /// In the order of their addresses. Only the first instruction of a run has any.
  ir::Values amounts;
  /// How many floats one atomic may add.
  uint32_t atomic_width = 1;
};

using SumRuns = std::unordered_map<const ir::Instruction*, SumRun>;

/// A module that an emitter can print instruction by instruction.
struct Prepared {
  Interface interface;
  /// The global behind each resource of the interface, with its contents as they are stored.
  std::vector<ir::Global*> memories;
  /// Those that the entry point reaches, each after its callees.
  std::vector<ir::Function*> functions;
  SumRuns sum_runs;
};

/// Does for `target` all that can be done as a rewrite of the IR, so that the three emitters share it.
///
/// Requires: Form::Differentiated.
/// Ensures:  Form::InPlace, with no `copy`, and what each pass of this folder ensures. From here on an op means what
///           the target's own instruction does, so the module must not be simplified again.
Prepared prepare(ir::Module& module, Target target, const Options& options);

}  // namespace ombre::gpu
