#include "syntax/literals.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "base/real_range.h"

namespace ombre::syntax {
namespace {

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
  return result;
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::find(choices.begin(), choices.end(), text) != choices.end();
}

/// With no zero at either end.
std::string significant_digits(std::string_view decimal) {
  std::string digits(decimal.substr(0, decimal.find_first_not_of("0123456789.")));
  std::erase(digits, '.');
  digits.erase(0, digits.find_first_not_of('0'));
  return digits.erase(digits.find_last_not_of('0') + 1);
}

/// Moves `value` one step towards the `decimal` that it was rounded from. Otherwise a decimal just beside the midpoint
/// of two floats would be rounded to that midpoint, and from there perhaps to the wrong one.
double avoid_double_rounding(double value, std::string_view decimal) {
  const std::string written = significant_digits(decimal);
  if (written.size() <= std::numeric_limits<double>::digits10 || std::bit_cast<uint64_t>(value) % (1 << 24) != 0)
    return value;
  const std::string exact = significant_digits(fmt::format("{:.200e}", value));
  return written == exact ? value : std::nextafter(value, written < exact ? 0 : 2 * value);
}

/// A hexadecimal literal is cut to the precision of its type, not rounded.
double truncate_to(ScalarKind type, double value) {
  const bool is_half = type == ScalarKind::F16;
  const int last_bit = std::max(std::ilogb(value), is_half ? -14 : -126) - (is_half ? 10 : 23);
  return std::ldexp(std::trunc(std::ldexp(value, -last_bit)), last_bit);
}

void report_real_range(const Token& token, ScalarKind type, Diagnostics& diagnostics) {
  const bool is_half = type == ScalarKind::F16;
  diagnostics
      .error(token.location, "literal-range",
             fmt::format("{} does not fit in '{}'", token.text, is_half ? "half" : "float"))
      .help(is_half ? "drop the suffix, to make it a float"
                    : "a number is a float unless it ends in 'l', for double; infinity is '1.#INF'");
}

NumberValue decode_real(const Token& token, std::string_view text, bool is_hex, Diagnostics& diagnostics) {
  NumberValue number{.type = ScalarKind::F32};
  std::string_view suffix;
  if (const size_t infinity = text.find("#inf"); infinity != std::string_view::npos) {
    number.real = std::numeric_limits<double>::infinity();
    suffix = text.substr(infinity + 4);
  } else {
    const char* end = text.data() + text.size();
    const auto parsed =
        std::from_chars(text.data(), end, number.real, is_hex ? std::chars_format::hex : std::chars_format::general);
    suffix = text.substr(parsed.ptr - text.data());
    if (parsed.ec == std::errc::result_out_of_range) {
      diagnostics.error(token.location, "literal-range", fmt::format("{} does not fit in 'double'", token.text));
      return number;
    }
    if (suffix.starts_with(is_hex ? 'p' : 'e') || (is_hex && text.find('p') == std::string_view::npos)) {
      diagnostics.error(token.location, "bad-literal", fmt::format("the exponent of '{}' has no digits", token.text));
      return number;
    }
  }
  number.has_suffix = !suffix.empty();
  if (is_one_of(suffix, {"h", "hf", "fh"})) {
    number.type = ScalarKind::F16;
  } else if (is_one_of(suffix, {"l", "lf", "fl"})) {
    number.type = ScalarKind::F64;
  } else if (!is_one_of(suffix, {"", "f"})) {
    diagnostics.error(token.location, "bad-literal", fmt::format("'{}' is not a suffix for a real number", suffix))
        .help("the suffixes are 'h' for half, 'f' for float and 'l' for double");
  }
  const double written = number.real;
  if (number.type != ScalarKind::F64 && std::isnormal(number.real)) {
    number.real = is_hex ? truncate_to(number.type, number.real) : avoid_double_rounding(number.real, text);
  }
  if (!is_in_range(number.real, number.type) || (number.real == 0 && written != 0)) {
    report_real_range(token, number.type, diagnostics);
  }
  return number;
}

ScalarKind integer_type(uint64_t value, std::string_view suffix, bool is_decimal, bool is_negated) {
  const bool is_wide = suffix.find("ll") != std::string_view::npos || suffix.find('z') != std::string_view::npos;
  const bool fits_unsigned = !is_wide && value <= std::numeric_limits<uint32_t>::max();
  if (suffix.find('u') != std::string_view::npos) return fits_unsigned ? ScalarKind::U32 : ScalarKind::U64;
  const uint64_t slack = is_decimal && is_negated ? 1 : 0;
  if (!is_wide && value <= std::numeric_limits<int32_t>::max() + slack) return ScalarKind::I32;
  if (!is_decimal && fits_unsigned) return ScalarKind::U32;
  return value <= std::numeric_limits<int64_t>::max() + slack ? ScalarKind::I64 : ScalarKind::U64;
}

NumberValue decode_integer(const Token& token, std::string_view text, int base, bool is_negated,
                           Diagnostics& diagnostics) {
  NumberValue number;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number.integer, base);
  const std::string_view suffix = text.substr(parsed.ptr - text.data());
  if (parsed.ec == std::errc::result_out_of_range) {
    diagnostics.error(token.location, "bad-literal", fmt::format("'{}' does not fit in 64 bits", token.text));
  } else if (parsed.ec != std::errc() || (!suffix.empty() && suffix[0] <= '9')) {
    diagnostics.error(token.location, "bad-literal", fmt::format("'{}' is not a number in base {}", token.text, base));
  } else if (!is_one_of(suffix, {"", "u", "l", "ul", "lu", "ll", "ull", "llu", "z", "uz", "zu"})) {
    Diagnostic& error =
        diagnostics.error(token.location, "bad-literal", fmt::format("'{}' is not a suffix for an integer", suffix));
    if (is_one_of(suffix, {"f", "h"})) error.help(fmt::format("write '{}.0{}'", number.integer, suffix));
  } else if (base == 8 && number.integer > 7) {
    diagnostics.warning(token.location, "octal-literal",
                        fmt::format("a leading zero makes '{}' octal, so it is {}", token.text, number.integer));
  }
  number.has_suffix = !suffix.empty();
  number.is_decimal = base == 10;
  number.type = integer_type(number.integer, suffix, base == 10, is_negated);
  return number;
}

