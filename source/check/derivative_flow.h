// Walks the statements of a body, and keeps what each local variable may hold at the point that it has reached.
#pragma once

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <unordered_map>

#include "check/checker.h"

namespace ombre::check {

/// Leaves out those under `no_diff`.
void for_each_expression(const Stmt* stmt, llvm::function_ref<void(const Expr&)> visit);
inline bool is_call(const Expr& expr) { return expr.is(ExprKind::Call) || expr.is(ExprKind::Accessor); }
/// What a call or an accessor calls. An accessor that can only be set gives no function.
Callee callee_of(const Expr* expr);
/// Whether `place` lies inside its first operand.
bool is_part(const Expr* place);
/// Other than in fields that are marked `no_diff`.
bool may_hold_reals(Checker& c, const Type* type);

/// What a value has to do with derivatives.
struct Flow {
  bool carries = false;
  /// A call that is not differentiable dropped a derivative on the way to it.
  const Expr* dropped_by = nullptr;
  /// Or a derivative went into a type that has none.
  const Expr* untracked_at = nullptr;
  /// It holds the bits of a value that had a derivative, since this call.
  const Expr* as_bits = nullptr;
  /// Or a real number that was made from those bits.
  const Expr* from_bits = nullptr;

  bool is_empty() const { return *this == Flow(); }
  bool operator==(const Flow&) const = default;
  Flow& operator|=(const Flow& other) {
    carries |= other.carries;
    if (!dropped_by) dropped_by = other.dropped_by;
    if (!untracked_at) untracked_at = other.untracked_at;
    if (!as_bits) as_bits = other.as_bits;
    if (!from_bits) from_bits = other.from_bits;
    return *this;
  }
};

/// It logs changes in place of copying itself at each branch, so a walk takes about linear time.
class FlowState {
 public:
  using Changes = std::unordered_map<const Variable*, Flow>;

  Flow get(const Variable* variable) const;
  void set(const Variable* variable, Flow flow);
  void add(const Variable* variable, Flow flow) { set(variable, flow |= get(variable)); }

  size_t mark() const { return history_.size(); }
  Changes changes_since(size_t mark) const;
  /// Makes `joined`, which covers the state at `mark`, cover the present one too.
  void widen(Changes& joined, size_t mark) const;
  /// Runs `walk`, undoes what it did, and returns that.
  Changes try_out(llvm::function_ref<void()> walk);
  /// Goes on after exactly one of `branches`.
  void merge(const std::vector<Changes>& branches);

 private:
  Changes flows_;
  /// What each variable held before a change. The history also has the changes that were undone, and their undoing.
  std::vector<std::pair<const Variable*, Flow>> undo_, history_;
};

/// Follows every path through a body, and goes round its loops until nothing more changes.
class FlowWalk {
 public:
  virtual ~FlowWalk() = default;
  void run(const Stmt& body);

 protected:
  virtual void enter_function() = 0;
  /// `expr` may be null.
  virtual Flow flow_of(const Expr* expr) = 0;
  virtual Flow flow_of_error(const Expr* thrown) = 0;
  virtual void leave_function(Flow result) = 0;

  void declare(const Variable& variable, Flow flow) { state_.set(&variable, variable.is_no_diff ? Flow() : flow); }
  /// For `code` that may not run.
  void maybe(llvm::function_ref<void()> code);
  /// For a call that may throw to the Catch `handler`, or with none, out of the function.
  void maybe_throw(const Stmt* handler, Flow error);

  FlowState state_;

 private:
  using Branches = std::vector<FlowState::Changes>;

  /// Where the jumps of one kind to one statement arrive.
  struct Landing {
    /// Of the latest jump, or else of the statement's start.
    size_t mark = 0;
    size_t deferred_count = 0;
    /// The jumps share one.
    Branches arrivals;
  };

  void walk(const Stmt* stmt);
  void walk_children(const Stmt& parent);
  void walk_if(const Stmt* stmt);
  void walk_loop(const Stmt& loop);
  void walk_switch(const Stmt& stmt);
  /// Walks the cases that fall into one another, and takes them off the front of `cases`.
  void walk_run_of_cases(ArrayRef<Stmt*>& cases);
  void walk_catch(const Stmt& stmt);

  /// Adds what `code` changes to `branches`, unless it ends in a jump.
  void try_branch(Branches& branches, llvm::function_ref<void()> code);
  void join(const Branches& branches);
  Branches& open_landing(const Stmt& target, StmtKind jump_kind);
  /// Goes on after `code`, or after a jump in it to `target`.
  void run_to_landing(const Stmt& target, StmtKind jump_kind, llvm::function_ref<void()> code);
  void jump(const Stmt* target, StmtKind jump_kind, Flow value = {});
  void run_deferred(size_t kept_count);

  std::map<std::pair<const Stmt*, StmtKind>, Landing> landings_;
  std::unordered_map<const Stmt*, FlowState::Changes> back_edges_;
  std::vector<const Stmt*> deferred_;
  bool has_jumped_ = false;
  bool needs_pass_ = true;
};

}  // namespace ombre::check
