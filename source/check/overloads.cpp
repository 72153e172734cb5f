#include "check/overloads.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "check/conformance.h"
#include "check/conversion.h"
#include "check/derivative_calls.h"
#include "check/derivative_rules.h"
#include "check/differentials.h"
#include "check/inference.h"
#include "check/initializers.h"
#include "check/literal_range.h"
#include "check/matrix_layouts.h"
#include "check/numeric.h"
#include "check/places.h"
#include "check/signatures.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

constexpr size_t max_listed_candidates = 6;
constexpr size_t few_overloads = 32;

struct Candidate : Resolution {
  /// Why it does not apply; empty if it does.
  std::string failure;
  std::string_view code = "no-overload";
  /// The argument at fault, if one is.
  Location where;
};

Function& function_of(const Member& member) {
  auto* subscript = dyn_cast<Property>(member.decl);
  return subscript ? *(subscript->getter ? subscript->getter : subscript->setter) : cast<Function>(*member.decl);
}

/// Whether an interface-typed argument for `parameter` stands for the type that it holds.
bool wants_opening(Checker& c, Decl& owner, const Type* parameter) {
  const std::vector<Constraint>& constraints = constraints_of(c, owner);
  return std::any_of(constraints.begin(), constraints.end(), [&](const Constraint& constraint) {
    return constraint.subject == parameter && constraint.relation == Constraint::Relation::Conforms &&
           !c.is_known(constraint.bound, "IDifferentiable");
  });
}

class Matcher {
 public:
  Matcher(Checker& c, const Overloads& overloads, const Member& member, const Exprs& arguments)
      : c_(c), overloads_(overloads), arguments_(arguments) {
    result_.member = member;
    result_.callee = {&function_of(member), member.arguments, overloads.derivatives};
    result_.object = overloads.object;
  }

  Candidate run() {
    if (add_generic_arguments() && infer()) convert_arguments();
    return std::move(result_);
  }

 private:
  bool fail(std::string_view code, std::string why, Location where = {}) {
    result_.code = code;
    result_.failure = std::move(why);
    result_.where = where;
    return false;
  }

  bool add_generic_arguments() {
    if (!overloads_.generic_arguments) return true;
    Decl& decl = *result_.member.decl;
    Arguments& known = result_.callee.arguments;
    if (auto problem = add_written_arguments(c_, decl, *overloads_.generic_arguments, known)) {
      return fail("generic-arguments", *problem);
    }
    for (size_t i = decl.inherited_generics; i < known.size(); ++i) {
      if (known[i]->is_interface() && !decl.is_in_prelude() && wants_opening(c_, decl, decl.generics[i]->type)) {
        return fail("generic-arguments",
                    fmt::format("'{}' must be a type that conforms to '{}', not the interface itself",
                                decl.generics[i]->name, to_string(known[i])));
      }
    }
    return true;
  }

  /// Those that the written arguments are for. A derivative of `Type.method` takes its `this` as an argument.
  ArrayRef<Parameter> written_parameters(const Signature& signature) const {
    ArrayRef<Parameter> parameters = signature.parameters;
    if (signature.has_self && (overloads_.object || overloads_.derivatives.empty()))
      parameters = parameters.drop_front();
    bool is_setter = result_.callee.function->role == Function::Role::Setter;
    return is_setter ? parameters.drop_back() : parameters;
  }

  bool infer() {
    Callee& callee = result_.callee;
    Decl& decl = *result_.member.decl;
    if (decl.generics.empty()) return true;
    Solver solver(c_, decl, callee.arguments);
    if (callee.arguments.size() < decl.generics.size()) {
      Signature generic = signature_of(c_, {callee.function, identity_arguments(decl), callee.derivatives});
      add_bounds(solver, written_parameters(generic));
    }
    std::optional<Arguments> solution = solver.solve();
    if (!solution) return fail("generic-arguments", solver.failure());
    callee.arguments = *solution;
    return true;
  }

