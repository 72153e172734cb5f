#include "autodiff/lost_derivatives.h"

#include <fmt/core.h>

#include <unordered_set>

namespace ombre::autodiff {

using namespace ir;

namespace {

/// In both, {0} is the function and {1} the subject of a `LostDerivative`.
struct LossText {
  std::string_view message;
  std::string_view fix;
};

LossText text_of(Loss reason, bool is_from_host) {
  switch (reason) {
    case Loss::Uncovered:
      return {"the custom derivative of '{0}' has no place for the derivative of {1}",
              "make its type IDifferentiable and give it a derivative in the rule, or mark it 'no_diff'"};
    case Loss::CustomSum:
      return {"the 'dadd' of '{1}' does not add field by field, and a backward derivative cannot call it",
              "remove that 'dadd', and combine the gradients in a custom backward derivative"};
    case Loss::Bits:
      return {"this number is made from the changed bits of one that has a derivative",
              "give the function a custom derivative, or take the bits of 'detach(...)' of the value"};
    case Loss::MixedFormats:
      return {"'{1}' holds floats of several sizes, or bfloat16s, and cannot have a gradient",
              "keep floats, halves and doubles in buffers of their own, or use a StructuredBuffer of a struct"};
    case Loss::Memory:
      if (is_from_host) {
        return {"a derivative is stored in '{1}', which cannot hold one, and is read back",
                "keep it in a buffer of floats, or store 'detach(...)' of the value"};
      }
      return {"a derivative is stored in '{1}' and read back, but 'fwd_diff' and 'bwd_diff' do not follow that memory",
              "keep the value in a variable, store 'detach(...)' of it, or differentiate the kernel from the host"};
    case Loss::ReadByRule:
      return {"'{0}' reads '{1}', which has a derivative, but its custom derivative cannot give that",
              "read it in the caller and pass the value, 'detach(...)' the read, or do not ask for that gradient"};
    case Loss::WrittenByRule:
      return {"'{0}' writes '{1}', and its custom derivative cannot follow a derivative through that memory",
              "return the value and write it in the caller, or 'detach(...)' what is read back"};
    case Loss::NoForwardRule:
      return {"'{0}' has a backward derivative but no forward one, so forward mode would give zero",
              "give it a [ForwardDerivative], or use reverse mode"};
    case Loss::ChangedUnderRule:
      return {
          "'{0}' and its backward derivative both read '{1}', which has changed by the time that the derivative runs",
          "read it in the caller, and pass the value as an argument"};
    case Loss::NonlinearRule:
      return {"the forward derivative of '{0}' is not plainly linear in its tangents, so it cannot be run backwards",
              "only add tangents and scale them, with no test of their values; or add a [BackwardDerivative]"};
    case Loss::Atomic:
      return {"this atomic operation on '{1}' depends on the order of threads, and has no derivative",
              "only an atomic add whose old value is not used has one; else write 'detach(...)'"};
    case Loss::Foreign:
      return {"code in the target's own language has no derivative, but its operand has one",
              "give the function a custom derivative, or write 'no_diff' before the call"};
    case Loss::Hardware:
      return {"the GPU's '{1}' has no derivative, but its operand has one",
              "write 'no_diff' before the call to treat it as a constant, or give it a [PrimalSubstitute]"};
    case Loss::Fence:
      return {"a memory barrier that does not wait for the group cannot be reversed",
              "use the form that ends in 'WithGroupSync', or pass data between groups from one dispatch to the next"};
  }
  throw InternalError("a loss has no reason");
}

bool is_wanted(const Instruction& call, size_t result) {
  size_t count = call.attributes.callee->result_types.size();
  if (call.is(Op::ForwardCall)) return call.result(count + result)->has_uses();
  return !is_zero(call.operand(call.operand_count() - count + result));
}

class LossSearch {
 public:
  explicit LossSearch(const DifferentiateOptions& options) {
    analysis_.finds_losses = true;
    for (const Global* buffer : options.scratch) analysis_.varied[buffer] = false;
    for (auto [memory, shadow] : options.outer_shadows.value_or(OuterShadows())) {
      if (!llvm::is_contained(options.scratch, memory)) analysis_.varied[memory] = true;
    }
  }

  /// Checks the derivative calls in `function` and in all that it calls. The analysis adds the rules that it uses.
  void search(Function& function) {
    if (!searched_.insert(&function).second) return;
    function.body().walk([&](Instruction& call) {
      if (call.is(Op::Call)) search(*call.attributes.callee);
      if (call.has(Calls) && call.has(Derivative)) check(call);
    });
  }

  std::optional<Diagnostic> error;

 private:
  void report(Location location, std::string message, std::string_view fix) {
    if (!error) error.emplace(Severity::Error, location, "lost-derivative", std::move(message)).help(std::string(fix));
  }

  void check(const Instruction& call) {
    CallPlan plan = analysis_.plan_call(call, request_of(call));
    for (size_t result = 0; result < plan.results.size(); ++result) {
      if (is_wanted(call, result)) report_if_lost(plan.results[result], call);
    }
    report_if_lost(plan.escaped, call);
    if (!call.attributes.through_memory) return;
    // What a mapped function writes is no result of its derivative.
    for (const Held& held : plan.stored.entries) {
      bool is_result = !call.module().entry.element_count && analysis_.is_varied(*held.memory);
      if (is_result) report_if_lost(held.dependence, call);
    }
    report_shared_writes(*call.attributes.callee, plan);
  }

  void report_if_lost(Dependence dependence, const Instruction& call) {
    if (!is_lost(dependence)) return;
    const LostDerivative& loss = analysis_.loss(dependence);
    LossText text = text_of(loss.reason, call.attributes.through_memory);
    report(loss.location ? loss.location : call.location,
           fmt::format(fmt::runtime(text.message), loss.function, loss.subject), text.fix);
  }

  /// The host runs a backward kernel on copies of the buffers that `primal` writes, so nothing that the user's rules
  /// add to one of those would reach it.
  void report_shared_writes(Function& primal, const CallPlan& plan) {
    if (plan.rule_writes.empty()) return;
    Effects effects;
    for (const Global* buffer : effects.of(primal).writes) {
      if (!is_supplied_by_host(buffer->space()) || !plan.rule_writes.contains(buffer)) continue;
      report(buffer->location ? buffer->location : primal.location,
             fmt::format("both the forward code and a custom backward derivative write '{}', and what the derivative "
                         "writes would be lost",
                         buffer->name),
             "give the derivative a buffer of its own, or call 'bwd_diff' in a kernel");
    }
  }

  DependenceAnalysis analysis_{[this](Function& function) { search(function); }};
  std::unordered_set<const Function*> searched_;
};

}  // namespace

Request request_of(const Instruction& derivative_call) {
  Function& callee = *derivative_call.attributes.callee;
  Request request{&callee, {}, purpose_of(derivative_call), derivative_call.attributes.through_memory};
  size_t count = callee.parameters().size();
  for (size_t index = 0; index < count; ++index) {
    bool is_varied = derivative_call.is(Op::ForwardCall) ? !is_zero(derivative_call.operand(count + index))
                                                         : derivative_call.result(index)->has_uses();
    request.parameters.push_back(is_varied && holds_floats(callee.parameters()[index]->type()) ? active : inactive);
  }
  return request;
}

std::optional<Diagnostic> find_lost_derivative(ArrayRef<Function*> roots, const DifferentiateOptions& options) {
  LossSearch search(options);
  for (Function* root : roots) search.search(*root);
  return std::move(search.error);
}

}  // namespace ombre::autodiff
