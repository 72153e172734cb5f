#include "check/types.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "check/decls.h"

namespace ombre::check {
namespace {

struct ScalarName {
  std::string_view name;
  ScalarKind kind;
};

// The first name of each kind is the one that messages use.
constexpr ScalarName scalar_names[] = {
    {"bool", ScalarKind::Bool},     {"int", ScalarKind::I32},       {"uint", ScalarKind::U32},
    {"float", ScalarKind::F32},     {"half", ScalarKind::F16},      {"double", ScalarKind::F64},
    {"int8_t", ScalarKind::I8},     {"int16_t", ScalarKind::I16},   {"int32_t", ScalarKind::I32},
    {"int64_t", ScalarKind::I64},   {"uint8_t", ScalarKind::U8},    {"uint16_t", ScalarKind::U16},
    {"uint32_t", ScalarKind::U32},  {"uint64_t", ScalarKind::U64},  {"float16_t", ScalarKind::F16},
    {"float32_t", ScalarKind::F32}, {"float64_t", ScalarKind::F64}, {"intptr_t", ScalarKind::I64},
    {"uintptr_t", ScalarKind::U64}, {"size_t", ScalarKind::U64},    {"usize_t", ScalarKind::U64},
    {"ssize_t", ScalarKind::I64},   {"dword", ScalarKind::U32},     {"min16float", ScalarKind::F16},
    {"min16int", ScalarKind::I16},  {"min16uint", ScalarKind::U16},
};

std::string_view name_of(ScalarKind kind) {
  return std::find_if(std::begin(scalar_names), std::end(scalar_names), [&](auto& row) { return row.kind == kind; })
      ->name;
}

std::string nominal_name(const Type* type) {
  std::string name = qualified_name(*type->decl);
  Arguments shown = type->arguments;
  if (!shown.empty() && shown.back()->decl && shown.back()->decl->name == "DefaultDataLayout") shown.pop_back();
  return shown.empty() ? name : fmt::format("{}<{}>", name, to_string(shown));
}

std::string shaped_name(const Type* type) {
  const Arguments& parts = type->arguments;
  if (type->is_generic || !parts[0]->is(TypeKind::Scalar)) {
    return fmt::format("{}<{}>", type->is(TypeKind::Vector) ? "vector" : "matrix", to_string(parts));
  }
  std::string name = to_string(parts[0]) + to_string(parts[1]);
  return type->is(TypeKind::Vector) ? name : name + "x" + to_string(parts[2]);
}

std::string operation_name(const Type* type) {
  constexpr std::string_view symbols[] = {"+",  "-",  "*",  "/",  "%", "-",  "&", "|",  "^", "~",
                                          "<<", ">>", "==", "!=", "<", "<=", ">", ">=", "?"};
  const Arguments& operands = type->arguments;
  std::string_view symbol = symbols[type->value];
  if (operands.size() == 1) return fmt::format("{}{}", symbol, to_string(operands[0]));
  std::string text = fmt::format("{} {} {}", to_string(operands[0]), symbol, to_string(operands[1]));
  return "(" + (operands.size() == 3 ? text + " : " + to_string(operands[2]) : text) + ")";
}

}  // namespace

bool Type::is_pack() const {
  if (is(TypeKind::Parameter)) return llvm::cast<GenericParameter>(decl)->is_pack;
  return is(TypeKind::Pack) || is(TypeKind::Expand);
}

bool Type::is_value() const {
  if (is(TypeKind::Parameter)) return llvm::cast<GenericParameter>(decl)->is_value;
  if (is_pack() || is(TypeKind::Each)) return !arguments.empty() && arguments[0]->is_value();
  return kind >= TypeKind::Integer;
}

size_t TypeTable::Hash::operator()(const Type& type) const {
  size_t hash = static_cast<size_t>(type.kind) * 16 + static_cast<size_t>(type.scalar);
  auto mix = [&](size_t more) { hash = hash * 1000003 ^ more; };
  mix(static_cast<size_t>(type.value));
  mix(std::hash<const void*>()(type.decl));
  for (const Type* argument : type.arguments) mix(std::hash<const void*>()(argument));
  return hash;
}

bool TypeTable::Equal::operator()(const Type& a, const Type& b) const {
  return a.kind == b.kind && a.scalar == b.scalar && a.value == b.value && a.decl == b.decl &&
         a.arguments == b.arguments;
}

const Type* TypeTable::get(Type type) {
  if (auto found = interned_.find(type); found != interned_.end()) return &*found;
  bool is_parameter = type.is(TypeKind::Parameter);
  type.is_generic = is_parameter || type.is(TypeKind::Each);
  type.has_opened = is_parameter && llvm::cast<GenericParameter>(type.decl)->opened_from != nullptr;
  type.has_error = type.is(TypeKind::Error);
  type.weight = type.depth = 1;
  for (const Type* argument : type.arguments) {
    type.is_generic |= argument->is_generic;
    type.has_opened |= argument->has_opened;
    type.has_error |= argument->has_error;
    type.weight += argument->weight;
    type.depth = std::max(type.depth, argument->depth + 1);
  }
  return &*interned_.insert(std::move(type)).first;
}

const Type* numeric_type_named(TypeTable& types, std::string_view name) {
  auto is_size = [](char digit) { return digit >= '1' && digit <= '4'; };
  for (const ScalarName& row : scalar_names) {
    if (!name.starts_with(row.name)) continue;
    std::string_view size = name.substr(row.name.size());
    if (size.empty()) return types.scalar(row.kind);
    if (!is_size(size[0])) continue;
    Arguments parts = {types.scalar(row.kind), types.integer(size[0] - '0')};
    if (size.size() == 1) return types.get({TypeKind::Vector, parts});
    if (size.size() != 3 || size[1] != 'x' || !is_size(size[2])) continue;
    parts.push_back(types.integer(size[2] - '0'));
    return types.get({TypeKind::Matrix, parts});
  }
  return nullptr;
}

std::string to_string(const Type* type) {
  const Arguments& parts = type->arguments;
  switch (type->kind) {
    case TypeKind::Error: return "?";
    case TypeKind::Pending: return "{...}";
    case TypeKind::Void: return "void";
    case TypeKind::String: return "String";
    case TypeKind::Scalar: return std::string(name_of(type->scalar));
    case TypeKind::Vector: return shaped_name(type);
    case TypeKind::Matrix: {
      constexpr const char* layouts[] = {"", "row_major ", "column_major "};
      return layouts[type->value] + shaped_name(type);
    }
    case TypeKind::Array:
      return fmt::format("{}[{}]", to_string(parts[0]), parts.size() > 1 ? to_string(parts[1]) : "");
    case TypeKind::Tuple: return fmt::format("Tuple<{}>", to_string(parts));
    case TypeKind::Struct:
    case TypeKind::Enum:
    case TypeKind::Interface: return nominal_name(type);
    case TypeKind::Conjunction: return to_string(parts[0]) + " & " + to_string(parts[1]);
    case TypeKind::Parameter:
      return type->has_opened ? to_string(llvm::cast<GenericParameter>(type->decl)->bound) + ".This"
                              : std::string(type->decl->name);
    case TypeKind::Associated:
    case TypeKind::Constant: return fmt::format("{}.{}", to_string(parts.back()), type->decl->name);
    case TypeKind::Like: return fmt::format("__Like<{}>", to_string(parts));
    case TypeKind::Element: return fmt::format("__Element<{}>", to_string(parts));
    case TypeKind::Pack: return to_string(parts);
    case TypeKind::Expand: return "expand " + to_string(parts[0]);
    case TypeKind::Each: return "each " + to_string(parts[0]);
    case TypeKind::Integer: return std::to_string(type->value);
    case TypeKind::Operation: return operation_name(type);
    case TypeKind::Wrap: return fmt::format("{}({})", name_of(type->scalar), to_string(parts));
    case TypeKind::SizeOf: return fmt::format("sizeof({})", to_string(parts));
    case TypeKind::AlignOf: return fmt::format("alignof({})", to_string(parts));
    case TypeKind::CountOf: return fmt::format("countof({})", to_string(parts));
    case TypeKind::Is: return to_string(parts[0]) + " is " + to_string(parts[1]);
  }
  return {};
}

std::string to_string(const Arguments& types) {
  std::string text;
  for (const Type* type : types) text += (text.empty() ? "" : ", ") + to_string(type);
  return text;
}

}  // namespace ombre::check
