#pragma once

#include <vector>

namespace ombre::runtime {

/// What float sums held when they were made to start again from zero, so as not to lose digits.
class SetAsideSums {
 public:
  /// Keeps the value of `sum`, and clears it.
  void take(float* sum);
  /// Adds to each sum all that was taken from it.
  void give_back();

 private:
  struct Part {
    float* sum;
    double value;
  };

  void join_parts();

  std::vector<Part> parts_;
};

}  // namespace ombre::runtime
