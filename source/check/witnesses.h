// How a type meets each requirement of an interface.
//
// A witness is found by checking the code that would use it: `this.name(parameters...)` for a method, `this.name` for a
// getter, and so on. So a field can meet a property, and a built-in operation a constructor, with no rule for each.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// The body of an instance of `requirement`, which forwards to the witness. Null if its default body is to be used.
Body* witness_body(Checker& c, Function& requirement, const Arguments& arguments);

/// The value of a `static const` requirement.
Expr* witness_value(Checker& c, Variable& requirement, const Arguments& arguments);
/// Likewise, as a compile-time integer.
const Type* witness_constant(Checker& c, Variable& requirement, const Arguments& arguments);

/// Checks that a struct, an enum or an extension meets all the interfaces that it lists.
void check_conformances(Checker& c, TypeDecl& declarer);

}  // namespace ombre::check
