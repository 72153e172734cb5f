#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "autodiff/linearize.h"
#include "autodiff/storage_log.h"
#include "autodiff/storage_policy.h"

namespace ombre::autodiff {

/// The two halves of a linearized function.
struct Halves {
  /// Takes the primal parameters. Gives the primal results, then the values that it saves.
  ir::Function* primal = nullptr;
  /// Takes the primal parameters, the saved values and the tangents. Gives the tangents of the results.
  ir::Function* linear = nullptr;
};

/// Separates what is linear in the tangents from the primal code, so that it can be transposed.
///
///   %y, %dy = loop %n, %x, %dx (%i, %a, %da) {       %y, %tape = loop %n, %x, undefined (%i, %a, %t) {
///     yield true, mul(%a, %a), 2 * %a * %da    =>      yield true, mul(%a, %a), insert(%t, %a, %i)
///   }                                                }
///                                                    %dy = loop %n, %dx (%i, %da) {
///                                                      yield true, 2 * extract(%tape, %i) * %da
///                                                    }
///
/// Each branch and loop gets a linear twin, which has the primal values that it needs from what was saved or computes
/// them again. A twin loop carries only tangents, unless the policy chose to replay it: then it also carries the state.
class Splitter {
 public:
  Splitter(const DifferentiateOptions& options, TangentSignatures& signatures)
      : signatures(signatures), log(options.report), options_(options) {}

  /// `wanted` says which tangent results have a use. The others are zero, and nothing is saved for them.
  const Halves& split(ir::Function& linearized, const std::vector<bool>& wanted, StoragePolicy& policy);
  /// The policy for code in which these globals change.
  StoragePolicy& policy_for(const std::vector<ir::Global*>& written);

  TangentSignatures& signatures;
  StorageLog log;

 private:
  const DifferentiateOptions& options_;
  /// Of linearized functions, which do not change.
  Effects effects_;
  std::map<std::vector<ir::Global*>, StoragePolicy> policies_;
  std::map<std::tuple<const ir::Function*, std::vector<bool>, const StoragePolicy*>, Halves> known_;
};

}  // namespace ombre::autodiff
