#include "compiler/shader.h"

#include <fmt/core.h>

#include "compiler/custom_sums.h"
#include "ir/spelling.h"

namespace ombre {
namespace {

void require_instance(const check::FunctionHandle& function) {
  if (!function.needs_generic_arguments) return;
  fail(function.location, "missing-generic-arguments", fmt::format("'{}' is generic", function.name),
       fmt::format("give its arguments with its name, as in \"{}<...>\"", function.name));
}

ir::Stage stage_of(const check::FunctionHandle& function, const std::string& name) {
  const auto* found = llvm::find(ir::spelling::stages, name == "pixel" ? "fragment" : name);
  if (found == ir::spelling::stages.end()) {
    fail(function.location, "unsupported", fmt::format("the stage '{}' is not supported", name));
  }
  return static_cast<ir::Stage>(found - ir::spelling::stages.begin());
}

}  // namespace

Shader::Shader(const std::string& path, std::optional<std::string> text, const ShaderOptions& options)
    : checked_(path, std::move(text),
               {options.defines, options.include_dirs, options.matrix_layout == ir::MatrixLayout::ColumnMajor}),
      matrix_layout_(options.matrix_layout) {}

std::vector<std::string> Shader::entry_point_names() {
  std::vector<std::string> names;
  for (const check::FunctionHandle& function : checked_.functions()) {
    if (!function.stage.empty()) names.push_back(function.name);
  }
  return names;
}

std::shared_ptr<ir::Module> Shader::lower_entry_point(const std::string& name, const std::string& stage,
                                                      std::string_view target, Checking checking) {
  std::vector<check::FunctionHandle> overloads = find(name);
  if (overloads.empty())
    fail({}, "no-entry-point", fmt::format("there is no function '{}' to be the entry point", name));
  auto is_unmarked = [](const check::FunctionHandle& overload) { return overload.stage.empty(); };
  if (!llvm::all_of(overloads, is_unmarked)) std::erase_if(overloads, is_unmarked);
  if (overloads.size() > 1) {
    fail(overloads[1].location, "ambiguous-entry-point", fmt::format("the entry point '{}' is overloaded", name));
  }

  const check::FunctionHandle& function = overloads.front();
  require_instance(function);
  ir::Stage chosen = stage_of(function, !stage.empty() ? stage : is_unmarked(function) ? "compute" : function.stage);
  std::shared_ptr<ir::Module> module = new_module(target, checking);
  std::string stage_name(ir::spelling::of(ir::spelling::stages, chosen));
  ombre::lower_entry_point(*instantiate(function, stage_name), chosen, *module);
  return module;
}

LoweredFunction Shader::lower_function(const check::FunctionHandle& function, std::string_view target,
                                       Checking checking) {
  require_instance(function);
  std::shared_ptr<ir::Module> module = new_module(target, checking);
  return {module, ombre::lower_function(*instantiate(function), *module)};
}

std::unique_ptr<typed::Program> Shader::instantiate(const check::FunctionHandle& function, const std::string& stage) {
  std::unique_ptr<typed::Program> program = checked_.instantiate(function, stage);
  forget_plain_sums(*program);
  return program;
}

std::shared_ptr<ir::Module> Shader::new_module(std::string_view target, Checking checking) const {
  auto module = std::make_shared<ir::Module>();
  module->target = target;
  module->has_checks = checking == Checking::On;
  module->matrix_layout = matrix_layout_;
  return module;
}

}  // namespace ombre
