#pragma once

#include "targets/gpu/assumptions.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/status.h"

namespace ombre::gpu {

struct Guarding {
  IndexChecks checks;
  /// Memory whose accesses are left alone.
  const ir::Global* trusted = nullptr;
  /// If set, it gets what would make a check needless.
  LengthAssumptions* assumptions = nullptr;
  /// Whether the target touches no memory for an `accumulate` of a float zero, so that one needs no branch.
  bool skips_zero_sums = false;
};

/// Guards each access whose index may be out of range, since a GPU would touch other memory.
///
///   write %a, %x, %i    =>    if (%i < 64) { write %a, %x, %i }
///   %y = read %a, %i    =>    %y = select (%i < 64), (read %a, (min %i, 63)), 0
///
/// Only accesses that have a place in the source are reported, and each `check` and `checked`, which it replaces.
/// Returns those, in the order of their numbers.
///
/// Requires: Form::InPlace, with no `copy`.
/// Ensures:  No index leaves an array, nor, unless `checks` is `None`, a buffer.
std::vector<CheckedAccess> check_indices(ir::Module& module, StatusBuffer& status, const Guarding& guarding);

}  // namespace ombre::gpu
