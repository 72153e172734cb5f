#include "passes/simplify.h"

#include <iterator>

#include "analysis/call_graph.h"
#include "passes/apply_identities.h"
#include "passes/drop_unread_updates.h"
#include "passes/fold_constants.h"
#include "passes/forward_parts.h"
#include "passes/hoist_invariants.h"
#include "passes/propagate_conditions.h"
#include "passes/propagate_copies.h"
#include "passes/remove_redundancy.h"
#include "passes/rewrite.h"
#include "passes/simplify_control_flow.h"
#include "passes/sink_into_arms.h"
#include "passes/trim_module.h"

namespace ombre {

using namespace ir;

namespace {

/// Code settles in a few rounds. The limit keeps the time linear on code where each round uncovers only a little more.
constexpr int max_rounds = 10;

}  // namespace

bool simplify_locally(Region& region) {
  static constexpr Rule rules[] = {fold_constants,   apply_identities,      forward_parts,
                                   propagate_copies, simplify_control_flow, drop_unread_updates};
  return rewrite(region, rules);
}

bool simplify(Function& function, Effects& effects) {
  using Step = bool (*)(Function&, Effects&);
  static constexpr Step steps[] = {
      [](Function& function, Effects&) { return simplify_locally(function.body()); },
      remove_dead_code,
      remove_redundancy,
      [](Function& function, Effects&) { return propagate_conditions(function); },
      hoist_invariants,
  };
  bool changed = false;
  size_t idle_steps = 0;
  for (size_t turn = 0; turn < max_rounds * std::size(steps); ++turn) {
    idle_steps = steps[turn % std::size(steps)](function, effects) ? 0 : idle_steps + 1;
    changed |= idle_steps == 0;
    if (idle_steps == std::size(steps)) return changed;
  }
  remove_dead_code(function, effects);
  return true;
}

bool simplify(Function& function) {
  Effects effects;
  bool changed = simplify(function, effects);
  return sink_into_arms(function, effects) || changed;
}

bool simplify(Module& module) {
  bool changed = false;
  for (int round = 0; round < max_rounds; ++round) {
    Effects effects;
    for (Function* function : callees_first(module)) changed |= simplify(*function, effects);
    if (!trim_module(module)) break;
    changed = true;
  }
  return sink_into_arms(module) || changed;
}

}  // namespace ombre
