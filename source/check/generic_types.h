// Gives a generic type the arguments that are written after its name.
#pragma once

#include "check/lookup.h"

namespace ombre::check {

/// Whether it is a generic type that has no declaration, such as "vector".
bool is_builtin_generic(std::string_view name);

/// Each reports arguments that do not fit, and then gives the error type.
const Type* apply_builtin_generic(Checker& c, std::string_view name, Arguments arguments, Location location);
const Type* apply_generic_type(Checker& c, Member member, Arguments written, Location location);
/// With a null `length` it is unsized.
const Type* array_type(Checker& c, const Type* element, const Type* length, Location location);

}  // namespace ombre::check
