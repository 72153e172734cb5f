#include "passes/strengthen_rules.h"

#include <map>
#include <vector>

#include "analysis/call_graph.h"
#include "analysis/value_flow.h"
#include "base/pointer_map.h"
#include "ir/clone.h"

namespace ombre {

using namespace ir;

namespace {

/// For each parameter of a function, whether it is given a derivative.
using DerivativePattern = std::vector<bool>;

/// What follows from those parameters.
struct DerivedValues {
  PointerSet values;
  /// The products and quotients to make strong, and the calls to functions that have some.
  std::vector<Instruction*> weak;
  Function* strong_copy = nullptr;
};

class RuleStrengthener {
 public:
  /// The parameters of `rule` after the first `argument_count` are derivatives.
  bool strengthen_rule(Function& rule, size_t argument_count) {
    DerivativePattern pattern(argument_count, false);
    pattern.resize(rule.parameters().size(), true);
    return !known_.contains({&rule, pattern}) && strengthen(rule, pattern);
  }

 private:
  static DerivativePattern pattern_of(const Instruction& call, const PointerSet& derived) {
    DerivativePattern pattern;
    for (const Value* operand : call.operands()) pattern.push_back(derived.contains(operand));
    return pattern;
  }

  DerivedValues& follow(Function& function, const DerivativePattern& pattern) {
    auto [entry, is_new] = known_.try_emplace({&function, pattern});
    DerivedValues& derived = entry->second;
    if (!is_new) return derived;
    for (const Value* parameter : function.parameters()) {
      if (pattern[parameter->index()]) mark(parameter, derived.values);
    }
    // What a call gives may flow into an earlier one, by way of a loop.
    for (bool has_news = true; has_news;) {
      has_news = false;
      function.body().walk([&](Instruction& call) {
        if (call.is(Op::Call)) has_news |= mark_results(call, derived.values);
      });
    }
    function.body().walk([&](Instruction& instruction) {
      if (is_weak(instruction, derived.values)) derived.weak.push_back(&instruction);
    });
    return derived;
  }

  /// Also marks all that follows from `first`, short of the results of plain calls. Returns whether it was news.
  static bool mark(const Value* first, PointerSet& derived) {
    if (derived.contains(first)) return false;
    bool is_news = false;
    for (std::vector<const Value*> pending = {first}; !pending.empty();) {
      const Value* value = pending.back();
      pending.pop_back();
      if (value->type()->is_memory() || !value->type()->innermost()->is_float() || !derived.insert(value)) continue;
      is_news = true;
      for (const Use* use : value->uses()) {
        const Instruction& user = *use->user();
        size_t primal_results = user.is(Op::ForwardCall) ? user.results().size() / 2 : 0;
        if (user.is(Op::Detach)) pending.push_back(user.result());
        if (user.is(Op::Call)) continue;
        for_each_dependent(*use, [&](const Value* dependent) {
          if (dependent->index() >= primal_results) pending.push_back(dependent);
        });
      }
    }
    return is_news;
  }

  bool mark_results(const Instruction& call, PointerSet& derived) {
    DerivativePattern pattern = pattern_of(call, derived);
    if (!llvm::is_contained(pattern, true)) return false;
    Function& callee = *call.attributes.callee;
    const PointerSet& inside = follow(callee, pattern).values;
    bool has_news = false;
    for (auto [result, yielded] : llvm::zip(call.results(), callee.body().terminator().operands())) {
      if (inside.contains(yielded)) has_news |= mark(result, derived);
    }
    return has_news;
  }

  bool is_weak(const Instruction& instruction, const PointerSet& derived) {
    auto is_derived = [&](size_t index) { return derived.contains(instruction.operand(index)); };
    if (instruction.is(Op::Mul) || instruction.is(Op::Fma)) return is_derived(0) || is_derived(1);
    if (instruction.is(Op::Div)) return is_derived(0);
    if (!instruction.is(Op::Call)) return false;
    DerivativePattern pattern = pattern_of(instruction, derived);
    return llvm::is_contained(pattern, true) && !follow(*instruction.attributes.callee, pattern).weak.empty();
  }

  bool strengthen(Function& function, const DerivativePattern& pattern) {
    const DerivedValues& derived = follow(function, pattern);
    // The calls come first, while their operands are still the values that were marked.
    for (Instruction* call : derived.weak) {
      if (!call->is(Op::Call)) continue;
      call->attributes.callee = &strong_copy(*call->attributes.callee, pattern_of(*call, derived.values));
    }
    for (Instruction* weak : derived.weak) {
      if (weak->is(Op::Call)) continue;
      Builder builder = Builder::before(*weak);
      Op op = weak->is(Op::Div) ? Op::StrongDiv : Op::StrongMul;
      Value* strong = builder.apply(op, {weak->operand(0), weak->operand(1)});
      if (weak->is(Op::Fma)) strong = builder.add(strong, weak->operand(2));
      strong->name = weak->result()->name;
      weak->replace_with({strong});
    }
    return !derived.weak.empty();
  }

  Function& strong_copy(Function& function, const DerivativePattern& pattern) {
    Function*& copy = follow(function, pattern).strong_copy;
    if (!copy) {
      copy = &clone_function(function, function.name);
      strengthen(*copy, pattern);
    }
    return *copy;
  }

  std::map<std::pair<const Function*, DerivativePattern>, DerivedValues> known_;
};

}  // namespace

bool strengthen_rules(Module& module) {
  bool changed = false;
  RuleStrengthener strengthener;
  for (Function* function : callees_first(module)) {
    // Autodiff never calls a rule of the prelude as it stands, but takes its derivative in the tangents.
    if (function->rules.is_builtin) continue;
    for (Function* rule : {function->rules.forward, function->rules.backward}) {
      if (rule) changed |= strengthener.strengthen_rule(*rule, function->parameters().size());
    }
  }
  return changed;
}

}  // namespace ombre
