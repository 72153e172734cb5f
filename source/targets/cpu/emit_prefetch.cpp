#include "targets/cpu/emit_prefetch.h"

#include "analysis/addresses.h"
#include "analysis/ranges.h"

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

void emit_prefetch(const Global& buffer, const std::string& indices, FunctionScope& scope) {
  scope.out.line("prefetch_elements<{0}>({1}, {1}_length, vu32({2}));",
                 scope.storage.parameter_of(buffer).element_bytes, scope.storage.name_of(buffer), indices);
}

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
    return emit_prefetch(*buffer, scope.scalar(index).text, scope);
  }
}

void emit_prefetch_along_path(const Neighbours::Group& group, const std::string& index, FunctionScope& scope) {
  constexpr size_t fewest_corners = 4;
  constexpr int64_t fewest_trips = 32;
  const Instruction& read = *group.members.front().access;
  Instruction* loop = read.parent()->parent();
  if (!loop || !loop->is(Op::Loop) || range_of(loop->operand(0)).greatest < fewest_trips) return;
  const auto& buffer = *cast<Global>(read.operand(0));
  uint64_t element_bytes = scope.storage.parameter_of(buffer).element_bytes;
  uint64_t span = (group.greatest().offset - group.least().offset) * element_bytes;
  if (group.members.size() < fewest_corners || span < cache_line) return;
  std::string trail = scope.out.fresh("trail") + "$";
  scope.out.declare_at_top(fmt::format("Trail {};", trail));
  scope.out.line("{0}.prefetch<{1}, {2}>({3}, {3}_length, {4}, {5});", trail, element_bytes, span,
                 scope.storage.name_of(buffer), index, scope.scalar(loop->region().argument(0)).text);
}

}  // namespace ombre::cpu
