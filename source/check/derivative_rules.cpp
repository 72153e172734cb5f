#include "check/derivative_rules.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "check/inference.h"
#include "check/names.h"
#include "check/overloads.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

struct RuleSyntax {
  RuleKind kind;
  std::string_view on_primal;
  std::string_view on_rule;
  std::string_view noun;
};

constexpr RuleSyntax rule_syntax[] = {
    {RuleKind::Forward, "ForwardDerivative", "ForwardDerivativeOf", "forward derivative"},
    {RuleKind::Backward, "BackwardDerivative", "BackwardDerivativeOf", "backward derivative"},
    {RuleKind::Substitute, "PrimalSubstitute", "PrimalSubstituteOf", "primal substitute"},
};

struct RuleMemory {
  /// What `[ForwardDerivative(...)]` and the like resolve to, in the generic terms of the function that has them.
  std::map<std::pair<const Function*, RuleKind>, std::optional<Callee>> named;
  std::set<const Function*> attached;
};

std::vector<Derivative> derivatives_for(RuleKind kind) {
  if (kind == RuleKind::Substitute) return {};
  return {kind == RuleKind::Forward ? Derivative::Forward : Derivative::Backward};
}

/// A function and its other declarations, which share their attributes.
std::vector<Function*> declarations_of(const Function& function) {
  std::vector<Function*> all = function.redeclarations;
  all.insert(all.begin(), const_cast<Function*>(&function));
  return all;
}

bool has_attribute(const Function& function, std::initializer_list<std::string_view> names) {
  for (const Function* decl : declarations_of(function)) {
    for (std::string_view name : names) {
      if (decl->attribute(name) || (decl->is_accessor() && decl->parent->attribute(name))) return true;
    }
  }
  return false;
}

std::string_view last_name(const syntax::Expr* expr) {
  if (auto* generic = dyn_cast<syntax::GenericExpr>(expr)) return last_name(generic->base);
  if (auto* member = dyn_cast<syntax::MemberExpr>(expr)) return member->member.text;
  auto* name = dyn_cast<syntax::NameExpr>(expr);
  return name ? name->name : std::string_view();
}

std::string spell(const Signature& signature, bool with_self) {
  std::string parameters;
  for (const Parameter& parameter : ArrayRef(signature.parameters).drop_front(signature.has_self && !with_self)) {
    parameters += fmt::format("{}{}{}", parameters.empty() ? "" : ", ", prefix_of(parameter.direction),
                              to_string(parameter.type));
  }
  return fmt::format("{}{} ({})", with_self && signature.has_self ? "static " : "", to_string(signature.result),
                     parameters);
}

/// Whether a function with the signature `rule` can stand in for one with the signature `wanted`.
bool fits(Checker& c, const Signature& wanted, const Signature& rule) {
  const std::vector<Parameter>& parameters = wanted.parameters;
  if (parameters.size() != rule.parameters.size() || (rule.has_self && !wanted.has_self)) return false;
  auto is_same = [&](const Type* a, const Type* b) {
    return a->has_error || b->has_error || canonical(c, a) == canonical(c, b);
  };
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter &ours = parameters[i], &theirs = rule.parameters[i];
    bool is_self = i == 0 && rule.has_self;
    bool may_write =
        ours.direction == Direction::In && (is_self || (ours.decl && ours.decl->direction != Direction::In));
    if (!is_same(ours.type, theirs.type) || (ours.direction != theirs.direction && !may_write && !is_self))
      return false;
  }
  return is_same(wanted.result, rule.result);
}

/// Solves for the generic arguments of `target` that give it, under `derivatives`, the parameters of `other`.
std::optional<Arguments> solve_against(Checker& c, const Member& target, const Overloads& named,
                                       const std::vector<Derivative>& derivatives, const Signature& other,
                                       const Arguments& other_own_arguments) {
  auto& function = cast<Function>(*target.decl);
  Arguments known = target.arguments;
  if (named.generic_arguments && add_written_arguments(c, function, *named.generic_arguments, known))
    return std::nullopt;
  Signature pattern = signature_of(c, {&function, identity_arguments(function), derivatives});
  Solver solver(c, function, known);
  for (size_t i = 0; i < std::min(pattern.parameters.size(), other.parameters.size()); ++i) {
    solver.unify(pattern.parameters[i].type, other.parameters[i].type);
  }
  solver.unify(pattern.result, other.result);
  if (std::optional<Arguments> solution = solver.solve()) return solution;
  // A parameter that no type mentions takes the argument in the same position.
  if (named.generic_arguments || function.own_generics().size() != other_own_arguments.size()) return std::nullopt;
  known.insert(known.end(), other_own_arguments.begin(), other_own_arguments.end());
  return Solver(c, function, known).solve();
}

std::optional<Overloads> named_functions(Checker& c, const syntax::Attribute& attribute) {
  if (attribute.arguments.size() != 1) {
    c.error(attribute.name.location, "attribute-arguments", "[{}] takes the name of one function", attribute.name.text);
    return std::nullopt;
  }
  Meaning meaning = resolve_meaning(c, *attribute.arguments[0]);
  if (!meaning.functions && !meaning.failed()) {
    c.error(attribute.arguments[0]->location, "expected-function", "this is not a function");
  }
  return meaning.functions;
}

