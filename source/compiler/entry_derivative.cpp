#include "compiler/entry_derivative.h"

#include "base/diagnostics.h"
#include "ir/builder.h"

namespace ombre {

void wrap_in_derivative_call(ir::Module& module, Mode mode) {
  ir::Function& original = *module.entry.function;
  if (module.entry.stage != ir::Stage::Compute) {
    fail(original.location, "unsupported", "only a compute entry point can be differentiated whole");
  }
  module.entry.function = &add_kernel_function(original, mode);
  ir::Builder builder(module.entry.function->body(), original.location);
  ir::Op op = mode == Mode::Forward ? ir::Op::ForwardCall : ir::Op::BackwardCall;
  builder.create(op, {}, {}, {.callee = &original, .through_memory = true});
  builder.yield();
}

std::vector<Slot> differentiate_entry_point(ir::Module& module, Mode mode, const std::vector<bool>& active) {
  std::vector<ir::Global*> globals = host_globals(module);
  std::vector<Slot> slots;
  for (uint32_t at = 0; at < globals.size(); ++at) slots.push_back({globals[at], Slot::Role::Input, at});
  if (mode == Mode::Primal) return slots;

  ensure(active.size() == globals.size(), "a derivative has one flag for each global");
  for (uint32_t at = 0; at < globals.size(); ++at) {
    if (active[at]) slots.push_back({add_shadow(module, *globals[at], mode), Slot::Role::InputDerivative, at});
  }
  wrap_in_derivative_call(module, mode);
  return slots;
}

}  // namespace ombre
