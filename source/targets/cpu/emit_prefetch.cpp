#include "targets/cpu/emit_prefetch.h"

#include "analysis/addresses.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// The host's buffer from which `index` picks an element to read, or null.
const Global* gathered_buffer(const Value* index) {
  for (const Use* use : index->uses()) {
    const Instruction& read = *use->user();
    const auto* buffer = read.is(Op::Read) && use->index() == 1 ? dyn_cast<Global>(read.operand(0)) : nullptr;
    if (buffer && is_supplied_by_host(buffer->space()) && buffer->contents()->is_unsized()) return buffer;
  }
  return nullptr;
}

}  // namespace

void emit_prefetch(const Instruction& write, FunctionScope& scope) {
  const Value* tape = write.operand(0);
  const Value* index = write.operand(1);
  if (tape->type()->space != Space::Local || !index->type()->is_scalar() || !index->type()->is_integer()) return;
  if (!scope.uniformity.is_varying(index) || gathered_buffer(index)) return;
  for (const Use* use : tape->uses()) {
    const Instruction& read = *use->user();
    if (!read.is(Op::Read) || overlap(read.path(), write.path()) == Overlap::Cannot) continue;
    const Global* buffer = gathered_buffer(read.result());
    if (!buffer) continue;
    return scope.out.line("prefetch_elements<{0}>({1}, {1}_length, vu32({2}));",
                          scope.storage.parameter_of(*buffer).element_bytes, scope.storage.name_of(*buffer),
                          scope.scalar(index).text);
  }
}

}  // namespace ombre::cpu
