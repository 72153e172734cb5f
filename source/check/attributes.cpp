#include "check/attributes.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <unordered_map>

#include "check/constants.h"
#include "check/expressions.h"
#include "check/lookup.h"

namespace ombre::check {
namespace {

using syntax::Modifier;

enum Place : uint8_t {
  OnStatement = 1,
  OnFunction = 2,  // or a property, for its accessors
  OnVariable = 4,
  OnType = 8,
  OnDeclaration = OnFunction | OnVariable | OnType,
};

enum class Takes : uint8_t {
  Integers,
  Strings,
  /// Its arguments are another part's to read, or mean nothing to ombre.
  Anything,
};

struct Form {
  std::string_view name;
  uint8_t places;
  Takes takes = Takes::Integers;
  uint8_t least = 0;
  uint8_t most = 0;
};

constexpr Form forms[] = {
    {"maxiters", OnStatement, Takes::Integers, 1, 1},
    {"unroll", OnStatement, Takes::Integers, 0, 1},
    {"forceunroll", OnStatement, Takes::Integers, 0, 1},
    {"loop", OnStatement},
    {"fastopt", OnStatement},
    {"allow_uav_condition", OnStatement},
    {"branch", OnStatement},
    {"flatten", OnStatement},
    {"forcecase", OnStatement},
    {"call", OnStatement},

    {"shader", OnFunction, Takes::Strings, 1, 1},
    {"numthreads", OnFunction, Takes::Integers, 0, 3},
    {"wavesize", OnFunction, Takes::Integers, 1, 1},
    {"earlydepthstencil", OnFunction},
    {"forceinline", OnFunction},
    {"noinline", OnFunction},
    {"mutating", OnFunction},
    {"nonmutating", OnFunction},
    {"constref", OnFunction},
    {"nodiscard", OnFunction},
    {"overloadrank", OnFunction, Takes::Anything},
    {"differentiable", OnFunction, Takes::Anything},
    {"forwarddifferentiable", OnFunction},
    {"backwarddifferentiable", OnFunction, Takes::Anything},
    {"forwardderivative", OnFunction, Takes::Anything},
    {"backwardderivative", OnFunction, Takes::Anything},
    {"primalsubstitute", OnFunction, Takes::Anything},
    {"forwardderivativeof", OnFunction, Takes::Anything},
    {"backwardderivativeof", OnFunction, Takes::Anything},
    {"primalsubstituteof", OnFunction, Takes::Anything},
    {"treatasdifferentiable", OnFunction | OnType},
    {"nodiffthis", OnFunction},
    {"preferrecompute", OnFunction, Takes::Anything},
    {"prefercheckpoint", OnFunction},
    {"maximallyreconverges", OnFunction},
    {"requirefullquads", OnFunction},
    {"quadderivatives", OnFunction},
    {"cudadeviceexport", OnFunction},
    {"cudakernel", OnFunction},
    {"cudahost", OnFunction},
    {"autopybindcuda", OnFunction},
    {"torchentrypoint", OnFunction},

    {"derivativemember", OnVariable, Takes::Anything},
    {"specializationconstant", OnVariable},
    {"vk_specialization_constant", OnVariable},
    {"vk_constant_id", OnVariable, Takes::Integers, 1, 1},
    {"vk_binding", OnVariable, Takes::Integers, 1, 2},
    {"vk_location", OnVariable | OnFunction, Takes::Integers, 1, 1},
    {"vk_index", OnVariable, Takes::Integers, 1, 1},
    {"vk_push_constant", OnVariable},
    {"push_constant", OnVariable},
    {"format", OnVariable, Takes::Strings, 1, 1},
    {"vk_image_format", OnVariable, Takes::Strings, 1, 1},

    {"anyvaluesize", OnType, Takes::Integers, 1, 1},
    {"flags", OnType},
    {"unscopedenum", OnType},
    {"sealed", OnType},
    {"open", OnType},
    {"pyexport", OnType, Takes::Strings, 1, 1},

    {"deprecated", OnDeclaration, Takes::Strings, 0, 1},
    {"require", OnDeclaration, Takes::Anything},
    {"allow", OnDeclaration, Takes::Anything},
    {"knownbuiltin", OnDeclaration, Takes::Anything},
    {"specialize", OnDeclaration, Takes::Anything},
};

/// The keywords that later stages read as attributes.
constexpr std::pair<Modifier, std::string_view> keywords[] = {
    {Modifier::Uniform, "uniform"},
    {Modifier::Ref, "ref"},
    {Modifier::NoInterpolation, "nointerpolation"},
    {Modifier::NoPerspective, "noperspective"},
    {Modifier::Centroid, "centroid"},
    {Modifier::Sample, "sample"},
};

struct AttributeMemory {
  std::unordered_map<const Decl*, std::vector<Attribute>> checked;
};

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::optional<Attribute::Argument> check_argument(Checker& c, const Form& form, const syntax::Attribute& attribute,
                                                  const syntax::Expr& source) {
  if (form.takes == Takes::Strings) {
    if (auto* literal = dyn_cast<syntax::StringLiteral>(&source)) return Attribute::Argument{.text = literal->value};
    c.error(source.location, "attribute-arguments", "[{}] takes a string in quotes", attribute.name.text);
    return std::nullopt;
  }
  const Type* term = require_constant(c, check_expr(c, source));
  if (term->has_error) return std::nullopt;
  if (std::string_view rule = range_missed(form.name, term->value); term->is(TypeKind::Integer) && !rule.empty()) {
    c.error(source.location, "attribute-arguments", "an argument of [{}] must be {}, not {}", attribute.name.text, rule,
            term->value);
    return std::nullopt;
  }
  return Attribute::Argument{.term = term};
}

/// A struct `FooAttribute` declares `[Foo]`.
bool is_user_attribute(Checker& c, std::string_view name) {
  return !lookup_name(c, fmt::format("{}Attribute", name)).empty() || !lookup_name(c, name).empty();
}

std::optional<Attribute> check_attribute(Checker& c, const syntax::Attribute& source, Place place) {
  Attribute attribute{.name = lower_case(source.name.text), .location = source.name.location};
  auto form =
      std::find_if(std::begin(forms), std::end(forms), [&](const Form& each) { return each.name == attribute.name; });
  if (form == std::end(forms)) {
    if (!attribute.name.starts_with("__") && !is_user_attribute(c, source.name.text)) {
      c.report(Severity::Warning, attribute.location, "unknown-attribute",
               fmt::format("[{}] means nothing to ombre, and is ignored", source.name.text));
    }
    return std::nullopt;
  }
  if (!(form->places & place)) {
    c.error(attribute.location, "misplaced-attribute", "[{}] cannot be used here", source.name.text);
    return std::nullopt;
  }
  if (form->takes == Takes::Anything) return attribute;
  if (source.arguments.size() < form->least || source.arguments.size() > form->most) {
    std::string range = form->least == form->most ? "" : fmt::format("{} to ", form->least);
    c.error(attribute.location, "attribute-arguments", "[{}] takes {}{} argument{}", source.name.text, range,
            form->most, form->most == 1 ? "" : "s");
    return std::nullopt;
  }
  for (const syntax::Expr* each : source.arguments) {
    std::optional<Attribute::Argument> argument = check_argument(c, *form, source, *each);
    if (!argument) return std::nullopt;
    attribute.arguments.push_back(*argument);
  }
  return attribute;
}

std::vector<Attribute> check_all(Checker& c, ArrayRef<syntax::Attribute> sources, Place place) {
  std::vector<Attribute> attributes;
  for (const syntax::Attribute& source : sources) {
    if (std::optional<Attribute> attribute = check_attribute(c, source, place)) attributes.push_back(*attribute);
  }
  return attributes;
}

const syntax::Semantics* semantics_of(const Decl& decl) {
  if (auto* variable = dyn_cast_or_null<syntax::VariableDecl>(decl.syntax)) return &variable->semantics;
  if (auto* parameter = dyn_cast_or_null<syntax::ParameterDecl>(decl.syntax)) return &parameter->semantics;
  if (auto* function = dyn_cast_or_null<syntax::FunctionDecl>(decl.syntax)) return &function->semantics;
  auto* buffer = dyn_cast_or_null<syntax::BufferDecl>(decl.syntax);
  return buffer ? &buffer->semantics : nullptr;
}

bool is_number(std::string_view text) {
  return !text.empty() && text.size() < 10 && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<Attribute> check_register(Checker& c, const syntax::Semantics& semantics) {
  auto [slot, space] = std::pair(lower_case(semantics.register_slot.text), lower_case(semantics.register_space.text));
  if (slot.empty() && space.empty()) return std::nullopt;
  if (!slot.empty() &&
      (std::string_view("btusc").find(slot.front()) == std::string_view::npos || !is_number(slot.substr(1)))) {
    c.error(semantics.register_slot.location, "invalid-register",
            "expected a register such as 'b0', 't1', 'u2' or 's3'");
    return std::nullopt;
  }
  Attribute attribute{
      "register", {{.text = slot}}, (slot.empty() ? semantics.register_space : semantics.register_slot).location};
  if (space.empty()) return attribute;
  if (!space.starts_with("space") || !is_number(space.substr(5))) {
    c.error(semantics.register_space.location, "invalid-register", "expected a space such as 'space1'");
    return std::nullopt;
  }
  attribute.arguments.push_back({.text = space});
  return attribute;
}

std::vector<Attribute> check_declaration(Checker& c, Decl& decl) {
  Enter enter(c, decl);
  Place place = isa<Function, Property>(decl) ? OnFunction : isa<Variable>(decl) ? OnVariable : OnType;
  std::vector<Attribute> attributes = check_all(c, decl.syntax->modifiers.attributes, place);
  for (auto [modifier, name] : keywords) {
    if (decl.has(modifier)) attributes.push_back({std::string(name), {}, decl.location});
  }
  if (const syntax::Semantics* semantics = semantics_of(decl)) {
    if (std::optional<Attribute> slot = check_register(c, *semantics)) attributes.push_back(*slot);
    if (!semantics->pack_offset.empty()) c.unsupported(semantics->pack_offset.location, "'packoffset'");
  }
  return attributes;
}

}  // namespace

std::string_view range_missed(std::string_view name, int64_t value) {
  if (name == "numthreads") return value >= 1 && value <= 65536 ? "" : "from 1 to 65536";
  if (name == "anyvaluesize") return value >= 0 && value <= 32767 ? "" : "from 0 to 32767";
  if (name == "wavesize") {
    return value >= 4 && value <= 128 && std::has_single_bit<uint64_t>(value) ? "" : "a power of two from 4 to 128";
  }
  return name.starts_with("vk_") && (value < 0 || value > INT32_MAX) ? "from 0 to 2147483647" : "";
}

std::vector<Attribute> check_statement_attributes(Checker& c, ArrayRef<syntax::Attribute> attributes) {
  return check_all(c, attributes, OnStatement);
}

const std::vector<Attribute>& attributes_of(Checker& c, Decl& decl) {
  auto [entry, is_new] = c.memory<AttributeMemory>().checked.try_emplace(&decl);
  std::vector<Attribute>& attributes = entry->second;
  if (is_new && decl.syntax) attributes = check_declaration(c, decl);
  return attributes;
}

std::vector<Function*> functions_marked(Checker& c, std::string_view attribute) {
  std::vector<Function*> marked;
  for (const Module& module : c.modules) {
    if (module.is_prelude) continue;
    for (Decl* decl : module.decls) {
      if (isa<Function>(decl) && decl->attribute(attribute)) marked.push_back(cast<Function>(decl));
    }
  }
  return marked;
}

syntax::Name semantic_of(const Decl& decl) {
  const syntax::Semantics* semantics = semantics_of(decl);
  return semantics ? semantics->semantic : syntax::Name();
}

}  // namespace ombre::check
