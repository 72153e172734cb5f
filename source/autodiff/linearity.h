#pragma once

#include "autodiff/linearize.h"
#include "base/pointer_map.h"

namespace ombre::autodiff {

/// Tells the tangents of a linearized function from its primal values, by following them from where they enter.
/// Where an op wants a tangent and its operand is not one, that operand is a zero.
class Linearity {
 public:
  Linearity(ir::Function& function, const TangentSignatures& signatures);

  bool is_linear(const ir::Value* value) const { return values_.contains(value); }
  /// Whether it takes, gives or holds anything linear.
  bool has_linear_part(const ir::Instruction& instruction) const { return instructions_.contains(&instruction); }
  /// For a value that is made to stand for a linear one.
  void add(const ir::Value* value) { values_.insert(value); }

 private:
  void seed(ir::Instruction& instruction, const TangentSignatures& signatures, bool mirrors_barriers);
  void mark(ir::ArrayRef<ir::Value*> values);
  void mark(const ir::Instruction* instruction);
  void follow(const ir::Use& use);

  PointerSet shadows_;
  PointerSet values_;
  PointerSet instructions_;
  ir::Values pending_;
};

}  // namespace ombre::autodiff
