#include "check/inference.h"

#include <algorithm>

#include "check/conformance.h"
#include "check/constants.h"
#include "check/conversion.h"
#include "check/numeric.h"
#include "check/signatures.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

using Relation = Constraint::Relation;

std::optional<std::string> mismatch(const GenericParameter& parameter, const Type* argument) {
  bool is_empty_pack = argument->is(TypeKind::Pack) && argument->arguments.empty();
  if (argument->has_error || is_empty_pack) return std::nullopt;
  if (argument->is_value() != parameter.is_value) {
    return fmt::format("'{}' must be a {}, but '{}' is not", parameter.name, parameter.is_value ? "value" : "type",
                       to_string(argument));
  }
  if (argument->is_pack() && !parameter.is_pack) return fmt::format("'{}' cannot be a pack", parameter.name);
  return std::nullopt;
}

}  // namespace

std::optional<std::string> add_written_arguments(Checker& c, Decl& decl, const Arguments& written,
                                                 Arguments& arguments) {
  ArrayRef<const Type*> rest = written;
  ArrayRef<GenericParameter*> parameters = decl.own_generics();
  for (; !parameters.empty() && !rest.empty(); parameters = parameters.drop_front()) {
    GenericParameter& parameter = *parameters.front();
    // Packs come last, and share what is left equally.
    size_t count = parameter.is_pack ? rest.size() / parameters.size() : 1;
    if (parameter.is_pack && rest.size() % parameters.size() != 0) return "its packs must have one length";
    for (const Type* argument : rest.take_front(count)) {
      if (auto problem = mismatch(parameter, argument)) return problem;
    }
    const Type* argument = parameter.is_pack ? make_type(c, {TypeKind::Pack, rest.take_front(count)}) : rest.front();
    arguments.push_back(fit_to(c, parameter, argument));
    rest = rest.drop_front(count);
  }
  if (rest.empty()) return std::nullopt;
  return fmt::format("it takes {} generic arguments, not {}", decl.own_generics().size(), written.size());
}

Solver::Solver(Checker& c, Decl& decl, Arguments known)
    : c_(c), decl_(decl), first_unknown_(known.size()), solution_(std::move(known)), bounds_(decl.generics.size()) {
  solution_.resize(decl.generics.size());
  for (Decl* owner = &decl; owner && (owner == &decl || owner->generics.size() > first_unknown_);
       owner = owner->parent) {
    const std::vector<Constraint>& own = constraints_of(c, *owner);
    constraints_.insert(constraints_.end(), own.begin(), own.end());
  }
}

const GenericParameter* Solver::unknown(const Type* pattern) const {
  if (!pattern->is(TypeKind::Parameter)) return nullptr;
  auto* parameter = cast<GenericParameter>(pattern->decl);
  size_t index = parameter->index;
  return index < solution_.size() && decl_.generics[index] == parameter && !solution_[index] ? parameter : nullptr;
}

void Solver::match(const Type* pattern, const Type* type, Strength strength) {
  if (!pattern->is_generic || type->is(TypeKind::Pending)) return;
  if (const GenericParameter* parameter = unknown(pattern))
    return bounds_[parameter->index].push_back({type, strength});
  bool is_loose = strength == Strength::Convertible;
  const Arguments& parts = pattern->arguments;
  switch (pattern->kind) {
    case TypeKind::Operation:
      if (pattern->value == static_cast<int64_t>(Operator::Add) && !parts[1]->is_generic) {
        match(parts[0], make_operation(c_, Operator::Sub, {type, parts[1]}), Strength::Fallback);
      }
      return;
    case TypeKind::Like:
      if (!element_type(c_, type)) return;
      match(parts[0], type, Strength::ShapeOnly);
      return match(parts[1], element_type(c_, type), strength);
    case TypeKind::Associated:
    case TypeKind::Element: return;
    case TypeKind::Expand: return match_expansion(pattern, type, strength);
    case TypeKind::Interface: return match_interface(pattern, type);
    case TypeKind::Pack:
      return match_sequence(parts, type->is(TypeKind::Pack) ? type->arguments : Arguments{type}, strength);
    default: break;
  }
  if (pattern->kind == type->kind && pattern->decl == type->decl) {
    if (pattern->is(TypeKind::Tuple)) return match_sequence(parts, type->arguments, Strength::Exact);
    for (size_t i = 0; i < std::min(parts.size(), type->arguments.size()); ++i) {
      match(parts[i], type->arguments[i], i == 0 && pattern->is_vector_or_matrix() ? strength : Strength::Exact);
    }
  } else if (is_loose && pattern->is_vector_or_matrix() && is_scalar(c_, type)) {
    match(parts[0], type, strength);
    if (pattern->is(TypeKind::Vector)) match(parts[1], c_.types.integer(1), Strength::Fallback);
  } else if (is_loose && c_.is_known(pattern, "Optional")) {
    match(parts[0], type, strength);
  } else if (is_loose && (c_.is_known(type, "ConstantBuffer") || c_.is_known(type, "ParameterBlock"))) {
    match(pattern, type->element(), strength);
  } else if (is_loose && type->is(TypeKind::Struct) && with_bases(c_, cast<TypeDecl>(*type->decl)).underlying) {
    match(pattern, field_type(c_, type, *fields_of(c_, type).front()), strength);
  }
}

