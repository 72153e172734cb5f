#include "check/expressions.h"

#include <algorithm>

#include "check/conformance.h"
#include "check/constants.h"
#include "check/conversion.h"
#include "check/derivative_calls.h"
#include "check/derivative_rules.h"
#include "check/initializers.h"
#include "check/lambdas.h"
#include "check/layout.h"
#include "check/literal_range.h"
#include "check/numeric.h"
#include "check/operators.h"
#include "check/packs.h"
#include "check/places.h"
#include "check/statements.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

using syntax::Keyword;

Expr* check_literal(Checker& c, const syntax::Expr& source) {
  Expr* literal = nullptr;
  if (auto* whole = dyn_cast<syntax::IntegerLiteral>(&source)) {
    const Type* term = c.types.integer(wrap(static_cast<int64_t>(whole->value), whole->type));
    literal = c.integer(c.types.scalar(whole->type), term, source.location);
    if (!whole->is_decimal) literal->index = bit_pattern;
  } else {
    auto& real = cast<syntax::FloatLiteral>(source);
    literal = c.make(ExprKind::Real, c.types.scalar(real.type), source.location);
    literal->real = real.value;
  }
  literal->is_literal = true;
  return literal;
}

Exprs check_all(Checker& c, ArrayRef<const syntax::Expr*> sources) {
  Exprs values;
  for (const syntax::Expr* source : sources) values.push_back(check_expr(c, *source));
  return values;
}

/// `Pair(a, b)`, for a generic `Pair`, takes its generic arguments from a constructor's.
Expr* construct_inferring(Checker& c, const Meaning& callee, const Exprs& arguments, Location location) {
  Overloads constructors{.name = "__init"};
  if (auto* type = dyn_cast<TypeDecl>(callee.generic->decl)) {
    for (Decl* member : type->members) {
      if (member->name == "__init") constructors.members.push_back({member, callee.generic->arguments});
    }
  }
  if (constructors.members.empty()) return construct(c, as_type(c, callee), arguments, location);
  return call_overloads(c, constructors, arguments, location);
}

/// Gives a call that throws its handler, and reports `try` where there is nothing to catch.
Expr* handle_errors(Checker& c, Expr* call, bool is_tried) {
  if (call->failed()) return call;
  const Type* thrown = call->is(ExprKind::Call) && call->callee.function->error_type
                           ? signature_of(c, call->callee).error_type
                           : nullptr;
  if (is_tried && !thrown) c.error(call->location, "throws", "'try' needs a call of a function that throws");
  if (!thrown) return call;
  if (!is_tried) {
    c.error(call->location, "throws", "'{}' may throw", call->callee.function->name)
        .help("write 'try' before the call");
    return call;
  }
  Expr* tried = c.make(ExprKind::Try, call->type, call->location, {call});
  tried->handler = find_handler(c, thrown, call->location);
  return tried;
}

/// What can be told without an instance. Instantiation checks the rest.
void check_static_assertion(Checker& c, const Expr* call) {
  if (!call->is(ExprKind::Call) || call->callee.function->name != "static_assert" ||
      !call->callee.function->is_in_prelude())
    return;
  const Type* holds = require_constant(c, call->operands[0]);
  if (holds == c.types.integer(0) && c.context.owner->generics.empty()) {
    c.error(call->location, "static-assert", "static assertion failed: {}", call->operands.back()->text);
  }
}

Expr* check_call(Checker& c, const syntax::CallExpr& source, bool is_tried) {
  Meaning callee = resolve_meaning(c, *source.callee);
  Exprs sequence;
  Exprs arguments = spread_packs(c, check_all(c, source.arguments), sequence);
  Expr* call = call_meaning(c, callee, arguments, source.location);
  check_static_assertion(c, call);
  sequence.push_back(handle_errors(c, call, is_tried));
  return sequence.size() == 1 ? sequence[0] : c.make(ExprKind::Sequence, call->type, source.location, sequence);
}

