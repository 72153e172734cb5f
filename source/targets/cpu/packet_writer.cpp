#include "targets/cpu/packet_writer.h"

#include "targets/names.h"

namespace ombre::cpu {

void PacketWriter::open(std::string_view head) {
  line("{}{}{{", head, head.empty() ? "" : " ");
  ++depth_;
}

void PacketWriter::close() {
  --depth_;
  write("}");
}

void PacketWriter::point_at(Location location) {
  origin_ =
      fmt::format("#line {} {}\n", location.file->position(location.offset).line, quote_string(location.file->path()));
}

std::string PacketWriter::join(std::string_view pattern, std::string_view separator) const {
  std::string result;
  for (uint32_t part = 0; part < parts_; ++part) {
    if (part != 0) result += separator;
    for (char c : pattern)
      result += c == '$' ? static_cast<char>('a' + part) : c == '#' ? static_cast<char>('0' + part) : c;
  }
  return result;
}

std::string PacketWriter::fresh(std::string_view name) {
  return fmt::format("{}_{}", to_identifier(name), name_count_++);
}

void PacketWriter::write(std::string_view pattern) {
  std::string indent = origin_ + std::string(2 * depth_, ' ');
  bool is_for_each_part = pattern.find_first_of("$#") != std::string_view::npos;
  text_ += indent + (is_for_each_part ? join(pattern, "\n" + indent) : std::string(pattern)) + "\n";
}

}  // namespace ombre::cpu
