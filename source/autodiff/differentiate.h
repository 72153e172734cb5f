#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "autodiff/checkpoint_report.h"
#include "ir/module.h"

namespace ombre {

/// Pairs of a global and the shadow that it has in the outer derivative.
using OuterShadows = std::vector<std::pair<ir::Global*, ir::Global*>>;

struct DifferentiateOptions {
  /// Whether the target can grow a tape as a loop runs. Where it cannot, long loops are replayed from checkpoints.
  bool growing_tapes = true;
  /// The bytes that one invocation should spend on a loop's tapes and checkpoints, where tapes cannot grow.
  uint32_t memory_budget = 768;
  /// A loop that reads memory which it overwrites cannot be replayed, and gets a growing tape in a scratch buffer.
  /// If this is set and the loop has `[MaxIters]`, it gets a tape of that length, and NaN derivatives if it runs
  /// longer.
  bool trusts_max_iters = false;
  /// Whether the host can hand the backward sweep the results of the forward one's loops; see compiler/saved_sweep.h.
  bool may_resume = false;
  /// Where to record what the backward sweeps save and recompute, if anywhere.
  CheckpointReport* report = nullptr;
  /// The host's backward call drops the writes that nothing reads back, as the forward call has made them, but for
  /// those to these buffers.
  std::vector<ir::Global*> results;
  /// Set if the entry point's derivative call is forward mode over another derivative through memory. The inner one
  /// then has the module's own shadows, and the outer one has these.
  std::optional<OuterShadows> outer_shadows;
  /// Written buffers that have a shadow only so that derivatives can pass through them: the host neither varies them
  /// nor takes their derivatives.
  std::vector<ir::Global*> scratch;
  /// Whether a byte-address buffer that has a shadow is known to hold floats, even if the code never treats it so.
  /// Otherwise such a buffer loses its shadow, so that a native host has nothing more to bind.
  bool bytes_hold_floats = false;
  /// For a trace on the interpreter: the derivative calls go from every function, but rules and `detach` stay, and so
  /// does the form.
  bool keeps_rules = false;
  /// Optimises the module, after the search for lost derivatives and before any is made.
  std::function<void()> optimize;
};

/// Replaces each `forward_call` and `backward_call` with a call to derivative code, or fails with `lost-derivative` if
/// what one gives would be wrong.
///
/// Forward mode is `linearize`. Reverse mode goes on to `split` the linearized function into its primal and its linear
/// part, and to `transpose` the latter. Each function is differentiated once for each set of active arguments.
///
/// Requires: Form::StaticMemory.
/// Ensures:  Form::Differentiated.
bool differentiate(ir::Module& module, const DifferentiateOptions& options = {});

}  // namespace ombre
