#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace ombre {

/// `name` with all but ASCII letters and digits turned into single underscores, none at either end, and no digit first.
/// Gives `fallback` if nothing is left.
std::string to_identifier(std::string_view name, std::string_view fallback = "v");

/// Whether HLSL, CUDA or C++ gives `identifier` a meaning: a keyword, a built-in type or function, or a likely macro.
bool is_reserved(std::string_view identifier);

/// Hands out the identifiers of one scope of generated code. Each is close to the programmer's name, and none is
/// reserved or given twice. Copy it to start an inner scope.
class Names {
 public:
  /// Keeps `identifier` from being handed out.
  void reserve(std::string identifier) { taken_.insert(std::move(identifier)); }
  /// Reserves every identifier in `text`, such as a support header.
  void reserve_all_in(std::string_view text);

  /// "x" gives "x", then "x_1", "x_2"... An empty name gives `fallback` and a number: "v0", "v1"...
  std::string unique(std::string_view name, std::string_view fallback = "v");

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, unsigned> next_suffix_;
};

/// `text` as a C string literal, quotes included.
std::string quote_string(std::string_view text);

}  // namespace ombre
