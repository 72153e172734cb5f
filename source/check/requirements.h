// Reports the requirements of an interface that a type lacks, or meets with the wrong kind of member.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Checks that a struct, an enum or an extension meets all the interfaces that it lists.
void check_conformances(Checker& c, TypeDecl& declarer);

}  // namespace ombre::check
