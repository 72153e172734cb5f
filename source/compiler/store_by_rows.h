#pragma once

#include <vector>

#include "compiler/host_interface.h"

namespace ombre {

/// Makes the memory of each of `inputs`, and that of its derivative, hold its matrices row by row, whatever layout the
/// source gives them. A host can then pass an array whose last axes are rows and columns where it lies.
///
/// It replaces the globals, in `slots` too. Requires: Form::StaticMemory.
void store_by_rows(ir::Module& module, std::vector<Slot>& slots, const std::vector<uint32_t>& inputs);

}  // namespace ombre
