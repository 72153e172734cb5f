#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check/checked_module.h"
#include "ir/module.h"

namespace ombre {

struct ShaderOptions {
  std::map<std::string, std::string> defines;
  std::vector<std::string> include_dirs;
  ir::MatrixLayout matrix_layout = ir::MatrixLayout::RowMajor;
};

/// A checked source file with its imports, from which any number of IR modules are made. It must outlive them, since
/// their locations point into its text. Not safe to use from two threads at once.
class Shader {
 public:
  /// Reads `path` unless `text` is given. Throws a `CompileError`, with the warnings too, if there is an error.
  Shader(const std::string& path, std::optional<std::string> text, const ShaderOptions& options);

  const std::vector<Diagnostic>& warnings() const { return checked_.warnings(); }
  /// The functions that `[shader]` or `[numthreads]` marks, in source order.
  std::vector<std::string> entry_point_names();

  /// An empty `stage` is the one that the source gives, or else compute.
  std::shared_ptr<ir::Module> lower_entry_point(const std::string& name, const std::string& stage = {});

 private:
  check::CheckedModule checked_;
  ir::MatrixLayout matrix_layout_;
};

}  // namespace ombre
