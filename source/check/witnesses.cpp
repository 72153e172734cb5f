#include "check/witnesses.h"

#include <algorithm>

#include "check/conformance.h"
#include "check/constants.h"
#include "check/conversion.h"
#include "check/derivative_rules.h"
#include "check/differentials.h"
#include "check/expressions.h"
#include "check/initializers.h"
#include "check/names.h"
#include "check/operators.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

Decl& member_of_interface(Decl& requirement) {
  return isa<Property>(requirement.parent) ? *requirement.parent : requirement;
}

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

struct Forwarder {
  Body* body;
  /// The function that it calls, if it calls one.
  Function* witness = nullptr;
};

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

/// Checks one interface's requirements against one declaration.
class ConformanceCheck {
 public:
  ConformanceCheck(Checker& c, TypeDecl& declarer, const Type* interface, Location location,
                   std::set<const Decl*>& overriders)
      : c_(c),
        declarer_(declarer),
        self_(self_type(c, declarer)),
        interface_(interface),
        location_(location),
        arguments_(interface->arguments),
        overriders_(overriders) {
    arguments_.push_back(self_);
  }

  void run() {
    const std::vector<Decl*>& members = cast<TypeDecl>(interface_->decl)->members;
    bool has_types = true;
    for (Decl* member : members) {
      if (auto* type = dyn_cast<AssociatedType>(member)) has_types &= check_type(*type);
    }
    if (!has_types) return;
    for (Decl* member : members) {
      if (auto* function = dyn_cast<Function>(member)) check_function(*function);
      if (auto* constant = dyn_cast<Variable>(member)) check_constant(*constant);
      if (auto* property = dyn_cast<Property>(member)) {
        if (!property->getter || check_function(*property->getter)) {
          if (property->setter) check_function(*property->setter);
        }
      }
    }
  }

 private:
  void report_missing(Decl& requirement, const std::string& why = {}) {
    Members near = lookup_declared_members(c_, self_, requirement.name);
    std::erase_if(near, [](const Member& member) { return member.decl->is_in_prelude(); });
    std::string wanted =
        isa<Function>(requirement) ? describe(c_, cast<Function>(requirement)) : qualified_name(requirement);
    if (near.empty() || why.empty()) {
      c_.error(location_, "missing-requirement", "'{}' lacks '{}'", to_string(self_), wanted)
          .note(requirement.location, fmt::format("'{}' requires it", to_string(interface_)));
    } else {
      c_.error(near.size() == 1 ? near[0].decl->location : location_, "requirement-mismatch",
               "'{}' does not meet the requirement '{}': {}", qualified_name(*near[0].decl), wanted, why)
          .note(requirement.location, "the requirement");
    }
  }

  bool check_type(AssociatedType& requirement) {
    const Type* type = make_type(c_, {TypeKind::Associated, arguments_, &requirement});
    if (type->decl == &requirement && type->arguments == arguments_) {
      report_missing(requirement);
      return false;
    }
    for (const Constraint& constraint : constraints_of(c_, requirement)) {
      const Type* subject = canonical(c_, substitute(c_, constraint.subject, {requirement, arguments_}));
      const Type* bound = canonical(c_, substitute(c_, constraint.bound, {requirement, arguments_}));
      bool is_equality = constraint.relation == Constraint::Relation::Equals;
      if (subject->has_error || (is_equality ? subject == bound : conforms(c_, subject, bound))) continue;
      report_missing(requirement, fmt::format("'{}' {} '{}'", to_string(subject),
                                              is_equality ? "is not" : "does not conform to", to_string(bound)));
      return false;
    }
    if (requirement.parent == c_.known("IDifferentiable") && !type->has_error) check_differential(type);
    return !type->has_error;
  }

  void check_differential(const Type* differential) {
    if (const Type* second = differential_of(c_, differential);
        canonical(c_, second) != canonical(c_, differential) && !second->has_error) {
      c_.error(location_, "invalid-differential", "'{}' cannot be a Differential, since its own is '{}'",
               to_string(differential), to_string(second));
    } else if (self_->is(TypeKind::Struct)) {
      derivative_fields(c_, self_);
    }
  }

  void check_constant(Variable& requirement) {
    std::vector<Diagnostic> errors;
    {
      Attempt attempt(c_);
      const Expr* value = witness_value(c_, requirement, arguments_);
      if (!value->failed() &&
          (value->is(ExprKind::Convert) || (value->is(ExprKind::Variable) && value->variable->is_mutable))) {
        c_.error(location_, "requirement-mismatch", "it must be a 'static const {}'", to_string(value->type));
      }
      errors = attempt.errors();
    }
    if (!errors.empty()) report_missing(requirement, errors.front().message);
  }

  /// A stand-in for a generic requirement, whose constraints speak of this conformance.
  Function& with_own_parameters(Decl& member, Arguments& arguments) {
    auto* context = c_.make_decl<Function>(declarer_, member.name, member.location);
    for (GenericParameter* original : member.own_generics()) {
      auto* copy = c_.make_decl<GenericParameter>(*context, original->name, original->location);
      copy->index = context->generics.size();
      copy->is_value = original->is_value;
      copy->is_pack = original->is_pack;
      copy->type = c_.types.get({.kind = TypeKind::Parameter, .decl = copy});
      context->generics.push_back(copy);
      arguments.push_back(copy->type);
    }
    for (Constraint constraint : constraints_of(c_, member)) {
      constraint.subject = substitute(c_, constraint.subject, {member, arguments});
      constraint.bound = substitute(c_, constraint.bound, {member, arguments});
      context->constraints.push_back(constraint);
    }
    return *context;
  }

