#include "passes/guard_loop.h"

#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

void guard_loop(Loop loop, Value* condition) {
  Instruction& guarded = loop.instruction();
  Instruction& guard = Builder::before(guarded).branch(condition, types_of(guarded.results()));
  for (auto [result, outside] : llvm::zip(guarded.results(), guard.results())) redirect(result, outside);
  guarded.move_to_end(guard.region(0));
  Builder(guard.region(0), guarded.location).yield(guarded.results());
  Builder(guard.region(1), guarded.location).yield(concat({guarded.module().i32(0)}, guarded.operands(1)));
}

}  // namespace ombre
