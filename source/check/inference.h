// Finds and checks the generic arguments of a declaration.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// Appends the arguments written in `<...>` to `arguments`, which holds the inherited ones. Returns what is wrong with
/// them, if anything. Parameters that they do not reach are left for a `Solver`.
std::optional<std::string> add_written_arguments(Checker& c, Decl& decl, const Arguments& written,
                                                 Arguments& arguments);

/// Solves for the generic parameters of `decl` that come after the `known` ones.
class Solver {
 public:
  Solver(Checker& c, Decl& decl, Arguments known);

  /// `pattern`, which may mention the parameters, must become exactly `type`.
  void unify(const Type* pattern, const Type* type) { match(pattern, type, Strength::Exact); }
  /// A `type` must convert to `pattern`.
  void add_argument(const Type* pattern, const Type* type) { match(pattern, type, Strength::Convertible); }

  /// All the arguments, if they can be found and meet the constraints.
  std::optional<Arguments> solve();
  /// Why `solve` gave nothing.
  const std::string& failure() const { return failure_; }

 private:
  enum class Strength : uint8_t { Exact, Convertible, ShapeOnly, Fallback };
  struct Bound {
    const Type* type;
    Strength strength;
  };

  void match(const Type* pattern, const Type* type, Strength strength);
  void match_sequence(const Arguments& patterns, const Arguments& types, Strength strength);
  void match_expansion(const Type* pattern, const Type* type, Strength strength);
  void match_interface(const Type* pattern, const Type* type);
  const GenericParameter* unknown(const Type* pattern) const;
  const Type* join(const GenericParameter& parameter);
  bool settle();
  bool meets_constraints();
  std::optional<std::string> violation(const Constraint& constraint, const Type* subject, const Type* bound);

  Checker& c_;
  Decl& decl_;
  size_t first_unknown_;
  Arguments solution_;
  std::vector<std::vector<Bound>> bounds_;
  std::vector<Constraint> constraints_;
  std::string failure_;
};

}  // namespace ombre::check
