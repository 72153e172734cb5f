#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/module.h"

namespace ombre {

/// Whether a native host can bind a tangent or a gradient for `global`.
bool can_have_derivative(const ir::Global& global);

/// For each of the `host_globals`, whether the derivative of the entry point gives it a shadow: those that `wanted`
/// names, or by default the differentiable ones. A derivative may pass through any buffer that is written, so each of
/// those has one too.
std::vector<bool> active_globals(const ir::Module& module, const std::optional<std::vector<std::string>>& wanted = {});

}  // namespace ombre
