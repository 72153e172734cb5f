#include "targets/foreign.h"

#include <charconv>
#include <string_view>

namespace ombre {

std::string fill_foreign_text(const ir::Instruction& foreign, const std::vector<std::string>& values) {
  std::string filled;
  std::string_view rest = foreign.attributes.text;
  for (size_t at = rest.find('$'); at != std::string_view::npos; at = rest.find('$')) {
    size_t number = values.size();
    const char* end = std::from_chars(rest.data() + at + 1, rest.data() + rest.size(), number).ptr;
    filled += std::string(rest.substr(0, at)) + values.at(number);
    rest.remove_prefix(end - rest.data());
  }
  return filled + std::string(rest);
}

std::string foreign_declarations(const ir::Module& module) {
  std::string text;
  for (const std::string& declaration : module.foreign_declarations) text += declaration + "\n\n";
  return text;
}

}  // namespace ombre
