#include "check/decls.h"

#include <algorithm>
#include <cctype>

namespace ombre::check {

bool is_same_word(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

const syntax::Attribute* Decl::attribute(std::string_view attribute_name) const {
  // Only the prelude can declare an intrinsic.
  if (attribute_name.starts_with("__intrinsic_") && !is_in_prelude()) return nullptr;
  if (!syntax) return nullptr;
  for (const syntax::Attribute& candidate : syntax->modifiers.attributes) {
    if (is_same_word(candidate.name.text, attribute_name)) return &candidate;
  }
  return nullptr;
}

bool Decl::is_requirement() const {
  if (!parent || isa<GenericParameter>(this)) return false;
  return isa<Property>(parent) ? parent->is_requirement() : parent->kind == DeclKind::Interface;
}

std::string qualified_name(const Decl& decl) {
  const Decl* parent = decl.parent;
  if (!parent || parent->name.empty() || isa<Function>(parent)) return std::string(decl.name);
  return qualified_name(*parent) + "." + std::string(decl.name);
}

Arguments identity_arguments(const Decl& decl) {
  Arguments arguments;
  for (const GenericParameter* parameter : decl.generics) arguments.push_back(parameter->type);
  return arguments;
}

TypeDecl* enclosing_type(Decl* decl) {
  for (; decl; decl = decl->parent) {
    if (auto* type = dyn_cast<TypeDecl>(decl); type && !type->is_closure) return type;
  }
  return nullptr;
}

}  // namespace ombre::check
