#pragma once

#include "autodiff/adjoints.h"
#include "ir/clone.h"

namespace ombre::autodiff {

/// What transposing one region works with.
struct Transposition {
  ir::Builder& builder;
  Adjoints& adjoints;
  const Linearity& linearity;
  /// The copies, in the transposed code, of the values that are not linear.
  ir::Cloner& primals;
};

/// Transposes a linear arithmetic, aggregate or memory op: moves the cotangent of its result to its operands.
/// `written` lists the globals that the differentiated code changes.
void transpose_op(const Transposition& at, const ir::Instruction& linear, ir::ArrayRef<ir::Global*> written);

}  // namespace ombre::autodiff
