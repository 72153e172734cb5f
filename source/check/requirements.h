// Reports the requirements of an interface that a type lacks, or meets with the wrong kind of member.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Checks that a struct, an enum or an extension meets all the interfaces that it lists.
void check_conformances(Checker& c, TypeDecl& declarer);

/// The functions that meet `requirement` in the conformances that have been checked; what a call to it may run.
std::vector<Function*> known_witnesses(Checker& c, const Function& requirement);

}  // namespace ombre::check
