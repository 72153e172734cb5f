// Implicit conversions and casts.
#pragma once

#include "check/checker.h"

namespace ombre::check {

struct Converted {
  Expr* expr = nullptr;
  int cost = 0;
};

enum class Cast : bool { Implicit, Explicit };

/// Reports nothing.
std::optional<Converted> try_convert(Checker& c, Expr* value, const Type* type, Cast cast = Cast::Implicit);
/// Reports a value that does not convert implicitly.
Expr* convert(Checker& c, Expr* value, const Type* type);
/// Whether a value of one type converts to the other.
bool is_convertible(Checker& c, const Type* from, const Type* to, Cast cast = Cast::Implicit);

/// The type that both arms of `?:`, or all arguments for one generic parameter, convert to; null if there is none.
const Type* common_type(Checker& c, const Arguments& types);

/// An enum as its integer. Any other value is returned as it is.
Expr* decay(Checker& c, Expr* value);
/// An interface-typed value as the type that it holds. Any other value is returned as it is.
Expr* open(Checker& c, Expr* value);
/// What a `ConstantBuffer` or a `ParameterBlock` holds. Any other value is returned as it is.
Expr* dereference(Checker& c, Expr* value);
/// The part of a struct that is its base `ancestor`, or the struct itself; null if it has no such base.
Expr* upcast(Checker& c, Expr* value, const Decl& ancestor);
Expr* field_of(Checker& c, Expr* structure, uint32_t index, Location location);

}  // namespace ombre::check
