#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check/checked_module.h"
#include "ir/module.h"
#include "lower/lower.h"

namespace ombre {

struct ShaderOptions {
  std::map<std::string, std::string> defines;
  std::vector<std::string> include_dirs;
  ir::MatrixLayout matrix_layout = ir::MatrixLayout::RowMajor;
};

/// Whether a module gets checks of what Slang leaves undefined. Only a kernel that ombre runs itself can report one.
enum class Checking : uint8_t { Off, On };

/// A function in a module of its own.
struct LoweredFunction {
  std::shared_ptr<ir::Module> module;
  HostFunction host;
};

/// A checked source file with its imports, from which any number of IR modules are made. It must outlive them, since
/// their locations point into its text. Not safe to use from two threads at once.
class Shader {
 public:
  /// Reads `path` unless `text` is given. Throws a `CompileError`, with the warnings too, if there is an error.
  Shader(const std::string& path, std::optional<std::string> text, const ShaderOptions& options);

  const std::vector<Diagnostic>& warnings() const { return checked_.warnings(); }
  std::vector<check::FunctionHandle> functions() { return checked_.functions(); }
  /// The overloads that "f", "f<float, 3>" or "Type.method" names.
  std::vector<check::FunctionHandle> find(const std::string& name) { return checked_.find(name); }
  /// The functions that `[shader]` or `[numthreads]` marks, in source order.
  std::vector<std::string> entry_point_names();

  /// Those of the imports too.
  std::vector<check::FunctionHandle> functions_marked(const std::vector<std::string_view>& attributes) {
    return checked_.functions_marked(attributes);
  }

  /// An empty `stage` is the one that the source gives, or else compute. For `target`, see `ir::Module::target`.
  std::shared_ptr<ir::Module> lower_entry_point(const std::string& name, const std::string& stage = {},
                                                std::string_view target = {}, Checking checking = Checking::Off);
  LoweredFunction lower_function(const check::FunctionHandle& function, std::string_view target = {},
                                 Checking checking = Checking::Off);

  /// For a caller that lowers a root of its own.
  std::unique_ptr<typed::Program> instantiate(const check::FunctionHandle& function, const std::string& stage = {});
  std::shared_ptr<ir::Module> new_module(std::string_view target, Checking checking = Checking::Off) const;

 private:
  check::CheckedModule checked_;
  ir::MatrixLayout matrix_layout_;
};

}  // namespace ombre
