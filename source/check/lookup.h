// Finds the declarations that a name may refer to.
#pragma once

#include "check/checker.h"

namespace ombre::check {

struct Member {
  Decl* decl = nullptr;
  /// For the generic parameters that it inherits.
  Arguments arguments;
  /// Among the members of one type, the lower wins a tie: its own, then extensions, bases and interfaces.
  int rank = 0;
  /// The number of scopes between the name and the declaration.
  int distance = 0;
  /// For a name that stood alone: the type or extension around it that has this member.
  TypeDecl* through = nullptr;
  /// It comes from an optional constraint that has not been tested.
  bool is_optional = false;
};
using Members = std::vector<Member>;

/// From the current scope outwards, nearest first. Functions do not hide outer functions.
Members lookup_name(Checker& c, std::string_view name);
Members lookup_in(Checker& c, Namespace& space, std::string_view name);
/// Best first. Includes what `type` has from its interfaces.
Members lookup_members(Checker& c, const Type* type, std::string_view name);
/// Leaves out interfaces.
Members lookup_declared_members(Checker& c, const Type* type, std::string_view name);

/// Whether `private` and `internal` let the current code use it.
bool is_accessible(Checker& c, Decl& decl);

/// The type that a member names, or null if it is not a type or has generic parameters of its own.
const Type* type_named(Checker& c, const Member& member);

}  // namespace ombre::check
