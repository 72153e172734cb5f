#include "check/instantiate/build.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "check/constants.h"
#include "check/types.h"

namespace ombre::check::instance {
namespace {

using Kind = typed::ExprKind;
using Shape = typed::TypeKind;
using Node = const typed::Expr*;

/// Sizes run from zero to four.
constexpr uint32_t size_count = 5;
constexpr size_t scalar_count = static_cast<size_t>(ScalarKind::F64) + 1;

uint32_t rows_of(const typed::Type* type) { return type->kind == Shape::Matrix ? type->length : 0; }
uint32_t columns_of(const typed::Type* type) {
  return type->kind == Shape::Matrix ? type->element->length : type->length;
}

}  // namespace

const typed::Variable* root_variable(Node place) {
  switch (place->kind) {
    case Kind::Variable: return place->variable;
    case Kind::Field:
    case Kind::Index:
    case Kind::Swizzle:
    case Kind::Contents:
    case Kind::Detach: return root_variable(place->operands.front());
    case Kind::Sequence: return place->operands.empty() ? nullptr : root_variable(place->operands.back());
    default: return nullptr;
  }
}

Builder::Builder(typed::Program& program)
    : program_(program),
      void_(&program.types.emplace_back(typed::Type{.name = "void"})),
      numeric_(scalar_count * size_count * size_count) {}

const typed::Type* Builder::numeric(ScalarKind kind, uint32_t rows, uint32_t columns) const {
  const typed::Type*& known = numeric_[(static_cast<size_t>(kind) * size_count + rows) * size_count + columns];
  if (known) return known;
  typed::Type& type = program_.types.emplace_back();
  type.kind = rows != 0 ? Shape::Matrix : columns != 0 ? Shape::Vector : Shape::Scalar;
  type.scalar = kind;
  type.length = rows != 0 ? rows : columns;
  const Type scalar_term{.kind = TypeKind::Scalar, .scalar = kind};
  type.name = to_string(&scalar_term);
  if (columns != 0) {
    type.element = numeric(kind, 0, rows != 0 ? columns : 0);
    type.name += rows != 0 ? fmt::format("{}x{}", rows, columns) : std::to_string(columns);
  }
  if (is_float(kind)) type.differential = &type;
  return known = &type;
}

const typed::Type* Builder::with_scalar(const typed::Type* shape, ScalarKind kind) const {
  return numeric(kind, rows_of(shape), columns_of(shape));
}

typed::Expr* Builder::make(Kind kind, const typed::Type* type, TypedExprs operands) {
  return &program_.expressions.emplace_back(typed::Expr{kind, type, location, std::move(operands)});
}

typed::Stmt* Builder::make(typed::StmtKind kind, Node value) {
  return &program_.statements.emplace_back(typed::Stmt{.kind = kind, .location = location, .value = value});
}

typed::Variable* Builder::variable(std::string name, const typed::Type* type) {
  return &program_.variables.emplace_back(typed::Variable{std::move(name), type, location});
}

Node Builder::broadcast(Node scalar, const typed::Type* type) {
  return type == scalar->type ? scalar : make(Kind::Broadcast, type, {scalar});
}

Node Builder::integer(const typed::Type* type, int64_t value) {
  if (is_float(type->scalar)) return real(type, static_cast<double>(value));
  typed::Expr* constant = make(Kind::Constant, scalar(type->scalar));
  constant->integer = wrap(value, type->scalar);
  return broadcast(constant, type);
}

Node Builder::real(const typed::Type* type, double value) {
  typed::Expr* constant = make(Kind::Constant, scalar(is_float(type->scalar) ? type->scalar : ScalarKind::F64));
  constant->real = value;
  return convert(constant, type);
}

Node Builder::reference(const typed::Variable* variable) {
  typed::Expr* expr = make(Kind::Variable, variable->type);
  expr->variable = variable;
  return expr;
}

Node Builder::field(Node structure, size_t index) {
  typed::Expr* expr = make(Kind::Field, structure->type->fields.at(index).type, {structure});
  expr->index = index;
  return expr;
}

Node Builder::guarded_field(Node structure, size_t index, size_t guard, std::string fault) {
  typed::Expr* expr = make(Kind::Field, structure->type->fields.at(index).type, {structure});
  expr->index = index;
  expr->guard = guard;
  expr->text = std::move(fault);
  return expr;
}

Node Builder::as_index(Node converted) {
  if (converted->kind != Kind::Convert) return converted;
  typed::Expr* expr = make(Kind::Convert, converted->type, converted->operands);
  expr->narrows_index = true;
  return expr;
}

Node Builder::element(Node whole, Node index) { return make(Kind::Index, whole->type->element, {whole, index}); }

Node Builder::part(Node whole, size_t index) {
  return whole->type->kind == Shape::Struct ? field(whole, index)
                                            : element(whole, integer(scalar(ScalarKind::I32), index));
}

Node Builder::swizzle(Node whole, const std::vector<uint32_t>& components) {
  const typed::Type* from = whole->type;
  if (components.size() == 1) {
    const uint32_t columns = columns_of(from);
    if (from->kind == Shape::Matrix) whole = part(whole, components[0] / columns);
    return from->kind == Shape::Scalar ? whole : part(whole, components[0] % columns);
  }
  const typed::Type* type = numeric(from->scalar, 0, components.size());
  if (from->component_count() == 1) return broadcast(swizzle(whole, {0}), type);
  typed::Expr* expr = make(Kind::Swizzle, type, {whole});
  expr->components = components;
  return expr;
}

Node Builder::construct(const typed::Type* type, TypedExprs parts) {
  if (std::all_of(parts.begin(), parts.end(), [](Node part) { return part->kind == Kind::Zero; })) return zero(type);
  return make(type->is_numeric() ? Kind::Compose : Kind::Construct, type, std::move(parts));
}

Node Builder::apply(Operator op, TypedExprs operands) {
  const typed::Type* type = operands.back()->type;
  if (op >= Operator::Eq && op <= Operator::Ge) type = with_scalar(type, ScalarKind::Bool);
  typed::Expr* expr = make(Kind::Operator, type, std::move(operands));
  expr->op = op;
  return expr;
}

Node Builder::assign(Node place, Node value) { return make(Kind::Assign, value->type, {place, value}); }

Node Builder::conditional(Node condition, Node a, Node b) {
  return make(Kind::Conditional, a->type, {condition, a, b});
}

Node Builder::detach_if(bool is_no_diff, Node value) {
  const bool is_inert = value->type == void_ || value->kind == Kind::Zero;
  return is_no_diff && !is_inert ? make(Kind::Detach, value->type, {value}) : value;
}

Node Builder::convert(Node value, const typed::Type* to) {
  value = reshape(value, with_scalar(to, value->type->scalar));
  return !value || value->type == to ? value : make(Kind::Convert, to, {value});
}

Node Builder::reshape(Node value, const typed::Type* shape) {
  const typed::Type* from = value->type;
  if (from == shape) return value;
  if (from->component_count() == 1 || shape->component_count() == 1) return broadcast(swizzle(value, {0}), shape);
  if (from->kind != shape->kind) {
    return from->component_count() == shape->component_count() ? make(Kind::Compose, shape, {value}) : nullptr;
  }
  if (rows_of(from) < rows_of(shape) || columns_of(from) < columns_of(shape)) return nullptr;
  std::vector<uint32_t> leading(columns_of(shape));
  std::iota(leading.begin(), leading.end(), 0);
  if (shape->kind == Shape::Vector) return swizzle(value, leading);
  TypedExprs steps;
  TypedExprs rows;
  const Node matrix = copy(value, steps);
  for (uint32_t row = 0; row < shape->length; ++row) rows.push_back(swizzle(part(matrix, row), leading));
  return sequence(std::move(steps), make(Kind::Compose, shape, std::move(rows)));
}

Node Builder::add_derivatives(Node a, Node b) {
  TypedExprs steps;
  a = copy(a, steps);
  b = copy(b, steps);
  return sequence(std::move(steps), add_places(a, b));
}

Node Builder::add_places(Node a, Node b) {
  const typed::Type* type = a->type;
  if (type->is_numeric() && is_float(type->scalar)) return apply(Operator::Add, {a, b});
  if (type->is_numeric()) return apply(Operator::Select, {apply(Operator::Eq, {a, zero(type)}), b, a});
  if (type->kind != Shape::Struct && type->kind != Shape::Array) return a;
  TypedExprs parts(type->kind == Shape::Struct ? type->fields.size() : type->length);
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = add_places(part(a, i), part(b, i));
  return construct(type, std::move(parts));
}

Node Builder::let(typed::Variable* variable, Node value, TypedExprs& steps) {
  typed::Expr* step = make(Kind::Let, void_, {value});
  step->variable = variable;
  steps.push_back(step);
  return reference(variable);
}

Node Builder::copy(Node value, TypedExprs& steps, std::string name) {
  return let(variable(std::move(name), value->type), value, steps);
}

Node Builder::alias(Node place, TypedExprs& steps) {
  if (place->kind == Kind::Variable) return place;
  typed::Variable* name = variable({}, place->type);
  name->storage = typed::Storage::Alias;
  return let(name, place, steps);
}

Node Builder::sequence(TypedExprs steps, Node last) {
  if (steps.empty()) return last;
  steps.push_back(last);
  return make(Kind::Sequence, last->type, std::move(steps));
}

}  // namespace ombre::check::instance
