#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "check/instantiate/concrete_types.h"
#include "check/signatures.h"

namespace ombre::check::instance {

/// All that tells one instance of a function from another.
struct FunctionKey {
  Callee callee;
  /// For each parameter, the type that this instance takes in place of one that `can_be_narrowed`, or null.
  /// Empty if all are null.
  Arguments narrowed;
  /// It is a `ref` accessor used as a setter: it takes one more parameter, and stores that to the place it returns.
  bool stores = false;

  bool operator<(const FunctionKey& other) const;
};

/// The functions and globals of one program. Each is declared when first asked for and defined later, so that a deep
/// call graph needs no deep stack.
class Instances {
 public:
  Instances(Checker& checker, typed::Program& program, Alternatives& alternatives)
      : c(checker), builder(program), types(checker, program, builder, alternatives), program_(program) {}

  void instantiate(const Callee& root);

  /// Records a use by whatever is being defined.
  const typed::Function* use_function(const FunctionKey& key);
  const typed::Variable* use_global(Variable& variable, const Arguments& arguments);
  /// For a static local whose initializer runs when control first passes it: whether that has happened.
  const typed::Variable* use_initialized_flag(const typed::Variable* variable);

  Signature signature(const FunctionKey& key);
  /// Whether calls may choose the types of its interface-typed parameters.
  bool can_narrow(const Callee& callee);

  Checker& c;
  Builder builder;
  ConcreteTypes types;

 private:
  /// A function or a global, with the others that its definition uses.
  struct Node {
    typed::Function* function = nullptr;
    FunctionKey key;
    typed::Variable* global = nullptr;
    Variable* source = nullptr;
    Arguments arguments;
    /// How many generic instances lead here.
    int depth = 0;
    Location first_use;
    std::vector<std::pair<Node*, Location>> uses;
  };

  Node& add_node(bool is_generic);
  Node& declare_function(const FunctionKey& key);
  Node& declare_global(Variable& variable, const Arguments& arguments);
  void note_use(Node& node);
  void define_all();
  void define_function(Node& node);
  void use_rule_as_body(Node& node);
  void define_rules(Node& node);
  const typed::Function* adapt_rule(const Callee& rule, const Callee& wanted);
  void define_global(Node& node);
  /// The static method of the user's that takes `arity` differentials of `source` and gives one; or null.
  const typed::Function* find_on_differentials(const Type* source, std::string_view name, size_t arity);
  void find_custom_zero_and_sum(typed::Type& type, const Type* source);
  void prepare_root(const Callee& root, typed::Function& function);
  void require_host_type(const typed::Variable& variable);
  /// Every node after those that it uses. Rejects recursion unless it `follows_statics`, whose values may be read
  /// early.
  std::vector<Node*> in_use_order(bool follows_statics);

  typed::Program& program_;
  std::deque<Node> nodes_;
  size_t defined_count_ = 0;
  Node* current_ = nullptr;
  std::map<FunctionKey, Node*> functions_;
  std::map<std::pair<const Variable*, Arguments>, Node*> globals_;
  std::unordered_map<const typed::Variable*, Node*> flags_;
};

inline bool can_be_narrowed(const Type* type) {
  return type->is_interface() || type->is_unsized_array() || type->is(TypeKind::String);
}

/// Whether it is a static local that is initialized when control first passes its declaration.
bool is_initialized_on_first_pass(Checker& c, Variable& variable);

/// The name in `__intrinsic_op(name)`; empty if there is none.
std::string_view intrinsic_name(const Function& function);

}  // namespace ombre::check::instance
