#include "syntax/tree.h"

namespace ombre::syntax {

std::string_view function_name(Operator op) {
  static constexpr std::string_view names[] = {"operator+",  "operator-",  "operator*",  "operator/",  "operator%",
                                               "operator<<", "operator>>", "operator&",  "operator|",  "operator^",
                                               "operator&&", "operator||", "operator==", "operator!=", "operator<",
                                               "operator<=", "operator>",  "operator>=", "operator,",  "operator+",
                                               "operator-",  "operator!",  "operator~",  "operator++", "operator--",
                                               "operator++", "operator--", "operator*",  "operator&"};
  static_assert(std::size(names) == static_cast<size_t>(Operator::AddressOf) + 1);
  return names[static_cast<int>(op)];
}

std::string_view spelling(Operator op) { return function_name(op).substr(std::string_view("operator").size()); }

}  // namespace ombre::syntax
