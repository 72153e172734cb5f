#pragma once

#include "runtime/interpreter/invocation.h"

namespace ombre::runtime::interpreter {

/// Carries out the wave op at which all of `lanes` wait. They are the active lanes of one wave, in order.
void run_wave_op(ir::ArrayRef<Invocation*> lanes);

}  // namespace ombre::runtime::interpreter
