// Scalars, vectors and matrices, and the generic types that are known to be one of those.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "check/checker.h"

namespace ombre::check {

/// The scalar type that `type` is made of; null if it is not a scalar, a vector or a matrix.
const Type* element_type(Checker& c, const Type* type);
/// A type of the same shape as `shape`, made of `element`.
const Type* with_element(Checker& c, const Type* shape, const Type* element);
bool is_scalar(Checker& c, const Type* type);
bool has_same_shape(Checker& c, const Type* a, const Type* b);
/// The number of scalars; none if it is generic.
std::optional<int64_t> scalar_count(Checker& c, const Type* type);

/// How much an implicit conversion counts against an overload.
namespace cost {
constexpr int broadcast = 2;
constexpr int broadcast_to_matrix = 10;
constexpr int dereference = 10;
constexpr int literal_fits = 23;
constexpr int unsize = 30;
constexpr int erase = 50;
constexpr int promotion = 150;
constexpr int integer_to_float = 400;
constexpr int constructor = 500;
constexpr int write_back = 800;
constexpr int lossy = 900;
}  // namespace cost

int scalar_conversion_cost(ScalarKind from, ScalarKind to);

/// The numeric type that all of `types` convert to most cheaply, among those whose element `allows`; null if none.
const Type* common_numeric_type(Checker& c, const Arguments& types,
                                llvm::function_ref<bool(const Type*)> allows = nullptr);

}  // namespace ombre::check
