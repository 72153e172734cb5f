// Checks expressions.
#pragma once

#include "check/names.h"

namespace ombre::check {

/// The result may be a list or `none`, which have no type until they are converted.
Expr* check_expr(Checker& c, const syntax::Expr& source);
/// For the kinds of syntax that can only be values; `resolve_meaning` deals with the others.
Expr* check_value_syntax(Checker& c, const syntax::Expr& source);
/// Reports a list or `none`.
Expr* require_typed(Checker& c, Expr* value);

/// Converts to `type`, or with a null `type` takes the value's own. An unsized array type takes the value's length.
Expr* check_initializer(Checker& c, const syntax::Expr& source, const Type* type);
/// Reports a missing type, `void`, and the like.
const Type* require_variable_type(Checker& c, const Type* type, const Variable& variable);

Expr* call_meaning(Checker& c, const Meaning& callee, const Exprs& arguments, Location location);
Expr* subscript(Checker& c, Expr* base, const Exprs& indices, Location location);

/// `*pointer`.
Expr* pointee(Checker& c, Expr* pointer, Location location);

/// Calls one of the prelude's own functions.
Expr* call_prelude(Checker& c, std::string_view name, const Exprs& arguments, Location location,
                   std::optional<Arguments> generic_arguments = {});

}  // namespace ombre::check
