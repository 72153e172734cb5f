#include "compiler/shader.h"

namespace ombre {

Shader::Shader(const std::string& path, std::optional<std::string> text, const ShaderOptions& options)
    : checked_(path, std::move(text), {options.defines, options.include_dirs}), matrix_layout_(options.matrix_layout) {}

std::vector<std::string> Shader::entry_point_names() {
  std::vector<std::string> names;
  for (const check::FunctionHandle& function : checked_.functions()) {
    if (!function.stage.empty()) names.push_back(function.name);
  }
  return names;
}

std::shared_ptr<ir::Module> Shader::lower_entry_point(const std::string&, const std::string&) {
  throw InternalError("there is no lowering yet");
}

}  // namespace ombre
