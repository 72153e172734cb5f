#pragma once

#include <optional>
#include <vector>

#include "ir/module.h"

namespace ombre::lower {

/// What one `ParameterBlock` holds, apart from the blocks inside it.
struct ParameterBlock {
  std::vector<ir::Global*> members;
  /// As the source names them.
  std::optional<uint32_t> vulkan_set;
  std::optional<uint32_t> hlsl_space;
};

/// Gives each block a descriptor set and a register space of its own, as slangc does, and numbers its members from zero
/// there. A block that names none takes the lowest that nothing else uses.
void bind_parameter_blocks(ir::Module& module, const std::vector<ParameterBlock>& blocks);

}  // namespace ombre::lower
