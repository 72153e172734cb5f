#include "runtime/cpu/rerun.h"

#include <algorithm>
#include <cstring>

namespace ombre::runtime {
namespace {

/// Whether `test` sets any bit, of 16 bytes at a time. The last are padded with zeros.
template <class Vector, class Test>
bool any_vector(const char* data, uint64_t bytes, Test test) {
  auto test_at = [&](uint64_t at, uint64_t size) {
    Vector vector = {};
    std::memcpy(&vector, data + at, size);
    return test(vector);
  };
  constexpr uint64_t step = sizeof(Vector);
  decltype(test(Vector{})) found = {};
  uint64_t at = 0;
  for (; at + 4 * step <= bytes; at += 4 * step) {
    found |= test_at(at, step) | test_at(at + step, step) | test_at(at + 2 * step, step) | test_at(at + 3 * step, step);
  }
  for (; at < bytes; at += step) found |= test_at(at, std::min(step, bytes - at));
  uint64_t halves[2];
  std::memcpy(halves, &found, sizeof halves);
  return (halves[0] | halves[1]) != 0;
}

using FourFloats = float __attribute__((vector_size(16)));
using TwoDoubles = double __attribute__((vector_size(16)));
using FourWords = uint32_t __attribute__((vector_size(16)));

bool share_memory(const Argument& a, const Argument& b) {
  auto first = reinterpret_cast<uintptr_t>(a.data);
  auto second = reinterpret_cast<uintptr_t>(b.data);
  return first < second + b.bytes && second < first + a.bytes;
}

}  // namespace

bool holds_nan(const void* numbers, uint64_t bytes, bool are_floats) {
  auto is_nan = [](auto vector) { return vector != vector; };  // NOLINT(misc-redundant-expression)
  const char* data = static_cast<const char*>(numbers);
  return are_floats ? any_vector<FourFloats>(data, bytes, is_nan) : any_vector<TwoDoubles>(data, bytes, is_nan);
}

void Rollback::add_overwritten_inputs(const cpu::Kernel& kernel, std::span<const Argument> arguments) {
  for (size_t written = 0; written < arguments.size(); ++written) {
    if (!kernel.parameters[written].is_written) continue;
    for (size_t read = 0; read < arguments.size(); ++read) {
      if (!kernel.parameters[read].is_read || !share_memory(arguments[written], arguments[read])) continue;
      add(arguments[written]);
      break;
    }
  }
}

uint64_t Rollback::bytes() const {
  uint64_t total = 0;
  for (const Part& part : parts_) total += part.bytes;
  return total;
}

void Rollback::save() {
  for (Part& part : parts_) {
    if (any_vector<FourWords>(part.data, part.bytes, [](FourWords words) { return words; })) {
      part.contents.assign(part.data, part.data + part.bytes);
    }
  }
}

void Rollback::restore() const {
  for (const Part& part : parts_) {
    if (part.contents.empty()) {
      std::memset(part.data, 0, part.bytes);
    } else {
      std::memcpy(part.data, part.contents.data(), part.bytes);
    }
  }
}

}  // namespace ombre::runtime