bool rejects_requirement(Checker& c, const Function& function, Location location) {
  if (!function.is_requirement() || function.has_body()) return false;
  c.error(location, "derivative-rule", "the requirement '{}' can neither have nor be a custom derivative",
          function.name);
  return true;
}

void report_mismatch(Checker& c, const RuleSyntax& syntax, const Function& primal, const Function& rule,
                     const Signature& wanted, Location location) {
  bool needs_self = wanted.has_self && wanted.parameters[0].tracking == Tracking::Value;
  c.error(location, "derivative-rule", "'{}' does not have the signature of the {} of '{}'", rule.name, syntax.noun,
          primal.name)
      .note(rule.location, "it is declared here")
      .help(fmt::format("it must be '{}'{}", spell(wanted, needs_self),
                        needs_self ? fmt::format(", unless '{}' is marked [NoDiffThis]", primal.name) : ""));
}

/// Resolves `[ForwardDerivative(rule)]` for an instance, or for the generic function itself.
std::optional<Callee> resolve_named(Checker& c, Function& primal, const Arguments& arguments,
                                    const RuleSyntax& syntax) {
  const syntax::Attribute& attribute = *primal.attribute(syntax.on_primal);
  Location location = attribute.name.location;
  Enter enter(c, primal);
  std::optional<Overloads> named = named_functions(c, attribute);
  if (!named || rejects_requirement(c, primal, location)) return std::nullopt;
  Substitution substitution(primal, arguments);
  if (named->generic_arguments) named->generic_arguments = substitute(c, *named->generic_arguments, substitution);
  Signature wanted = signature_of(c, {&primal, arguments, derivatives_for(syntax.kind)});
  Arguments own(arguments.begin() + primal.inherited_generics, arguments.end());
  for (Member member : named->members) {
    member.arguments = substitute(c, member.arguments, substitution);
    std::optional<Arguments> solution = solve_against(c, member, *named, {}, wanted, own);
    if (!solution) continue;
    Callee rule{cast<Function>(member.decl), *solution};
    if (fits(c, wanted, signature_of(c, rule))) {
      return rejects_requirement(c, *rule.function, location) ? std::nullopt : std::optional(rule);
    }
  }
  report_mismatch(c, syntax, primal, cast<Function>(*named->members.front().decl), wanted, location);
  return std::nullopt;
}

void attach(Checker& c, Function& rule, const RuleSyntax& syntax, const syntax::Attribute& attribute) {
  Location location = attribute.name.location;
  Enter enter(c, rule);
  std::optional<Overloads> named = named_functions(c, attribute);
  if (!named) return;
  Arguments identity = identity_arguments(rule);
  Signature signature = signature_of(c, {&rule, identity});
  Arguments own(identity.begin() + rule.inherited_generics, identity.end());
  std::vector<Derivative> derivatives = derivatives_for(syntax.kind);
  for (const Member& member : named->members) {
    auto& primal = cast<Function>(*member.decl);
    std::optional<Arguments> solution = solve_against(c, member, *named, derivatives, signature, own);
    if (&primal == &rule || !solution || !fits(c, signature_of(c, {&primal, *solution, derivatives}), signature))
      continue;
    if (rejects_requirement(c, primal, location)) return;
    auto is_rival = [&](const AttachedRule& other) {
      return other.kind == syntax.kind && other.primal_arguments == *solution;
    };
    if (!primal.is_in_prelude() &&
        (primal.attribute(syntax.on_primal) ||
         std::any_of(primal.attached_rules.begin(), primal.attached_rules.end(), is_rival))) {
      c.error(location, "derivative-rule", "'{}' already has a {}", primal.name, syntax.noun);
    }
    return primal.attached_rules.push_back({syntax.kind, &rule, *solution});
  }
  auto& first = cast<Function>(*named->members.front().decl);
  report_mismatch(c, syntax, first, rule, signature_of(c, {&first, identity_arguments(first), derivatives}), location);
}

void attach(Checker& c, Function& rule) {
  if (!c.memory<RuleMemory>().attached.insert(&rule).second) return;
  for (const RuleSyntax& syntax : rule_syntax) {
    for (const syntax::Attribute& attribute : rule.syntax->modifiers.attributes) {
      if (is_same_word(attribute.name.text, syntax.on_rule)) attach(c, rule, syntax, attribute);
    }
  }
}

void attach_rules_of(Checker& c, const Function& function) {
  auto found = c.unattached_rules.find(function.name);
  if (found == c.unattached_rules.end()) return;
  for (Decl* rule : std::exchange(found->second, {})) attach(c, cast<Function>(*rule));
}

const std::optional<Callee>& named_rule(Checker& c, Function& primal, const RuleSyntax& syntax) {
  auto [entry, is_new] = c.memory<RuleMemory>().named.try_emplace({&primal, syntax.kind});
  if (is_new) entry->second = resolve_named(c, primal, identity_arguments(primal), syntax);
  return entry->second;
}

