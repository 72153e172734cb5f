#include "check/differentials.h"

#include <algorithm>
#include <unordered_map>

#include "check/conformance.h"
#include "check/declare.h"
#include "check/lookup.h"
#include "check/numeric.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

using FieldMap = std::vector<std::optional<uint32_t>>;

struct DifferentialMemory {
  std::unordered_map<const TypeDecl*, const Type*> synthesized;
  std::unordered_map<const TypeDecl*, FieldMap> field_maps;
  std::map<std::pair<const Function*, const Type*>, Tracking> declared;
};

const Type* differential_in(Checker& c, std::string_view interface, const Type* type) {
  return make_type(c, {TypeKind::Associated, {type}, c.known(interface)->member_names["Differential"].front()});
}

/// Whether some instance of a prelude function could make it differentiable.
bool may_be_differentiable(const Type* type) {
  if (type->is(TypeKind::Like)) return may_be_differentiable(type->arguments[1]);
  return type->is_vector_or_matrix() || type->is(TypeKind::Array) ? may_be_differentiable(type->element())
                                                                  : type->is_abstract();
}

bool has_derivative(Checker& c, const Type* structure, Variable& field) {
  return !field.is_no_diff && tracking_of(c, canonical(c, field_type(c, structure, field))) == Tracking::Value;
}

/// The name that `[DerivativeMember(Differential.name)]` gives, on the field or on its `extern` copy in an extension.
std::optional<syntax::Name> derivative_member(const TypeDecl& declarer, const Variable& field) {
  const syntax::Attribute* attribute = field.attribute("DerivativeMember");
  for (const Variable* copy : declarer.fields) {
    if (copy->name == field.name && !attribute) attribute = copy->attribute("DerivativeMember");
  }
  if (!attribute) return std::nullopt;
  auto* member = attribute->arguments.size() == 1 ? dyn_cast<syntax::MemberExpr>(attribute->arguments[0]) : nullptr;
  return member ? member->member : syntax::Name{{}, attribute->name.location};
}

std::optional<uint32_t> find_derivative_field(Checker& c, TypeDecl& declarer, const Type* self, Variable& field) {
  const Type* differential = canonical(c, differential_of(c, self));
  syntax::Name name = derivative_member(declarer, field).value_or(syntax::Name{field.name, field.location});
  if (differential->has_error) return std::nullopt;
  const Type* wanted = canonical(c, differential_of(c, field_type(c, self, field)));
  for (Variable* other : differential->is(TypeKind::Struct) ? fields_of(c, differential) : std::vector<Variable*>()) {
    if (other->name != name.text) continue;
    const Type* found = canonical(c, field_type(c, differential, *other));
    if (found == wanted || found->has_error || wanted->has_error) return other->index;
    c.error(name.location, "derivative-member", "the derivative of '{}' has the type '{}', but '{}.{}' has '{}'",
            field.name, to_string(wanted), to_string(differential), name.text, to_string(found));
    return std::nullopt;
  }
  c.error(name.location, "derivative-member", "'{}' has no field '{}' to hold the derivative of '{}'",
          to_string(differential), name.text, field.name)
      .help("name its field with [DerivativeMember(Differential.name)], or mark this one 'no_diff'");
  return std::nullopt;
}

const Type* pair_of(Checker& c, const Type* type, Tracking tracking) {
  if (tracking != Tracking::Value && tracking != Tracking::Pointer) return type;
  if (type->is_pack()) return expand_over(c, type, pair_of(c, element_of_pack(c, type), tracking));
  if (type->has_error) return type;
  return c.known_type(tracking == Tracking::Value ? "DifferentialPair" : "DifferentialPtrPair", {type});
}

}  // namespace

Tracking tracking_of(Checker& c, const Type* type) {
  if (type->is(TypeKind::Scalar)) return is_float(type->scalar) ? Tracking::Value : Tracking::Plain;
  if (type->is(TypeKind::Void) || type->is(TypeKind::Pending) || type->has_error) return Tracking::Plain;
  if (conforms(c, type, "IDifferentiable")) return Tracking::Value;
  return conforms(c, type, "IDifferentiablePtrType") && !element_type(c, type) ? Tracking::Pointer : Tracking::Plain;
}

Tracking tracking_in(Checker& c, Function& function, const Type* declared, const Type* actual, bool is_no_diff) {
  if (is_no_diff) return Tracking::Detached;
  if (function.is_in_prelude() && declared == actual && may_be_differentiable(declared)) return Tracking::Value;
  if (function.is_in_prelude() || !declared->is_generic) return tracking_of(c, actual);
  auto& known = c.memory<DifferentialMemory>().declared;
  if (auto found = known.find({&function, declared}); found != known.end()) return found->second;
  Enter enter(c, function);
  return known[{&function, declared}] = tracking_of(c, canonical(c, declared));
}

const Type* differential_of(Checker& c, const Type* type) {
  return differential_in(c, tracking_of(c, type) == Tracking::Pointer ? "IDifferentiablePtrType" : "IDifferentiable",
                         type);
}

