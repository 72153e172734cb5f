#pragma once

#include <unordered_map>

#include "analysis/effects.h"
#include "autodiff/dependence.h"
#include "ir/builder.h"

namespace ombre::autodiff {

/// Where the tangents start among the parameters and the results of a function. All after them are tangents too.
struct TangentPositions {
  size_t first_parameter = 0;
  size_t first_result = 0;
  bool mirrors_barriers = false;
};

/// The functions that take or give tangents.
using TangentSignatures = std::unordered_map<const ir::Function*, TangentPositions>;

/// Forward mode: makes a function that computes tangents beside the original's values.
///
///   func @f(%x, %n) {              func @f.forward(%x, %n, %dx) {
///     %y = mul %x, %n        =>      %y = mul %x, %n
///     yield %y                       %dy = mul %dx, %n
///   }                                yield %y, %dy
///
/// Only active parameters and results get a tangent. For `Purpose::Reverse`, a call that has a backward rule leaves a
/// `forward_call` behind, which stands for the linear map that the rule is the transpose of.
class Linearizer {
 public:
  explicit Linearizer(TangentSignatures& signatures, std::vector<ir::Global*> results = {})
      : signatures_(signatures), results_(std::move(results)) {}

  /// Whether a second run has to write it too; see `DifferentiateOptions::results`.
  bool must_write(const ir::Global& memory) const;

  ir::Function& linearize(const Activity& activity);

  /// Null is a symbolic zero among tangents.
  struct Duals {
    ir::Values primals;
    ir::Values tangents;

    /// The primals, then a tangent for each, as a `forward_call` takes and gives them.
    ir::Values flattened(ir::Builder& builder) const;
  };

  /// Emits the call that `plan` describes. An argument has a tangent exactly if it was planned as active.
  Duals emit_call(ir::Builder& builder, const CallPlan& plan, const Duals& arguments, bool is_passive);

 private:
  TangentSignatures& signatures_;
  std::vector<ir::Global*> results_;
  std::unordered_map<const Activity*, ir::Function*> known_;
  /// One for all functions, or each would walk all that it calls again.
  Effects effects_;
};

}  // namespace ombre::autodiff
