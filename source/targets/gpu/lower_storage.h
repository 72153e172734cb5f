#pragma once

#include "targets/gpu/prepare.h"

namespace ombre::gpu {

/// Replaces each global that the host or other invocations see with one whose type the target lays out, unasked, as
/// the resource's rules demand, and whose atomics the target has. See `StoredForm` for the choices.
///
///   @a : buffer<[f32x3]>                @a : buffer<[[3 x f32]]>
///   %v = read @a, %i             =>     %v = construct (read @a, %i, 0), (read @a, %i, 1), (read @a, %i, 2)
///
/// A float atomic that the target lacks becomes a loop of compare-exchanges on the float's bits.
///
/// Requires: Bindings are assigned, and atomics are on scalars.
/// Ensures:  No resource holds a bool or a matrix, and every buffer is an unsized array.
void lower_storage(ir::Module& module, Target target, const Options& options, Prepared& prepared);

}  // namespace ombre::gpu
