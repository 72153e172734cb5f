#include "compiler/active_globals.h"

#include "compiler/host_interface.h"

namespace ombre {
namespace {

bool holds_reals(const ir::Type* type) {
  auto is_real = [](const ir::Field& field) { return holds_reals(field.type); };
  return type->innermost()->is_float() || llvm::any_of(type->innermost()->fields, is_real);
}

}  // namespace

bool can_have_derivative(const ir::Global& global) {
  return ir::is_byte_addressed(global.space()) || (!ir::is_texture(global.space()) && holds_reals(global.contents()));
}

std::vector<bool> active_globals(const ir::Module& module, const std::optional<std::vector<std::string>>& wanted) {
  std::vector<bool> active;
  for (const ir::Global* global : host_globals(module)) {
    bool is_wanted = wanted ? llvm::is_contained(*wanted, global->name) : global->is_differentiable;
    active.push_back(can_have_derivative(*global) && (is_wanted || ir::is_writable(global->space())));
  }
  return active;
}

}  // namespace ombre