  void add_bounds(Solver& solver, ArrayRef<Parameter> parameters) {
    size_t packs = std::count_if(parameters.begin(), parameters.end(), [](auto& p) { return p.type->is_pack(); });
    size_t spare = std::max(arguments_.size() + packs, parameters.size()) - parameters.size();
    size_t next = 0;
    for (const Parameter& parameter : parameters) {
      if (parameter.type->is_pack()) {
        Arguments types;
        while (types.size() < spare / packs && next < arguments_.size()) types.push_back(arguments_[next++]->type);
        solver.unify(parameter.type, make_type(c_, {TypeKind::Pack, types}));
      } else if (next < arguments_.size()) {
        Expr*& argument = arguments_[next++];
        if (argument->type->is_interface() && wants_opening(c_, *result_.member.decl, parameter.type)) {
          argument = open(c_, argument);
        }
        if (parameter.direction == Direction::In) {
          solver.add_argument(parameter.type, argument->type);
        } else {
          solver.unify(parameter.type, argument->type);
        }
      }
    }
  }

  void convert_arguments() {
    result_.signature = signature_of(c_, result_.callee);
    ArrayRef<Parameter> parameters = written_parameters(result_.signature);
    size_t required = parameters.size();
    while (required > 0 && parameters[required - 1].has_default) --required;
    if (arguments_.size() < required || arguments_.size() > parameters.size()) {
      std::string count = std::to_string(required);
      if (required != parameters.size()) count += fmt::format(" to {}", parameters.size());
      fail("argument-count",
           fmt::format("it takes {} argument{}, not {}", count, count == "1" ? "" : "s", arguments_.size()));
      return;
    }
    for (size_t i = 0; i < arguments_.size(); ++i) {
      Expr* argument = arguments_[i];
      const Type* type = parameters[i].type;
      if (type->has_opened && argument->type->is_interface()) argument = open(c_, argument);
      std::optional<Converted> converted = try_convert(c_, argument, type);
      if (!converted) {
        fail("type-mismatch",
             fmt::format("argument {} must be '{}', but it is '{}'", i + 1, to_string(type), to_string(argument->type)),
             argument->location);
        return;
      }
      bool converts_back = parameters[i].direction != Direction::In && converted->cost > cost::unsize;
      result_.cost += converted->cost + (converts_back ? cost::write_back : 0);
      if (converted->expr != argument && converted->expr->is(ExprKind::Convert)) {
        converted->expr->narrows_index = takes_index(parameters[i]);
      }
      result_.arguments.push_back(converted->expr);
    }
  }

  /// The library gives these names to the parameters that lead to an element, and to no others.
  static bool takes_index(const Parameter& parameter) {
    static constexpr std::string_view names[] = {"index", "address", "at", "axis", "i0", "i1", "i2", "i3", "i4"};
    return parameter.decl && parameter.decl->is_in_prelude() && llvm::is_contained(names, parameter.decl->name);
  }

  Checker& c_;
  const Overloads& overloads_;
  Exprs arguments_;
  Candidate result_;
};

/// Whether some parameter is one struct of the user's, and its argument another.
bool takes_other_struct(Checker& c, const Member& member, const Exprs& arguments) {
  auto* function = dyn_cast<Function>(member.decl);
  if (!function || !function->generics.empty() || function->is_in_prelude()) return false;
  auto is_users = [](const Type* type) { return type->is(TypeKind::Struct) && !type->decl->is_in_prelude(); };
  for (auto [parameter, argument] : llvm::zip(with_signature(c, *function).parameters, arguments)) {
    if (is_users(parameter->type) && is_users(argument->type) && parameter->type->decl != argument->type->decl)
      return true;
  }
  return false;
}

/// Whether `other` accepts all that `one` does.
bool is_subsumed(Checker& c, const Candidate& one, const Candidate& other) {
  Function& function = *one.callee.function;
  Enter enter(c, function);
  Arguments arguments = identity_arguments(function);
  std::copy(one.member.arguments.begin(), one.member.arguments.end(), arguments.begin());
  Signature signature = signature_of(c, {&function, arguments});
  Exprs values;
  for (const Parameter& parameter : ArrayRef(signature.parameters).drop_front(signature.has_self)) {
    values.push_back(c.make(ExprKind::Zero, parameter.type, {}));
  }
  Overloads plain;
  Candidate match = Matcher(c, plain, other.member, values).run();
  return match.failure.empty() && match.cost <= cost::erase * std::ssize(values);
}

