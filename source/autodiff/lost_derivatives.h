#pragma once

#include "autodiff/dependence.h"
#include "autodiff/differentiate.h"
#include "base/diagnostics.h"

namespace ombre::autodiff {

/// A `lost-derivative` error, if what a derivative call in `roots` gives depends on a value whose derivative is lost.
/// This is the one place that reports a loss.
///
/// Requires: Form::StaticMemory.
std::optional<Diagnostic> find_lost_derivative(ir::ArrayRef<ir::Function*> roots, const DifferentiateOptions& options);

/// What a `forward_call` or a `backward_call` asks of its function.
Request request_of(const ir::Instruction& derivative_call);

}  // namespace ombre::autodiff
