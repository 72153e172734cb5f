// Arithmetic on scalars, vectors and matrices alike. The IR's ops stop at vectors, so a matrix goes row by row.
#pragma once

#include "ir/builder.h"

namespace ombre::lower {

/// Folds an op on constants, so that the initializer of a table comes out as one constant.
ir::Value* apply_elementwise(ir::Builder& builder, ir::Op op, const ir::Type* result,
                             ir::ArrayRef<ir::Value*> operands);
ir::Value* convert(ir::Builder& builder, ir::Value* value, const ir::Type* to);
ir::Value* broadcast(ir::Builder& builder, const ir::Type* type, ir::Value* scalar);

/// The unsigned integer of that many bytes.
ScalarKind unsigned_kind(uint32_t size);

/// Every scalar inside a value of any type, in order.
void append_scalars(ir::Builder& builder, ir::Value* value, ir::Values& scalars);
/// The reverse: takes as many scalars from the front as `type` holds.
ir::Value* take_scalars(ir::Builder& builder, const ir::Type* type, ir::ArrayRef<ir::Value*>& scalars);

/// The path to a scalar of a vector or a matrix, counting row by row.
ir::Values component_path(ir::Module& module, const ir::Type* type, uint32_t component);

}  // namespace ombre::lower
