#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/scalar_kind.h"
#include "ir/checks.h"

namespace ombre::cpu {

/// For `OptimizeOptions`. A larger array would be spilled anyway, and its loops are best left small.
constexpr uint64_t largest_array_in_registers = 12;

constexpr uint64_t cache_line = 64;

/// Lane sums are floats, so they move into doubles before they have had more terms than this.
constexpr uint32_t most_terms_in_a_lane_sum = 1024;

/// What a kernel expects of a global that the host supplies.
struct Parameter {
  std::string name;
  /// Of the whole contents, if they have a fixed size.
  uint64_t element_bytes = 0;
  /// The size of its smallest scalar. Offsets count these in 32 bits.
  uint32_t granule = 4;
  bool is_unsized = false;
  /// Whether each thread needs `Buffer::sums`: a double for each granule.
  bool has_private_sums = false;
  /// Whether they may be floats instead.
  bool allows_narrow_sums = false;
  /// The kernel omits the checks that this many elements make needless. A shorter buffer needs a build with
  /// `checked_build_macro` defined.
  uint32_t assumed_length = 0;
  /// The same, for as many elements as a mapped kernel has invocations.
  bool is_assumed_to_span_elements = false;
  /// Of the contents, not of private sums.
  bool is_read = false;
  bool is_written = false;
  /// Whether a build with `plain_products_macro` defined may leave a NaN here in place of the right number.
  bool is_watched = false;
};

constexpr const char* checked_build_macro = "OMBRE_SHORT_BUFFERS";
constexpr const char* plain_products_macro = "OMBRE_PLAIN_PRODUCTS";

/// A place where the kernel calls the runtime.
struct Site {
  /// What starts the message of an error, or the format of a `print`.
  std::string text;
  /// The rest of the message, for a check.
  ir::Fault fault;
  std::vector<ScalarKind> printed;
};

/// Generated code, and the resources that it expects in a `Context`; see prelude/targets/cpu_abi.h.
struct Kernel {
  std::string source;
  std::vector<Parameter> parameters;
  std::vector<Site> sites;

  /// The invocations in one packet.
  uint32_t lanes = 0;
  uint32_t group_size = 1;
  /// The parameter that holds the number of invocations of a mapped kernel.
  std::optional<size_t> element_count;
  /// Whether a packet must stay within one group, because groups have memory, barriers or waves.
  bool isolates_groups = false;
  bool has_barriers = false;
  /// Whether its threads need `Context::stripes`.
  bool has_updates = false;
  /// Whether some result may depend on the order in which threads reach the host's memory.
  bool has_racing_atomics = false;
  /// Whether the host's compiler should be told not to reorder instructions.
  bool needs_its_order = false;
  /// Roughly the additions that one invocation is worth.
  double cost = 0;

  uint64_t frame_bytes = 0;
  uint64_t lane_sum_bytes = 0;
  /// The most often that one instruction of a packet adds to the same lane sum.
  uint32_t lane_sum_repeats = 1;
  uint64_t group_bytes = 0;
  uint32_t tape_count = 0;
  uint32_t queue_count = 0;
};

}  // namespace ombre::cpu
