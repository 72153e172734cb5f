#include "autodiff/checkpoint_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace ombre {
namespace {

auto source_order(const CheckpointReport::Entry& entry) {
  std::string_view path = entry.location ? std::string_view(entry.location.file->path()) : "";
  return std::tuple(path, entry.location.offset, entry.action);
}

std::string describe(const CheckpointReport::Entry& entry) {
  using enum CheckpointReport::Action;
  if (entry.action == Recomputed) return fmt::format("recomputed {}", entry.what);
  return fmt::format("{} {}: {} bytes{}", entry.action == Saved ? "saved" : "checkpointed", entry.what, entry.bytes,
                     entry.is_per_trip ? " a trip" : "");
}

}  // namespace

std::string CheckpointReport::to_string() const {
  std::vector<Entry> sorted = entries;
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const Entry& a, const Entry& b) { return source_order(a) < source_order(b); });
  std::string text;
  uint64_t fixed_bytes = 0;
  uint64_t bytes_per_trip = 0;
  for (const Entry& entry : sorted) {
    text += fmt::format("{}: {}\n", entry.location.to_string(), describe(entry));
    (entry.is_per_trip ? bytes_per_trip : fixed_bytes) += entry.bytes;
  }
  text += fmt::format("total: {} bytes", fixed_bytes);
  return text + (bytes_per_trip ? fmt::format(", and {} a trip\n", bytes_per_trip) : "\n");
}

}  // namespace ombre
