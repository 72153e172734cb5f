#pragma once

#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// A module that an emitter can print instruction by instruction.
struct Prepared {
  Interface interface;
  /// The global behind each resource of the interface, with its contents as they are stored.
  std::vector<ir::Global*> memories;
  /// Those that the entry point reaches, each after its callees.
  std::vector<ir::Function*> functions;
};

/// Does for `target` all that can be done as a rewrite of the IR, so that the three emitters share it.
///
/// Requires: Form::Differentiated.
/// Ensures:  Form::InPlace, with no `copy`, and what each pass of this folder ensures. From here on an op means what
///           the target's own instruction does, so the module must not be simplified again.
Prepared prepare(ir::Module& module, Target target, const Options& options);

}  // namespace ombre::gpu
