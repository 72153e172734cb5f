#pragma once

#include <unordered_map>
#include <vector>

#include "ir/module.h"

namespace ombre {

/// The functions that `roots` reach through calls and derivative rules, each after all that it calls. A rule often
/// calls the function that it belongs to, so rules come in no set order with their functions.
std::vector<ir::Function*> callees_first(llvm::ArrayRef<ir::Function*> roots);

/// The same from the entry point, or from every function of a library.
std::vector<ir::Function*> callees_first(ir::Module& module);

/// Who calls whom at the time of its making, among the functions that the module needs.
class CallGraph {
 public:
  explicit CallGraph(ir::Module& module);

  const std::vector<ir::Function*>& callees_first() const { return order_; }
  bool is_reachable(const ir::Function& function) const { return nodes_.contains(&function); }
  /// The plain calls to `function` that have not been erased since.
  std::vector<ir::Instruction*> calls_to(const ir::Function& function) const;
  /// Whether something other than plain calls depends on its signature: it is the entry point or a root of a library,
  /// it has or is a rule, or a derivative call names it.
  bool is_pinned(const ir::Function& function) const { return nodes_.at(&function).is_pinned; }

 private:
  struct Node {
    std::vector<ir::Instruction*> calls;
    bool is_pinned = false;
  };

  std::vector<ir::Function*> order_;
  std::unordered_map<const ir::Function*, Node> nodes_;
};

}  // namespace ombre
