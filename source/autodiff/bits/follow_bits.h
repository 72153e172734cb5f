#pragma once

#include <vector>

#include "autodiff/differentiate.h"

namespace ombre::autodiff {

/// Lets derivatives pass through integers that hold the bits of floats, though autodiff knows only of floats. Beside
/// each such integer goes a float, its *rider*, whose only use is to have the derivative.
///
///   %bits = pack_half %x              %bits = pack_half %x
///   %high = shl %bits, 16u            %high = shl %bits, 16u
///   %low = shr %high, 16u       =>    %low = shr %high, 16u
///   %y = unpack_half %low             %value = unpack_half %low
///                                     %y = attach %value, %x
///
/// Where the bits have been changed, the rider passes a `lose`. Riders go through calls and loops as their integers do,
/// and through memory in stand-in globals. It gives those, for `remove_stand_ins` once the derivatives are made. What
/// `options` says of a byte-address buffer, it afterwards says of the stand-in.
///
/// Requires: Form::StaticMemory.
std::vector<ir::Global*> follow_bits(ir::Module& module, DifferentiateOptions& options);

/// Their shadows stay.
void remove_stand_ins(ir::Module& module, const std::vector<ir::Global*>& stand_ins);

}  // namespace ombre::autodiff
