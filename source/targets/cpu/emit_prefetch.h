#pragma once

#include "targets/cpu/function_scope.h"

namespace ombre::cpu {

/// Starts to fetch an element of a large buffer for each lane.
void emit_prefetch(const ir::Global& buffer, const std::string& indices, FunctionScope& scope);

/// If `write` saves an index on a tape, for a later loop to gather with, starts to fetch those elements now.
///
/// A backward sweep often reads a table at places that the forward sweep only worked out. By itself the processor looks
/// just a few cache misses ahead.
void emit_prefetch(const ir::Instruction& write, FunctionScope& scope);

/// If a loop gathers the cells of a grid, starts to fetch the cells that it will reach in a few trips if each lane goes
/// on in a straight line, as a ray does. `index` is that of the group's least member.
void emit_prefetch_along_path(const Neighbours::Group& group, const std::string& index, FunctionScope& scope);

}  // namespace ombre::cpu