  bool check_function(Function& requirement) {
    Decl& member = member_of_interface(requirement);
    Arguments arguments = arguments_;
    Enter enter(c_, with_own_parameters(member, arguments));
    std::vector<Diagnostic> errors;
    Function* witness = nullptr;
    {
      Attempt attempt(c_);
      witness = make_forwarder(c_, requirement, arguments).witness;
      errors = attempt.errors();
    }
    if (errors.empty() && witness && !witness->is_requirement()) check_witness(requirement, *witness);
    if (errors.empty() || requirement.has_body()) return true;
    report_missing(member, errors.front().message);
    return false;
  }

  void check_witness(Function& requirement, Function& witness) {
    Decl& member = member_of_interface(witness);
    if (witness.is_in_prelude()) return;
    for (size_t i = 0; i < std::min(requirement.parameters.size(), witness.parameters.size()); ++i) {
      const Variable &wanted = *requirement.parameters[i], &found = *witness.parameters[i];
      if (wanted.direction == found.direction || wanted.type->is_pack()) continue;
      c_.error(found.location, "requirement-mismatch", "'{}' must be passed in the direction that '{}' has", found.name,
               describe(c_, requirement));
    }
    if (requirement.has_body()) {
      overriders_.insert(&member);
      if (!member.has(syntax::Modifier::Override) && !witness.is_accessor() && member.parent == &declarer_) {
        c_.error(member.location, "missing-override", "'{}' replaces the default in '{}'", member.name,
                 to_string(interface_))
            .help("mark it 'override'");
      }
    }
    // The prelude marks requirements such as `IArithmetic.add` for the sake of the types that have derivatives.
    bool is_demanded =
        !requirement.is_in_prelude() || conforms(c_, self_, "IDifferentiable") || requirement.name == "operator()";
    // Not every release of Slang asks it of `dadd` or an array's subscript, and `dzero` has no derivative to lose.
    bool is_lenient =
        requirement.parent == c_.known("IDifferentiable") || (requirement.is_in_prelude() && requirement.is_accessor());
    is_demanded &= !is_lenient || requirement.name != "dzero";
    if (is_demanded && has_differentiable_body(requirement) && !is_differentiable(c_, witness)) {
      c_.report(is_lenient ? Severity::Warning : Severity::Error, witness.location, "requirement-mismatch",
                fmt::format("'{}' must be differentiable, since '{}' is", qualified_name(witness),
                            qualified_name(requirement)))
          .help("mark it [Differentiable], or [TreatAsDifferentiable] if its derivative is zero");
    }
    if (member.visibility == Visibility::Private) {
      c_.error(member.location, "invalid-visibility", "'{}' meets a requirement of '{}', so it cannot be private",
               member.name, to_string(interface_));
    }
  }

  Checker& c_;
  TypeDecl& declarer_;
  const Type* self_;
  const Type* interface_;
  Location location_;
  Arguments arguments_;
  std::set<const Decl*>& overriders_;
};

}  // namespace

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
  if (lookup_declared_members(c, self, requirement.name).empty() && initializer_of(c, requirement)) {
    Expr* fallback = c.make(ExprKind::Foreign, type, location, {requirement.initializer});
    fallback->owner = &requirement;
    fallback->arguments = arguments;
    return fallback;
  }
  WitnessContext context(c, requirement, self);
  return convert(c, as_value(c, resolve_member(c, {.type = self, .location = location}, {requirement.name, location})),
                 type);
}

const Type* witness_constant(Checker& c, Variable& requirement, const Arguments& arguments) {
  Nesting nesting(c, requirement.location);
  return require_constant(c, witness_value(c, requirement, arguments));
}

void check_conformances(Checker& c, TypeDecl& declarer) {
  Enter enter(c, declarer);
  const Type* self = self_type(c, declarer);
  if (self->has_error) return;
  std::set<const Decl*> overriders;
  std::set<const Type*> checked;
  for (const TypeDecl::Base& base : with_bases(c, declarer).bases) {
    for (const Type* interface : with_inherited(c, base.interface, self)) {
      std::vector<Conformance> routes = conformances(c, self, cast<TypeDecl>(*interface->decl));
      auto is_met_elsewhere = [&](const Conformance& route) {
        return route.interface == interface && route.declarer != &declarer && interface != base.interface;
      };
      if (std::any_of(routes.begin(), routes.end(), is_met_elsewhere) || !checked.insert(interface).second) continue;
      ConformanceCheck(c, declarer, interface, base.location, overriders).run();
    }
  }
  for (const Decl* member : declarer.members) {
    if (member->has(syntax::Modifier::Override) && !overriders.contains(member)) {
      c.error(member->location, "invalid-override", "'{}' is marked 'override', but replaces no default", member->name);
    }
  }
}

}  // namespace ombre::check
