#pragma once

#include <optional>

#include "analysis/cost.h"
#include "autodiff/differentiate.h"
#include "autodiff/replay.h"

namespace ombre::autodiff {

/// Room for an inner loop's tapes: a row of `length` elements for each of the first `count` trips of `outer`.
struct KeptRows {
  ir::Loop outer;
  uint32_t count;
  uint32_t length;
};

/// How a loop's backward sweep gets the values of each trip.
struct LoopStorage {
  enum class Kind : uint8_t {
    Tapes,         ///< Each value in `saved` has a tape, of `capacity` elements or else growing.
    TrustedTapes,  ///< The same, but only `[MaxIters]` says that `capacity` is enough.
    Replay,        ///< Nothing is saved: the loop runs again, from checkpoints of its state.
  };

  Kind kind = Kind::Tapes;
  ir::Values saved;
  std::optional<uint32_t> capacity;
  /// Of an inner loop, whose tapes would otherwise all be recorded again.
  std::optional<KeptRows> kept;
};

/// Decides what the forward sweep saves and what the backward sweep computes again. `split` carries it out.
///
/// Regions are decided from the inside out, each by a minimum cut between the values that cannot be recomputed and
/// those that the linear code needs. To the region around it, a finished loop is one instruction with its tapes as
/// results, which may be saved or recomputed like any others.
class StoragePolicy {
 public:
  /// `written` lists the globals that may change between a read in the forward sweep and its repetition.
  StoragePolicy(const DifferentiateOptions& options, std::vector<ir::Global*> written);

  Replayer& replayer() { return replayer_; }

  /// Which values of `region` to save, so that `needed` can be had from them, from `given` and from values outside it.
  ir::Values choose_saved(ir::Region& region, const ir::Values& needed, const ir::Values& given = {});
  LoopStorage choose_storage(ir::Loop loop, const ir::Values& needed, const ir::Values& given);

  /// How many checkpoints to keep of `state`, in a nest of `sharers` replayed loops.
  uint32_t checkpoint_slots(ir::Loop loop, const ir::Values& state, uint32_t sharers) const;

 private:
  /// An op with any of `free_traits` counts as costing nothing to recompute.
  ir::Values cut(ir::Region& region, const ir::Values& needed, const ir::Values& given, uint32_t free_traits);
  double cost_to_save(const ir::Value* value, const ir::Region& region) const;
  double cost_to_capture(const ir::Value* value, const ir::Region& region) const;
  std::optional<double> cost_to_recompute(const ir::Instruction& instruction);
  LoopStorage choose_cpu_storage(ir::Loop loop, const ir::Values& needed, const ir::Values& given);
  std::optional<KeptRows> choose_kept_rows(ir::Loop inner, const ir::Values& saved, std::optional<uint32_t> capacity);
  /// The bytes of state that replaying `loop` would carry, if it can be replayed.
  std::optional<uint64_t> replay_state_bytes(ir::Loop loop, const ir::Values& needed);

  const DifferentiateOptions& options_;
  Replayer replayer_;
  Costs costs_;
  /// Of a scalar that is saved.
  double word_cost_;
};

/// For one invocation. A growing tape counts for a typical length.
uint64_t bytes_of(const ir::Type* type);
uint64_t bytes_of(const ir::Values& values);

}  // namespace ombre::autodiff
