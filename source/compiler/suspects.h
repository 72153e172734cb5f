#pragma once

#include <string>
#include <vector>

#include "ir/module.h"

// A derivative that disagrees with central differences has a cause in the user's code: a custom rule, or a place that
// drops the derivative. Gradient checking finds which by taking them all away and putting them back in order.

namespace ombre {

struct Suspect {
  Location location;
  /// Such as "the custom derivative of 'f'".
  std::string what;
  ir::Function* with_rules = nullptr;
  ir::Instruction* dropping = nullptr;
};

/// Rules come first: what a function's body drops matters only once its rule is gone.
///
/// Requires: Form::Lowered.
std::vector<Suspect> find_suspects(ir::Module& module);

/// Takes away all but the first `count` suspects. The primal results stay the same.
void keep_first_suspects(ir::Module& module, size_t count);

}  // namespace ombre
