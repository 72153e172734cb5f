#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "check/instantiate/instances.h"

namespace ombre::check::instance {

/// Instantiates one function body or one initializer. Its methods are in statements.cpp, expressions.cpp, calls.cpp,
/// places.cpp (writing to what the typed tree cannot write directly) and dispatch.cpp (interface-typed values).
class Definition {
 public:
  Definition(Instances& instances, const Decl& owner, Arguments arguments)
      : instances_(instances), c_(instances.c), b_(instances.builder), frame_{&owner, std::move(arguments)} {}

  void define(const Body& body, const FunctionKey& key, typed::Function& function);
  const typed::Expr* expression(const Expr& expr);

 private:
  using Node = const typed::Expr*;

  /// What gives the generic parameters their values.
  struct Frame {
    const Decl* owner;
    Arguments arguments;
    /// Inside `expand`.
    std::optional<size_t> pack_index;
  };

  struct Local {
    Node place = nullptr;
    /// What it is known to hold, if it is declared as an interface or an unsized array.
    const Type* narrowed = nullptr;
    /// In place of `place`, for a pack of parameters.
    TypedExprs elements;
  };

  /// A call that stands under `try`.
  struct Tried {
    const Stmt* handler = nullptr;
    /// Its Try nodes. The operands after the call store what it borrowed, and run only if it throws.
    std::vector<typed::Expr*> attempts;
  };

  /// While it lives, some expressions have been evaluated already, and stand for the variables that hold them.
  class Evaluated {
   public:
    explicit Evaluated(Definition& definition) : nodes_(definition.evaluated_) {}
    ~Evaluated();
    void set(const Expr& expr, Node node);
    void forget(const Expr& expr);

   private:
    std::unordered_map<const Expr*, Node>& nodes_;
    std::vector<std::pair<const Expr*, Node>> previous_;
  };

  /// Steps around one operation, in which it may use any expression as a place. One that is not a place in the typed
  /// tree, such as a property, is read into a variable beforehand and, if that was written, stored afterwards.
  class Loans {
   public:
    /// `operation` is needed if it may be a call that throws.
    explicit Loans(Definition& definition, const Expr* operation = nullptr);
    Node borrow(const Expr& expr, bool is_read = true);
    Node around(Node operation);

    TypedExprs steps;

   private:
    void evaluate_operands(const Expr& expr);

    Definition& definition_;
    Evaluated evaluated_;
    std::vector<std::pair<const Expr*, Node>> copies_;
    /// The operation, if it stands under `try`, and how many instances it had when this began.
    Tried* tried_ = nullptr;
    size_t earlier_attempts_ = 0;
  };

  const Type* concrete(const Type* type);
  /// These two keep the layout of a matrix.
  const Type* with_frame_arguments(const Type* type);
  Arguments concrete(const Arguments& types);
  const typed::Type* typed_type(const Type* type);
  [[noreturn]] void refuse(std::string_view code, std::string message, std::string fix = {});

  // Statements.
  const typed::Stmt* statement(const Stmt* stmt);
  const typed::Stmt* copy_statement(const Stmt& stmt);
  const typed::Stmt* declaration(const Stmt& stmt);
  const typed::Stmt* first_pass_initializer(Variable& variable);
  typed::Variable* declare(Variable& variable, const Expr* initializer, Node& value);
  void bind(Variable& variable, Local local);
  std::optional<bool> known_condition(const Expr& condition);
  TypedExprs effects_of(llvm::ArrayRef<Expr*> folded);

  // Expressions.
  Node translate(const Expr& expr);
  TypedExprs flattened(llvm::ArrayRef<Expr*> exprs, TypedExprs& steps);
  Node integer(const Expr& expr);
  Node string(std::string text);
  Node default_of(const Type* type);
  Node variable(const Expr& expr);
  Node local(const Variable& variable);
  Node field(const Expr& expr, Node base);
  Node bit_field(const Expr& expr, Node word);
  Node with_bit_field(const Type* structure, const Variable& field, Node word, Node value);
  Node part_of(const Expr& expr, Node base);
  Node construct(const Expr& expr);
  Node construct_struct(const Type* type, const TypedExprs& values);
  Node convert(Node value, const Type* from, const Type* to);
  Node sequence(const Expr& expr);
  TypedExprs expansion(const Expr& expr);
  Node each(const Expr& expr);
  /// Instantiates an expression that the checker makes around `value`, which has the type `type`.
  Node through_checker(Node value, const Type* type, llvm::function_ref<const Expr*(Expr*)> make);

  // Calls.
  Node call(const Expr& expr);
  Node access(const Expr& expr, Node new_value);
  Node invoke(const Expr& site, FunctionKey key, llvm::ArrayRef<Expr*> operands, Node last_argument);
  void narrow_parameters(FunctionKey& key, std::vector<const Expr*>& operands);
  Node compile_time_call(const Expr& expr, std::string_view intrinsic);

  // Places.
  bool is_direct(const Expr& expr);
  Node assign(const Expr& expr);
  Node update(const Expr& expr);
  Node store(const Expr& place, Node value);
  Node store_part(const Expr& place, Node value);
  void mark_written(Node place);

  // Interface-typed values.
  const Type* first_opened(const Type* type, const Type* so_far = nullptr);
  const Type* opened_by(const Expr& expr);
  const Type* interface_of(const Type* opened);
  Node dispatch(const Expr& expr, const Type* opened, const Type* result, llvm::function_ref<Node(size_t)> arm);
  Node tag_of(Node value, const Type* type);
  Node choose(Node tag, size_t count, const typed::Type* result, llvm::function_ref<Node(size_t)> arm);
  Node inject(const typed::Type* type, size_t tag, Node payload);
  Node for_each_alternative(Node value, const Type* type, const typed::Type* result,
                            llvm::function_ref<Node(Node payload, const Type*)> arm);
  const Expr* known_contents(const Expr& expr, const Type*& type);
  Node contents(const Expr& expr);
  Node erase(Node value, const Type* from, const Type* to);
  Node open(const Expr& expr);
  Node cast_to(Node value, const Type* from, const Type* optional);

  Instances& instances_;
  Checker& c_;
  Builder& b_;
  Frame frame_;
  bool is_function_body_ = false;
  /// The value to store, in a `ref` accessor that is used as a setter.
  Node stored_value_ = nullptr;
  std::unordered_map<const Variable*, Local> locals_;
  std::unordered_map<const Stmt*, const typed::Stmt*> statements_;
  std::unordered_map<const Expr*, Node> evaluated_;
  /// The types that opened types are known to be here.
  std::map<const Type*, const Type*> opened_;
  std::unordered_set<const typed::Variable*> written_;
  /// For an alias, the variable that it names a part of.
  std::unordered_map<const typed::Variable*, const typed::Variable*> aliased_;
  std::unordered_map<const Expr*, Tried> tried_;
  /// The calls that stand under `no_diff`.
  std::unordered_set<const Expr*> detached_;
};

}  // namespace ombre::check::instance
