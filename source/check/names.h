// What a name, a member access or a generic application means: a value, a type, a namespace or some functions.
#pragma once

#include "check/overloads.h"

namespace ombre::check {

/// At most one of the fields before `location` is set. With none, an error has been reported.
struct Meaning {
  bool failed() const;

  Expr* value = nullptr;
  const Type* type = nullptr;
  Namespace* space = nullptr;
  std::optional<Overloads> functions;
  /// A generic type that has not been given its arguments.
  std::optional<Member> generic;
  /// The name of one that has no declaration, such as "vector".
  std::string_view builtin_generic;
  /// The result of a built-in method that takes no arguments, such as an array's `getCount`.
  Expr* method_result = nullptr;
  Location location;
};

Meaning resolve_meaning(Checker& c, const syntax::Expr& source);
Meaning resolve_member(Checker& c, const Meaning& base, syntax::Name name);

/// Each reports a meaning of another kind.
Expr* as_value(Checker& c, const Meaning& meaning);
const Type* as_type(Checker& c, const Meaning& meaning);

const Type* resolve_type(Checker& c, const syntax::Expr& source);
/// It keeps the layout of a matrix, as a generic argument does.
const Type* resolve_type_with_layout(Checker& c, const syntax::Expr& source);
/// A type or a compile-time integer.
const Type* resolve_generic_argument(Checker& c, const syntax::Expr& source);

}  // namespace ombre::check
