#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/source_file.h"

namespace ombre::cpu {

/// Writes indented C++ for a packet: several vectors of lanes, its parts, that run side by side so that one's latency
/// hides behind the others' work.
///
/// In the text that it is given, `$` stands for a part's letter and `#` for its number, and a line that has either is
/// written once for each part: "vf32 y$ = x$ * 2;" gives "vf32 ya = xa * 2;" and "vf32 yb = xb * 2;".
class PacketWriter {
 public:
  explicit PacketWriter(uint32_t parts) : parts_(parts) {}

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    write(fmt::format(format, std::forward<Arguments>(arguments)...));
  }
  /// Starts a block after `head`.
  void open(std::string_view head);
  void close();
  /// Adds a line at the start of the outermost block.
  void declare_at_top(std::string_view pattern) {
    text_.insert(text_.find("{\n") + 2, "  " + join(pattern, " ") + "\n");
  }
  /// Tells the host's compiler where in the shader the next lines come from.
  void point_at(Location location);

  /// `pattern` for each part, with `separator` between.
  std::string join(std::string_view pattern, std::string_view separator) const;
  /// Whether any lane of the packet is on in a mask.
  std::string any(std::string_view mask) const { return fmt::format("any({})", join(mask, " | ")); }

  /// A new identifier, close to `name`.
  std::string fresh(std::string_view name);
  const std::string& text() const { return text_; }

 private:
  void write(std::string_view pattern);

  uint32_t parts_;
  uint32_t depth_ = 0;
  uint32_t name_count_ = 0;
  /// A `#line` directive, or empty.
  std::string origin_;
  std::string text_;
};

}  // namespace ombre::cpu