/// Whether `one` belongs to an extension or an interface that is more specific than that of `other`.
bool has_narrower_owner(Checker& c, const Candidate& one, const Candidate& other) {
  auto *a = dyn_cast<TypeDecl>(one.member.decl->parent), *b = dyn_cast<TypeDecl>(other.member.decl->parent);
  if (!a || !b || a->kind != b->kind) return false;
  if (a->kind == DeclKind::Interface) return inherits(c, *a, *b);
  Enter enter(c, *a);
  return a->kind == DeclKind::Extension && match_extension(c, *b, self_type(c, *a));
}

int priority(const Decl& decl) {
  const syntax::Attribute* rank = decl.attribute("OverloadRank");
  if (!rank || rank->arguments.size() != 1) return 0;
  auto* literal = dyn_cast<syntax::IntegerLiteral>(rank->arguments[0]);
  return literal ? static_cast<int>(literal->value) : -1;
}

/// Negative if `a` is better, positive if `b` is.
int compare(Checker& c, const Candidate& a, const Candidate& b) {
  auto key = [&](const Candidate& candidate) {
    Decl& decl = *candidate.member.decl;
    bool lacks_object =
        takes_this(*candidate.callee.function) && !candidate.object && candidate.callee.derivatives.empty();
    return std::tuple(!is_accessible(c, decl), candidate.cost, lacks_object, candidate.member.is_optional,
                      candidate.member.distance, candidate.member.rank, !decl.own_generics().empty(), -priority(decl));
  };
  if (key(a) != key(b)) return key(a) < key(b) ? -1 : 1;
  if (int order = has_narrower_owner(c, b, a) - has_narrower_owner(c, a, b)) return order;
  if (!a.member.decl->own_generics().empty()) {
    if (int order = is_subsumed(c, b, a) - is_subsumed(c, a, b)) return order;
  }
  if (a.member.decl->is_in_prelude() && b.member.decl->is_in_prelude()) {
    if (int order = is_marked_differentiable(c, *b.callee.function) - is_marked_differentiable(c, *a.callee.function))
      return order;
  }
  // The one with fewer parameters needs fewer defaults.
  auto count = [](const Candidate& x) { return x.signature.parameters.size() - x.signature.has_self; };
  if (count(a) != count(b)) return count(a) < count(b) ? -1 : 1;
  // Declarations of one function, and requirements that one member meets, are all as good as the first.
  bool is_same = (a.member.decl->is_requirement() && b.member.decl->is_requirement()) ||
                 (a.member.decl->module == b.member.decl->module && a.member.decl->parent == b.member.decl->parent &&
                  has_same_signature(c, *a.callee.function, *b.callee.function)) ||
                 !a.callee.function->has_body() || !b.callee.function->has_body();
  return is_same ? -1 : 0;
}

void report_failures(Checker& c, std::string_view name, const std::vector<Candidate>& failed, const Exprs& arguments,
                     Location location) {
  std::vector<std::pair<Location, std::string>> notes;
  for (const Candidate& candidate : ArrayRef(failed).take_front(max_listed_candidates)) {
    std::string text = describe(c, *candidate.callee.function);
    Location declared = candidate.member.decl->location;
    notes.emplace_back(declared, failed.size() == 1 ? "it is declared as " + text : text + ": " + candidate.failure);
  }
  Diagnostic& error = failed.size() == 1 ? c.error(failed[0].where ? failed[0].where : location, failed[0].code,
                                                   "cannot call '{}': {}", name, failed[0].failure)
                                         : c.error(location, "no-overload", "no overload of '{}' takes ({})", name,
                                                   to_string(types_of(arguments)));
  for (auto& [where, text] : notes) error.note(where, text);
}

