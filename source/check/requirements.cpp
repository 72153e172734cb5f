#include "check/requirements.h"

#include <algorithm>
#include <set>

#include "check/conformance.h"
#include "check/differentials.h"
#include "check/lookup.h"
#include "check/signatures.h"
#include "check/substitution.h"
#include "check/witnesses.h"

namespace ombre::check {
namespace {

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
