// Making a value of a type: `T(arguments)`, `{...}`, and the value that a variable starts with.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// `type(arguments)`, which with one argument is also a cast.
Expr* construct(Checker& c, const Type* type, const Exprs& arguments, Location location);

/// `(type)value`. It is `type(value)`, but that `(S)0` is `{}` for a struct with no constructors.
Expr* cast_to(Checker& c, const Type* type, Expr* value, Location location);

/// The result is a sized array if `type` is an unsized one.
Expr* initialize_from_list(Checker& c, const Type* type, const Expr* list);
/// The list as the fields of a struct that has constructors, as older releases of Slang read it; null if it cannot be.
Expr* fill_fields(Checker& c, const Type* type, const Expr* list);

/// What a struct with no initializer starts as: a call of its default constructor, or else `field_defaults`.
Expr* default_value(Checker& c, const Type* structure, Location location);
/// What `this` starts as in a constructor: each field has its initializer or its type's default.
Expr* field_defaults(Checker& c, const Type* type, Location location);

/// If the checker is in the initializer of a field, the struct that has it; else null.
const Decl* struct_being_initialized(Checker& c);
/// Such an initializer is evaluated with no `this`.
Expr* report_member_in_initializer(Checker& c, Location location);

}  // namespace ombre::check
