#include "runtime/cpu/set_aside_sums.h"

#include <algorithm>
#include <utility>

namespace ombre::runtime {

void SetAsideSums::take(float* sum) {
  constexpr size_t most_parts = 1 << 15;
  parts_.push_back({sum, std::exchange(*sum, 0.0F)});
  if (parts_.size() == most_parts) join_parts();
}

/// At least halves the parts. One that is the only one of its sum goes back, since that sum is not busy.
void SetAsideSums::join_parts() {
  std::stable_sort(parts_.begin(), parts_.end(), [](Part a, Part b) { return a.sum < b.sum; });
  std::vector<Part> joined;
  for (size_t first = 0, end = 0; first < parts_.size(); first = end) {
    Part total = {parts_[first].sum, 0};
    for (; end < parts_.size() && parts_[end].sum == total.sum; ++end) total.value += parts_[end].value;
    if (end - first > 1) {
      joined.push_back(total);
    } else {
      *total.sum = static_cast<float>(*total.sum + total.value);
    }
  }
  parts_ = std::move(joined);
}

void SetAsideSums::give_back() {
  for (auto [sum, value] : parts_) *sum = static_cast<float>(*sum + value);
  parts_.clear();
}

}  // namespace ombre::runtime
