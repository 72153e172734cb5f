// Passes vectors and arrays between regions and functions part by part. Where a whole value was received, a `construct`
// takes its place, and where one was handed over, its parts are extracted; `forward_parts` then joins the two up.
#pragma once

#include "analysis/call_graph.h"
#include "ir/builder.h"

namespace ombre {

/// Extracts each element or component.
ir::Values parts_of(ir::Builder& builder, ir::Value* whole);

/// Splits the results of branches, loops and calls, and the parameters of functions, for which `should_split` holds. It
/// must agree on all values that flow into each other. Pinned functions keep their signatures.
bool split_passed_values(const CallGraph& graph, llvm::function_ref<bool(const ir::Value*)> should_split);

/// Replaces an `extract` or `insert` with one that picks among the parts of its aggregate: directly if its first index
/// is a constant in range, and otherwise by comparing that index with each position.
void index_among_parts(ir::Instruction& access);

}  // namespace ombre
