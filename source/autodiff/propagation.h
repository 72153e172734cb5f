#pragma once

#include "autodiff/dependence.h"

namespace ombre::autodiff {

/// Fills in `activity` from its request, by following derivatives through the instructions of that one function.
void propagate(DependenceAnalysis& analysis, Activity& activity);

}  // namespace ombre::autodiff
