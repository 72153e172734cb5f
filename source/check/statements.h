// Checks statements and function bodies.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// What the checker knows about the body that it is in.
struct FunctionState {
  Function* function = nullptr;
  /// For a lambda: the body around it, which is null in an initializer; and the value of each field of its closure.
  FunctionState* outer = nullptr;
  Exprs captures;
  std::map<const Variable*, uint32_t> captured;

  struct Enclosing {
    Stmt* stmt;
    std::string_view label;
  };
  /// The loops, switches, labelled blocks, defers and catches around the current statement, innermost last.
  std::vector<Enclosing> enclosing;
};

/// Checks it the first time. Null if neither `function` nor another declaration of it has one.
/// The body's parameters belong to `definition_of(function)`, and so do the generic parameters that it mentions.
Body* body_of(Checker& c, Function& function);
Function& definition_of(Function& function);

/// Checks `source` as the body of the function of `c.context.function`. A null result type is inferred.
Body* check_body(Checker& c, const syntax::BlockStmt& source);

/// The Catch that takes an error of that type from here; null if the function passes it on. Reports one that nothing
/// takes.
const Stmt* find_handler(Checker& c, const Type* error_type, Location location);

}  // namespace ombre::check
