#pragma once

#include <string>
#include <vector>

#include "ir/module.h"

namespace ombre::cpu {

/// C++ text for one scalar of the IR: a vector for each part of the packet if it varies, else a plain scalar.
struct Expression {
  std::string text;
  ScalarKind kind = ScalarKind::Bool;
  bool is_varying = false;

  /// The text of a vector, even if it is uniform.
  std::string lanes() const { return is_varying ? text : "splat(" + text + ")"; }
  std::string as(bool varying) const { return varying ? lanes() : text; }
};

/// The type that holds a value. A half is held in a float.
std::string register_type(ScalarKind kind, bool is_varying);
/// The type of a scalar in memory. A half is a u16 there, and a bool an i32.
std::string storage_type(ScalarKind kind);

/// `stored` has the storage type of its kind.
Expression from_storage(const Expression& stored);
Expression to_storage(const Expression& value);

Expression literal(const ir::Constant& scalar);

/// An elementwise instruction on scalars. It varies if an operand does.
Expression elementwise(const ir::Instruction& instruction, const std::vector<Expression>& operands);

}  // namespace ombre::cpu
