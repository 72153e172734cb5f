#include "compiler/entry_derivative.h"

#include "base/diagnostics.h"
#include "ir/builder.h"

namespace ombre {

void differentiate_entry_point(ir::Module& module, Mode mode, const std::vector<bool>& active) {
  ir::Function& original = *module.entry.function;
  if (module.entry.stage != ir::Stage::Compute) {
    fail(original.location, "unsupported", "only a compute entry point can be differentiated whole");
  }
  std::vector<ir::Global*> globals = host_globals(module);
  ensure(mode != Mode::Primal && active.size() == globals.size(), "a derivative has one flag for each global");
  for (size_t at = 0; at < globals.size(); ++at) {
    if (active[at]) add_shadow(module, *globals[at], mode);
  }

  module.entry.function = &add_kernel_function(original, mode);
  ir::Builder builder(module.entry.function->body(), original.location);
  ir::Op op = mode == Mode::Forward ? ir::Op::ForwardCall : ir::Op::BackwardCall;
  builder.create(op, {}, {}, {.callee = &original, .through_memory = true});
  builder.yield();
}

}  // namespace ombre