void Solver::match_sequence(const Arguments& patterns, const Arguments& types, Strength strength) {
  size_t packs = std::count_if(patterns.begin(), patterns.end(), [](const Type* type) { return type->is_pack(); });
  if (types.size() + packs < patterns.size()) return;
  size_t pack_length = packs ? (types.size() + packs - patterns.size()) / packs : 0;
  ArrayRef<const Type*> rest = types;
  for (const Type* pattern : patterns) {
    size_t count = pattern->is_pack() ? pack_length : 1;
    match(pattern, pattern->is_pack() ? make_type(c_, {TypeKind::Pack, rest.take_front(count)}) : rest.front(),
          strength);
    rest = rest.drop_front(count);
  }
}

void Solver::match_expansion(const Type* pattern, const Type* type, Strength strength) {
  if (type->is(TypeKind::Expand)) return match(pattern->element(), type->element(), strength);
  if (!type->is(TypeKind::Pack)) return;
  // Solve for one element at a time, as if each pack were a single parameter.
  const Type* single = transform(c_, pattern->element(),
                                 [](const Type* part) { return part->is(TypeKind::Each) ? part->element() : nullptr; });
  for (GenericParameter* parameter : decl_.generics) {
    if (!parameter->is_pack || !unknown(parameter->type)) continue;
    Arguments elements;
    for (const Type* element : type->arguments) {
      Solver one = *this;
      one.bounds_[parameter->index].clear();
      one.match(single, element, strength);
      if (const Type* found = one.join(*parameter)) elements.push_back(found);
    }
    if (elements.size() == type->arguments.size())
      match(parameter->type, make_type(c_, {TypeKind::Pack, elements}), Strength::Exact);
  }
}

void Solver::match_interface(const Type* pattern, const Type* type) {
  std::vector<Conformance> routes = conformances(c_, type, cast<TypeDecl>(*pattern->decl));
  // With several instances to choose from, other arguments know better.
  Strength strength = routes.size() > 1        ? Strength::Fallback
                      : is_closure(type->decl) ? Strength::Convertible
                                               : Strength::Exact;
  for (size_t i = 0; !routes.empty() && i < pattern->arguments.size(); ++i) {
    match(pattern->arguments[i], routes.front().interface->arguments[i], strength);
  }
}

const Type* Solver::join(const GenericParameter& parameter) {
  const std::vector<Bound>& bounds = bounds_[parameter.index];
  auto with = [&](Strength strength) {
    Arguments types;
    for (const Bound& bound : bounds) {
      if (bound.strength == strength) types.push_back(bound.type);
    }
    return types;
  };
  if (Arguments exact = with(Strength::Exact); !exact.empty()) return exact.front();
  Arguments types = with(Strength::Convertible);
  if (types.empty()) return with(Strength::Fallback).empty() ? nullptr : with(Strength::Fallback).front();

  const Type* joined = common_type(c_, types);
  if (!joined) return types.front();
  const Type* element = element_type(c_, joined);
  if (!element) return joined;
  for (const Type* shape : with(Strength::ShapeOnly)) {
    if (is_scalar(c_, joined)) joined = with_element(c_, shape, element);
  }
  // `sin(1)` wants a float, which an int becomes.
  auto allows = [&](const Type* candidate) {
    return std::all_of(constraints_.begin(), constraints_.end(), [&](const Constraint& constraint) {
      return constraint.relation != Relation::Conforms || constraint.subject != parameter.type ||
             constraint.is_optional || constraint.bound->is_generic ||
             conforms(c_, with_element(c_, joined, candidate), constraint.bound);
    });
  };
  if (allows(element) || !element->is(TypeKind::Scalar) || is_float(element->scalar)) return joined;
  const Type* promoted = common_numeric_type(c_, {joined}, allows);
  return promoted ? promoted : joined;
}

