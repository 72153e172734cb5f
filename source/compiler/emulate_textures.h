#pragma once

#include <vector>

#include "compiler/host_interface.h"

namespace ombre {

/// The bits of the u32 that stands for a sampler. With none, it wraps and filters linearly.
enum SamplerFlag : uint32_t { ClampsCoordinates = 1, TakesNearestTexel = 2 };

/// Turns each texture into a buffer of texels and each sampler into a uniform, so that the host can pass an array on
/// any device, and so that sampling is arithmetic that autodiff follows into both texels and coordinates.
///
///   sample_level @texture, @sampler, %uv, 0.0    =>    a blend of four `read @texture, %index`
///
/// Such a texture has one level. Its slot stays, and it gains one with `Role::TextureShape`. Fails for cube maps,
/// comparisons and gathers.
///
/// Requires: Form::StaticMemory.
void emulate_textures(ir::Module& module, std::vector<Slot>& slots);

}  // namespace ombre
