#pragma once

#include "analysis/uniformity.h"
#include "ir/module.h"

namespace ombre::cpu {

/// Orders straight-line code for a processor with few vector registers and a short view ahead. The host's compiler
/// mostly keeps the order that it is given, and autodiff's order suits neither.
///
/// It is a list scheduler. Of the instructions that are ready, it takes the one that frees the most registers, reloads
/// the fewest values, and waits least for its operands.
///
///   %p = mul %a, %b                 %q = sqrt %a
///   %q = sqrt %a                    accumulate @sums, %q
///   ...                       =>    ...
///   %r = add %p, %c                 %p = mul %a, %b
///   accumulate @sums, %q            %r = add %p, %c
///
/// Requires and ensures: Form::InPlace. Nothing crosses a branch, a loop or a call.
void order_instructions(ir::Function& function, const LaneModel& model, uint32_t parts);

/// Whether the longest loop body has so many slow steps that a packet's parts must take turns in it. To save registers,
/// clang would run them one after the other, which is the better order elsewhere.
bool must_interleave_parts(ir::Function& function);

/// Whether it is arithmetic, or a read, a write or a sum whose memory is in sight.
bool is_movable(const ir::Instruction& instruction);

/// Roughly the cycles from its operands to its result.
double latency_of(const ir::Instruction& instruction);

}  // namespace ombre::cpu