struct Escape {
  uint32_t value;
  /// A code point, and not a byte.
  bool is_unicode = false;
};

std::optional<uint32_t> take_digits(std::string_view& text, int base, size_t least, size_t most) {
  uint32_t value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + std::min(most, text.size()), value, base);
  const size_t count = parsed.ptr - text.data();
  text.remove_prefix(count);
  return parsed.ec == std::errc() && count >= least ? std::optional(value) : std::nullopt;
}

/// Takes the escape sequence that follows a backslash off the front of `text`.
std::optional<Escape> take_escape(std::string_view& text) {
  const char first = text[0];
  if (first >= '0' && first <= '7') {
    const uint32_t value = take_digits(text, 8, 1, 3).value_or(0);
    return value <= 0xFF ? std::optional(Escape{value}) : std::nullopt;
  }
  text.remove_prefix(1);
  constexpr std::string_view letters = "'\"\\?abfnrtv";
  constexpr std::string_view meanings = "'\"\\?\a\b\f\n\r\t\v";
  if (const size_t index = letters.find(first); index != std::string_view::npos) {
    return Escape{static_cast<uint32_t>(meanings[index])};
  }
  if (first != 'x' && first != 'u' && first != 'U') return std::nullopt;
  const bool is_braced = first != 'U' && text.starts_with('{');
  text.remove_prefix(is_braced ? 1 : 0);
  const size_t count = first == 'u' ? 4 : 8;
  const auto value =
      is_braced || first == 'x' ? take_digits(text, 16, 1, text.size()) : take_digits(text, 16, count, count);
  if (!value || (is_braced && !text.starts_with('}'))) return std::nullopt;
  text.remove_prefix(is_braced ? 1 : 0);
  return Escape{*value, first != 'x'};
}

void append_utf8(std::string& text, uint32_t code_point) {
  const int trailing = code_point < 0x80 ? 0 : code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  constexpr uint32_t leads[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(leads[trailing] | code_point >> 6 * trailing);
  for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code_point >> 6 * i & 0x3F));
}

void report_bad_escape(const Token& token, Diagnostics& diagnostics) {
  diagnostics.error(token.location, "bad-literal", "this literal has a malformed escape sequence")
      .help("write a backslash as '\\\\'");
}

std::string_view unquoted(const Token& token) { return token.text.substr(1, token.text.size() - 2); }

}  // namespace

NumberValue decode_number(const Token& token, bool is_negated, Diagnostics& diagnostics) {
  const std::string lowered = lower_case(token.text);
  const std::string_view text = lowered;
  if (text.starts_with("0b")) return decode_integer(token, text.substr(2), 2, is_negated, diagnostics);
  const bool is_hex = text.starts_with("0x");
  const std::string_view body = text.substr(is_hex ? 2 : 0);
  if (body.find_first_of(is_hex ? ".p#" : ".e#") != std::string_view::npos) {
    return decode_real(token, body, is_hex, diagnostics);
  }
  const bool is_octal = text.size() > 1 && text[0] == '0' && text[1] <= '9';
  return decode_integer(token, body, is_hex ? 16 : is_octal ? 8 : 10, is_negated, diagnostics);
}

std::string decode_string(const Token& token, Diagnostics& diagnostics) {
  if (token.text[0] == 'R') {
    const size_t open = token.text.find('(');
    std::string result(token.text.substr(open + 1, token.text.size() - 2 * open - 1));
    std::erase(result, '\r');
    return result;
  }
  std::string result;
  for (std::string_view text = unquoted(token); !text.empty();) {
    const char c = text[0];
    text.remove_prefix(1);
    if (c != '\\' || text.empty()) {
      result += c;
    } else if (text[0] == '\r' || text[0] == '\n') {
      text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    } else if (const auto escape = take_escape(text); escape && escape->is_unicode && escape->value <= 0x10FFFF) {
      append_utf8(result, escape->value);
    } else if (escape && escape->value <= 0xFF) {
      result += static_cast<char>(escape->value);
    } else {
      report_bad_escape(token, diagnostics);
      break;
    }
  }
  return result;
}

uint32_t decode_character(const Token& token, Diagnostics& diagnostics) {
  std::string_view text = unquoted(token);
  if (text.size() > 1 && text[0] == '\\') {
    text.remove_prefix(1);
    const auto escape = take_escape(text);
    if (escape && text.empty()) return escape->value;
    report_bad_escape(token, diagnostics);
    return 0;
  }
  if (count_characters(text) != 1 || text.size() > 4) {
    diagnostics.error(token.location, "bad-literal", "a character literal must hold exactly one character")
        .help("a string takes double quotes");
    return 0;
  }
  uint32_t value = static_cast<unsigned char>(text[0]) & (text.size() == 1 ? 0xFF : 0x7F >> text.size());
  for (const char c : text.substr(1)) value = value << 6 | (c & 0x3F);
  return value;
}

}  // namespace ombre::syntax
