#pragma once

#include <map>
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
  Splitter(TangentSignatures& signatures, StoragePolicy& policy, Replayer& replayer, StorageLog& log)
      : signatures(signatures), policy(policy), replayer(replayer), log(log) {}

  /// `wanted` says which tangent results have a use. The others are zero, and nothing is saved for them.
  const Halves& split(ir::Function& linearized, const std::vector<bool>& wanted);

  TangentSignatures& signatures;
  StoragePolicy& policy;
  Replayer& replayer;
  StorageLog& log;

 private:
  std::map<std::pair<const ir::Function*, std::vector<bool>>, Halves> known_;
};

}  // namespace ombre::autodiff
