#pragma once

#include "base/pointer_map.h"
#include "ir/builder.h"

namespace ombre::ir {

/// Copies code within a module. A value that has no entry stands for itself.
class Cloner {
 public:
  void map(const Value* original, Value* copy) { copies_[original] = copy; }
  void map(ArrayRef<Value*> originals, ArrayRef<Value*> copies);
  bool has(const Value* original) const { return copies_.contains(original); }
  Value* operator[](Value* original) const { return copies_.get(original, original); }
  Values operator[](const Values& originals) const;

  /// Copies `original` and all that it holds. Code from the prelude takes the builder's source location.
  Instruction& clone(Builder& builder, const Instruction& original);
  /// Copies all of `region` but its `yield`, with `arguments` for its own, and returns what the copy would yield.
  Values clone_body(Builder& builder, Region& region, ArrayRef<Value*> arguments);

 private:
  PointerMap<Value*> copies_;
};

/// Adds a copy of `original`, rules and hints included, to its module.
Function& clone_function(Function& original, std::string name);

/// Replaces a `call` with the body of its callee.
void inline_call(Instruction& call);

}  // namespace ombre::ir
