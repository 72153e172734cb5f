#include "check/conformance.h"

#include <algorithm>
#include <unordered_map>

#include "check/differentials.h"
#include "check/inference.h"
#include "check/lookup.h"
#include "check/matrix_layouts.h"
#include "check/numeric.h"
#include "check/signatures.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

using Conformances = std::vector<Conformance>;
using Query = std::pair<const Type*, const TypeDecl*>;

struct ConformanceMemory {
  std::map<Query, Conformances> known;
  std::vector<Query> pending;
  /// The outermost pending query that was asked again. Answers inside it are provisional.
  size_t first_cycle = SIZE_MAX;
  std::unordered_map<const TypeDecl*, std::set<const TypeDecl*>> ancestors;
  std::set<std::pair<const Decl*, Arguments>> pending_types;
};

/// The prelude's marker interfaces: one for scalars, and one for scalars, vectors and matrices.
struct Marker {
  std::string_view scalar;
  std::string_view elements;
  bool (*includes)(ScalarKind);
};

constexpr Marker markers[] = {
    {"__BuiltinFloatingPointType", "__FloatElements", [](ScalarKind k) { return is_float(k); }},
    {"__BuiltinRealType", "__FloatElements", [](ScalarKind k) { return is_float(k); }},
    {"__BuiltinIntegerType", "__IntegerElements", [](ScalarKind k) { return is_integer(k); }},
    {"__BuiltinSignedArithmeticType", "__SignedElements", [](ScalarKind k) { return is_float(k) || is_signed(k); }},
    {"__BuiltinArithmeticType", "__NumericElements", [](ScalarKind k) { return k != ScalarKind::Bool; }},
    {"__BuiltinLogicalType", "__LogicalElements", [](ScalarKind k) { return !is_float(k); }},
    {"__BuiltinType", "__Elements", [](ScalarKind) { return true; }},
};

/// No declaration can make a type conform to one.
bool is_marker(const TypeDecl& interface) {
  auto names_it = [&](const Marker& marker) {
    return interface.name == marker.scalar || interface.name == marker.elements;
  };
  return interface.is_in_prelude() && std::any_of(std::begin(markers), std::end(markers), names_it);
}

class Search {
 public:
  Search(Checker& c, const Type* type, TypeDecl& wanted) : c_(c), type_(type), wanted_(wanted) {}

  Conformances run() {
    add_direct();
    for (size_t i = 0; i < c_.extensions.size(); ++i) add_extension(*c_.extensions[i], false);
    for (size_t i = 0; i < c_.extensions.size(); ++i) add_extension(*c_.extensions[i], true);
    return found_;
  }

 private:
  void add(Conformance route) {
    auto& decl = cast<TypeDecl>(*route.interface->decl);
    if (!inherits(c_, decl, wanted_) || !visited_.emplace(route.interface, route.is_optional).second) return;
    if (&decl != &wanted_ && wanted_.generics.empty()) {
      route.interface = wanted_.this_parameter->bound;
    } else if (&decl != &wanted_) {
      Arguments arguments = route.interface->arguments;
      arguments.push_back(type_);
      for (const TypeDecl::Base& base : decl.bases) {
        route.interface = substitute(c_, base.interface, {decl, arguments});
        if (!route.interface->has_error) add(route);
      }
      return;
    }
    for (Conformance& other : found_) {
      if (other.interface != route.interface) continue;
      if (other.is_optional) other = route;
      return;
    }
    found_.push_back(std::move(route));
  }

  void add_bounds(const Type* bound) {
    for (const Type* part : conjuncts(bound)) add({part});
  }

  bool leads_to_wanted(std::string_view name) { return c_.known(name) && inherits(c_, *c_.known(name), wanted_); }

  void add_known(std::string_view name) {
    if (c_.known(name)) add({c_.known_type(name)});
  }

