// The values of literal tokens. Each function reports a malformed literal and then returns a harmless value.
#pragma once

#include <string>

#include "base/diagnostics.h"
#include "syntax/token.h"

namespace ombre::syntax {

struct NumberValue {
  ScalarKind type = ScalarKind::I32;
  bool has_suffix = false;
  uint64_t integer = 0;
  double real = 0;
  bool is_decimal = true;
};

/// A minus sign in front lets a decimal be one larger, as in `-2147483648`, and keep its type.
NumberValue decode_number(const Token& token, bool is_negated, Diagnostics& diagnostics);
std::string decode_string(const Token& token, Diagnostics& diagnostics);
uint32_t decode_character(const Token& token, Diagnostics& diagnostics);

}  // namespace ombre::syntax