std::optional<Callee> match_attached(Checker& c, const AttachedRule& attached, const Arguments& arguments) {
  Solver solver(c, *attached.rule, {});
  for (size_t i = 0; i < arguments.size(); ++i) solver.unify(attached.primal_arguments[i], arguments[i]);
  std::optional<Arguments> solution = solver.solve();
  if (!solution || substitute(c, attached.primal_arguments, {*attached.rule, *solution}) != arguments)
    return std::nullopt;
  return Callee{attached.rule, *solution};
}

bool has_derivative_in_signature(Checker& c, const Callee& callee) {
  Signature signature = signature_of(c, callee);
  auto is_tracked = [](const Parameter& parameter) { return parameter.tracking == Tracking::Value; };
  return signature.result_tracking == Tracking::Value ||
         std::any_of(signature.parameters.begin(), signature.parameters.end(), is_tracked);
}

}  // namespace

void note_rule_attributes(Checker& c, Function& function) {
  for (const syntax::Attribute& attribute : function.syntax->modifiers.attributes) {
    auto is_named = [&](const RuleSyntax& syntax) { return is_same_word(attribute.name.text, syntax.on_rule); };
    if (attribute.arguments.size() == 1 && std::any_of(std::begin(rule_syntax), std::end(rule_syntax), is_named)) {
      c.unattached_rules[last_name(attribute.arguments[0])].push_back(&function);
    }
  }
}

bool has_differentiable_attribute(const Function& function) {
  return has_attribute(function, {"Differentiable", "ForwardDifferentiable", "BackwardDifferentiable"});
}

bool is_treated_as_differentiable(const Function& function) {
  return has_attribute(function, {"TreatAsDifferentiable"});
}

bool is_marked_differentiable(Checker& c, Function& function) {
  attach_rules_of(c, function);
  std::vector<Function*> all = declarations_of(function);
  return has_differentiable_attribute(function) ||
         has_attribute(function,
                       {"TreatAsDifferentiable", "ForwardDerivative", "BackwardDerivative", "PrimalSubstitute"}) ||
         std::any_of(all.begin(), all.end(), [](const Function* decl) { return !decl->attached_rules.empty(); });
}

std::optional<Callee> find_rule(Checker& c, const Callee& primal, RuleKind kind) {
  const RuleSyntax& syntax = rule_syntax[static_cast<int>(kind)];
  attach_rules_of(c, *primal.function);
  for (Function* decl : declarations_of(*primal.function)) {
    // The latest comes first, so the user's rule wins over the prelude's.
    for (size_t i = decl->attached_rules.size(); i-- > 0;) {
      if (decl->attached_rules[i].kind != kind) continue;
      if (std::optional<Callee> rule = match_attached(c, decl->attached_rules[i], primal.arguments)) return rule;
    }
    if (!decl->attribute(syntax.on_primal)) continue;
    if (decl->is_in_prelude()) {
      return has_derivative_in_signature(c, primal) ? resolve_named(c, *decl, primal.arguments, syntax) : std::nullopt;
    }
    std::optional<Callee> rule = named_rule(c, *decl, syntax);
    if (rule) rule->arguments = substitute(c, rule->arguments, {*decl, primal.arguments});
    return rule;
  }
  return std::nullopt;
}

bool has_any_rule(Checker& c, const Callee& callee) {
  constexpr RuleKind kinds[] = {RuleKind::Forward, RuleKind::Backward, RuleKind::Substitute};
  return llvm::any_of(kinds, [&](RuleKind kind) { return find_rule(c, callee, kind).has_value(); });
}

void check_rule_attributes(Checker& c, Function& function) {
  if (!function.syntax) return;
  attach(c, function);
  for (const RuleSyntax& syntax : rule_syntax) {
    if (function.attribute(syntax.on_primal)) named_rule(c, function, syntax);
  }
  if (!has_differentiable_attribute(function)) return;
  for (const Parameter& parameter : signature_of(c, {&function, identity_arguments(function)}).parameters) {
    bool is_borrowed = parameter.decl == function.self ? function.attribute("constref") != nullptr
                                                       : parameter.decl->has(syntax::Modifier::ConstRef);
    if (!is_borrowed || parameter.tracking != Tracking::Value) continue;
    c.error(parameter.decl->location, "not-differentiable",
            "'{}' has a derivative, so it cannot be passed by constant reference", parameter.decl->name)
        .help("pass it by value, or mark it 'no_diff'");
  }
}

void check_derivative_use(Checker& c, const Callee& callee, Location location) {
  Function& function = *callee.function;
  if (std::count(callee.derivatives.begin(), callee.derivatives.end(), Derivative::Backward) > 1) {
    c.error(location, "nested-backward", "'bwd_diff' cannot be applied to the result of 'bwd_diff'")
        .help("for second derivatives, apply 'fwd_diff' to it");
  } else if (with_signature(c, function).error_type) {
    c.unsupported(location, "differentiating a function that throws");
  }
}

}  // namespace ombre::check