Expr* check_cast(Checker& c, const syntax::CastExpr& source) {
  // `(f)(x)` reads like a cast.
  Meaning target = resolve_meaning(c, *source.type);
  Expr* operand = check_expr(c, *source.operand);
  if (target.functions) return call_meaning(c, target, {operand}, source.location);
  const Type* type = as_type(c, target);
  if (operand->is(ExprKind::List)) return convert(c, operand, type);
  return cast_to(c, type, operand, source.location);
}

bool has_optional_constraint(Checker& c, const Type* type, const Type* interface) {
  std::vector<Constraint> constraints = constraints_on(c, type);
  return std::any_of(constraints.begin(), constraints.end(), [&](const Constraint& constraint) {
    return constraint.is_optional && constraint.bound == interface;
  });
}

Expr* check_type_test(Checker& c, const syntax::TypeTestExpr& source) {
  Meaning subject = resolve_meaning(c, *source.operand);
  const Type* target = resolve_type(c, *source.type);
  Location location = source.location;
  Expr* value = subject.type && !source.is_cast ? nullptr : open(c, require_typed(c, as_value(c, subject)));
  const Type* type = value ? value->type : subject.type;
  if (type->has_error || target->has_error) return c.failure(location);
  const Type* optional = c.known_type("Optional", {target});
  if (target->is_interface() && conforms(c, type, target)) {
    return source.is_cast ? convert(c, convert(c, value, target), optional) : c.boolean(true, location);
  }
  if (target->is_interface() && (source.is_cast || !has_optional_constraint(c, type, target))) {
    c.error(location, "invalid-type-test", "'is' and 'as' test for a type, not for the interface '{}'",
            to_string(target))
        .help("'T is I' is allowed under 'where optional T : I'");
    return c.failure(location);
  }
  if (Expr* base = value && target->is(TypeKind::Struct) ? upcast(c, value, *target->decl) : nullptr) {
    if (base->type == target) type = (value = base)->type;
  }
  if (type != target && !type->is_generic && !target->is_generic) {
    c.error(location, "invalid-type-test", "'{}' and '{}' are never the same type", to_string(type), to_string(target));
    return c.failure(location);
  }
  if (source.is_cast) return c.make(ExprKind::As, optional, location, {value});
  Expr* test = c.integer(c.types.boolean(), make_type(c, {TypeKind::Is, {type, target}}), location);
  if (value && type->has_opened) test->operands = {value};
  return test;
}

Expr* check_no_diff(Checker& c, const syntax::KeywordExpr& source) {
  Expr* operand = ignoring_calls(c, [&] { return check_expr(c, *source.operand); });
  if (operand->is(ExprKind::Variable) || operand->is(ExprKind::Field) || operand->is(ExprKind::Operator) ||
      operand->is_literal) {
    c.error(source.location, "invalid-no-diff", "'no_diff' applies to a call")
        .help("to drop a value's derivative, use 'detach(value)'");
  }
  return c.make(ExprKind::NoDiff, require_typed(c, operand)->type, source.location, {operand});
}

Expr* check_size(Checker& c, const syntax::KeywordExpr& source) {
  Meaning operand = resolve_meaning(c, *source.operand);
  const Type* type = operand.value ? require_typed(c, operand.value)->type : as_type(c, operand);
  if (const Type* layout = source.layout ? resolve_type(c, *source.layout) : nullptr) {
    if (!conforms(c, layout, "IBufferDataLayout")) {
      c.error(source.layout->location, "invalid-layout", "'{}' is not a data layout", to_string(layout));
    }
  }
  const Type* size =
      make_type(c, {.kind = source.keyword == Keyword::SizeOf ? TypeKind::SizeOf : TypeKind::AlignOf,
                    .arguments = {type},
                    .value = static_cast<int64_t>(source.layout ? LayoutRule::Buffer : LayoutRule::Natural)});
  if (!size->is(TypeKind::Integer) && !size->is_generic && !size->has_error) {
    c.error(source.operand->location, "invalid-size", "'{}' has no size", to_string(type));
    return c.failure(source.location);
  }
  return c.integer(c.types.i32(), size, source.location);
}

