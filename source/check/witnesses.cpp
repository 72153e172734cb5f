#include "check/witnesses.h"

#include "check/constants.h"
#include "check/conversion.h"
#include "check/expressions.h"
#include "check/initializers.h"
#include "check/names.h"
#include "check/operators.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

const Type* conforming_type(Decl& requirement, const Arguments& arguments) {
  return arguments[cast<TypeDecl>(member_of_interface(requirement).parent)->this_parameter->index];
}

/// Lookup for a witness sees every member but the requirement itself.
class WitnessContext {
 public:
  WitnessContext(Checker& c, Decl& requirement, const Type* self)
      : access_(c.context.ignores_access, true),
        hidden_(c.context.witness_for, self->is_interface() ? nullptr : &member_of_interface(requirement)) {}

 private:
  Override<bool> access_;
  Override<const Decl*> hidden_;
};

Expr* supplied_by_compiler(Checker& c, Function& requirement, const Type* self, const Signature& signature,
                           const Exprs& values) {
  if (requirement.parent != c.known("IDifferentiable")) return nullptr;
  if (!lookup_declared_members(c, self, requirement.name).empty()) return nullptr;
  if (requirement.name != "dzero" && requirement.name != "dadd") return nullptr;
  return c.make(values.empty() ? ExprKind::Zero : ExprKind::AddDerivatives, signature.result, requirement.location,
                values);
}

/// The expression that does what `requirement` promises, given its parameters.
Expr* forward(Checker& c, Function& requirement, const Arguments& arguments, const Signature& signature, Exprs values) {
  const Type* self = conforming_type(requirement, arguments);
  Decl& member = member_of_interface(requirement);
  Location location = self->decl ? self->decl->location : requirement.location;
  if (Expr* supplied = supplied_by_compiler(c, requirement, self, signature, values)) return supplied;
  if (self->is_interface() && !signature.has_self) {
    c.error(location, "needs-object", "'{}' is static, so it cannot be called on the interface itself",
            qualified_name(member));
    return c.failure(location);
  }
  WitnessContext context(c, requirement, self);
  if (requirement.role == Function::Role::Constructor) return construct(c, self, values, location);

  Meaning owner{.type = self, .location = location};
  if (signature.has_self) {
    owner = {.value = values.front(), .location = location};
    values.erase(values.begin());
  }
  if (!requirement.is_accessor()) {
    Meaning method = resolve_member(c, owner, {member.name, location});
    if (method.functions && !member.own_generics().empty()) {
      method.functions->generic_arguments.emplace(arguments.begin() + member.inherited_generics, arguments.end());
    }
    return call_meaning(c, method, values, location);
  }
  Expr* new_value = nullptr;
  if (requirement.role == Function::Role::Setter) {
    new_value = values.back();
    values.pop_back();
  }
  Expr* place = member.name == "__subscript" && owner.value
                    ? subscript(c, owner.value, values, location)
                    : as_value(c, resolve_member(c, owner, {member.name, location}));
  return new_value ? assign(c, place, new_value, location) : place;
}

}  // namespace

Decl& member_of_interface(Decl& requirement) {
  return isa<Property>(requirement.parent) ? *requirement.parent : requirement;
}

Forwarder make_forwarder(Checker& c, Function& requirement, const Arguments& arguments) {
  Signature signature = signature_of(c, {&requirement, arguments});
  Forwarder result{c.keep(Body())};
  Exprs values;
  for (const Parameter& parameter : signature.parameters) {
    Variable* variable = make_parameter(c, *c.context.owner, parameter.decl->name, parameter.type, parameter.direction);
    variable->is_mutable = parameter.decl->is_mutable;
    variable->is_reassigned = true;
    result.body->parameters.push_back(variable);
    values.push_back(c.reference(*variable, requirement.location));
  }
  Expr* value = forward(c, requirement, arguments, signature, values);
  const Expr* use = value->is(ExprKind::Assign) ? value->operands[0] : value;
  if (use->is(ExprKind::Call)) result.witness = use->callee.function;
  if (use->is(ExprKind::Accessor)) result.witness = use == value ? use->property->getter : use->property->setter;
  if (const Type* thrown = use->is(ExprKind::Call) ? signature_of(c, use->callee).error_type : nullptr) {
    if (thrown != signature.error_type) c.error(use->location, "throws", "it throws '{}'", to_string(thrown));
    value = c.make(ExprKind::Try, value->type, value->location, {value});
  }
  bool is_void = signature.result->is(TypeKind::Void);
  if (is_void && !requirement.is_accessor()) value = convert(c, value, signature.result);
  result.body->block = c.make(is_void ? StmtKind::Evaluate : StmtKind::Return, requirement.location);
  result.body->block->value = is_void ? value : convert(c, value, signature.result);
  return result;
}

Body* witness_body(Checker& c, Function& requirement, const Arguments& arguments) {
  if (!requirement.has_body()) return make_forwarder(c, requirement, arguments).body;
  Attempt attempt(c);
  Forwarder forwarder = make_forwarder(c, requirement, arguments);
  bool is_dynamic = conforming_type(requirement, arguments)->is_interface();
  bool is_other_default = forwarder.witness && forwarder.witness->is_requirement() && !is_dynamic;
  return attempt.failed() || is_other_default ? nullptr : forwarder.body;
}

Expr* witness_value(Checker& c, Variable& requirement, const Arguments& arguments) {
  const Type* self = arguments.back();
  const Type* type = substitute(c, type_of(c, requirement), {requirement, arguments});
  Location location = self->decl ? self->decl->location : requirement.location;
  if (self->is_interface()) {
    c.error(location, "needs-object", "'{}' has no value on the interface itself", qualified_name(requirement));
    return c.failure(location);
  }
  WitnessContext context(c, requirement, self);
  return convert(c, as_value(c, resolve_member(c, {.type = self, .location = location}, {requirement.name, location})),
                 type);
}

const Type* witness_constant(Checker& c, Variable& requirement, const Arguments& arguments) {
  Nesting nesting(c, requirement.location);
  return require_constant(c, witness_value(c, requirement, arguments));
}

}  // namespace ombre::check
