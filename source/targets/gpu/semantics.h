#pragma once

#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// A stage's input or output that the pipeline itself supplies or consumes.
enum class SystemValue : uint8_t {
  Position,
  PointSize,
  VertexId,
  InstanceId,
  VulkanVertexId,
  VulkanInstanceId,
  IsFrontFace,
  PrimitiveId,
  SampleIndex,
  Depth,
  DepthAtLeast,
  DepthAtMost,
};

/// None for the user's own semantics and for `SV_Target`, which have locations.
std::optional<SystemValue> system_value(const ir::Global& global);

/// The inputs or the outputs of the module, each with its location. Throws for a semantic that does not fit.
std::vector<Numbered> assign_locations(const ir::Module& module, ir::Space space);

/// Whether a fragment shader's input has one value over its triangle.
bool is_flat(const ir::Global& global);

}  // namespace ombre::gpu
