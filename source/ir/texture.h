#pragma once

#include <string_view>

#include "ir/type.h"

namespace ombre::ir {

struct TextureShape {
  /// The type's name in the language.
  std::string_view name;
  /// The axes of one image: two for the face of a cube.
  uint32_t axes;
  bool is_cube;
  bool is_array;
};

/// Of a space that `is_texture`.
constexpr TextureShape texture_shape(Space space) {
  constexpr TextureShape shapes[] = {
      {"Texture1D", 1, false, false},      {"Texture2D", 2, false, false},       {"Texture3D", 3, false, false},
      {"TextureCube", 2, true, false},     {"Texture1DArray", 1, false, true},   {"Texture2DArray", 2, false, true},
      {"TextureCubeArray", 2, true, true}, {"RWTexture1D", 1, false, false},     {"RWTexture2D", 2, false, false},
      {"RWTexture3D", 3, false, false},    {"RWTexture1DArray", 1, false, true}, {"RWTexture2DArray", 2, false, true}};
  return shapes[static_cast<int>(space) - static_cast<int>(Space::Texture1D)];
}

}  // namespace ombre::ir
