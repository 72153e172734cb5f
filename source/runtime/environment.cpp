#include "runtime/environment.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>

#include "runtime/program.h"

namespace ombre::runtime {

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value && *value ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<uint64_t> environment_number(const char* name, uint64_t greatest) {
  std::optional<std::string> text = environment_variable(name);
  if (!text) return std::nullopt;
  uint64_t number = 0;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, number).ptr != end || number == 0 || number > greatest) {
    throw RunError(fmt::format("{} is '{}', but must be a whole number from 1 to {}", name, *text, greatest));
  }
  return number;
}

}  // namespace ombre::runtime
