#pragma once

#include <cstdint>
#include <string_view>

namespace ombre::runtime {

/// The bytes that the loops of one thread may save for a gradient, which `OMBRE_TAPE_MIB` sets.
uint64_t tape_limit();

/// `place` is empty, or a location and a colon.
[[noreturn]] void throw_past_tape_limit(std::string_view place, uint64_t trips, uint64_t limit);

}  // namespace ombre::runtime
