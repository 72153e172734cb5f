#include "lower/kernels.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "ir/type_rules.h"

namespace ombre::lower {

bool is_cuda_kernel(const typed::Function& function) {
  return function.primal ? is_cuda_kernel(*function.primal) : function.annotations.find("cudakernel") != nullptr;
}

void require_launchable(const typed::Function& kernel) {
  const auto is_given_back = [](const typed::Variable* parameter) { return is_output(*parameter); };
  if (!returns_value(kernel) && !kernel.error_type && llvm::none_of(kernel.parameters, is_given_back)) return;
  fail(kernel.location, "entry-point", fmt::format("the kernel '{}' cannot give anything back", kernel.name),
       "write its results to a tensor");
}

ir::Builder add_entry_point(ir::Module& module, const typed::Function& root) {
  module.entry.function = &module.add_function(root.name);
  module.entry.function->location = root.location;
  return ir::Builder(module.entry.function->body(), root.location);
}

ir::Values call_root(Context& context, ir::Builder& builder, const typed::Function& root, ir::Op call,
                     ir::Values arguments) {
  ir::Function& callee = context.function(root);
  callee.inlining = ir::Inlining::Always;
  const ir::Signature signature = ir::call_signature(call, callee);
  while (arguments.size() < signature.parameters.size())
    arguments.push_back(context.module.zero(signature.parameters[arguments.size()]));
  return builder.create(call, arguments, signature.results, {.callee = &callee}).results();
}

}  // namespace ombre::lower