Expr* check_keyword(Checker& c, const syntax::KeywordExpr& source) {
  switch (source.keyword) {
    case Keyword::NoDiff: return check_no_diff(c, source);
    case Keyword::SizeOf:
    case Keyword::AlignOf: return check_size(c, source);
    case Keyword::CountOf: return check_count(c, source);
    case Keyword::Try:
      if (auto* call = dyn_cast<syntax::CallExpr>(source.operand)) return check_call(c, *call, true);
      return handle_errors(c, check_expr(c, *source.operand), true);
    default: c.unsupported(source.location, "'new'"); return c.failure(source.location);
  }
}

Expr* index_builtin(Checker& c, Expr* base, Expr* index, Location location) {
  const Type* type = base->type;
  index = decay(c, index);
  if (!index->type->is_scalar(ScalarKind::U32)) {
    std::optional<Converted> generic = index->type->is_abstract() && conforms(c, index->type, "__BuiltinIntegerType")
                                           ? try_convert(c, index, c.types.i32(), Cast::Explicit)
                                           : std::nullopt;
    Expr* converted = generic ? generic->expr : convert(c, index, c.types.i32());
    if (converted != index) converted->narrows_index = converted->is(ExprKind::Convert);
    index = converted;
  }
  if (index->failed()) return index;
  const Type* position = fold(c, index);
  const Type* length = type->is_unsized_array() ? nullptr : type->length();
  if (position && position->is(TypeKind::Integer) && length && length->is(TypeKind::Integer) && length->value > 0 &&
      (position->value < 0 || position->value >= length->value)) {
    // A macro often gives both the length and a condition that turns this code off.
    c.report(type->is(TypeKind::Array) && !c.context.is_guarded ? Severity::Error : Severity::Warning, index->location,
             "out-of-range", fmt::format("index {} is out of range for '{}'", position->value, to_string(type)));
  }
  return c.make(ExprKind::Index, c.types.indexed(type), location, {base, index});
}

}  // namespace

Expr* check_expr(Checker& c, const syntax::Expr& source) { return as_value(c, resolve_meaning(c, source)); }

Expr* check_value_syntax(Checker& c, const syntax::Expr& source) {
  Location location = source.location;
  switch (source.kind) {
    case syntax::Kind::IntegerLiteral:
    case syntax::Kind::FloatLiteral: return check_literal(c, source);
    case syntax::Kind::BoolLiteral: return c.boolean(cast<syntax::BoolLiteral>(source).value, location);
    case syntax::Kind::StringLiteral: {
      Expr* literal = c.make(ExprKind::String, c.types.string(), location);
      literal->text = cast<syntax::StringLiteral>(source).value;
      return literal;
    }
    case syntax::Kind::NoneLiteral: return c.make(ExprKind::None, c.types.pending(), location);
    case syntax::Kind::InitializerList:
      return c.make(ExprKind::List, c.types.pending(), location,
                    check_all(c, cast<syntax::InitializerList>(source).elements));
    case syntax::Kind::CallExpr: return check_call(c, cast<syntax::CallExpr>(source), false);
    case syntax::Kind::UnaryExpr: return check_unary(c, cast<syntax::UnaryExpr>(source));
    case syntax::Kind::AssignExpr: return check_assignment(c, cast<syntax::AssignExpr>(source));
    case syntax::Kind::ConditionalExpr: return check_conditional(c, cast<syntax::ConditionalExpr>(source));
    case syntax::Kind::CastExpr: return check_cast(c, cast<syntax::CastExpr>(source));
    case syntax::Kind::TypeTestExpr: return check_type_test(c, cast<syntax::TypeTestExpr>(source));
    case syntax::Kind::LambdaExpr: return check_lambda(c, cast<syntax::LambdaExpr>(source));
    case syntax::Kind::KeywordExpr: return check_keyword(c, cast<syntax::KeywordExpr>(source));
    case syntax::Kind::NullLiteral: return c.make(ExprKind::Zero, c.known_type("__NullPointer"), location);
    default: throw InternalError("this kind of expression is not a value");
  }
}

Expr* require_typed(Checker& c, Expr* value) {
  if (!value->type->is(TypeKind::Pending)) return value;
  c.error(value->location, "unknown-type", "nothing here gives {} a type",
          value->is(ExprKind::None) ? "'none'" : "this list");
  return c.failure(value->location);
}

