#pragma once

#include "targets/gpu/kernel.h"

namespace ombre::gpu {

/// Keeps the digits of floats that many invocations, or many trips, add to. One addition in 512, at random, then takes
/// the whole sum and moves it to the same place in a second buffer. So the more a sum gets, the more often it starts
/// again from zero, and its parts are of like size. The host adds the two buffers when the kernel has ended.
///
///                                    accumulate @w, %x, %i
///   accumulate @w, %x, %i     =>     if (the dice say so, and %x != 0) {
///                                      atomic_add @w_aside, (atomic_exchange @w, 0.0, %i), %i
///                                    }
///
/// It needs no doubles, and the usual addition stays one atomic that nothing waits for. Where the kernel reads
/// or takes a gradient, it goes to both buffers.
///
/// A gradient that the host keeps in halves is not touched by the kernel at all. Its second buffer has a pair of floats
/// for each half: the sum, and what was moved from it.
///
/// Requires: Form::InPlace, with indices checked. `parameters` has the arguments, and gains the second buffers.
void set_sums_aside(ir::Module& module, std::vector<Parameter>& parameters);

}  // namespace ombre::gpu