/// An `out` or `inout` argument is a place, or one of the few implicit conversions of a place that can be undone.
void check_written_argument(Checker& c, const Expr* argument) {
  bool is_unsized = argument->is(ExprKind::Erase) && argument->type->is_unsized_array();
  bool is_converted = (argument->is(ExprKind::Convert) || argument->is(ExprKind::Erase)) &&
                      argument->operands[0]->location == argument->location;
  const Expr* place = is_unsized || is_converted ? argument->operands[0] : argument;
  if (!require_writable(c, place) || is_unsized || !is_converted) return;
  const Type* element = element_type(c, place->type);
  if (element && argument->is(ExprKind::Convert) && has_same_shape(c, place->type, argument->type) &&
      conforms(c, element, "__IntegerElements") && conforms(c, argument->type, "__IntegerElements")) {
    return;
  }
  c.error(argument->location, "type-mismatch", "an 'out' or 'inout' argument must be exactly '{}', but this is '{}'",
          to_string(argument->type), to_string(place->type));
}

Expr* default_argument(Checker& c, const Callee& callee, const Parameter& parameter, Location location) {
  Expr* value = initializer_of(c, *parameter.decl);
  return value->failed() ? value : c.foreign(value, parameter.type, *callee.function, callee.arguments, location);
}

}  // namespace

std::optional<Resolution> resolve_overload(Checker& c, const Overloads& overloads, const Exprs& arguments,
                                           Location location) {
  if (any_failed(arguments)) return {};
  std::vector<Candidate> viable, failed;
  auto try_all = [&](bool skips_other_structs) {
    for (const Member& member : overloads.members) {
      if (skips_other_structs && takes_other_struct(c, member, arguments)) continue;
      Candidate candidate = Matcher(c, overloads, member, arguments).run();
      (candidate.failure.empty() ? viable : failed).push_back(std::move(candidate));
    }
  };
  // A name may have an overload for each of hundreds of structs. One that needs a conversion cannot beat an exact one.
  if (overloads.members.size() > few_overloads && overloads.derivatives.empty()) try_all(true);
  auto is_exact = [&](const Candidate& each) { return each.cost == 0 && is_accessible(c, *each.member.decl); };
  if (std::none_of(viable.begin(), viable.end(), is_exact)) {
    viable.clear();
    failed.clear();
    try_all(false);
  }
  std::string_view name = overloads.name == "__init" ? overloads.members.front().decl->parent->name : overloads.name;
  if (viable.empty()) {
    report_failures(c, name, failed, arguments, location);
    return std::nullopt;
  }
  size_t best = 0;
  for (size_t i = 1; i < viable.size(); ++i) {
    if (compare(c, viable[best], viable[i]) > 0) best = i;
  }
  for (size_t i = 0; i < viable.size(); ++i) {
    if (i == best || compare(c, viable[best], viable[i]) != 0) continue;
    std::string first = describe(c, *viable[best].callee.function), second = describe(c, *viable[i].callee.function);
    c.error(location, "ambiguous-call", "more than one overload of '{}' takes ({})", name,
            to_string(types_of(arguments)))
        .note(viable[best].member.decl->location, first)
        .note(viable[i].member.decl->location, second)
        .help("cast the arguments to the types of the one that you mean");
    return std::nullopt;
  }
  return std::move(viable[best]);
}

Expr* object_for(Checker& c, Expr* object, const Member& member, Location location) {
  if (!object && member.through && member.through == struct_being_initialized(c)) {
    return report_member_in_initializer(c, location);
  }
  if (!object) {
    c.error(location, "needs-object", "'{}' is not static, so it needs an object", qualified_name(*member.decl));
    return c.failure(location);
  }
  const Type* owner = self_type(c, cast<TypeDecl>(*member.decl->parent));
  Expr* base = owner->is(TypeKind::Struct) ? upcast(c, object, *owner->decl) : nullptr;
  return base ? base : object;
}

