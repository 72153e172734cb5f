#pragma once

#include "targets/cpu/function_scope.h"

namespace ombre::cpu {

/// Starts to fetch an element of a large buffer for each lane.
void emit_prefetch(const ir::Global& buffer, const std::string& indices, FunctionScope& scope);

/// Whether `read` takes an integer from the entry for this trip of a reversed loop.
bool retraces_indices(const ir::Instruction& read);

/// If the gradient of a lone gather is added at the same index, starts to fetch its sums while the addresses are at
/// hand.
void emit_prefetch_of_sums(const Neighbours::Group& gathers, FunctionScope& scope);

/// If `sum` is such an addition, at such an integer, starts to fetch what the next trip will gather. This spreads the
/// waits for memory over the whole trip.
///
/// A backward sweep often reads a table at places that the forward sweep only worked out. By itself the processor looks
/// just a few cache misses ahead.
void emit_prefetch_for_next_trip(const ir::Instruction& sum, FunctionScope& scope);

/// If a loop gathers the cells of a grid, starts to fetch the cells that it will reach in a few trips if each lane goes
/// on in a straight line, as a ray does. `index` is that of the group's least member.
void emit_prefetch_along_path(const Neighbours::Group& group, const std::string& index, FunctionScope& scope);

}  // namespace ombre::cpu
