#pragma once

#include <deque>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "ir/module.h"

namespace ombre {

/// Whether a value of this type is a memory handle, or has some among its parts.
bool holds_handles(const ir::Type* type);

/// Finds the globals that each handle may name. A function is analysed once for each way in which it is given handles.
///
/// Requires: Form::Flat.
class HandleFlow {
 public:
  /// One more than a global's position in the module. The zero handle has zero.
  using Id = uint32_t;
  /// The handles of an array share one set. A value that holds none has an empty set.
  using Targets = std::set<Id>;

  /// A function, as seen from the calls that give it the same handles.
  struct Context {
    ir::Function* function = nullptr;
    std::unordered_map<const ir::Value*, Targets> targets;
    std::vector<Targets> results;
    std::unordered_map<const ir::Instruction*, Context*> callees;
    /// The contexts of the function's derivative rules. A tangent of a handle is a zero handle.
    Context* forward = nullptr;
    Context* backward = nullptr;
    Context* substitute = nullptr;
  };

  explicit HandleFlow(ir::Module& module);

  /// Those of the functions that take no handle, in the module's order.
  const std::vector<Context*>& roots() const { return roots_; }
  Targets targets(const Context& context, const ir::Value* value) const;
  ir::Global* global(Id id) const { return globals_[id - 1]; }

 private:
  Context& context_for(ir::Function& function, std::vector<Targets> arguments);
  void visit(Context& context);
  void visit_rules(Context& context);
  void visit(Context& context, ir::Region& region);
  void visit_call(Context& context, const ir::Instruction& call);
  void visit_structured(Context& context, const ir::Instruction& instruction);
  void visit_access(Context& context, const ir::Instruction& access);
  void add(Targets& to, const Targets& more);

  std::vector<ir::Global*> globals_;
  std::unordered_map<const ir::Value*, Id> ids_;
  /// The handles that each global may hold.
  std::map<Id, Targets> stored_;
  std::deque<Context> contexts_;
  std::map<std::pair<const ir::Function*, std::vector<Targets>>, Context*> contexts_by_arguments_;
  std::vector<Context*> roots_;
  size_t specialization_count_ = 0;
  bool has_grown_ = false;
};

}  // namespace ombre