  void add_declared(TypeDecl& declarer, const Arguments& arguments) {
    for (size_t i = 0; i < with_bases(c_, declarer).bases.size(); ++i) {
      const Type* base = declarer.bases[i].interface;
      if (!inherits(c_, cast<TypeDecl>(*base->decl), wanted_) || is_marker(wanted_)) continue;
      base = substitute(c_, base, {declarer, arguments});
      if (!base->has_error) add({base, &declarer, arguments});
    }
  }

  /// A container is differentiable if all that it holds is.
  void add_structural(const Arguments& elements) {
    for (std::string_view name : {"IDifferentiable", "IDifferentiablePtrType", "IDefaultInitializable"}) {
      auto holds = [&](const Type* element) { return conforms(c_, element, name); };
      if (c_.known(name) == &wanted_ && std::all_of(elements.begin(), elements.end(), holds)) add_known(name);
    }
  }

  void add_markers() {
    for (const Marker& marker : markers) {
      if (type_->is(TypeKind::Scalar)) {
        if (!marker.includes(type_->scalar)) continue;
        add_known(marker.scalar);
        add_known(marker.elements);
      } else if (type_->is(TypeKind::Element)) {
        if (leads_to_wanted(marker.scalar) && conforms(c_, type_->element(), marker.elements)) add_known(marker.scalar);
      } else if (leads_to_wanted(marker.elements) && conforms(c_, element_type(c_, type_), marker.scalar)) {
        add_known(marker.elements);
      }
    }
    if (type_->is_vector_or_matrix()) add_structural({type_->element()});
  }

  void add_common(const Arguments& elements) {
    if (elements.empty()) return;
    for (const Conformance& first : conformances(c_, elements.front(), wanted_)) {
      auto holds = [&](const Type* element) { return conforms(c_, element, first.interface); };
      if (std::all_of(elements.begin(), elements.end(), holds)) add({first.interface});
    }
  }

  void add_constraints() {
    for (const Constraint& constraint : constraints_on(c_, type_)) {
      if (constraint.relation != Constraint::Relation::Conforms) continue;
      bool is_unproven = constraint.is_optional && !is_assumed(c_, type_, constraint.bound);
      add({.interface = constraint.bound, .is_optional = is_unproven});
    }
  }

  void add_direct() {
    switch (type_->kind) {
      case TypeKind::Scalar:
      case TypeKind::Vector:
      case TypeKind::Matrix:
      case TypeKind::Like:
      case TypeKind::Element: return add_markers();
      case TypeKind::Array: return add_structural({type_->element()});
      case TypeKind::Tuple: return add_structural(type_->arguments);
      case TypeKind::Interface:
      case TypeKind::Conjunction: return add_bounds(type_);
      case TypeKind::Pack: return add_common(type_->arguments);
      case TypeKind::Expand:
      case TypeKind::Each: return add_common({type_->element()});
      case TypeKind::Enum: add_known("__EnumType"); return add_declared(cast<TypeDecl>(*type_->decl), type_->arguments);
      case TypeKind::Struct: return add_struct();
      case TypeKind::Parameter:
        if (const Type* bound = cast<GenericParameter>(type_->decl)->bound) add_bounds(bound);
        return add_constraints();
      case TypeKind::Associated: return add_constraints();
      default: return;
    }
  }

  void add_struct() {
    auto& decl = cast<TypeDecl>(*type_->decl);
    if (c_.is_known(type_, "Optional")) add_structural(type_->arguments);
    add_declared(decl, type_->arguments);
    if (!decl.underlying) return;
    for (const Conformance& base :
         conformances(c_, substitute(c_, decl.underlying, {decl, type_->arguments}), wanted_)) {
      add({base.interface, &decl, type_->arguments});
    }
  }

