// Checked function bodies, still generic. check/instantiate turns them into the typed tree.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "check/decls.h"

namespace ombre::check {

struct Stmt;
using typed::Operator;
using typed::StmtKind;

enum class ExprKind : uint8_t {
  Error,
  // These two have the type Pending, and conversion replaces them.
  None,
  List,  ///< (elements...)

  Integer,  ///< `term`, as a bool, an integer or an enum. An operand, if any, holds an opened type that it asks about.
  Real,     ///< `real`
  String,   ///< `text`
  Zero,
  Default,   ///< What a variable of this type starts as.
  Variable,  ///< `variable`, with `arguments` if it is a global.
  Field,     ///< (struct or tuple), `index`; and `variable` for a struct.
  Index,     ///< (array, vector or matrix; integer)
  Swizzle,   ///< (scalar, vector, matrix or tuple), `components`
  Contents,  ///< (constant buffer)
  Accessor,  ///< (object, indices...): `property` with `arguments`. A static one has no object.
  Count,     ///< (unsized array)

  Construct,    ///< (fields or elements...)
  Compose,      ///< (scalars, vectors or matrices...)
  Convert,      ///< Between numeric types and enums, of any shape; or one that a `where` clause promises.
  Operator,     ///< `op`
  Conditional,  ///< (condition, a, b)
  Assign,       ///< (place, value)
  Update,       ///< (place, new value), in which `variable` stands for the place. Gives the old value if `index` is 1.
  Let,          ///< (value): declares `variable` for the rest of its Sequence.
  Sequence,
  Call,     ///< `callee`: (this, arguments...), then `index` operands that only hold an opened type.
  Try,      ///< (call), `handler`
  NoDiff,   ///< (value)
  Foreign,  ///< (expression) that belongs to `owner`, with `arguments`: a default argument or a field's initializer.

  Erase,           ///< (value) as an interface type or an unsized array.
  Open,            ///< (interface-typed value) as the type inside it.
  As,              ///< (value) as an Optional of the type that it may be.
  Expand,          ///< (pattern), once for each element of the pack `term`.
  Each,            ///< (pack or tuple)
  AddDerivatives,  ///< (a, b): the `dadd` that the compiler supplies.
};

struct Expr {
  bool is(ExprKind other) const { return kind == other; }
  bool failed() const { return type->has_error; }

  ExprKind kind = ExprKind::Error;
  const Type* type = nullptr;
  Location location;
  std::vector<Expr*> operands;

  const Type* term = nullptr;
  double real = 0;
  std::string text;
  uint32_t index = 0;
  std::vector<uint32_t> components;
  Operator op = Operator::Add;
  Variable* variable = nullptr;
  Property* property = nullptr;
  Decl* owner = nullptr;
  Arguments arguments;
  Callee callee;
  const Stmt* handler = nullptr;
  /// A number written in the source, perhaps negated. Those convert more freely.
  bool is_literal = false;
  /// Of a Convert: as in typed::Expr.
  bool narrows_index = false;
};

using Exprs = std::vector<Expr*>;

inline bool any_failed(const Exprs& exprs) {
  return std::any_of(exprs.begin(), exprs.end(), [](const Expr* expr) { return expr->failed(); });
}

inline Arguments types_of(const Exprs& exprs) {
  Arguments types;
  for (const Expr* expr : exprs) types.push_back(expr->type);
  return types;
}

/// An attribute whose arguments are strings or compile-time integers.
struct Attribute {
  struct Argument {
    const Type* term = nullptr;
    std::string text;
  };
  std::string name;
  std::vector<Argument> arguments;
  Location location;
};

/// The fields mean what they do in typed::Stmt.
struct Stmt {
  StmtKind kind = StmtKind::Block;
  Location location;
  std::vector<Stmt*> children;
  Expr* value = nullptr;
  Expr* step = nullptr;
  Variable* variable = nullptr;
  Stmt* body = nullptr;
  Stmt* otherwise = nullptr;
  const Stmt* target = nullptr;
  bool tests_after_body = false;
  bool is_default = false;
  /// Something breaks out of it.
  bool is_left = false;
  Arguments labels;
  std::vector<Attribute> attributes;
};

struct Body {
  /// `this` first, if there is one.
  std::vector<Variable*> parameters;
  Stmt* block = nullptr;
};

}  // namespace ombre::check
