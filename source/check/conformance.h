// Whether a type conforms to an interface, and what its associated types are.
#pragma once

#include "check/checker.h"

namespace ombre::check {

struct Conformance {
  const Type* interface = nullptr;
  /// The struct, enum or extension that declares it. Null if it is built in or comes from a constraint.
  TypeDecl* declarer = nullptr;
  Arguments declarer_arguments;
  /// It comes from `where optional`, and no `is` test guards this code.
  bool is_optional = false;
};

/// One for each instance of `interface` that `type` conforms to, the most direct first.
std::vector<Conformance> conformances(Checker& c, const Type* type, TypeDecl& interface);
bool conforms(Checker& c, const Type* type, const Type* interface);
/// To the prelude's interface of that name.
bool conforms(Checker& c, const Type* type, std::string_view interface);

/// Whether `derived` is `base` or inherits from it.
bool inherits(Checker& c, TypeDecl& derived, const TypeDecl& base);
/// `interface` and all that it inherits, as `self` sees them.
Arguments with_inherited(Checker& c, const Type* interface, const Type* self);

/// The extension's generic arguments, if it applies to `type`.
std::optional<Arguments> match_extension(Checker& c, TypeDecl& extension, const Type* type);

/// The constraints on `type`, wherever they are stated.
std::vector<Constraint> constraints_on(Checker& c, const Type* type);

/// Whether the code is inside `if (type is bound)`.
bool is_assumed(Checker& c, const Type* type, const Type* bound);

/// `arguments` are the interface's and then `This`.
const Type* associated_type(Checker& c, AssociatedType& decl, const Arguments& arguments);

}  // namespace ombre::check
