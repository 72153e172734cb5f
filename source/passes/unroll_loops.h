#pragma once

#include "ir/module.h"

namespace ombre {

/// For loops that the source says nothing about. Sizes are those of `code_size`, after unrolling.
struct UnrollLimits {
  uint64_t size = 160;
  /// For a loop whose index picks from a small array or a vector, which can live in registers afterwards.
  uint64_t indexing_size = 1200;
  /// The most scalars in such an array.
  uint64_t largest_array = UINT64_MAX;
  /// Whether a long body stays in its loop, even against a request, if the copies would differ only in the elements
  /// that they read and write. On a CPU they would overflow the cache of decoded instructions, and gain nothing.
  bool keeps_long_bodies = false;
  /// Whether to follow requests to unroll by a factor. Those are best left until after autodiff.
  bool unrolls_partly = true;
};

/// Replaces a loop whose trips constants can count with a copy of its body for each: where the source asks, and
/// elsewhere by cost. A trip that follows a possible exit goes under an `if`.
///
///   %n, %r = loop 2, %x (%i, %a) {          %a1 = mul %x, %x
///     yield true, (mul %a, %a)        =>    %r = mul %a1, %a1
///   }
///
/// Unrolling by a factor gives a loop with that many copies, then one for the trips that remain. A request to unroll
/// fully is an error past 4,096 trips, and is ignored where the trips are only known at run time.
///
/// Requires: Form::Values.
bool unroll_loops(ir::Module& module);
bool unroll_loops(ir::Function& function, UnrollLimits limits);

}  // namespace ombre
