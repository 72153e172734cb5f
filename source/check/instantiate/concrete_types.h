#pragma once

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "check/checker.h"
#include "check/instantiate/build.h"
#include "check/substitution.h"

namespace ombre::check::instance {

/// For each interface, the types that the program stores in values of it, in the order in which they were met.
using Alternatives = std::map<const Type*, Arguments>;

/// Gives each type with no generic parameter its form in the typed tree.
///
/// An interface is a *union*: a struct of a tag and one field for each alternative. So is an associated type of an
/// interface, with the same tags.
class ConcreteTypes {
 public:
  ConcreteTypes(Checker& checker, typed::Program& program, Builder& builder, Alternatives& alternatives)
      : c_(checker), program_(program), builder_(builder), all_alternatives_(alternatives) {}

  const typed::Type* get(const Type* type);
  /// `payloads` has one type for each alternative.
  const typed::Type* union_of(const Type* interface, const std::vector<const typed::Type*>& payloads, std::string name);
  bool holds_union(const typed::Type* type) const { return holding_unions_.contains(type); }

  /// Strings exist only at compile time: each literal has a type of its own, to which variables are narrowed.
  const Type* string_type(const std::string& text);
  const std::string& text_of(const Type* string) const { return texts_.at(string); }

  /// These are fixed when first asked for.
  const Arguments& alternatives(const Type* interface);
  void add_alternative(const Type* interface, const Type* type);
  /// Whether an alternative came too late, so that the program must be instantiated again.
  bool is_stale() const { return is_stale_; }

  /// Finds the `Differential` of one more type, if any is left. Returns it with the type that it was made from, which
  /// is null for a union.
  std::pair<typed::Type*, const Type*> link_next_differential();

 private:
  const typed::Type* make(const Type* type);
  const typed::Type* make_numeric(const Type* type);
  const typed::Type* make_union(const Type* type);
  typed::Type* make_aggregate(const Type* type);
  void count_leaves(const typed::Type& type);
  void count_scalars(const typed::Type& type);
  void add_fields(const Type* type, typed::Type& result);
  void link_differential(const Type* source, typed::Type& type);
  void link_union(typed::Type& type);
  uint32_t size(const Type* term, int64_t least, int64_t most, std::string_view what);

  Checker& c_;
  typed::Program& program_;
  Builder& builder_;
  Alternatives& all_alternatives_;
  Alternatives fixed_alternatives_;
  bool is_stale_ = false;
  /// Null while a type is being made.
  std::map<const Type*, const typed::Type*> made_;
  std::map<std::pair<const Type*, std::vector<const typed::Type*>>, const typed::Type*> unions_;
  std::map<const typed::Type*, const Type*> union_interfaces_;
  std::set<const typed::Type*> holding_unions_;
  std::map<const typed::Type*, size_t> leaf_counts_;
  std::map<const typed::Type*, uint64_t> scalar_counts_;
  std::map<std::string, const Type*> string_types_;
  std::map<const Type*, std::string> texts_;
  std::deque<std::pair<typed::Type*, const Type*>> unlinked_;
};

/// The interface that `I`, `I.A` or `I.A.B` starts with; null for other types.
const Type* root_interface(const Type* type);
/// Such a type, with `root` in place of its interface.
const Type* with_root(Checker& c, const Type* type, const Type* root);

/// Reports an error and stops.
[[noreturn]] void refuse(Checker& c, Location location, std::string_view code, std::string message,
                         std::string fix = {});

typed::Annotations annotations(Checker& c, const std::vector<Attribute>& attributes, Substitution substitution);
/// Adds "row_major" or "column_major", unless that is the default.
void annotate_layout(Checker& c, MatrixOrder order, typed::Annotations& annotations);
typed::Annotations annotations_of(Checker& c, Decl& decl, Substitution substitution);

}  // namespace ombre::check::instance
