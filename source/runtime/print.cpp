#include "runtime/print.h"

#include <fmt/printf.h>

namespace ombre::runtime {
namespace {

/// `flags` runs from the percent sign to the precision.
std::optional<std::string> format_value(std::string_view flags, char conversion, ir::Scalar value) {
  std::string directive = std::string(flags) + conversion;
  auto is_one_of = [&](std::string_view letters) { return letters.find(conversion) != std::string_view::npos; };
  auto as = [&](ScalarKind kind) { return ir::evaluate(ir::Op::Convert, kind, {value}); };
  bool is_wide = byte_size(value.kind) == 8;
  try {
    if (is_one_of("aAeEfFgG")) return fmt::sprintf(directive, as(ScalarKind::F64).real);
    if (is_one_of("cdi")) return fmt::sprintf(directive, as(is_wide ? ScalarKind::I64 : ScalarKind::I32).integer);
    if (!is_one_of("ouxX")) return std::nullopt;
    return fmt::sprintf(directive, static_cast<uint64_t>(as(is_wide ? ScalarKind::U64 : ScalarKind::U32).integer));
  } catch (const fmt::format_error&) {
    return std::nullopt;
  }
}

}  // namespace

std::string format_print(std::string_view format, ir::ArrayRef<ir::Scalar> values) {
  std::string text;
  for (size_t start = format.find('%'); start != std::string_view::npos; start = format.find('%')) {
    size_t flags_end = format.find_first_not_of("-+ #.0123456789", start + 1);
    size_t last = format.find_first_not_of("hljzt", flags_end);
    if (last == std::string_view::npos) break;
    std::optional<std::string> formatted;
    if (format[last] == '%') {
      formatted = "%";
    } else if (!values.empty()) {
      formatted = format_value(format.substr(start, flags_end - start), format[last], values.front());
      if (formatted) values = values.drop_front();
    }
    text += format.substr(0, formatted ? start : last + 1);
    text += formatted.value_or("");
    format.remove_prefix(last + 1);
  }
  return text += format;
}

}  // namespace ombre::runtime
