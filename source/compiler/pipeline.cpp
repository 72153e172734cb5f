#include "compiler/pipeline.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/diagnostics.h"
#include "ir/spelling.h"
#include "ir/verifier.h"
#include "passes/freeze_specialization_constants.h"
#include "passes/passes.h"

namespace ombre {
namespace {

// Autodiff lies below the registry of passes, so it has no row there.
constexpr Pass differentiation = {"differentiate", nullptr, ir::Form::StaticMemory, ir::Form::StaticMemory};

const Pass& find_pass(std::string_view name) {
  for (const Pass& pass : all_passes()) {
    if (pass.name == name) return pass;
  }
  ensure(name == differentiation.name, "a pass is run by a name that it has");
  return differentiation;
}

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
    const Pass& pass = find_pass(name);
    if (!pass.accepts(module_.form)) {
      std::string_view form = ir::spelling::of(ir::spelling::forms, module_.form);
      fail({}, "wrong-form", fmt::format("the pass '{}' does not take IR in the form '{}'", name, form));
    }
    run_with_options(pass);
    if (options_.after_pass) options_.after_pass(name, module_);
    verify(fmt::format("after {}", name));
  }

  /// Skips the pass if the module is past it, as IR text may be.
  void run_if_due(std::string_view name) {
    if (find_pass(name).accepts(module_.form)) run(name);
  }

  /// See `DifferentiateOptions::optimize`.
  std::function<void()> before_derivatives;

 private:
  void run_with_options(const Pass& pass) {
    if (&pass == &differentiation) {
      DifferentiateOptions options = options_.differentiation;
      options.optimize = before_derivatives;
      differentiate(module_, options);
    } else if (pass.name == "optimize") {
      optimize(module_, options_.optimization);
    } else if (pass.name == "freeze_specialization_constants" && options_.specializations) {
      freeze_specialization_constants(module_, *options_.specializations);
    } else {
      pass.run(module_);
    }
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
  names.push_back(differentiation.name);
  return names;
}

void run_passes(ir::Module& module, const std::vector<std::string>& names, const PipelineOptions& options) {
  PassRunner runner(module, options);
  for (const std::string& name : names) runner.run(name);
}

void reach_static_memory(ir::Module& module, const PipelineOptions& options) {
  PassRunner runner(module, options);
  runner.run_if_due("remove_early_exits");
  runner.run_if_due("eliminate_addresses");
  runner.run_if_due("split_structs");
  runner.run_if_due("resolve_memory");
}

void run_pipeline(ir::Module& module, const PipelineOptions& options) {
  reach_static_memory(module, options);
  PassRunner runner(module, options);
  if (options.specializations) runner.run("freeze_specialization_constants");
  runner.before_derivatives = [&] {
    runner.run("optimize");
    runner.run("strengthen_rules");
    if (options.makes_updates_atomic) runner.run("make_updates_atomic");
  };
  runner.run_if_due("differentiate");
  runner.run("optimize");
  if (options.makes_updates_atomic) runner.run_if_due("make_updates_atomic");
  runner.run_if_due("compensate_sums");
  runner.run_if_due("sum_in_blocks");
}

}  // namespace ombre