const Type* builtin_differential(Checker& c, AssociatedType& decl, const Type* type) {
  std::string_view interface = decl.parent->name;
  if (!decl.is_in_prelude() || decl.name != "Differential") return nullptr;
  bool is_container = type->is(TypeKind::Array) || type->is(TypeKind::Tuple) || c.is_known(type, "Optional");
  if (is_container || type->is(TypeKind::Pack)) {
    Type mapped = *type;
    for (const Type*& part : mapped.arguments) part = part->is_value() ? part : differential_in(c, interface, part);
    return make_type(c, mapped);
  }
  if (type->is_pack()) return expand_over(c, type, differential_in(c, interface, element_of_pack(c, type)));
  if (interface != "IDifferentiable") return nullptr;
  if (type->is_vector_or_matrix()) return with_element(c, type, differential_in(c, interface, type->element()));
  return type->decl == &decl || element_type(c, type) ? type : nullptr;
}

const Type* synthesized_differential(Checker& c, TypeDecl& declarer) {
  const Type*& known = c.memory<DifferentialMemory>().synthesized[&declarer];
  if (known) return known;
  Enter enter(c, declarer);
  const Type* self = known = self_type(c, declarer);
  if (!self->is(TypeKind::Struct)) {
    c.error(declarer.location, "missing-requirement", "'{}' must say what its 'Differential' is", to_string(self));
    return known = c.types.error();
  }
  std::vector<std::pair<Variable*, const Type*>> derivatives;
  bool is_own_differential = true;
  for (Variable* field : fields_of(c, self)) {
    const Type* type = canonical(c, field_type(c, self, *field));
    if (has_derivative(c, self, *field)) derivatives.emplace_back(field, canonical(c, differential_of(c, type)));
    is_own_differential &= !derivatives.empty() && derivatives.back() == std::pair(field, type);
  }
  if (is_own_differential) return self;

  TypeDecl& differential = make_struct(c, declarer, "Differential", declarer.location);
  differential.visibility = self->decl->visibility;
  differential.bases.push_back({c.known_type("IDifferentiable"), declarer.location});
  for (auto [field, type] : derivatives) {
    Variable& copy = add_field(c, differential, field->name, type, field->location);
    copy.visibility = field->visibility;
    if (field->is_base) {
      copy.is_base = true;
      differential.underlying = type;
    }
  }
  known = self_type(c, differential);
  return c.memory<DifferentialMemory>().synthesized[&differential] = known;
}

std::vector<std::optional<uint32_t>> derivative_fields(Checker& c, const Type* structure) {
  std::vector<Conformance> routes = conformances(c, structure, *c.known("IDifferentiable"));
  FieldMap map(fields_of(c, structure).size());
  if (routes.empty()) return map;
  if (structure->decl->is_in_prelude()) {
    // Optional and DifferentialPair map to an instance of themselves.
    for (uint32_t i = 0; i < map.size(); ++i) {
      if (differential_of(c, structure)->decl == structure->decl) map[i] = i;
    }
    return map;
  }
  TypeDecl& declarer = *routes.front().declarer;
  auto& known = c.memory<DifferentialMemory>().field_maps;
  if (auto found = known.find(&declarer); found != known.end()) return found->second;
  Enter enter(c, declarer);
  const Type* self = self_type(c, declarer);
  if (!self->is(TypeKind::Struct)) return map;
  for (Variable* field : fields_of(c, self)) {
    if (has_derivative(c, self, *field)) map[field->index] = find_derivative_field(c, declarer, self, *field);
  }
  return known[&declarer] = map;
}

Expr* with_zero_derivative(Checker& c, Expr* value, const Type* pair) {
  if (value->type == pair || !c.is_known(pair, "DifferentialPair")) return value;
  Location location = value->location;
  Expr* zero = c.make(ExprKind::Zero, differential_of(c, pair->element()), location);
  return c.make(ExprKind::Construct, pair, location, {with_zero_derivative(c, value, pair->element()), zero});
}

Signature derivative_signature(Checker& c, const Signature& primal, Derivative derivative) {
  Signature result = primal;
  result.parameters.clear();
  for (Parameter parameter : primal.parameters) {
    bool is_value = parameter.tracking == Tracking::Value;
    const Type* type = parameter.type;
    parameter.type = pair_of(c, type, parameter.tracking);
    parameter.has_default &= parameter.type == type && derivative == Derivative::Forward;
    if (parameter.tracking == Tracking::Pointer) parameter.tracking = Tracking::Plain;
    if (derivative == Derivative::Backward) {
      if (parameter.direction == Direction::Out && !is_value) continue;
      if (parameter.direction == Direction::Out) parameter.type = differential_of(c, type);
      parameter.direction = is_value && parameter.direction != Direction::Out ? Direction::InOut : Direction::In;
    }
    result.parameters.push_back(parameter);
  }
  if (derivative == Derivative::Forward) {
    result.result = pair_of(c, primal.result, primal.result_tracking);
    return result;
  }
  if (primal.result_tracking == Tracking::Value) {
    result.parameters.push_back({differential_of(c, primal.result), Direction::In, Tracking::Value});
  }
  result.result = c.types.void_type();
  result.result_tracking = Tracking::Plain;
  return result;
}

}  // namespace ombre::check
