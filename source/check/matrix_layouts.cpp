#include "check/matrix_layouts.h"

#include "check/names.h"
#include "check/signatures.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

const Type* innermost_element(const Type* type) {
  while (type->is(TypeKind::Array)) type = type->element();
  return type;
}

MatrixOrder order_named_by(const syntax::Modifiers& modifiers) {
  if (modifiers.has(syntax::Modifier::RowMajor)) return MatrixOrder::Rows;
  return modifiers.has(syntax::Modifier::ColumnMajor) ? MatrixOrder::Columns : MatrixOrder::Unspecified;
}

void report_misplaced_layout(Checker& c, const Type* type, Location location) {
  c.error(location, "misplaced-modifier", "a matrix layout cannot apply to '{}'", to_string(type))
      .help("write it before the matrix itself, as in 'StructuredBuffer<column_major float4x4>', or before a field");
}

}  // namespace

MatrixOrder matrix_order_of(const Type* type) {
  type = innermost_element(type);
  return type->is(TypeKind::Matrix) ? static_cast<MatrixOrder>(type->value) : MatrixOrder::Unspecified;
}

const Type* with_matrix_order(Checker& c, const Type* type, MatrixOrder order) {
  if (matrix_order_of(type) == order || !innermost_element(type)->is(TypeKind::Matrix)) return type;
  Type changed = *type;
  if (type->is(TypeKind::Array)) {
    changed.arguments[0] = with_matrix_order(c, type->element(), order);
  } else {
    changed.value = static_cast<int64_t>(order);
  }
  return c.types.get(std::move(changed));
}

MatrixOrder unless_default(Checker& c, MatrixOrder order) {
  const MatrixOrder given = c.options.is_column_major ? MatrixOrder::Columns : MatrixOrder::Rows;
  return order == given ? MatrixOrder::Unspecified : order;
}

const Type* apply_layout_modifier(Checker& c, const Type* type, const syntax::Modifiers& modifiers, Location location) {
  const MatrixOrder order = order_named_by(modifiers);
  if (order == MatrixOrder::Unspecified) return type;
  const Type* element = innermost_element(type);
  const bool may_hold_matrices =
      element->is(TypeKind::Struct) || element->is(TypeKind::Tuple) || element->is_abstract();
  if (may_hold_matrices && unless_default(c, order) == order) report_misplaced_layout(c, type, location);
  return with_matrix_order(c, type, order);
}

const Type* resolve_variable_type(Checker& c, Variable& variable, const syntax::Expr& source) {
  const Type* type = resolve_type_with_layout(c, source);
  const syntax::Modifiers& modifiers = variable.syntax->modifiers;
  if (innermost_element(type)->is_abstract()) {
    variable.matrix_order = order_named_by(modifiers);
    return type;
  }
  type = apply_layout_modifier(c, type, modifiers, variable.location);
  variable.matrix_order = matrix_order_of(type);
  return without_matrix_order(c, type);
}

MatrixOrder matrix_order_of(Checker& c, const Expr& value) {
  switch (value.kind) {
    case ExprKind::Variable: return value.variable->matrix_order;
    case ExprKind::Field:
      if (!value.variable) return MatrixOrder::Unspecified;
      if (value.variable->matrix_order != MatrixOrder::Unspecified) return value.variable->matrix_order;
      return matrix_order_of(field_type(c, value.operands[0]->type, *value.variable));
    case ExprKind::Index: return matrix_order_of(c, *value.operands[0]);
    case ExprKind::Contents: return matrix_order_of(value.operands[0]->type->element());
    case ExprKind::Accessor:
      return matrix_order_of(substitute(c, type_of(c, *value.property), {*value.property, value.arguments}));
    case ExprKind::Call: return matrix_order_of(signature_of(c, value.callee).result);
    default: return MatrixOrder::Unspecified;
  }
}

void pass_on_matrix_layout(Checker& c, Expr& call) {
  Function& function = *call.callee.function;
  const bool gives_bytes = function.name.starts_with("Store") || function.name == "reinterpret";
  const size_t first = takes_this(function) ? 1 : 0;
  for (size_t i = 0; gives_bytes && i < function.parameters.size() && first + i < call.operands.size(); ++i) {
    const Type* declared = function.parameters[i]->type;
    if (!declared->is(TypeKind::Parameter) || declared->decl->parent != &function) continue;
    const Type*& argument = call.callee.arguments[cast<GenericParameter>(declared->decl)->index];
    if (matrix_order_of(argument) != MatrixOrder::Unspecified) continue;
    argument = with_matrix_order(c, argument, matrix_order_of(c, *call.operands[first + i]));
  }
}

}  // namespace ombre::check
