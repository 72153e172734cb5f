#pragma once

#include "ir/module.h"

namespace ombre {

/// Makes an atomic of each write that only adds to its place in a buffer, or ands, ors or xors it, so that no update is
/// lost where several invocations meet in one place. Slang leaves that a race, so only ombre's own devices ask for it.
///
///   %old = read @counts, %i
///   %new = add %old, 1             =>    atomic_add @counts, 1, %i literals(1)
///   write @counts, %new, %i
///
/// The atomic is marked as an update; see analysis/updates.h. Later uses of an integer's old value get the atomic's
/// result. Any other use keeps the read, which races if the place is shared.
///
/// Run it before autodiff, since the reverse of a read and a write would race too, and again after, for the accesses
/// that derivative rules hid. It then also mends what the rules of a tensor make of `+=` in reverse:
///
///   %c = atomic_exchange @gradient, 0.0, %i    =>    %c = read @gradient, %i
///   atomic_add @gradient, %c, %i
///
/// Requires: Form::StaticMemory, with redundancy removed, so that equal indices are one value.
bool make_updates_atomic(ir::Module& module);

}  // namespace ombre