/// Fixes the parameters that have bounds, then learns what the constraints on those say about the others.
bool Solver::settle() {
  bool has_progressed = false;
  for (size_t i = first_unknown_; i < solution_.size(); ++i) {
    if (solution_[i]) continue;
    solution_[i] = join(*decl_.generics[i]);
    has_progressed |= solution_[i] != nullptr;
  }
  if (std::find(solution_.begin(), solution_.end(), nullptr) == solution_.end()) return false;
  Arguments partial = solution_;
  for (size_t i = 0; i < partial.size(); ++i) partial[i] = partial[i] ? partial[i] : decl_.generics[i]->type;
  auto is_solved = [&](const Type* type) { return !find_part(type, [&](const Type* part) { return unknown(part); }); };
  for (const Constraint& constraint : constraints_) {
    if (constraint.relation == Relation::Converts || constraint.subject->is_value()) continue;
    if (is_solved(constraint.subject)) {
      match(constraint.bound, substitute(c_, constraint.subject, {decl_, partial}), Strength::Exact);
    } else if (constraint.relation == Relation::Equals && is_solved(constraint.bound) &&
               !constraint.subject->is_pack()) {
      match(constraint.subject, substitute(c_, constraint.bound, {decl_, partial}), Strength::Exact);
    }
  }
  for (size_t i = first_unknown_; i < solution_.size(); ++i)
    has_progressed |= !solution_[i] && join(*decl_.generics[i]);
  return has_progressed;
}

std::optional<Arguments> Solver::solve() {
  while (settle()) continue;
  for (size_t i = first_unknown_; i < solution_.size(); ++i) {
    if (solution_[i]) continue;
    GenericParameter& parameter = *decl_.generics[i];
    const Type* fallback = parameter.is_pack ? c_.types.get({TypeKind::Pack}) : default_of(c_, parameter);
    if (!fallback) {
      failure_ = fmt::format("the generic argument '{}' is not given and cannot be inferred", parameter.name);
      return std::nullopt;
    }
    solution_[i] = substitute(c_, fallback, {decl_, ArrayRef(solution_).take_front(i)});
  }
  return meets_constraints() ? std::optional(solution_) : std::nullopt;
}

bool Solver::meets_constraints() {
  for (const Constraint& constraint : constraints_) {
    if (constraint.is_optional) continue;
    const Type* subject = canonical(c_, substitute(c_, constraint.subject, {decl_, solution_}));
    const Type* bound = canonical(c_, substitute(c_, constraint.bound, {decl_, solution_}));
    if (subject->has_error || bound->has_error) continue;
    if (std::optional<std::string> problem = violation(constraint, subject, bound)) {
      failure_ = *problem;
      return false;
    }
  }
  return true;
}

std::optional<std::string> Solver::violation(const Constraint& constraint, const Type* subject, const Type* bound) {
  auto unless = [&](bool holds, std::string_view complaint) -> std::optional<std::string> {
    if (holds) return std::nullopt;
    return fmt::format("'{}' {} '{}'", to_string(subject), complaint, to_string(bound));
  };
  switch (constraint.relation) {
    case Relation::Conforms: return unless(conforms(c_, subject, bound), "does not conform to");
    case Relation::Converts: return unless(is_convertible(c_, bound, subject, Cast::Explicit), "cannot be made from");
    case Relation::Equals: {
      if (!subject->is_pack() || bound->is_pack()) return unless(subject == bound, "is not");
      Arguments elements = subject->is(TypeKind::Pack) ? subject->arguments : Arguments{subject};
      auto is_bound = [&](const Type* element) {
        if (element->is(TypeKind::Parameter) && element->is_pack()) element = c_.types.get({TypeKind::Each, {element}});
        return canonical(c_, element->is(TypeKind::Expand) ? element->element() : element) == bound;
      };
      return unless(std::all_of(elements.begin(), elements.end(), is_bound), "are not all");
    }
    case Relation::NonEmpty: {
      std::vector<Constraint> known = constraints_on(c_, subject);
      auto promises = [](const Constraint& other) { return other.relation == Relation::NonEmpty; };
      bool holds =
          subject->is(TypeKind::Pack) ? !subject->arguments.empty() : std::any_of(known.begin(), known.end(), promises);
      if (!holds) return fmt::format("the pack '{}' must not be empty", to_string(constraint.subject));
    }
  }
  return std::nullopt;
}

}  // namespace ombre::check