Expr* build_call(Checker& c, const Resolution& resolution, Location location) {
  const Signature& signature = resolution.signature;
  Function& function = *resolution.callee.function;
  require_usable(c, resolution.member, location);
  if (!resolution.callee.derivatives.empty()) check_derivative_use(c, resolution.callee, location);
  note_call(c, resolution.callee, signature, location);
  Exprs operands;
  if (signature.has_self && (resolution.object || resolution.callee.derivatives.empty())) {
    Expr* object = object_for(c, resolution.object, resolution.member, location);
    if (object->failed()) return object;
    operands.push_back(with_zero_derivative(c, object, signature.parameters[0].type));
    if (function.self->direction != Direction::In && signature.parameters[0].direction != Direction::In) {
      if (operands[0] != object)
        c.unsupported(location, "differentiating a [mutating] method through its object")
            .help(fmt::format("name it as '{}', and pass 'this' as a pair", qualified_name(function)));
      require_writable(c, object, fmt::format("'{}' is [mutating]", function.name));
    }
  }
  for (Expr* argument : resolution.arguments) {
    if (signature.parameters[operands.size()].direction != Direction::In) check_written_argument(c, argument);
    operands.push_back(require_literal_fits(c, argument));
  }
  while (operands.size() < signature.parameters.size()) {
    operands.push_back(default_argument(c, resolution.callee, signature.parameters[operands.size()], location));
  }
  Expr* call = c.make(ExprKind::Call, canonical(c, signature.result), location, operands);
  call->callee = resolution.callee;
  if (function.is_in_prelude()) pass_on_matrix_layout(c, *call);
  if (!signature.has_self && resolution.object && resolution.object->type->has_opened) {
    call->operands.push_back(resolution.object);
    call->index = 1;
  }
  return call;
}

Expr* call_overloads(Checker& c, const Overloads& overloads, const Exprs& arguments, Location location) {
  std::optional<Resolution> resolution = resolve_overload(c, overloads, arguments, location);
  return resolution ? build_call(c, *resolution, location) : c.failure(location);
}

std::vector<Callee> enumerate_overloads(Checker& c, const Overloads& overloads, Location location) {
  std::vector<Callee> callees;
  std::optional<std::string> problem;
  for (const Member& member : overloads.members) {
    Callee callee{&cast<Function>(*member.decl), member.arguments, overloads.derivatives};
    auto is_same = [&](const Callee& other) { return has_same_signature(c, *other.function, *callee.function); };
    if (std::any_of(callees.begin(), callees.end(), is_same)) continue;
    if (overloads.generic_arguments) {
      problem = add_written_arguments(c, *member.decl, *overloads.generic_arguments, callee.arguments);
      if (problem) continue;
    }
    Solver solver(c, *member.decl, callee.arguments);
    if (std::optional<Arguments> solution = solver.solve()) {
      callee.arguments = *solution;
    } else if (overloads.generic_arguments) {
      problem = solver.failure();
      continue;
    }
    callees.push_back(callee);
  }
  if (callees.empty() && problem)
    c.error(location, "generic-arguments", "cannot use '{}': {}", overloads.name, *problem);
  return callees;
}

bool has_same_signature(Checker& c, Function& a, Function& b) {
  with_signature(c, a);
  with_signature(c, b);
  if (a.generics.size() != b.generics.size() || a.parameters.size() != b.parameters.size() ||
      a.constraints.size() != b.constraints.size() || takes_this(a) != takes_this(b) ||
      !a.attribute("__postfix") != !b.attribute("__postfix")) {
    return false;
  }
  for (size_t i = 0; i < a.generics.size(); ++i) {
    if (a.generics[i]->is_value != b.generics[i]->is_value || a.generics[i]->is_pack != b.generics[i]->is_pack)
      return false;
  }
  Arguments arguments = identity_arguments(a);
  auto is_same = [&](const Type* ours, const Type* theirs) { return ours == substitute(c, theirs, {b, arguments}); };
  for (size_t i = 0; i < a.parameters.size(); ++i) {
    const Variable &ours = *a.parameters[i], &theirs = *b.parameters[i];
    if (!is_same(ours.type, theirs.type) || (ours.direction == Direction::In) != (theirs.direction == Direction::In))
      return false;
  }
  for (size_t i = 0; i < a.constraints.size(); ++i) {
    const Constraint &ours = a.constraints[i], &theirs = b.constraints[i];
    if (!is_same(ours.subject, theirs.subject) || !is_same(ours.bound, theirs.bound)) return false;
  }
  return true;
}

}  // namespace ombre::check
