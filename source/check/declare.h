// Makes unresolved declarations from their syntax, and gives them their names and visibility.
#pragma once

#include "check/checker.h"

namespace ombre::check {

void declare_module(Checker& c, Module& module);

/// Makes a declaration of the current function, or null if it may not be there. It is not yet in scope.
Decl* declare_local(Checker& c, const syntax::Decl& source);

/// Brings a local declaration or a parameter into `scope`, unless the name is taken there.
void add_to_scope(Checker& c, Scope& scope, Decl& decl);

/// A struct that has no source, nested in `parent`, with its bases already resolved.
TypeDecl& make_struct(Checker& c, Decl& parent, std::string_view name, Location location);
Variable& add_field(Checker& c, TypeDecl& owner, std::string_view name, const Type* type, Location location);

}  // namespace ombre::check
