#include "runtime/tape_limit.h"

#include <fmt/core.h>

#include "runtime/environment.h"
#include "runtime/program.h"

namespace ombre::runtime {

uint64_t tape_limit() {
  constexpr uint64_t default_mib = 2048;
  // The CPU indexes a tape's scalars with 32 bits.
  constexpr uint64_t greatest_mib = 16384;
  return environment_number("OMBRE_TAPE_MIB", greatest_mib).value_or(default_mib) << 20;
}

void throw_past_tape_limit(std::string_view place, uint64_t trips, uint64_t limit) {
  throw RunError(
      fmt::format("{}after {} trips, this loop has saved more than {} MiB for its gradient; check that it ends, or "
                  "raise OMBRE_TAPE_MIB",
                  place, trips, limit >> 20));
}

}  // namespace ombre::runtime
