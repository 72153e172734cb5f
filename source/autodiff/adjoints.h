#pragma once

#include <vector>

#include "autodiff/linearity.h"
#include "base/pointer_map.h"
#include "ir/builder.h"

namespace ombre::autodiff {

/// The zero that is the cotangent of `linear`; see ir/cotangent_type.h.
ir::Value* zero_cotangent(ir::Module& module, const ir::Value* linear);

/// The sums of cotangents that one region has so far for each linear value. Null is a symbolic zero.
///
/// Adding to an element of an array is O(1): it updates the array's sum, and never makes an array that is zero but for
/// one element, to be added later.
class Adjoints {
 public:
  Adjoints(ir::Builder& builder, const Linearity& linearity) : builder_(builder), linearity_(linearity) {}

  /// Adds to the part of `value` at `path`. Does nothing if `value` is not linear or `cotangent` is null.
  void add(ir::Value* value, ir::Value* cotangent, const ir::Values& path = {});
  /// The whole sum, which is then forgotten.
  ir::Value* take(ir::Value* value);
  ir::Value* take_or_zero(ir::Value* value);
  /// The sum as far as it is already a value, for a nested region to go on with and give back by `add`.
  ir::Value* lend(ir::Value* value);

 private:
  struct Update {
    ir::Value* cotangent;
    ir::Values path;
  };
  struct Sum {
    ir::Value* total = nullptr;
    /// Additions to elements, waiting for a total to go into.
    std::vector<Update> waiting;
  };

  void apply(Sum& sum, const Update& update);

  ir::Builder& builder_;
  const Linearity& linearity_;
  PointerMap<Sum> sums_;
};

/// `a + b`, for arrays too.
ir::Value* add_values(ir::Builder& builder, ir::Value* a, ir::Value* b);

}  // namespace ombre::autodiff
