#include "check/generic_types.h"

#include <llvm/ADT/STLExtras.h>

#include <optional>

#include "check/conformance.h"
#include "check/inference.h"
#include "check/matrix_layouts.h"
#include "check/substitution.h"

namespace ombre::check {
namespace {

struct BuiltinGeneric {
  std::string_view name;
  TypeKind kind;
  /// It takes that many types, and then that many sizes. A tuple takes any number of types.
  size_t type_count;
  size_t size_count;
};

constexpr BuiltinGeneric builtin_generics[] = {
    {"vector", TypeKind::Vector, 1, 1}, {"matrix", TypeKind::Matrix, 1, 2}, {"Array", TypeKind::Array, 1, 1},
    {"Tuple", TypeKind::Tuple, 0, 0},   {"__Like", TypeKind::Like, 2, 0},   {"__Element", TypeKind::Element, 1, 0},
};

const BuiltinGeneric* find_builtin_generic(std::string_view name) {
  const BuiltinGeneric* found =
      llvm::find_if(builtin_generics, [&](const BuiltinGeneric& row) { return row.name == name; });
  return found == std::end(builtin_generics) ? nullptr : found;
}

bool takes_arguments(const BuiltinGeneric& generic, const Arguments& arguments) {
  size_t type_count = generic.kind == TypeKind::Tuple ? arguments.size() : generic.type_count;
  bool fits = arguments.size() == type_count + generic.size_count;
  for (size_t i = 0; i < arguments.size(); ++i) fits &= arguments[i]->is_value() == (i >= type_count);
  return fits;
}

const Type* vector_or_matrix(Checker& c, const BuiltinGeneric& generic, const Arguments& arguments, Location location) {
  auto is_bad_size = [](const Type* size) {
    return size->is(TypeKind::Integer) && (size->value < 1 || size->value > 4);
  };
  bool may_be_tall = generic.kind == TypeKind::Matrix && arguments[1]->value > 4;
  if (llvm::any_of(llvm::drop_begin(arguments, may_be_tall ? 2 : 1), is_bad_size)) {
    c.error(location, "invalid-size", "each size of a {} must be from 1 to 4", generic.name);
    return c.types.error();
  }
  const Type* element = arguments[0];
  if (generic.kind == TypeKind::Vector && element->is(TypeKind::Struct) && conforms(c, element, "__NarrowFloat")) {
    return c.known_type("__NarrowVector", arguments);
  }
  if (element->is(TypeKind::Scalar) || element->is_abstract()) return make_type(c, {generic.kind, arguments});
  c.error(location, "generic-arguments", "the elements of a {} must be scalars, not '{}'", generic.name,
          to_string(element));
  return c.types.error();
}

}  // namespace

bool is_builtin_generic(std::string_view name) { return find_builtin_generic(name) != nullptr; }

const Type* apply_builtin_generic(Checker& c, std::string_view name, Arguments arguments, Location location) {
  if (llvm::any_of(arguments, [](const Type* type) { return type->has_error; })) return c.types.error();
  const BuiltinGeneric& generic = *find_builtin_generic(name);
  bool is_shaped = generic.kind == TypeKind::Vector || generic.kind == TypeKind::Matrix;
  // A matrix's fourth argument is its layout. The defaults are `float` and 4.
  if (generic.kind == TypeKind::Matrix && arguments.size() == 4) {
    const Type* order = arguments.back();
    arguments.pop_back();
    const bool is_given = order->is(TypeKind::Integer) && (order->value == 1 || order->value == 2);
    return with_matrix_order(c, apply_builtin_generic(c, name, arguments, location),
                             static_cast<MatrixOrder>(is_given ? order->value : 0));
  }
  if (is_shaped && arguments.empty()) arguments.push_back(c.types.scalar(ScalarKind::F32));
  if (is_shaped && arguments.size() <= generic.size_count) arguments.resize(1 + generic.size_count, c.types.integer(4));
  if (!takes_arguments(generic, arguments)) {
    c.error(location, "generic-arguments", "'{}' cannot take the arguments <{}>", name, to_string(arguments));
    return c.types.error();
  }
  if (generic.kind == TypeKind::Array) return array_type(c, arguments[0], arguments[1], location);
  return is_shaped ? vector_or_matrix(c, generic, arguments, location) : make_type(c, {generic.kind, arguments});
}

const Type* apply_generic_type(Checker& c, Member member, Arguments written, Location location) {
  // The access, address space and layout of a pointer change nothing in a valid program.
  if (member.decl == c.known("Ptr") && written.size() > 1) written.resize(1);
  std::optional<std::string> problem = add_written_arguments(c, *member.decl, written, member.arguments);
  if (!problem) {
    Solver solver(c, *member.decl, member.arguments);
    if (std::optional<Arguments> solution = solver.solve()) {
      member.arguments = *solution;
      return type_named(c, member);
    }
    problem = solver.failure();
  }
  c.error(location, "generic-arguments", "cannot use '{}': {}", member.decl->name, *problem);
  return c.types.error();
}

const Type* array_type(Checker& c, const Type* element, const Type* length, Location location) {
  if (element->is(TypeKind::Void) || (length && length->is(TypeKind::Integer) && length->value < 0)) {
    c.error(location, "invalid-array", "{}",
            element->is(TypeKind::Void) ? "an array cannot hold 'void'" : "an array's length cannot be negative");
    return c.types.error();
  }
  if (element->is_unsized_array()) {
    c.error(location, "invalid-array", "only the outermost length of an array may be left out");
    return c.types.error();
  }
  return make_type(c, {TypeKind::Array, length ? Arguments{element, length} : Arguments{element}});
}

}  // namespace ombre::check
