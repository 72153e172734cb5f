#include "check/dynamic_interfaces.h"

#include "check/derivative_rules.h"
#include "check/signatures.h"

namespace ombre::check {
namespace {

bool is_dynamic(const Decl& interface) { return interface.has(syntax::Modifier::Dyn); }

void check_interface(Checker& c, TypeDecl& interface) {
  auto forbid = [&](bool is_present, Location location, std::string_view what) {
    if (is_present) c.error(location, "dyn-interface", "the 'dyn' interface '{}' cannot have {}", interface.name, what);
  };
  forbid(!interface.own_generics().empty(), interface.location, "generic parameters");
  for (const TypeDecl::Base& base : interface.bases) {
    forbid(!is_dynamic(*base.interface->decl), base.location, "a base that is not 'dyn'");
  }
  for (Decl* member : interface.members) {
    forbid(isa<AssociatedType>(member), member->location, "an associated type");
    auto* method = dyn_cast<Function>(member);
    if (!method) continue;
    forbid(!method->own_generics().empty(), method->location, "a generic method");
    forbid(method->attribute("mutating"), method->location, "a [mutating] method");
    forbid(has_differentiable_attribute(*method), method->location, "a differentiable method");
  }
}

void check_conformer(Checker& c, TypeDecl& decl, const TypeDecl::Base& base) {
  auto forbid = [&](bool is_present, Location location, std::string_view what) {
    if (!is_present) return;
    c.error(location, "dyn-interface", "{} cannot conform to the 'dyn' interface '{}'", what,
            to_string(base.interface));
  };
  forbid(decl.kind == DeclKind::Extension, base.location, "an extension");
  forbid(!decl.own_generics().empty(), base.location, "a generic type");
  for (Variable* field : decl.fields) {
    auto is_not_plain = [](const Type* part) {
      return part->is_unsized_array() || is_handle(part) || (part->decl && part->decl->attribute("__NonCopyableType"));
    };
    forbid(find_part(type_of(c, *field), is_not_plain), field->location, "a type with a field that is not plain data");
  }
}

}  // namespace

void check_dynamic_interface_rules(Checker& c, TypeDecl& decl) {
  if (decl.module->language_version < 2026) return;
  if (decl.kind == DeclKind::Interface) {
    if (is_dynamic(decl)) check_interface(c, decl);
    return;
  }
  for (const TypeDecl::Base& base : decl.bases) {
    if (is_dynamic(*base.interface->decl)) check_conformer(c, decl, base);
  }
}

}  // namespace ombre::check
