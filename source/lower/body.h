#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "check/typed_tree.h"
#include "ir/builder.h"
#include "lower/context.h"
#include "lower/place.h"
#include "lower/usage.h"

namespace ombre::lower {

/// Lowers the body of one function. Its methods are in statements.cpp, expressions.cpp and calls.cpp.
class Body {
 public:
  Body(Context& context, ir::Function& function)
      : context_(context), module_(context.module), function_(function), builder_(function.body(), function.location) {}

  void lower_function(const typed::Function& source, const Addresses& addresses);
  void lower_thunk(const typed::Expr& expr);

 private:
  using Action = llvm::function_ref<void()>;

  /// Where a jump goes: the end of a `scope`.
  struct Exit {
    ir::Value* label;
    /// How many deferred statements lie outside it.
    size_t deferred_count;
  };
  enum class Jump : uint8_t { Leave, Continue, Handled };
  /// The function's own exit has no statement.
  using ExitKey = std::pair<const typed::Stmt*, Jump>;

  /// Gives the instructions made while it lives a source location, if there is one.
  class At {
   public:
    At(Body& body, Location location) : builder_(body.builder_), outer_(builder_.location) {
      if (location) builder_.location = location;
    }
    ~At() { builder_.location = outer_; }

   private:
    ir::Builder& builder_;
    Location outer_;
  };

  const ir::Type* type_of(const typed::Type* type) { return context_.types.value(*type); }
  ir::Value* zero(const typed::Type* type) { return module_.zero(type_of(type)); }

  // Functions and statements.
  void bind_parameters(const Addresses& addresses);
  ir::Value* cross_boundary(ir::Value* value, const typed::Type& type, typed::Tracking tracking, std::string_view name);
  ir::Value* lower_statements();
  void check_end_is_unreached();
  void declare(const typed::Variable& variable, ir::Value* value);
  void allocate(const typed::Variable& variable);
  /// Fills a region with what `contents` makes, and yields what that returns.
  void fill(ir::Region& region, llvm::function_ref<ir::Values()> contents);
  void fill_with(ir::Region& region, Action contents);
  void when(ir::Value* condition, Action contents);
  void in_scope(bool is_needed, ExitKey key, Action contents);
  void jump(ExitKey key);
  void run_deferred(size_t outer_count);
  void statement(const typed::Stmt& stmt);
  void sequence(ir::ArrayRef<const typed::Stmt*> statements);
  void branch(const typed::Stmt& stmt);
  void loop(const typed::Stmt& stmt);
  void loop_trip(const typed::Stmt& stmt);
  void switch_on(const typed::Stmt& stmt);
  void fall_through(ir::Value* selector, ir::ArrayRef<const typed::Stmt*> cases);
  void return_from(const typed::Stmt& stmt);
  void throw_to(const typed::Stmt* handler, ir::Value* error);
  void catch_errors(const typed::Stmt& stmt);

  // Expressions.
  ir::Value* value(const typed::Expr& expr);
  ir::Values values(ir::ArrayRef<const typed::Expr*> exprs);
  Place place(const typed::Expr& expr);
  Place field(const typed::Expr& expr);
  Place indexed(const typed::Expr& expr);
  ir::Value* compute(const typed::Expr& expr);
  ir::Value* operate(const typed::Expr& expr);
  ir::Value* construct(const typed::Expr& expr);
  ir::Value* conditional(const typed::Expr& expr);
  void let(const typed::Expr& expr);

  // Calls.
  Place call(const typed::Expr& expr, const typed::Expr* enclosing_try = nullptr);
  Place call_intrinsic(const typed::Expr& expr, const std::vector<Place>& places);
  Place launch(const typed::Function& kernel, const std::vector<Place>& places);
  std::vector<Place> arguments(const typed::Expr& call);
  bool passes_address(const typed::Function& callee, const typed::Variable& parameter, const Place& argument);

  Context& context_;
  ir::Module& module_;
  ir::Function& function_;
  const typed::Function* source_ = nullptr;
  ir::Builder builder_;
  Usage usage_;
  std::unordered_map<const typed::Variable*, Place> variables_;
  std::map<ExitKey, Exit> exits_;
  std::vector<const typed::Stmt*> deferred_;
  size_t deferred_copies_ = 0;
  /// False from a jump to the end of its region.
  bool is_reachable_ = true;
  /// Pointers to what the function will give, if it has more than one exit.
  ir::Value* result_ = nullptr;
  ir::Value* has_thrown_ = nullptr;
  ir::Value* error_ = nullptr;
  /// The `return` that ends a function with one exit, and the value that it gave.
  const typed::Stmt* final_return_ = nullptr;
  ir::Value* returned_ = nullptr;
};

}  // namespace ombre::lower
