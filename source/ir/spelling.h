#pragma once

#include <array>
#include <string_view>

namespace ombre::ir::spelling {

// The words of the text form, each table in the order of its enum.
template <class... Words>
constexpr auto words(Words... each) {
  return std::array<std::string_view, sizeof...(Words)>{each...};
}

constexpr auto scalars = words("bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64");
constexpr auto spaces =
    words("buffer", "rw_buffer", "bytes", "rw_bytes", "constant_buffer", "uniform", "specialization", "table", "group",
          "private", "local", "input", "output", "texture_1d", "texture_2d", "texture_3d", "texture_cube",
          "texture_1d_array", "texture_2d_array", "texture_cube_array", "rw_texture_1d", "rw_texture_2d",
          "rw_texture_3d", "rw_texture_1d_array", "rw_texture_2d_array", "sampler", "comparison_sampler");
constexpr auto interpolations = words("perspective", "flat", "no_perspective", "centroid", "sample");
constexpr auto forms = words("lowered", "single_exit", "values", "flat", "static_memory", "differentiated", "in_place");
constexpr auto layouts = words("row_major", "column_major");
constexpr auto stages = words("compute", "vertex", "fragment");
constexpr auto inlinings = words("by_cost", "always", "never");
constexpr auto hints = words("none", "recompute", "store");
constexpr std::string_view components = "xyzw";

template <class Table, class Enum>
constexpr std::string_view of(const Table& table, Enum value) {
  return table.at(static_cast<size_t>(value));
}

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_word_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

}  // namespace ombre::ir::spelling
