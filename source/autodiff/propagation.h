#pragma once

#include "autodiff/dependence.h"

namespace ombre::autodiff {

/// What `access` adds to its place, or null if it does anything else.
const ir::Value* addend_of(const ir::Instruction& access);

/// Fills in `activity` from its request, by following derivatives through the instructions of that one function.
void propagate(DependenceAnalysis& analysis, Activity& activity);

}  // namespace ombre::autodiff
