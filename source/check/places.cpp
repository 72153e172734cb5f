#include "check/places.h"

#include <set>

#include "check/signatures.h"

namespace ombre::check {
namespace {

constexpr const char* not_a_variable = "it is a value, not a variable";

struct Obstacle {
  std::string why;
  std::string fix;
};

std::optional<Obstacle> variable_obstacle(const Variable& variable) {
  if (variable.is_mutable) return std::nullopt;
  if (variable.name.empty()) return Obstacle{not_a_variable};
  if (variable.name == "this") {
    if (is_closure(variable.type->decl)) return Obstacle{"a lambda cannot change what it captures"};
    return Obstacle{"'this' is immutable here", fmt::format("mark '{}' [mutating]", variable.parent->name)};
  }
  if (variable.storage == typed::Storage::Uniform) {
    return Obstacle{fmt::format("'{}' is a shader parameter", variable.name),
                    "a global that the shader changes must be 'static'"};
  }
  return Obstacle{fmt::format("'{}' is a constant", variable.name)};
}

/// Whether writing to `accessor` changes its object, as opposed to memory that the object refers to.
bool setter_mutates(Checker& c, const Expr* accessor) {
  const Variable* self = with_signature(c, *accessor->property->setter).self;
  return self && self->direction != Direction::In;
}

std::optional<Obstacle> find_obstacle(Checker& c, const Expr* place) {
  const Expr* whole = place->operands.empty() ? nullptr : place->operands[0];
  switch (place->kind) {
    case ExprKind::Error: return std::nullopt;
    case ExprKind::Variable: return variable_obstacle(*place->variable);
    case ExprKind::Contents: return Obstacle{"a constant buffer is read-only"};
    case ExprKind::Field:
      if (!c.context.owner->is_in_prelude() && c.is_known(whole->type, "DifferentialPair")) {
        return Obstacle{"the parts of a DifferentialPair are read-only", "assign a whole pair, made with 'diffPair'"};
      }
      if (!c.context.owner->is_in_prelude() && c.is_known(whole->type, "Optional")) {
        return Obstacle{"the parts of an Optional are read-only", "assign a value, or 'none', to the whole"};
      }
      if (place->variable && !place->variable->is_mutable) return variable_obstacle(*place->variable);
      return find_obstacle(c, whole);
    case ExprKind::Swizzle:
      if (std::set(place->components.begin(), place->components.end()).size() != place->components.size()) {
        return Obstacle{"it names a component twice"};
      }
      return find_obstacle(c, whole);
    case ExprKind::Index:
    case ExprKind::Each:
    case ExprKind::Expand:
    case ExprKind::Open: return find_obstacle(c, whole);
    case ExprKind::Accessor:
      if (!place->property->setter) {
        bool is_subscript = place->property->name == "__subscript";
        return Obstacle{is_subscript ? fmt::format("the elements of '{}' are read-only", to_string(whole->type))
                                     : fmt::format("'{}' has no setter", place->property->name)};
      }
      return setter_mutates(c, place) ? find_obstacle(c, whole) : std::nullopt;
    default: return Obstacle{not_a_variable};
  }
}

}  // namespace

bool require_writable(Checker& c, const Expr* place, std::string_view reason) {
  if (place->is(ExprKind::Variable)) place->variable->is_reassigned = true;
  std::optional<Obstacle> obstacle = place->failed() ? std::nullopt : find_obstacle(c, place);
  if (!obstacle) return true;
  c.error(place->location, "not-writable", "{}this cannot be written: {}",
          reason.empty() ? "" : std::string(reason) + ", but ", obstacle->why)
      .help(obstacle->fix);
  return false;
}

void require_usable(Checker& c, const Member& member, Location location) {
  Decl& decl = *member.decl;
  if (member.is_optional) {
    c.error(location, "optional-constraint", "'{}' comes from an optional constraint", decl.name)
        .help(fmt::format("put this inside 'if ({} is {})'", to_string(member.arguments.back()), decl.parent->name));
  } else if (!is_accessible(c, decl)) {
    std::string reach =
        decl.visibility == Visibility::Private ? "private" : fmt::format("internal to module '{}'", decl.module->name);
    Diagnostic& error = c.error(location, "not-accessible", "'{}' is {}", qualified_name(decl), reach);
    if (!decl.is_in_prelude()) error.note(decl.location, "it is declared here").help("declare it 'public'");
  }
}

}  // namespace ombre::check
