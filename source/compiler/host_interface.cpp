#include "compiler/host_interface.h"

#include <fmt/core.h>

#include "ir/cotangent_type.h"

namespace ombre {

std::vector<ir::Global*> host_globals(const ir::Module& module) {
  std::vector<ir::Global*> globals = module.globals();
  std::erase_if(globals, [](const ir::Global* global) { return !is_supplied_by_host(global->space()); });
  return globals;
}

bool is_written(const ir::Global& global) {
  return llvm::any_of(global.uses(),
                      [](const ir::Use* use) { return use->user()->has(ir::Writes) && use->index() == 0; });
}

ir::Function& add_kernel_function(ir::Function& original, Mode mode) {
  std::string name = fmt::format("{}_{}", original.name, mode_names.at(static_cast<size_t>(mode)));
  ir::Function& kernel = original.module().add_function(name);
  kernel.location = original.location;
  return kernel;
}

ir::Global* add_shadow(ir::Module& module, ir::Global& global, Mode mode, bool keeps_halves) {
  bool is_only_read = mode == Mode::Forward && !ir::is_writable(global.space());
  ir::Space space = is_only_read ? ir::Space::Buffer : ir::Space::RWBuffer;
  global.is_differentiable = true;
  const ir::Type* contents = global.contents();
  if (mode == Mode::Backward && !keeps_halves) contents = cotangent_type(module.types, contents);
  global.shadow = module.add_global("d_" + global.name, space, contents);
  global.shadow->location = global.location;
  return global.shadow;
}

}  // namespace ombre
