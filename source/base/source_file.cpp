#include "base/source_file.h"

#include <fmt/core.h>

#include <algorithm>

namespace ombre {

SourceFile::SourceFile(std::string path, std::string text, bool is_prelude)
    : path_(std::move(path)), text_(std::move(text)), is_prelude_(is_prelude), line_starts_{0} {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text_.starts_with(byte_order_mark)) text_.erase(0, byte_order_mark.size());
  for (uint32_t at = 0; at < text_.size(); ++at) {
    if (text_[at] == '\n' || (text_[at] == '\r' && text_[at + 1] != '\n')) line_starts_.push_back(at + 1);
  }
}

LineColumn SourceFile::position(uint32_t offset) const {
  auto next_line = std::upper_bound(line_starts_.begin(), line_starts_.end(), offset);
  uint32_t start = *std::prev(next_line);
  return {static_cast<uint32_t>(next_line - line_starts_.begin()),
          count_characters(text().substr(start, offset - start)) + 1};
}

std::string_view SourceFile::line(uint32_t number) const {
  std::string_view rest = text().substr(line_starts_.at(number - 1));
  return rest.substr(0, rest.find_first_of("\r\n"));
}

Location Location::through(Location last) const {
  if (last.file != file || last.offset < offset) return *this;
  return {file, offset, last.offset + last.length - offset};
}

std::string Location::to_string() const {
  if (!file) return "<unknown>";
  LineColumn at = file->position(offset);
  return fmt::format("{}:{}:{}", file->path(), at.line, at.column);
}

uint32_t count_characters(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace ombre