  /// A blanket extension is one of every type that meets its constraints. It yields to the others.
  void add_extension(TypeDecl& extension, bool is_blanket) {
    if (!found_.empty() && wanted_.generics.empty() && !found_.front().is_optional) return;
    auto leads_there = [&](const TypeDecl::Base& base) {
      return inherits(c_, cast<TypeDecl>(*base.interface->decl), wanted_);
    };
    std::vector<TypeDecl::Base> bases = with_bases(c_, extension).bases;
    if (std::none_of(bases.begin(), bases.end(), leads_there)) return;
    if (self_type(c_, extension)->is(TypeKind::Parameter) != is_blanket) return;
    if (std::optional<Arguments> arguments = match_extension(c_, extension, type_)) add_declared(extension, *arguments);
  }

  Checker& c_;
  const Type* type_;
  TypeDecl& wanted_;
  Conformances found_;
  std::set<std::pair<const Type*, bool>> visited_;
};

void add_stated(Checker& c, Decl& decl, const Type* type, const Arguments* arguments, std::vector<Constraint>& found) {
  for (size_t i = 0; i < constraints_of(c, decl).size(); ++i) {
    Constraint constraint = decl.constraints[i];
    if (arguments) {
      // Simplifying the subject would ask for these very constraints.
      if (constraint.subject->decl != type->decl || constraint.subject->arguments != identity_arguments(*type->decl))
        continue;
      constraint.subject = type;
      constraint.bound = substitute(c, constraint.bound, {decl, *arguments});
    }
    if (constraint.subject == type && !constraint.bound->has_error) found.push_back(constraint);
  }
}

}  // namespace

std::vector<Conformance> conformances(Checker& c, const Type* type, TypeDecl& interface) {
  ConformanceMemory& memory = c.memory<ConformanceMemory>();
  type = without_matrix_order(c, type);
  Query query(type, &interface);
  if (auto found = memory.known.find(query); found != memory.known.end()) return found->second;
  size_t depth = std::find(memory.pending.begin(), memory.pending.end(), query) - memory.pending.begin();
  if (depth < memory.pending.size()) {
    memory.first_cycle = std::min(memory.first_cycle, depth);
    return {};
  }
  Nesting nesting(c, interface.location);
  memory.pending.push_back(query);
  Conformances found = Search(c, type, interface).run();
  memory.pending.pop_back();
  if (memory.first_cycle < depth) return found;
  memory.first_cycle = SIZE_MAX;
  // What a generic type conforms to depends on where the question is asked, and a "no" may come from a header that is
  // still being resolved.
  if (!type->is_generic && (!found.empty() || type->kind <= TypeKind::Matrix)) memory.known[query] = found;
  return found;
}

bool conforms(Checker& c, const Type* type, const Type* interface) {
  if (type->has_error || interface->has_error) return true;
  auto all_of = [](const Arguments& parts, auto holds) { return std::all_of(parts.begin(), parts.end(), holds); };
  if (interface->is(TypeKind::Conjunction)) {
    return all_of(interface->arguments, [&](const Type* part) { return conforms(c, type, part); });
  }
  if (type->is(TypeKind::Pack))
    return all_of(type->arguments, [&](auto* part) { return conforms(c, part, interface); });
  for (const Conformance& found : conformances(c, type, cast<TypeDecl>(*interface->decl))) {
    if (found.is_optional) continue;
    if (found.interface == interface || canonical(c, found.interface) == canonical(c, interface)) return true;
  }
  return false;
}

bool conforms(Checker& c, const Type* type, std::string_view interface) {
  return c.known(interface) && conforms(c, type, c.known_type(interface));
}

bool inherits(Checker& c, TypeDecl& derived, const TypeDecl& base) {
  if (&derived == &base) return true;
  auto& known = c.memory<ConformanceMemory>().ancestors;
  if (auto found = known.find(&derived); found != known.end()) return found->second.contains(&base);
  std::set<const TypeDecl*> ancestors;
  for (std::vector<TypeDecl*> waiting = {&derived}; !waiting.empty();) {
    TypeDecl* next = waiting.back();
    waiting.pop_back();
    for (const TypeDecl::Base& direct : with_bases(c, *next).bases) {
      auto* decl = cast<TypeDecl>(direct.interface->decl);
      if (ancestors.insert(decl).second) waiting.push_back(decl);
    }
  }
  if (derived.progress == Progress::Resolved) known[&derived] = ancestors;
  return ancestors.contains(&base);
}

