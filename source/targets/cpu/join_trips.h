#pragma once

#include "ir/module.h"

namespace ombre::cpu {

/// Runs `count` trips of a loop through its short inner loop together, as for a matrix times a vector. They then share
/// the inner loop's loads and stores, and their sums do not wait for each other. Every result stays the same.
///
///   loop 32 (%row) {                        loop 16 (%pair) {
///     %sum = loop 32 (%i, %s) {               %first, %second = loop 32 (%i, %s, %t) {
///       %x = read %input, %i         =>         %x = read %input, %i
///       yield %s + weight(%row, %i) * %x        yield %s + weight(2 * %pair, %i) * %x,
///     }                                               %t + weight(2 * %pair + 1, %i) * %x
///   }                                         } }
///
/// Requires and ensures: Form::InPlace.
void join_trips(ir::Function& function, uint32_t count);

}  // namespace ombre::cpu
