#pragma once

#include "ir/module.h"

namespace ombre {

/// Replaces each struct value with its leaves, so that later passes follow every field on its own: an unused field
/// costs nothing, and an array inside a struct can be updated in place.
///
///   {position: 3 x f32, weights: [8 x f32]}   =>   3 x f32, [8 x f32]
///   [4 x {mass: f32, id: i32}]                =>   [4 x f32], [4 x i32]
///
/// Globals keep their types, and are read and written leaf by leaf. Empty structs and arrays have no leaves.
///
/// Requires: Form::Values.
/// Ensures:  Form::Flat.
bool split_structs(ir::Module& module);

}  // namespace ombre
