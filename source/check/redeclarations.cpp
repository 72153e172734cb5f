#include "check/redeclarations.h"

#include <llvm/ADT/STLExtras.h>

#include <unordered_set>

#include "check/overloads.h"
#include "check/signatures.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

using syntax::Modifier;

struct RedeclarationMemory {
  std::unordered_set<const Decl*> linked;
};

ArrayRef<Decl*> namesakes(Decl& decl) {
  auto* space = dyn_cast<Namespace>(decl.parent);
  auto* type = dyn_cast<TypeDecl>(decl.parent);
  if (!space && !type) return {};
  const NameTable& names = space ? space->members : type->member_names;
  auto found = names.find(decl.name);
  if (found == names.end() || !llvm::is_contained(found->second, &decl)) return {};
  return found->second;
}

/// One is the default that the other replaces at link time.
bool is_link_time_pair(const Decl& a, const Decl& b) {
  return (a.has(Modifier::Extern) && b.has(Modifier::Export)) || (a.has(Modifier::Export) && b.has(Modifier::Extern));
}

bool is_subscript(const Decl& decl) {
  return isa<Property>(decl) && cast<syntax::PropertyDecl>(decl.syntax)->is_subscript;
}

/// A call sees whichever declaration it finds, so what one says of the parameters and the result must hold for both.
void share_modifiers(Function& a, Function& b) {
  auto share = [](Variable& ours, Variable& theirs) {
    ours.is_no_diff = theirs.is_no_diff = ours.is_no_diff || theirs.is_no_diff;
    if (ours.direction != theirs.direction) ours.direction = theirs.direction = Direction::InOut;
  };
  for (auto [ours, theirs] : llvm::zip(a.parameters, b.parameters)) share(*ours, *theirs);
  if (a.self && b.self) share(*a.self, *b.self);
  a.is_result_no_diff = b.is_result_no_diff = a.is_result_no_diff || b.is_result_no_diff;
}

void link_functions(Checker& c, Function& earlier, Function& later) {
  bool are_both_defined = earlier.has_body() && later.has_body() && !is_link_time_pair(earlier, later);
  if (are_both_defined && earlier.module != later.module) return;
  if (!has_same_signature(c, earlier, later)) return;
  Arguments arguments = identity_arguments(later);
  const Type* result = substitute(c, earlier.result, {earlier, arguments});
  if (result != later.result && !result->has_error && !later.result->has_error) {
    if (earlier.module != later.module) return;
    c.error(later.location, "redeclaration", "'{}' was declared to return '{}', not '{}'", later.name,
            to_string(result), to_string(later.result))
        .note(earlier.location, "the first declaration");
  } else if (are_both_defined) {
    c.error(later.location, "redeclaration", "'{}' already has a body", later.name)
        .note(earlier.location, "the first definition");
  } else {
    earlier.redeclarations.push_back(&later);
    later.redeclarations.push_back(&earlier);
    share_modifiers(earlier, later);
  }
}

}  // namespace

void link_redeclarations(Checker& c, Decl& decl) {
  if (!c.memory<RedeclarationMemory>().linked.insert(&decl).second) return;
  for (Decl* earlier : namesakes(decl)) {
    if (earlier == &decl) break;
    if (earlier->is_in_prelude() || earlier->parent != decl.parent || (is_subscript(*earlier) && is_subscript(decl)))
      continue;
    if (isa<Function>(earlier) && isa<Function>(decl)) {
      link_functions(c, *cast<Function>(earlier), cast<Function>(decl));
    } else if (earlier->module == decl.module && !is_link_time_pair(*earlier, decl)) {
      c.error(decl.location, "redeclaration", "'{}' is already declared here", decl.name)
          .note(earlier->location, "the first declaration");
      break;
    }
  }
  if (auto* type = dyn_cast<TypeDecl>(&decl)) {
    for (Decl* member : type->members) link_redeclarations(c, *member);
  }
}

}  // namespace ombre::check
