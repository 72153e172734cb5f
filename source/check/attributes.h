// Evaluates the attributes that later stages read.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Names are put in lower case, and arguments that are wrong are reported.
std::vector<Attribute> check_statement_attributes(Checker& c, ArrayRef<syntax::Attribute> attributes);

/// What an integer argument of the attribute `name` must be, if `value` is not that; else empty.
std::string_view range_missed(std::string_view name, int64_t value);

/// The attributes of a declaration, with its keywords and `register` as typed_tree.h describes. Checked once.
const std::vector<Attribute>& attributes_of(Checker& c, Decl& decl);
/// As written; empty if there is none.
syntax::Name semantic_of(const Decl& decl);

/// The free functions of the user's modules that have this attribute, in order.
std::vector<Function*> functions_marked(Checker& c, std::string_view attribute);

}  // namespace ombre::check
