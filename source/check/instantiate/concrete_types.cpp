#include "check/instantiate/concrete_types.h"

#include <llvm/ADT/STLExtras.h>

#include "check/attributes.h"
#include "check/differentials.h"
#include "check/layout.h"
#include "check/matrix_layouts.h"
#include "check/signatures.h"

namespace ombre::check::instance {
namespace {

using Shape = typed::TypeKind;

constexpr int64_t max_array_length = 1 << 24;
constexpr int64_t max_matrix_rows = 256;
constexpr size_t max_leaves = 1 << 16;
constexpr uint64_t max_scalars = 1 << 28;

}  // namespace

void refuse(Checker& c, Location location, std::string_view code, std::string message, std::string fix) {
  c.context.held_errors = nullptr;
  c.report(Severity::Error, location, code, message).help(std::move(fix));
  c.throw_if_errors();
  c.stop(location, code, std::move(message));
}

typed::Annotations annotations(Checker& c, const std::vector<Attribute>& attributes, Substitution substitution) {
  typed::Annotations result;
  for (const Attribute& attribute : attributes) {
    typed::Attribute& copy = result.attributes.emplace_back(typed::Attribute{attribute.name, {}, attribute.location});
    for (const Attribute::Argument& argument : attribute.arguments) {
      const Type* term = argument.term ? substitute(c, argument.term, substitution) : nullptr;
      if (term && !term->is(TypeKind::Integer)) {
        refuse(c, attribute.location, "not-constant", "the arguments of this attribute must be known at compile time");
      }
      if (const std::string_view range = term ? range_missed(attribute.name, term->value) : ""; !range.empty()) {
        refuse(c, attribute.location, "attribute-arguments",
               fmt::format("an argument of [{}] must be {}, not {}", attribute.name, range, term->value));
      }
      copy.arguments.emplace_back(argument.text);
      if (term) copy.arguments.back() = term->value;
    }
  }
  return result;
}

void annotate_layout(Checker& c, MatrixOrder order, typed::Annotations& annotations) {
  if (unless_default(c, order) == MatrixOrder::Unspecified) return;
  annotations.attributes.push_back({order == MatrixOrder::Rows ? "row_major" : "column_major"});
}

typed::Annotations annotations_of(Checker& c, Decl& decl, Substitution substitution) {
  if (!decl.syntax) return {};
  typed::Annotations result = annotations(c, attributes_of(c, decl), substitution);
  result.semantic = semantic_of(decl).text;
  if (auto* variable = dyn_cast<Variable>(&decl); variable && variable->type) {
    MatrixOrder order = variable->matrix_order;
    if (order == MatrixOrder::Unspecified) order = matrix_order_of(substitute(c, variable->type, substitution));
    annotate_layout(c, order, result);
  }
  return result;
}

const Type* root_interface(const Type* type) {
  while (type->is(TypeKind::Associated)) type = type->arguments.back();
  return type->is_interface() ? type : nullptr;
}

const Type* with_root(Checker& c, const Type* type, const Type* root) {
  if (!type->is(TypeKind::Associated)) return root;
  Type replaced = *type;
  replaced.arguments.back() = with_root(c, replaced.arguments.back(), root);
  return make_type(c, std::move(replaced));
}

const typed::Type* ConcreteTypes::get(const Type* type) {
  type = without_matrix_order(c_, type);
  const auto [entry, is_new] = made_.try_emplace(type);
  if (entry->second) return entry->second;
  if (!is_new) {
    refuse(c_, builder_.location, "recursive-type", fmt::format("'{}' would contain itself", to_string(type)),
           type->is_interface() ? "make the type that holds this interface generic over what it holds" : "");
  }
  const Nesting nesting(c_, builder_.location);
  return entry->second = make(type);
}

const typed::Type* ConcreteTypes::make(const Type* type) {
  if (type->has_error) c_.throw_if_errors();
  if (root_interface(type)) return make_union(type);
  switch (type->kind) {
    case TypeKind::Void: return builder_.void_type();
    case TypeKind::String: return &program_.types.emplace_back(typed::Type{.kind = Shape::String, .name = "String"});
    case TypeKind::Enum: return get(underlying_type(c_, type));
    case TypeKind::Scalar: return builder_.scalar(type->scalar);
    case TypeKind::Vector:
    case TypeKind::Matrix: return make_numeric(type);
    case TypeKind::Array:
    case TypeKind::Tuple:
    case TypeKind::Pack:
    case TypeKind::Struct: return make_aggregate(type);
    default:
      refuse(c_, builder_.location, "unknown-type", fmt::format("the type '{}' is not known here", to_string(type)));
  }
}

uint32_t ConcreteTypes::size(const Type* term, int64_t least, int64_t most, std::string_view what) {
  if (term->is(TypeKind::Integer) && term->value >= least && term->value <= most) return term->value;
  refuse(c_, builder_.location, "invalid-size",
         fmt::format("{} must be from {} to {}, not {}", what, least, most, to_string(term)));
}

const typed::Type* ConcreteTypes::make_numeric(const Type* type) {
  const typed::Type* element = get(type->element());
  if (element->kind != Shape::Scalar) {
    refuse(c_, builder_.location, "unsupported", fmt::format("ombre does not support '{}'", to_string(type)),
           "use an array");
  }
  const bool is_matrix = type->is(TypeKind::Matrix);
  const auto dimension = [&](size_t index) {
    const bool may_be_tall = is_matrix && index == 1;
    return size(type->arguments[index], 1, may_be_tall ? max_matrix_rows : 4, "the size of a vector or matrix");
  };
  return builder_.numeric(element->scalar, is_matrix ? dimension(1) : 0, dimension(is_matrix ? 2 : 1));
}

typed::Type* ConcreteTypes::make_aggregate(const Type* type) {
  typed::Type result{.kind = Shape::Struct, .name = type->is(TypeKind::Pack) ? "Pack" : to_string(type)};
  const syntax::Attribute* intrinsic = type->decl ? type->decl->attribute("__intrinsic_type") : nullptr;
  if (type->is_unsized_array()) {
    refuse(c_, builder_.location, "unsupported",
           fmt::format("ombre does not support the unsized array '{}' here", result.name),
           "give it a length, or use a StructuredBuffer");
  } else if (type->is(TypeKind::Array)) {
    result.kind = Shape::Array;
    result.element = get(type->element());
    result.length = size(type->length(), 0, max_array_length, "the length of an array");
  } else if (intrinsic) {
    result.kind = Shape::Opaque;
    result.intrinsic = cast<syntax::NameExpr>(intrinsic->arguments.front())->name;
    if (result.intrinsic == "unsupported")
      refuse(c_, builder_.location, "unsupported", fmt::format("ombre does not support '{}'", result.name));
    if (!type->arguments.empty()) {
      result.element = get(type->element());
      annotate_layout(c_, matrix_order_of(type->element()), result.annotations);
    }
  } else {
    add_fields(type, result);
  }
  typed::Type* made = &program_.types.emplace_back(std::move(result));
  count_leaves(*made);
  count_scalars(*made);
  const auto is_held = [&](const typed::Field& field) { return holds_union(field.type); };
  if (holds_union(made->element) || llvm::any_of(made->fields, is_held)) holding_unions_.insert(made);
  if (made->kind != Shape::Opaque && !type->is(TypeKind::Pack)) unlinked_.emplace_back(made, type);
  return made;
}

/// Structs are taken apart later, so a nest of them that doubles at each level must be stopped.
void ConcreteTypes::count_leaves(const typed::Type& type) {
  const auto leaves_of = [&](const typed::Type* part) { return std::max<size_t>(leaf_counts_[part], 1); };
  size_t count = type.element ? leaves_of(type.element) : 0;
  for (const typed::Field& field : type.fields) count += leaves_of(field.type);
  if (count > max_leaves) {
    refuse(c_, builder_.location, "limit", fmt::format("'{}' holds more than {} fields in all", type.name, max_leaves),
           "use arrays");
  }
  leaf_counts_[&type] = count;
}

/// So that no size or offset overflows later.
void ConcreteTypes::count_scalars(const typed::Type& type) {
  const auto scalars_of = [&](const typed::Type* part) -> uint64_t {
    return part->is_numeric() ? part->component_count() : scalar_counts_[part];
  };
  uint64_t count = type.kind == Shape::Array ? type.length * scalars_of(type.element) : 0;
  for (const typed::Field& field : type.fields) count += scalars_of(field.type);
  if (count > max_scalars) {
    refuse(c_, builder_.location, "limit", fmt::format("'{}' holds more than {} numbers", type.name, max_scalars),
           "keep this much in a buffer");
  }
  scalar_counts_[&type] = count;
}

void ConcreteTypes::add_fields(const Type* type, typed::Type& result) {
  if (!type->is(TypeKind::Struct)) {
    for (const Type* element : type->arguments) {
      result.fields.push_back({fmt::format("_{}", result.fields.size()), get(element)});
      annotate_layout(c_, matrix_order_of(element), result.fields.back().annotations);
    }
    return;
  }
  result.annotations = annotations_of(c_, *type->decl, {*type->decl, type->arguments});
  for (const StoredFields::Slot& slot : stored_fields(c_, type).slots) {
    Variable& field = *slot.field;
    const Override where(builder_.location, field.location.is_in_user_code() ? field.location : builder_.location);
    result.fields.push_back({std::string(field.name), get(slot.type), field.location,
                             annotations_of(c_, field, {*type->decl, type->arguments})});
    result.fields.back().is_detached = field.is_no_diff;
  }
}

const Type* ConcreteTypes::string_type(const std::string& text) {
  const Type*& type = string_types_[text];
  if (!type) texts_[type = c_.types.get({.kind = TypeKind::String, .value = std::ssize(string_types_)})] = text;
  return type;
}

// Unions

const Arguments& ConcreteTypes::alternatives(const Type* interface) {
  return fixed_alternatives_.try_emplace(interface, all_alternatives_[interface]).first->second;
}

void ConcreteTypes::add_alternative(const Type* interface, const Type* type) {
  Arguments& all = all_alternatives_[interface];
  if (llvm::is_contained(all, type)) return;
  all.push_back(type);
  is_stale_ |= fixed_alternatives_.contains(interface);
}

const typed::Type* ConcreteTypes::make_union(const Type* type) {
  const Type* interface = root_interface(type);
  std::vector<const typed::Type*> payloads;
  for (const Type* alternative : alternatives(interface)) payloads.push_back(get(with_root(c_, type, alternative)));
  return union_of(interface, payloads, to_string(type));
}

const typed::Type* ConcreteTypes::union_of(const Type* interface, const std::vector<const typed::Type*>& payloads,
                                           std::string name) {
  const typed::Type*& known = unions_[{interface, payloads}];
  if (known) return known;
  typed::Type& type = program_.types.emplace_back(typed::Type{.kind = Shape::Struct, .name = std::move(name)});
  type.fields.push_back({"tag", builder_.scalar(ScalarKind::U32)});
  for (size_t i = 0; i < payloads.size(); ++i) type.fields.push_back({fmt::format("case{}", i), payloads[i]});
  count_leaves(type);
  holding_unions_.insert(&type);
  union_interfaces_[&type] = interface;
  unlinked_.emplace_back(&type, nullptr);
  return known = &type;
}

// Differentials. A type is made after its parts, so they are linked before it.

std::pair<typed::Type*, const Type*> ConcreteTypes::link_next_differential() {
  if (unlinked_.empty()) return {};
  const auto [type, source] = unlinked_.front();
  unlinked_.pop_front();
  if (source) {
    link_differential(source, *type);
  } else {
    link_union(*type);
  }
  return {type, source};
}

void ConcreteTypes::link_differential(const Type* source, typed::Type& type) {
  const Tracking tracking = tracking_of(c_, source);
  if (tracking == Tracking::Plain) return;
  if (source->decl) builder_.location = source->decl->location;
  type.differential = get(differential_of(c_, source));
  type.is_differentiable_pointer = tracking == Tracking::Pointer;
  if (type.is_differentiable_pointer) return;
  if (!source->is(TypeKind::Struct)) {
    for (uint32_t i = 0; i < type.fields.size(); ++i) type.fields[i].derivative = i;
    return;
  }
  const std::vector<std::optional<uint32_t>> derivatives = derivative_fields(c_, source);
  for (size_t i = 0; i < derivatives.size(); ++i) {
    if (!derivatives[i]) continue;
    typed::Field& field = type.fields[stored_fields(c_, source).positions[i].slot];
    field.derivative = stored_fields(c_, differential_of(c_, source)).positions[*derivatives[i]].slot;
    field.is_tag = c_.is_known(source, "Optional") && field.name == "hasValue";
  }
}

void ConcreteTypes::link_union(typed::Type& type) {
  std::vector<const typed::Type*> differentials;
  for (const typed::Field& field : llvm::drop_begin(type.fields)) differentials.push_back(field.type->differential);
  if (llvm::is_contained(differentials, nullptr)) return;
  type.differential = union_of(union_interfaces_.at(&type), differentials, type.name + ".Differential");
  for (uint32_t i = 0; i < type.fields.size(); ++i) type.fields[i].derivative = i;
  type.fields.front().is_tag = true;
}

}  // namespace ombre::check::instance
