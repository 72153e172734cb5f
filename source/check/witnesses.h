// How a type meets each requirement of an interface.
//
// A witness is found by checking the code that would use it: `this.name(parameters...)` for a method, `this.name` for a
// getter, and so on. So a field can meet a property, and a built-in operation a constructor, with no rule for each.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// The property of an accessor; any other requirement itself.
Decl& member_of_interface(Decl& requirement);

struct Forwarder {
  Body* body;
  /// The function that it calls, if it calls one.
  Function* witness = nullptr;
};

/// Reports why nothing meets `requirement`.
Forwarder make_forwarder(Checker& c, Function& requirement, const Arguments& arguments);

/// The body of an instance of `requirement`, which forwards to the witness. Null if its default body is to be used.
Body* witness_body(Checker& c, Function& requirement, const Arguments& arguments);

/// The value of a `static const` requirement.
Expr* witness_value(Checker& c, Variable& requirement, const Arguments& arguments);
/// Likewise, as a compile-time integer.
const Type* witness_constant(Checker& c, Variable& requirement, const Arguments& arguments);

}  // namespace ombre::check
