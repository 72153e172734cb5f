// Chooses among the functions that a name may mean, and builds the call.
#pragma once

#include "check/lookup.h"
#include "check/signatures.h"

namespace ombre::check {

/// A name of functions, and all that was written between it and the call.
struct Overloads {
  std::string_view name;
  /// Functions, or else subscripts.
  Members members;
  /// What `this` would be; null if there is none.
  Expr* object = nullptr;
  std::optional<Arguments> generic_arguments;
  std::vector<Derivative> derivatives;
};

struct Resolution {
  Member member;
  /// For a subscript, its getter, or its setter if it has no getter.
  Callee callee;
  Signature signature;
  Expr* object = nullptr;
  /// Converted. Defaults are not yet added.
  Exprs arguments;
  int cost = 0;
};

/// Reports why there is no best overload.
std::optional<Resolution> resolve_overload(Checker& c, const Overloads& overloads, const Exprs& arguments,
                                           Location location);
/// Checks what the choice did not depend on, such as whether `out` arguments can be written.
Expr* build_call(Checker& c, const Resolution& resolution, Location location);
/// Both of those.
Expr* call_overloads(Checker& c, const Overloads& overloads, const Exprs& arguments, Location location);

/// The members that are whole functions once the written generic arguments are applied, without redeclarations.
/// Those that still lack generic arguments have too few in `arguments`.
std::vector<Callee> enumerate_overloads(Checker& c, const Overloads& overloads, Location location);

/// Whether two functions have the same generic parameters, constraints and parameters.
bool has_same_signature(Checker& c, Function& a, Function& b);

/// `object`, as the `this` of a member found on it; reports an error if there is no object.
Expr* object_for(Checker& c, Expr* object, const Member& member, Location location);

}  // namespace ombre::check
