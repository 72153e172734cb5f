#pragma once

#include "ir/loop.h"
#include "ir/module.h"

namespace ombre::ir {

/// Adds instructions at one place. It is cheap to copy; make a new one for each region.
///
/// The methods that return a `Value` work out its type, and skip the instruction where it plainly does nothing.
class Builder {
 public:
  /// Appends to `region`.
  explicit Builder(Region& region, Location location = {}) : location(location), region_(&region) {}
  /// Inserts before `position`, at its source location.
  static Builder before(Instruction& position);

  Module& module() const { return region_->module(); }
  Types& types() const { return module().types; }
  Region& region() const { return *region_; }

  Instruction& create(Op op, ArrayRef<Value*> operands, ArrayRef<const Type*> results = {}, Attributes attributes = {});
  /// An instruction with one result.
  Value* value(Op op, const Type* type, ArrayRef<Value*> operands = {});
  /// An elementwise op whose result type follows from its operands.
  Value* apply(Op op, ArrayRef<Value*> operands);

  Value* add(Value* a, Value* b) { return apply(Op::Add, {a, b}); }
  Value* sub(Value* a, Value* b) { return apply(Op::Sub, {a, b}); }
  Value* mul(Value* a, Value* b) { return apply(Op::Mul, {a, b}); }
  Value* div(Value* a, Value* b) { return apply(Op::Div, {a, b}); }
  Value* strong_mul(Value* a, Value* b) { return apply(Op::StrongMul, {a, b}); }
  Value* strong_div(Value* a, Value* b) { return apply(Op::StrongDiv, {a, b}); }
  Value* neg(Value* a) { return apply(Op::Neg, {a}); }
  /// Takes values of any type: a scalar condition is widened for vectors, and chooses between aggregates with an `if`.
  Value* select(Value* condition, Value* a, Value* b);
  /// To the same width of another scalar type.
  Value* convert(Value* value, ScalarKind to);

  Value* construct(const Type* type, ArrayRef<Value*> parts);
  Value* splat(const Type* type, Value* part);
  Value* sum(Value* vector);
  /// One component gives a scalar, and a scalar may be swizzled as a vector of one.
  Value* swizzle(Value* vector, ArrayRef<int64_t> components);
  Value* extract(Value* aggregate, ArrayRef<Value*> path);
  Value* extract_at(Value* aggregate, size_t index) { return extract(aggregate, {module().i32(index)}); }
  Value* insert(Value* aggregate, Value* part, ArrayRef<Value*> path);

  Value* variable(const Type* type, std::string name = {});
  Value* address(Value* memory);
  Value* element(Value* pointer, Value* index);
  Value* load(Value* pointer) { return value(Op::Load, pointer->type()->element, {pointer}); }
  void store(Value* pointer, Value* value) { create(Op::Store, {pointer, value}); }

  Value* read(Value* memory, ArrayRef<Value*> path = {});
  void write(Value* memory, Value* value, ArrayRef<Value*> path = {});
  void accumulate(Value* memory, Value* value, ArrayRef<Value*> path = {});

  Instruction& call(Function& callee, ArrayRef<Value*> arguments);
  /// The caller fills both regions, and ends each with a `yield`.
  Instruction& branch(Value* condition, ArrayRef<const Type*> results = {});
  /// The caller fills the body, and ends it with a `yield`.
  Loop loop(Value* count, ArrayRef<Value*> initial = {});
  /// A whole loop that runs `count` times. `body` gets the index and the carried values, and returns the next ones.
  Values repeat(Value* count, ArrayRef<Value*> initial,
                llvm::function_ref<Values(Builder& inside, Value* index, const Values& carried)> body);
  void yield(ArrayRef<Value*> values = {}) { create(Op::Yield, values); }

  /// Given to each new instruction.
  Location location;

 private:
  Region* region_;
  Instruction* position_ = nullptr;
};

/// `first`, then `rest`.
Values concat(ArrayRef<Value*> first, ArrayRef<Value*> rest);

}  // namespace ombre::ir
