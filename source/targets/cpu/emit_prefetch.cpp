#include "targets/cpu/emit_prefetch.h"

#include "analysis/ranges.h"
#include "targets/cpu/enclosing_loops.h"

namespace ombre::cpu {

using namespace ir;

namespace {

void prefetch_elements(const Global& buffer, const std::string& index_array, FunctionScope& scope) {
  scope.out.line("prefetch_elements<{0}>({1}, {1}_length, {2});", scope.storage.parameter_of(buffer).element_bytes,
                 scope.storage.name_of(buffer), index_array);
}

}  // namespace

void emit_prefetch(const Global& buffer, const std::string& indices, FunctionScope& scope) {
  prefetch_elements(buffer, fmt::format("Offsets(vu32({})).at", indices), scope);
}

bool retraces_indices(const Instruction& read) {
  if (!read.type()->is_scalar() || !read.type()->is_integer() || byte_size(read.type()->scalar) != 4) return false;
  const Instruction* loop = read.path().empty() ? nullptr : loop_with_index(read.path().front());
  return loop && loop->attributes.is_reversed;
}

void emit_prefetch_of_sums(const Neighbours::Group& gathers, FunctionScope& scope) {
  const Instruction& read = *gathers.members.front().access;
  if (gathers.members.size() != 1 || read.type()->innermost()->scalar != ScalarKind::F32) return;
  for (const Use* use : read.path().front()->uses()) {
    const Instruction& sum = *use->user();
    if (!sum.is(Op::Accumulate) || sum.parent() != read.parent() || !scope.neighbours.group_of(sum)) continue;
    bool is_alike = sum.operand(0)->type()->element == read.operand(0)->type()->element && sum.path() == read.path();
    if (!is_alike || !scope.fetched_sums.emplace(&sum, &read).second) continue;
    return scope.out.line("{}.prefetch_in({}_sums);", gathers.name, scope.scalar(sum.operand(0)).text);
  }
}

void emit_prefetch_for_next_trip(const Instruction& sum, FunctionScope& scope) {
  if (!scope.fetched_sums.contains(&sum)) return;
  auto next = scope.next_on_tape.extract(sum.path().front());
  if (next) prefetch_elements(*cast<Global>(scope.fetched_sums.at(&sum)->operand(0)), next.mapped(), scope);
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
