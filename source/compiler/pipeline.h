#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "autodiff/differentiate.h"
#include "ir/module.h"
#include "passes/optimize.h"

namespace ombre {

struct PipelineOptions {
  OptimizeOptions optimization;
  /// Whether to verify the module before the first pass and after each. OMBRE_VERIFY_IR=1 also asks for this.
  bool verifies = false;
  /// If set, specialization constants are frozen: at these values, or else at their defaults.
  std::optional<std::map<std::string, double>> specializations;
  /// Whether `buffer[i] += x` is to lose no update, as on ombre's own devices; see passes/make_updates_atomic.h.
  bool makes_updates_atomic = false;
  DifferentiateOptions differentiation;
  /// Called after each pass, with its name.
  std::function<void(std::string_view, ir::Module&)> after_pass;
};

/// The names that `run_passes` takes.
std::vector<std::string_view> pass_names();

/// Runs the passes of these names, in this order. Fails if one does not accept the form that the module is in by then.
void run_passes(ir::Module& module, const std::vector<std::string>& names, const PipelineOptions& options);

/// The first part of the pipeline, for a caller that has a rewrite of its own to make in Form::StaticMemory.
void reach_static_memory(ir::Module& module, const PipelineOptions& options);

/// Takes a module, from whatever form it is in, to what every target starts from: Form::Differentiated, optimised.
void run_pipeline(ir::Module& module, const PipelineOptions& options);

}  // namespace ombre