Expr* check_initializer(Checker& c, const syntax::Expr& source, const Type* type) {
  Expr* value = check_expr(c, source);
  if (!type) return require_typed(c, value);
  if (!type->is_unsized_array()) return convert(c, value, type);
  if (value->is(ExprKind::List)) return initialize_from_list(c, type, value);
  return value->type->is(TypeKind::Array) && value->type->element() == type->element() ? value
                                                                                       : convert(c, value, type);
}

const Type* require_variable_type(Checker& c, const Type* type, const Variable& variable) {
  if (!type) {
    c.error(variable.location, "unknown-type", "'{}' needs a type or an initializer", variable.name);
  } else if (type->is(TypeKind::Void)) {
    c.error(variable.location, "invalid-type", "'{}' cannot be 'void'", variable.name);
  } else {
    return type;
  }
  return c.types.error();
}

Expr* call_meaning(Checker& c, const Meaning& callee, const Exprs& arguments, Location location) {
  if (callee.failed()) return c.failure(location);
  if (callee.functions) return call_overloads(c, *callee.functions, arguments, location);
  if (callee.generic) return construct_inferring(c, callee, arguments, location);
  if (callee.method_result) {
    if (!arguments.empty()) c.error(location, "argument-count", "this method takes no arguments");
    return callee.method_result;
  }
  if (!callee.value) return construct(c, as_type(c, callee), arguments, location);
  Overloads overloads{.name = "operator()", .object = open(c, callee.value)};
  overloads.members = lookup_members(c, overloads.object->type, overloads.name);
  if (!overloads.members.empty()) return call_overloads(c, overloads, arguments, location);
  c.error(callee.location, "expected-function", "a value of type '{}' cannot be called", to_string(callee.value->type));
  return c.failure(location);
}

Expr* call_prelude(Checker& c, std::string_view name, const Exprs& arguments, Location location,
                   std::optional<Arguments> generic_arguments) {
  Overloads overloads{
      .name = name, .members = lookup_in(c, c.root, name), .generic_arguments = std::move(generic_arguments)};
  return call_overloads(c, overloads, arguments, location);
}

Expr* pointee(Checker& c, Expr* pointer, Location location) {
  return subscript(c, pointer, {c.integer(c.types.i32(), c.types.integer(0), location)}, location);
}

Expr* subscript(Checker& c, Expr* base, const Exprs& indices, Location location) {
  base = open(c, dereference(c, require_typed(c, base)));
  if (base->failed()) return base;
  Overloads overloads{.name = "[]", .object = base};
  bool is_builtin = base->type->is(TypeKind::Array) || base->type->is_vector_or_matrix();
  bool has_plain_index =
      indices.size() == 1 && (indices[0]->type->is(TypeKind::Scalar) || indices[0]->type->is(TypeKind::Enum));
  if (!is_builtin || !has_plain_index) overloads.members = lookup_members(c, base->type, "__subscript");
  if (is_builtin) std::erase_if(overloads.members, [](const Member& member) { return member.decl->is_in_prelude(); });
  if (overloads.members.empty()) {
    if (is_builtin && indices.size() == 1) return index_builtin(c, base, indices[0], location);
    c.error(location, "no-subscript", "'{}' {}", to_string(base->type),
            is_builtin ? "takes one index" : "cannot be indexed");
    return c.failure(location);
  }
  std::optional<Resolution> found = resolve_overload(c, overloads, indices, location);
  if (!found) return c.failure(location);
  require_usable(c, found->member, location);
  auto& property = cast<Property>(*found->member.decl);
  Expr* element =
      c.make(ExprKind::Accessor, substitute(c, type_of(c, property), {property, found->callee.arguments}), location);
  element->property = &property;
  element->arguments = found->callee.arguments;
  if (found->signature.has_self) element->operands = {object_for(c, base, found->member, location)};
  element->operands.insert(element->operands.end(), found->arguments.begin(), found->arguments.end());
  return element;
}

}  // namespace ombre::check
