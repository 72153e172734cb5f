#pragma once

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/simple_ilist.h>

#include <string>
#include <vector>

#include "base/arena.h"
#include "ir/op.h"
#include "ir/value.h"

namespace ombre::ir {

class Function;
class Module;

/// What an instruction says besides its operands. `ops.def` tells which ops use which.
struct Attributes {
  Function* callee = nullptr;
  std::vector<int64_t> literals;
  std::string text;
  /// Of a loop: the source's `[MaxIters]`, or zero. Only a hint.
  uint32_t max_trips = 0;
  /// Of a loop: the factor to unroll by, `unroll_fully`, `unroll_never`, or zero to let the compiler choose.
  uint32_t unroll = 0;
  /// Of a loop: whether its index counts down. Of an atomic: whether it is a backward sweep's, on a gradient.
  bool is_reversed = false;
  /// Of a derivative call: the host asked for it, so it also differentiates the globals that have a shadow.
  bool through_memory = false;
  /// Of a call: the source says `no_diff`. At any depth inside, the user's rules and substitutes then apply only where
  /// a derivative reaches them all the same.
  bool is_passive = false;

  static constexpr uint32_t unroll_never = 1;
  static constexpr uint32_t unroll_fully = UINT32_MAX;

  bool operator==(const Attributes&) const = default;
};

/// The module owns instructions, regions and values until it dies, so a pointer to an erased one is safe to ask.
class Instruction : public llvm::ilist_node<Instruction> {
  // What every walk reads comes first, so that it shares a cache line with the links of the list.
  Op op_;
  Region* parent_ = nullptr;
  ArenaVector<Region*> regions_;
  ArenaVector<Use> operands_;
  ArenaVector<Value*> results_;
  Module& module_;

 public:
  Instruction(Module& module, Op op, Location location) : op_(op), module_(module), location(location) {}
  Instruction(const Instruction&) = delete;
  Instruction& operator=(const Instruction&) = delete;

  Op op() const { return op_; }
  bool is(Op op) const { return op_ == op; }
  /// Whether its op has any of `traits`.
  bool has(uint32_t traits) const { return ir::has(op_, traits); }
  Module& module() const { return module_; }

  size_t operand_count() const { return operands_.size(); }
  Value* operand(size_t index) const { return operands_[index].value(); }
  /// A copy of the operands from `first` on.
  Values operands(size_t first = 0) const;
  void set_operand(size_t index, Value* value) { operands_[index].set(value); }
  void set_operands(ArrayRef<Value*> values);
  void add_operand(Value* value);
  void remove_operand(size_t index);
  /// The indices of an op that `Indexes`, other than `copy`, and the position of the first among the operands.
  Values path() const { return operands(path_start()); }
  size_t path_start() const;

  /// A view, which holds until a result is added or removed.
  ArrayRef<Value*> results() const { return {results_.begin(), results_.size()}; }
  Value* result(size_t index = 0) const { return results_[index]; }
  /// The type of its first result.
  const Type* type() const { return results_[0]->type(); }
  Value* add_result(const Type* type);
  void remove_result(size_t index);
  bool has_uses() const;

  ArrayRef<Region*> regions() const { return {regions_.begin(), regions_.size()}; }
  Region& region(size_t index = 0) const { return *regions_[index]; }
  Region& add_region();

  /// Null once it is erased.
  Region* parent() const { return parent_; }
  Instruction* next() const;
  Instruction* previous() const;
  void move_before(Instruction& position);
  void move_to_end(Region& region);
  /// Takes it and all that it holds out of the program. What still uses its results must be erased too.
  void erase();
  /// Redirects the uses of each result, then erases it.
  void replace_with(ArrayRef<Value*> values);

  Location location;
  Attributes attributes;

 private:
  friend class Use;
  void unlink();
};

/// Straight-line code that takes arguments and ends in `yield`. It may use the values of the regions around it.
class Region {
 public:
  using List = llvm::simple_ilist<Instruction>;

  Region(Module& module, Instruction* parent, Function* function)
      : module_(module), parent_(parent), function_(function) {}
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  Module& module() const { return module_; }
  /// Null for the body of a function.
  Instruction* parent() const { return parent_; }
  /// The region around this one; null for the body of a function.
  Region* outer() const { return parent_ ? parent_->parent() : nullptr; }
  Function& function() const;
  /// Whether `other` is this region or lies inside it. A null one does not.
  bool encloses(const Region* other) const;

  const Values& arguments() const { return arguments_; }
  Value* argument(size_t index) const { return arguments_[index]; }
  Value* add_argument(const Type* type);
  void remove_argument(size_t index);

  List::iterator begin() { return instructions_.begin(); }
  List::iterator end() { return instructions_.end(); }
  bool empty() const { return instructions_.empty(); }
  Instruction& front() { return instructions_.front(); }
  Instruction& terminator() { return instructions_.back(); }
  /// A snapshot of the instructions, for loops that change them.
  std::vector<Instruction*> instructions();

  /// Visits every instruction inside, at any depth, each before those that it holds. `visit` must not move or erase
  /// any but the one that it is given.
  void walk(llvm::function_ref<void(Instruction&)> visit);

 private:
  friend class Instruction;
  Module& module_;
  Instruction* parent_;
  Function* function_;
  Values arguments_;
  List instructions_;
};

/// The instruction that defines `value`, if it is an `op`.
inline Instruction* defined_by(const Value* value, Op op) {
  Instruction* definition = value->definition();
  return definition && definition->is(op) ? definition : nullptr;
}

/// The arguments and results from outside that the regions of `instruction` use, in order of first use.
Values captured_values(const Instruction& instruction);

}  // namespace ombre::ir
