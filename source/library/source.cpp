#include "library/source.h"

#include <algorithm>

#include "compiler/large_stack.h"

namespace ombre::library {
namespace {

std::vector<Message> to_messages(const std::vector<Diagnostic>& diagnostics) {
  std::vector<Message> messages;
  for (const Diagnostic& each : diagnostics) {
    messages.push_back({each.severity == Severity::Error, each.file, each.position.line, each.position.column,
                        each.code, each.to_string()});
  }
  return messages;
}

void run_compiler(const std::function<void()>& work) {
  try {
    run_on_large_stack(work);
  } catch (const CompileError& error) {
    throw SourceError(error.what(), to_messages(error.diagnostics()));
  }
}

}  // namespace

Source::Source(const std::string& path, std::optional<std::string> text, const ModuleOptions& options) {
  ir::MatrixLayout layout = options.is_column_major ? ir::MatrixLayout::ColumnMajor : ir::MatrixLayout::RowMajor;
  run_compiler([&] {
    shader_.emplace(path, std::move(text), ShaderOptions{options.defines, options.include_dirs, layout});
  });
  warnings_ = to_messages(shader_->warnings());
}

void Source::use(const std::function<void(Shader&)>& work) {
  std::lock_guard lock(mutex_);
  run_compiler([&] { work(*shader_); });
}

}  // namespace ombre::library
