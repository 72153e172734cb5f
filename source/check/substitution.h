// Builds types in normal form, and puts arguments in place of generic parameters.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "check/checker.h"

namespace ombre::check {

/// Values for the first generic parameters that `decl` can see. It refers to `arguments`, and does not copy them.
struct Substitution {
  Substitution(const Decl& decl, ArrayRef<const Type*> arguments) : decl(decl), arguments(arguments) {}

  const Decl& decl;
  ArrayRef<const Type*> arguments;
};

/// Interns `type` after working out what can be: associated types, arithmetic, and packs.
const Type* make_type(Checker& c, Type type);

/// Wraps a known integer to the range of `parameter`. One such as `N - 1` is known only when it is substituted.
const Type* fit_to(Checker& c, GenericParameter& parameter, const Type* argument);

/// Rebuilds `type` with each generic part for which `replace` gives a type swapped for that type.
const Type* transform(Checker& c, const Type* type, llvm::function_ref<const Type*(const Type*)> replace);

const Type* substitute(Checker& c, const Type* type, Substitution substitution);
Arguments substitute(Checker& c, const Arguments& types, Substitution substitution);

/// Applies the `where A == B` constraints that hold where the checker is.
const Type* canonical(Checker& c, const Type* type);

/// What `each` of `pack` is.
const Type* element_of_pack(Checker& c, const Type* pack);
/// `pattern`, which mentions that element, once for each element of `pack`.
const Type* expand_over(Checker& c, const Type* pack, const Type* pattern);
/// `pattern` for one element of the packs that it captures, whose lengths are known.
const Type* pattern_at(Checker& c, const Type* pattern, size_t index);

}  // namespace ombre::check
