#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/source_file.h"

namespace ombre {

/// What the backward sweeps of a program keep from the forward ones, by place in the source.
struct CheckpointReport {
  enum class Action : uint8_t {
    Saved,         ///< Kept for the backward sweep: once, or on a tape.
    Recomputed,    ///< Computed again in the backward sweep.
    Checkpointed,  ///< Part of a loop's state, kept at some trips so that the others can be replayed.
  };

  struct Entry {
    Action action;
    Location location;
    /// The programmer's name for the value, or else the operation that gives it.
    std::string what;
    /// For one invocation. Zero for what is recomputed.
    uint64_t bytes = 0;
    /// Whether `bytes` is for each trip of a loop whose tape grows.
    bool is_per_trip = false;
  };

  /// One line for each entry, in source order, then the total.
  std::string to_string() const;

  std::vector<Entry> entries;
};

}  // namespace ombre
