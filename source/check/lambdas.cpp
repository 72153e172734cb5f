#include "check/lambdas.h"

#include <algorithm>

#include "check/constants.h"
#include "check/conversion.h"
#include "check/declare.h"
#include "check/differentials.h"
#include "check/statements.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

/// The `operator()` of a new closure, with no parameters or result yet.
Function& start_closure(Checker& c, std::string_view name, Location location) {
  TypeDecl& closure = make_struct(c, *c.context.owner, name, location);
  closure.is_closure = true;
  closure.scope = c.context.scope;
  auto* call = c.make_decl<Function>(closure, "operator()", location);
  call->progress = Progress::Resolved;
  call->self = make_parameter(c, *call, "this", self_type(c, closure), Direction::In);
  call->self->is_mutable = false;
  closure.members.push_back(call);
  closure.member_names[call->name].push_back(call);
  return *call;
}

/// Gives the closure its interfaces, now that its fields and its result are known, and makes a value of it.
Expr* finish_closure(Checker& c, Function& call, Exprs captures) {
  auto& closure = cast<TypeDecl>(*call.parent);
  Arguments parameters;
  bool is_differentiable = true;
  for (const Variable* parameter : call.parameters) {
    parameters.push_back(parameter->type);
    is_differentiable &= !parameter->is_no_diff && tracking_of(c, parameter->type) == Tracking::Value;
  }
  is_differentiable &= tracking_of(c, call.result) == Tracking::Value;
  Arguments arguments = {call.result, make_type(c, {TypeKind::Pack, parameters})};
  if (arguments[0]->has_error || arguments[1]->has_error) return c.failure(call.location);
  closure.bases.push_back(
      {c.known_type(is_differentiable ? "IDifferentiableFunc" : "IFunc", arguments), call.location});
  closure.bases.push_back({c.known_type("IDifferentiable"), call.location});
  return c.make(ExprKind::Construct, call.self->type, call.location, std::move(captures));
}

Expr* use_from(Checker& c, FunctionState* state, Decl* owner, Variable& variable, Location location) {
  if (variable.type->is(TypeKind::Void)) return c.make(ExprKind::Sequence, variable.type, location);
  if (variable.parent == owner) return c.reference(variable, location);
  if (const Type* constant = fold(c, c.reference(variable, location)))
    return c.integer(variable.type, constant, location);
  auto* closure = dyn_cast<TypeDecl>(owner->parent);
  if (!state || !is_closure(closure)) {
    c.error(location, "not-accessible", "'{}' belongs to the function around this declaration", variable.name);
    return c.failure(location);
  }
  auto [entry, is_new] = state->captured.try_emplace(&variable, state->captures.size());
  if (is_new) {
    state->captures.push_back(use_from(c, state->outer, closure->parent, variable, location));
    add_field(c, *closure, *c.keep("captured_" + std::string(variable.name)), variable.type, location);
  }
  return field_of(c, c.reference(*state->function->self, location), entry->second, location);
}

}  // namespace

Expr* check_lambda(Checker& c, const syntax::LambdaExpr& source) {
  Function& call = start_closure(c, "lambda", source.location);
  FunctionState state{.function = &call, .outer = c.context.function};
  Override owner(c.context.owner, &call);
  Override function(c.context.function, &state);
  for (const syntax::ParameterDecl* parameter : source.parameters)
    call.parameters.push_back(declare_parameter(c, call, *parameter));
  call.body = check_body(c, *source.body);
  return finish_closure(c, call, state.captures);
}

Expr* function_as_value(Checker& c, const Overloads& overloads, Location location) {
  std::vector<Callee> callees = enumerate_overloads(c, overloads, location);
  if (callees.empty()) return c.failure(location);
  const Callee& callee = callees.front();
  if (callees.size() == 1 && takes_this(*callee.function)) {
    c.unsupported(location, "a method as a value").help("call it, or wrap the call in a lambda");
    return c.failure(location);
  }
  if (callees.size() > 1 || callee.arguments.size() < callee.function->generics.size() ||
      with_signature(c, *callee.function).error_type) {
    c.error(location, "expected-value", "'{}' cannot be used as a value here", overloads.name)
        .help("call it, or wrap the call in a lambda");
    return c.failure(location);
  }
  Signature signature = signature_of(c, callee);
  Function& call = start_closure(c, overloads.name, location);
  call.result = signature.result;
  Expr* forwarded = c.make(ExprKind::Call, signature.result, location);
  forwarded->callee = callee;
  call.body = c.keep(Body{.parameters = {call.self}});
  for (const Parameter& parameter : signature.parameters) {
    Variable* variable =
        make_parameter(c, call, parameter.decl ? parameter.decl->name : "seed", parameter.type, parameter.direction);
    call.parameters.push_back(variable);
    call.body->parameters.push_back(variable);
    forwarded->operands.push_back(c.reference(*variable, location));
  }
  call.body->block = c.make(signature.result->is(TypeKind::Void) ? StmtKind::Evaluate : StmtKind::Return, location);
  call.body->block->value = forwarded;
  return finish_closure(c, call, {});
}

Expr* use_local(Checker& c, Variable& variable, Location location) {
  return use_from(c, c.context.function, c.context.owner, variable, location);
}

}  // namespace ombre::check
