#include "check/suggestions.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace ombre::check {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      size_t replaced = diagonal + (std::tolower(letter) != std::tolower(static_cast<unsigned char>(b[j])));
      diagonal = std::exchange(row[j + 1], std::min({replaced, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

void suggest(Diagnostic& error, ArrayRef<const NameTable*> tables, std::string_view name) {
  if (name.size() < 3 || name.size() > 100) return;
  std::pair<size_t, std::string_view> best(name.size() < 6 ? 2 : 3, {});
  for (const NameTable* table : tables) {
    for (const auto& [other, decls] : *table) {
      if (decls.empty() || other == name || other.starts_with("__") || other.size() > name.size() + 2) continue;
      best = std::min(best, {edit_distance(name, other), other});
    }
  }
  if (!best.second.empty()) error.help(fmt::format("did you mean '{}'?", best.second));
}

}  // namespace

void suggest_name(Checker& c, Diagnostic& error, std::string_view name) {
  std::vector<const NameTable*> tables;
  for (Scope* scope = c.context.scope; scope; scope = scope->parent) {
    tables.push_back(&scope->names);
    if (auto* space = dyn_cast_or_null<Namespace>(scope->owner)) tables.push_back(&space->members);
    if (auto* type = dyn_cast_or_null<TypeDecl>(scope->owner)) tables.push_back(&type->member_names);
  }
  suggest(error, tables, name);
}

void suggest_member(Diagnostic& error, const Type* type, std::string_view name) {
  if (type->is(TypeKind::Parameter) && cast<GenericParameter>(type->decl)->bound) {
    type = cast<GenericParameter>(type->decl)->bound;
  }
  if (auto* decl = dyn_cast_or_null<TypeDecl>(type->decl)) suggest(error, {&decl->member_names}, name);
}

}  // namespace ombre::check
