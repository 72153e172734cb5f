#pragma once

#include <string>
#include <vector>

#include "check/typed_tree.h"

namespace ombre::check::instance {

using TypedExprs = std::vector<const typed::Expr*>;

/// Makes nodes of the typed tree. A node never changes once made, so one may appear in several places.
class Builder {
 public:
  explicit Builder(typed::Program& program);

  const typed::Type* void_type() const { return void_; }
  const typed::Type* scalar(ScalarKind kind) const { return numeric(kind, 0, 0); }
  const typed::Type* boolean() const { return scalar(ScalarKind::Bool); }
  /// A scalar if `columns` is zero, else a vector if `rows` is.
  const typed::Type* numeric(ScalarKind kind, uint32_t rows, uint32_t columns) const;
  const typed::Type* with_scalar(const typed::Type* shape, ScalarKind kind) const;

  typed::Expr* make(typed::ExprKind kind, const typed::Type* type, TypedExprs operands = {});
  typed::Stmt* make(typed::StmtKind kind, const typed::Expr* value = nullptr);
  typed::Variable* variable(std::string name, const typed::Type* type);

  const typed::Expr* zero(const typed::Type* type) { return make(typed::ExprKind::Zero, type); }
  /// These two give any numeric type, with the value throughout.
  const typed::Expr* integer(const typed::Type* type, int64_t value);
  const typed::Expr* real(const typed::Type* type, double value);
  const typed::Expr* reference(const typed::Variable* variable);
  const typed::Expr* field(const typed::Expr* structure, size_t index);
  /// See `typed::Expr::guard`.
  const typed::Expr* guarded_field(const typed::Expr* structure, size_t index, size_t guard, std::string fault);
  /// See `typed::Expr::narrows_index`. Any node but a Convert stays as it is.
  const typed::Expr* as_index(const typed::Expr* converted);
  const typed::Expr* element(const typed::Expr* whole, const typed::Expr* index);
  /// A field, an element, a row or a component.
  const typed::Expr* part(const typed::Expr* whole, size_t index);
  /// From a scalar, a vector or a matrix. One component gives a scalar.
  const typed::Expr* swizzle(const typed::Expr* whole, const std::vector<uint32_t>& components);
  const typed::Expr* construct(const typed::Type* type, TypedExprs parts);
  const typed::Expr* apply(typed::Operator op, TypedExprs operands);
  const typed::Expr* assign(const typed::Expr* place, const typed::Expr* value);
  const typed::Expr* conditional(const typed::Expr* condition, const typed::Expr* a, const typed::Expr* b);
  const typed::Expr* detach_if(bool is_no_diff, const typed::Expr* value);
  /// Between numeric types of any shape; null if `value` has too few components.
  const typed::Expr* convert(const typed::Expr* value, const typed::Type* to);
  /// Adds floats part by part. Of two tags, the one that is not zero wins.
  const typed::Expr* add_derivatives(const typed::Expr* a, const typed::Expr* b);

  /// These two add a Let to `steps`, and return its variable: a copy of `value`, or another name for `place`.
  const typed::Expr* copy(const typed::Expr* value, TypedExprs& steps, std::string name = {});
  const typed::Expr* alias(const typed::Expr* place, TypedExprs& steps);
  const typed::Expr* sequence(TypedExprs steps, const typed::Expr* last);

  /// Given to each new node.
  Location location;

 private:
  const typed::Expr* let(typed::Variable* variable, const typed::Expr* value, TypedExprs& steps);
  const typed::Expr* reshape(const typed::Expr* value, const typed::Type* shape);
  const typed::Expr* broadcast(const typed::Expr* scalar, const typed::Type* type);
  const typed::Expr* add_places(const typed::Expr* a, const typed::Expr* b);

  typed::Program& program_;
  const typed::Type* void_;
  mutable std::vector<const typed::Type*> numeric_;
};

/// The variable that a place is a part of; null if it is not a part of one.
const typed::Variable* root_variable(const typed::Expr* place);

}  // namespace ombre::check::instance
