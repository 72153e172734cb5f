#pragma once

#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Decides how each parameter reaches the kernel, and fills in the resources, constants, inputs and outputs of
/// `interface`. Returns the global behind each resource.
///
/// As in slangc, loose uniforms are gathered into a block for the globals and one for the entry point, slots that the
/// source names are kept, and the others take the lowest free ones in order of declaration.
///
///   read @gain    =>    read @globals, 2
std::vector<ir::Global*> assign_bindings(ir::Module& module, const std::vector<Parameter>& parameters, Target target,
                                         const Options& options, Interface& interface);

/// The letter of the HLSL register that holds a resource of `kind`.
char register_class(Resource::Kind kind);

}  // namespace ombre::gpu
