#include "autodiff/size_limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/cost.h"
#include "base/diagnostics.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// The backward sweep of each loop repeats the loops inside it.
constexpr size_t max_reversed_nesting = 256;
/// Every case yields every variable that some case changes.
constexpr size_t max_cases_times_variables = 1 << 20;
/// Where inner loops cannot run again, their tapes triple at each level of the nest.
constexpr size_t max_saved_tapes = 16384;

/// Growth has to last for this many orders to count as a trend.
constexpr size_t orders_of_trend = 6;
constexpr double least_growth_of_trend = 1.5;
/// Below this size it costs little to go on, and see whether the terms vanish.
constexpr double least_size_to_refuse = 10000;
/// Together with the lower orders, this much passes the limit on values.
constexpr double max_forecast_size = 2000000;

void check_region(const Activity& activity, Region& region, size_t loops_around) {
  for (const Instruction& control : region) {
    if (!control.has(Structured)) continue;
    size_t variables = llvm::count_if(control.results(), [&](const Value* result) { return activity.of(result); });
    size_t loops = loops_around + (control.is(Op::Loop) && variables > 0);
    if (loops > max_reversed_nesting) {
      fail(control.location, "limit",
           fmt::format("reverse mode cannot pass loops that nest more than {} deep", max_reversed_nesting),
           "use forward mode, or merge some of the loops");
    }
    if (control.regions().size() * variables > max_cases_times_variables) {
      fail(control.location, "limit",
           fmt::format("reverse mode cannot pass {} cases that change {} variables: the product may be at most {}",
                       control.regions().size(), variables, max_cases_times_variables),
           "keep the variables in an array");
    }
    for (Region* inner : control.regions()) check_region(activity, *inner, loops);
  }
}

}  // namespace

void check_reversible_size(const Activity& activity) { check_region(activity, activity.request.function->body(), 0); }

void check_saved_tapes(const Instruction& loop, const Values& saved) {
  size_t tapes = llvm::count_if(saved, [](const Value* value) { return value->type()->is_unsized(); });
  if (tapes <= max_saved_tapes) return;
  fail(loop.location, "limit",
       fmt::format("for reverse mode this loop would have to save more than {} tapes of the loops inside it",
                   max_saved_tapes),
       "nest fewer loops around code that reads memory which it overwrites");
}

void OrderForecast::add(const Instruction& call, size_t outer_orders, ArrayRef<Function*> made) {
  sizes_.resize(std::max(sizes_.size(), outer_orders + orders_of_trend + 1));
  double& size = sizes_[outer_orders];
  for (Function* function : made) size += static_cast<double>(code_size(function->body()));

  double growth = INFINITY;
  for (size_t inner = outer_orders + 1; inner <= outer_orders + orders_of_trend; ++inner) {
    growth = std::min(growth, sizes_[inner] > 0 ? sizes_[inner - 1] / sizes_[inner] : 0);
  }
  if (size < least_size_to_refuse || growth < least_growth_of_trend) return;
  if (outer_orders == 0 || size * std::pow(growth, outer_orders) <= max_forecast_size) return;
  fail(call.location, "limit",
       fmt::format("derivatives nest too deeply: each order makes {:.1f} times the code, and the {} around this one "
                   "would pass {} instructions",
                   growth, outer_orders, max_forecast_size),
       "nest fewer derivatives, or give the inner function a [ForwardDerivative] in closed form");
}

}  // namespace ombre::autodiff