Arguments with_inherited(Checker& c, const Type* interface, const Type* self) {
  Arguments all = {interface};
  for (size_t i = 0; i < all.size(); ++i) {
    TypeDecl& decl = with_bases(c, cast<TypeDecl>(*all[i]->decl));
    Arguments arguments = all[i]->arguments;
    arguments.push_back(self);
    for (const TypeDecl::Base& base : decl.bases) {
      const Type* inherited = substitute(c, base.interface, {decl, arguments});
      if (!inherited->has_error && std::find(all.begin(), all.end(), inherited) == all.end()) all.push_back(inherited);
    }
  }
  return all;
}

std::optional<Arguments> match_extension(Checker& c, TypeDecl& extension, const Type* type) {
  const Type* pattern = self_type(c, extension);
  if (pattern == type) return identity_arguments(extension);
  bool is_blanket = pattern->is(TypeKind::Parameter);
  if (!pattern->is_generic || (!is_blanket && (pattern->kind != type->kind || pattern->decl != type->decl))) return {};
  Solver solver(c, extension, {});
  solver.unify(pattern, type);
  std::optional<Arguments> arguments = solver.solve();
  if (!arguments || substitute(c, pattern, {extension, *arguments}) != type) return std::nullopt;
  return arguments;
}

std::vector<Constraint> constraints_on(Checker& c, const Type* type) {
  std::vector<Constraint> found;
  const Type* root = type;
  while (root->is(TypeKind::Associated)) root = root->arguments.back();
  Decl* owner = root->is(TypeKind::Parameter) ? root->decl->parent : nullptr;
  if (owner) add_stated(c, *owner, type, nullptr, found);
  for (Decl* decl = c.context.owner; decl; decl = decl->parent) {
    if (decl != owner) add_stated(c, *decl, type, nullptr, found);
  }
  if (type->is(TypeKind::Associated)) add_stated(c, *type->decl, type, &type->arguments, found);
  return found;
}

bool is_assumed(Checker& c, const Type* type, const Type* bound) {
  const Arguments& assumed = c.context.assumptions;
  return std::find(assumed.begin(), assumed.end(), c.types.get({TypeKind::Is, {type, bound}})) != assumed.end();
}

const Type* associated_type(Checker& c, AssociatedType& decl, const Arguments& arguments) {
  const Type* self = arguments.back();
  const Type* unresolved = c.types.get({TypeKind::Associated, arguments, &decl});
  if (const Type* differential = builtin_differential(c, decl, self)) return differential;
  if (self->is_interface()) return unresolved;
  auto& interface = cast<TypeDecl>(*decl.parent);
  Conformances routes = conformances(c, self, interface);
  if (self->is_abstract() && (routes.empty() || !routes.front().declarer)) return unresolved;

  auto& pending = c.memory<ConformanceMemory>().pending_types;
  if (!pending.emplace(&decl, arguments).second) return unresolved;
  std::vector<Member> members = lookup_declared_members(c, self, decl.name);
  // With two conformances to one generic interface, each declarer has its own answer.
  for (const Conformance& route : routes) {
    if (!std::equal(arguments.begin(), arguments.end() - 1, route.interface->arguments.begin())) continue;
    std::stable_partition(members.begin(), members.end(),
                          [&](auto& member) { return member.decl->parent == route.declarer; });
  }
  const Type* result = members.empty() ? nullptr : type_named(c, members.front());
  if (!result && &interface == c.known("IDifferentiable") && !routes.empty() && routes.front().declarer) {
    const Conformance& route = routes.front();
    result = substitute(c, synthesized_differential(c, *route.declarer), {*route.declarer, route.declarer_arguments});
  }
  pending.erase({&decl, arguments});
  return result ? result : unresolved;
}

}  // namespace ombre::check
