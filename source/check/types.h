// Types as the checker sees them, generic ones included.
//
// A compile-time integer is a Type too, so that `vector<T, N + 1>` is one tree and substitution is one walk.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/scalar_kind.h"

namespace ombre::check {

struct Decl;
struct Type;

/// Values for generic parameters, outermost declaration first; or the parts of a type.
using Arguments = std::vector<const Type*>;

enum class TypeKind : uint8_t {
  Error,    ///< Of something whose fault has been reported. It fits everywhere, so that errors do not cascade.
  Pending,  ///< Of `none` and an initializer list, which take their type from where they are used.
  Void,
  String,
  Scalar,
  Vector,       ///< (element, length)
  Matrix,       ///< (element, rows, columns), and perhaps a `MatrixOrder` in `value`.
  Array,        ///< (element, length), or (element) if it is unsized.
  Tuple,        ///< (elements...)
  Struct,       ///< `decl` with its generic arguments, as are the next two.
  Enum,         //
  Interface,    ///< Its arguments leave out `This`.
  Conjunction,  ///< (interfaces...)
  Parameter,    ///< A generic type or value parameter, `This`, or the type inside an interface-typed value.
  Associated,   ///< The associated type `decl`: (the interface's arguments..., This).
  Like,         ///< (shape, element): a scalar, vector or matrix like the first, made of the second.
  Element,      ///< (shape): its scalar type.
  Pack,         ///< (elements...)
  Expand,       ///< (pattern, pack): the pattern once for each element of the pack.
  Each,         ///< (pack): the current element, inside an Expand.
  Integer,      ///< `value`. This and the rest are values.
  Operation,    ///< (operands...) of the typed::Operator in `value`.
  Wrap,         ///< (integer), converted to `scalar`.
  Constant,     ///< The `static const` requirement `decl`, with arguments as for Associated.
  SizeOf,       ///< (type), by the LayoutRule in `value`.
  AlignOf,      ///< Likewise.
  CountOf,      ///< (pack)
  Is,           ///< (type, type or interface)
};

/// Interned by `TypeTable`, so equal types have one address.
struct Type {
  TypeKind kind = TypeKind::Error;
  Arguments arguments;
  Decl* decl = nullptr;
  int64_t value = 0;
  ScalarKind scalar = ScalarKind::Bool;

  // The table derives the rest.
  bool is_generic = false;
  bool has_opened = false;
  bool has_error = false;
  /// The number of nodes, were the type written out.
  uint32_t weight = 1;
  uint32_t depth = 1;

  bool is(TypeKind other) const { return kind == other; }
  bool is_scalar(ScalarKind other) const { return is(TypeKind::Scalar) && scalar == other; }
  /// A `bool` or an integer.
  bool is_integral() const { return is(TypeKind::Scalar) && !is_float(scalar); }
  bool is_vector_or_matrix() const { return is(TypeKind::Vector) || is(TypeKind::Matrix); }
  bool is_unsized_array() const { return is(TypeKind::Array) && arguments.size() == 1; }
  bool is_interface() const { return is(TypeKind::Interface) || is(TypeKind::Conjunction); }
  /// Stands for a type that only an instance knows.
  bool is_abstract() const { return kind >= TypeKind::Parameter && kind <= TypeKind::Each && kind != TypeKind::Pack; }
  /// Stands for any number of types or values.
  bool is_pack() const;
  /// Is a compile-time integer, or a pack of them.
  bool is_value() const;

  const Type* element() const { return arguments[0]; }
  const Type* length() const { return arguments[1]; }
};

/// Makes and owns types. It does not simplify them: for that, see `make_type` in substitution.h.
class TypeTable {
 public:
  const Type* get(Type type);

  const Type* error() { return get({TypeKind::Error}); }
  const Type* pending() { return get({TypeKind::Pending}); }
  const Type* void_type() { return get({TypeKind::Void}); }
  const Type* string() { return get({TypeKind::String}); }
  const Type* scalar(ScalarKind kind) { return get({.kind = TypeKind::Scalar, .scalar = kind}); }
  const Type* boolean() { return scalar(ScalarKind::Bool); }
  const Type* i32() { return scalar(ScalarKind::I32); }
  const Type* integer(int64_t value) { return get({.kind = TypeKind::Integer, .value = value}); }
  const Type* vector(const Type* element, const Type* length) { return get({TypeKind::Vector, {element, length}}); }
  /// What an index into an array, a vector or a matrix gives.
  const Type* indexed(const Type* whole) {
    return whole->is(TypeKind::Matrix) ? vector(whole->element(), whole->arguments[2]) : whole->element();
  }

 private:
  struct Hash {
    size_t operator()(const Type& type) const;
  };
  struct Equal {
    bool operator()(const Type& a, const Type& b) const;
  };
  std::unordered_set<Type, Hash, Equal> interned_;
};

/// A scalar, vector or matrix type that has a name of its own, such as `float3x4`; else null.
const Type* numeric_type_named(TypeTable& types, std::string_view name);

/// The interfaces of `A & B`; any other type alone.
inline Arguments conjuncts(const Type* type) {
  return type->is(TypeKind::Conjunction) ? type->arguments : Arguments{type};
}

/// As the user would write it.
std::string to_string(const Type* type);
/// Separated by commas.
std::string to_string(const Arguments& types);

/// The first node of `type`, outermost first, that `is_wanted` accepts; else null.
template <class Predicate>
const Type* find_part(const Type* type, const Predicate& is_wanted) {
  if (is_wanted(type)) return type;
  for (const Type* argument : type->arguments) {
    if (const Type* found = find_part(argument, is_wanted)) return found;
  }
  return nullptr;
}

}  // namespace ombre::check
