#include "check/derivative_calls.h"

#include <llvm/ADT/STLExtras.h>

#include <unordered_map>

#include "check/derivative_rules.h"
#include "check/statements.h"

namespace ombre::check {
namespace {

struct NotedCall {
  /// Null in an initializer.
  const Function* caller;
  Function* callee;
  Location location;
  /// Else it mixes values with pointer outputs.
  bool is_backward;
};

struct CallMemory {
  std::vector<NotedCall> calls;
};

bool mixes_values_with_pointer_outputs(const Signature& signature) {
  bool gives_pointer = signature.result_tracking == Tracking::Pointer;
  bool has_value = signature.result_tracking == Tracking::Value;
  for (const Parameter& parameter : signature.parameters) {
    gives_pointer |= parameter.tracking == Tracking::Pointer && parameter.direction != Direction::In;
    has_value |= parameter.tracking == Tracking::Value;
  }
  return gives_pointer && has_value;
}

}  // namespace

void note_call(Checker& c, const Callee& callee, const Signature& signature, Location location) {
  const bool is_backward = llvm::is_contained(callee.derivatives, Derivative::Backward);
  if (!location.is_in_user_code() || !(is_backward || mixes_values_with_pointer_outputs(signature))) return;
  const Function* caller = c.context.function ? c.context.function->function : nullptr;
  c.memory<CallMemory>().calls.push_back({caller, callee.function, location, is_backward});
}

Expr* ignoring_calls(Checker& c, llvm::function_ref<Expr*()> check) {
  const size_t count = c.memory<CallMemory>().calls.size();
  Expr* result = check();
  c.memory<CallMemory>().calls.resize(count);
  return result;
}

void check_derivative_calls(Checker& c) {
  const std::vector<NotedCall> calls = c.memory<CallMemory>().calls;
  std::unordered_map<const Function*, Location> requests;
  for (const NotedCall& call : calls) {
    if (call.is_backward) requests.emplace(call.callee, call.location);
  }
  for (const NotedCall& call : calls) {
    if (!call.caller || !has_differentiable_attribute(*call.caller)) continue;
    if (!call.is_backward && is_marked_differentiable(c, *call.callee)) {
      c.error(call.location, "mixed-derivatives",
              "a call that gives an IDifferentiablePtrType cannot also take or give differentiable values")
          .help("split the function in two");
    } else if (call.is_backward && requests.contains(call.caller) && !call.caller->attribute("BackwardDerivative") &&
               call.caller->attached_rules.empty()) {
      c.error(call.location, "nested-backward", "'bwd_diff' cannot be used in a function that 'bwd_diff' is applied to")
          .note(requests.at(call.caller), "it is applied here")
          .help("for second derivatives, make one of the two 'fwd_diff'");
    }
  }
}

}  // namespace ombre::check
