#include "passes/optimize.h"

#include <algorithm>

#include "passes/count_loops.h"
#include "passes/inline_calls.h"
#include "passes/rewrite.h"
#include "passes/rotate_loops.h"
#include "passes/simplify.h"
#include "passes/sink_into_arms.h"
#include "passes/split_small_arrays.h"
#include "passes/trim_module.h"
#include "passes/unroll_loops.h"

namespace ombre {

using namespace ir;

namespace {

constexpr int max_module_rounds = 4;
/// Each round unrolls one more level of loops whose bounds depend on the loops around them.
constexpr int max_loop_rounds = 16;

struct Limits {
  InlineLimits inlining;
  UnrollLimits unrolling;
};

Limits limits_for(int level) {
  switch (std::clamp(level, 0, 3)) {
    case 0: return {{.small_size = 0, .growth = 0, .inlines_single_calls = false}, {.size = 0, .indexing_size = 0}};
    case 1: return {{.growth = 0}, {.size = 32, .indexing_size = 160}};
    case 2: return {};
    default: return {{.small_size = 100, .growth = 5000, .array_size = 5000}, {.size = 400, .indexing_size = 5000}};
  }
}

bool optimize_function(Function& function, UnrollLimits limits, Effects& effects) {
  bool changed = simplify(function, effects);
  for (int round = 0; round < max_loop_rounds; ++round) {
    if (!count_loops(function) && !unroll_loops(function, limits) && !rotate_loops(function)) break;
    simplify(function, effects);
    changed = true;
  }
  return changed;
}

bool optimize_to_fixed_point(Module& module, const Limits& limits) {
  bool changed = false;
  for (int round = 0; round < max_module_rounds; ++round) {
    Effects effects;
    auto finish = [&](Function& function) { return optimize_function(function, limits.unrolling, effects); };
    changed |= inline_calls(module, limits.inlining, finish);
    bool has_more_to_do = trim_module(module);
    has_more_to_do |= module.form < Form::InPlace && split_small_arrays(module);
    if (!has_more_to_do) return changed;
    changed = true;
  }
  simplify(module);
  return true;
}

}  // namespace

bool optimize(Module& module, OptimizeOptions options) {
  Limits limits = limits_for(options.level);
  limits.unrolling.largest_array = options.largest_array_in_registers;
  limits.unrolling.keeps_long_bodies = options.largest_array_in_registers != UINT64_MAX;
  limits.unrolling.unrolls_partly = !awaits_autodiff(module);
  // A loop that is still there was too large before, and the short tapes that it has gained are no reason to unroll it.
  if (!awaits_autodiff(module)) limits.unrolling.indexing_size = limits.unrolling.size;
  bool changed = optimize_to_fixed_point(module, limits);
  changed |= options.level > 0 && sink_into_arms(module);
  return changed;
}

bool optimize(Module& module) { return optimize(module, {}); }

}  // namespace ombre
