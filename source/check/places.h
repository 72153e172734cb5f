// Which expressions may be written, and which members may be used.
#pragma once

#include "check/lookup.h"

namespace ombre::check {

/// Reports why `place` cannot be written. `reason` says why it must be, if that is not plain from the source.
bool require_writable(Checker& c, const Expr* place, std::string_view reason = {});

/// Reports a member that is private, internal, or from an optional constraint that has not been tested.
void require_usable(Checker& c, const Member& member, Location location);

}  // namespace ombre::check
