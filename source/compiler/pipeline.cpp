#include "compiler/pipeline.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/diagnostics.h"
#include "ir/spelling.h"
#include "ir/verifier.h"
#include "passes/passes.h"

namespace ombre {
namespace {

// Autodiff lies below the passes' registry, and takes options.
constexpr std::string_view differentiate_name = "differentiate";

bool is_verification_forced() {
  const char* setting = std::getenv("OMBRE_VERIFY_IR");
  return setting && *setting && std::string_view(setting) != "0";
}

class PassRunner {
 public:
  PassRunner(ir::Module& module, const PipelineOptions& options)
      : module_(module), options_(options), verifies_(options.verifies || is_verification_forced()) {
    verify("before the first pass");
  }

  void run(std::string_view name) {
    if (name == differentiate_name) {
      require(name, module_.form == ir::Form::StaticMemory);
      differentiate(module_, options_.differentiation);
    } else {
      const Pass* pass = llvm::find_if(all_passes(), [&](const Pass& pass) { return pass.name == name; });
      if (pass == all_passes().end()) return;
      require(name, pass->accepts(module_.form));
      pass->run(module_);
    }
    if (options_.after_pass) options_.after_pass(name, module_);
    verify(fmt::format("after {}", name));
  }

  /// Runs the pass that makes `form`, unless the module is there already.
  void reach(ir::Form form, std::string_view name) {
    if (module_.form < form) run(name);
  }

 private:
  void require(std::string_view name, bool is_accepted) const {
    if (is_accepted) return;
    fail({}, "wrong-form",
         fmt::format("the pass '{}' does not take IR in the form '{}'", name,
                     ir::spelling::of(ir::spelling::forms, module_.form)));
  }

  void verify(std::string_view when) const {
    if (!verifies_) return;
    try {
      ir::verify(module_);
    } catch (const InternalError& fault) {
      throw InternalError(fmt::format("the IR is invalid {}\n{}", when, fault.what()));
    }
  }

  ir::Module& module_;
  const PipelineOptions& options_;
  bool verifies_;
};

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const Pass& pass : all_passes()) names.push_back(pass.name);
  names.push_back(differentiate_name);
  return names;
}

void run_passes(ir::Module& module, const std::vector<std::string>& names, const PipelineOptions& options) {
  PassRunner runner(module, options);
  for (const std::string& name : names) runner.run(name);
}

void run_pipeline(ir::Module& module, const PipelineOptions& options) {
  std::string_view clean_up = options.optimizes ? "optimize" : "simplify";
  PassRunner runner(module, options);
  runner.reach(ir::Form::SingleExit, "remove_early_exits");
  runner.reach(ir::Form::Values, "eliminate_addresses");
  runner.reach(ir::Form::Flat, "split_structs");
  runner.reach(ir::Form::StaticMemory, "resolve_memory");
  runner.reach(ir::Form::Differentiated, clean_up);
  runner.reach(ir::Form::Differentiated, differentiate_name);
  runner.reach(ir::Form::InPlace, clean_up);
}

}  // namespace ombre
