// The checker's entry: loads and checks source, finds its functions, and instantiates them for lowering.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/diagnostics.h"
#include "check/typed_tree.h"

namespace ombre::check {

class Checker;
struct Callee;

struct LoadOptions {
  std::map<std::string, std::string> defines;
  std::vector<std::string> include_dirs;
  /// The layout of the matrices for which the source gives none.
  bool is_column_major = false;
};

/// One overload. It is valid as long as its module.
struct FunctionHandle {
  std::string name;       ///< Qualified: "Type.method".
  std::string signature;  ///< For messages: "float f(float x)".
  Location location;
  /// The argument of `[shader(...)]`; "compute" if it has only `[numthreads]`; else empty.
  std::string stage;
  /// It is generic and its arguments were not given, so it cannot be instantiated.
  bool needs_generic_arguments = false;
  std::shared_ptr<const Callee> callee;
};

/// A source file and all that it imports, checked. Not safe to use from two threads at once.
class CheckedModule {
 public:
  /// Reads `path` unless `text` is given. Throws `CompileError`, with the warnings too, if there is an error.
  CheckedModule(const std::string& path, std::optional<std::string> text, LoadOptions options);
  ~CheckedModule();

  const std::vector<Diagnostic>& warnings() const { return warnings_; }
  /// Every file that was read, without the prelude.
  std::vector<const SourceFile*> files() const;

  /// The free functions of the primary module, in source order.
  std::vector<FunctionHandle> functions();
  /// The free functions of every module that have one of these attributes. Those of the primary module come first.
  std::vector<FunctionHandle> functions_marked(const std::vector<std::string_view>& attributes);
  /// The overloads that "f", "f<float, 3>" or "Type.method" names; none if there is no such function. Throws
  /// `CompileError` for generic arguments that do not fit.
  std::vector<FunctionHandle> find(const std::string& name);

  /// With a `stage` ("compute", "vertex", "fragment"), the function is checked as an entry point of that stage.
  /// Throws `CompileError` for the faults that only an instance shows.
  std::unique_ptr<typed::Program> instantiate(const FunctionHandle& function, const std::string& stage = {});

 private:
  std::unique_ptr<Checker> checker_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace ombre::check
