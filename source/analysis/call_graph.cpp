#include "analysis/call_graph.h"

#include <array>
#include <unordered_set>

namespace ombre {

using namespace ir;

namespace {

std::array<Function*, 3> rules_of(const Function& function) {
  return {function.rules.forward, function.rules.backward, function.rules.substitute};
}

std::vector<Function*> callees_of(Function& function) {
  std::vector<Function*> callees;
  function.body().walk([&](Instruction& instruction) {
    if (instruction.has(Calls)) callees.push_back(instruction.attributes.callee);
  });
  return callees;
}

}  // namespace

std::vector<Function*> callees_first(ArrayRef<Function*> roots) {
  struct Frame {
    Function* function;
    std::vector<Function*> callees;
    size_t next = 0;
  };
  std::vector<Function*> order;
  std::vector<Function*> pending = roots.vec();
  std::unordered_set<const Function*> seen;
  std::vector<Frame> stack;
  auto enter = [&](Function* function) {
    if (seen.insert(function).second) stack.push_back({function, callees_of(*function)});
  };
  for (size_t root = 0; root < pending.size(); ++root) {
    enter(pending[root]);
    while (!stack.empty()) {
      Frame& top = stack.back();
      if (top.next < top.callees.size()) {
        enter(top.callees[top.next++]);
        continue;
      }
      order.push_back(top.function);
      for (Function* rule : rules_of(*top.function)) {
        if (rule) pending.push_back(rule);
      }
      stack.pop_back();
    }
  }
  return order;
}

std::vector<Function*> callees_first(Module& module) {
  return module.entry.function ? callees_first(module.entry.function) : callees_first(module.functions());
}

CallGraph::CallGraph(Module& module) : order_(ombre::callees_first(module)) {
  for (Function* function : order_) {
    nodes_[function].is_pinned |= function->rules.any();
    for (Function* rule : rules_of(*function)) {
      if (rule) nodes_[rule].is_pinned = true;
    }
    function->body().walk([&](Instruction& instruction) {
      if (instruction.is(Op::Call)) {
        nodes_[instruction.attributes.callee].calls.push_back(&instruction);
      } else if (instruction.has(Calls)) {
        nodes_[instruction.attributes.callee].is_pinned = true;
      }
    });
  }
  for (auto& [function, node] : nodes_) node.is_pinned |= node.calls.empty();
}

std::vector<Instruction*> CallGraph::calls_to(const Function& function) const {
  std::vector<Instruction*> calls = nodes_.at(&function).calls;
  std::erase_if(calls, [](const Instruction* call) { return !call->parent(); });
  return calls;
}

}  // namespace ombre
