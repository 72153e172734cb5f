#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ombre {

/// One-based. A column counts characters, not bytes.
struct LineColumn {
  uint32_t line = 0;
  uint32_t column = 0;
};

/// The text of one file. Locations point at it, so it must outlive every tree and IR module made from it.
class SourceFile {
 public:
  /// Drops a leading UTF-8 byte-order mark.
  SourceFile(std::string path, std::string text, bool is_prelude = false);
  SourceFile(const SourceFile&) = delete;
  SourceFile& operator=(const SourceFile&) = delete;

  const std::string& path() const { return path_; }
  std::string_view text() const { return text_; }
  bool is_prelude() const { return is_prelude_; }

  LineColumn position(uint32_t offset) const;
  /// The text of a line, without its line end.
  std::string_view line(uint32_t number) const;

 private:
  std::string path_;
  std::string text_;
  bool is_prelude_;
  std::vector<uint32_t> line_starts_;
};

/// A range of bytes in a file. The default one is nowhere.
struct Location {
  const SourceFile* file = nullptr;
  uint32_t offset = 0;
  uint32_t length = 0;

  explicit operator bool() const { return file != nullptr; }
  bool operator==(const Location&) const = default;

  bool is_in_user_code() const { return file != nullptr && !file->is_prelude(); }
  std::string_view text() const { return file ? file->text().substr(offset, length) : std::string_view(); }
  /// From the start of this range to the end of `last`; just this range if `last` does not follow it in its file.
  Location through(Location last) const;
  /// "path:line:column".
  std::string to_string() const;
};

/// The number of characters in UTF-8 text.
uint32_t count_characters(std::string_view text);

}  // namespace ombre
