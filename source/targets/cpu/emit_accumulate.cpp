#include "targets/cpu/emit_accumulate.h"

#include <fmt/format.h>

#include "analysis/running_sums.h"
#include "targets/cpu/emit_prefetch.h"
#include "targets/cpu/enclosing_loops.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// A float that one invocation adds to more often than this, on average, would need too many flushes.
constexpr double most_additions_to_a_lane_sum = 64;

/// How often the loops of its function may bring `addition` to the same place.
double most_repeats(const Instruction& addition) {
  double repeats = 1;
  for (Instruction* outer = addition.parent()->parent(); outer; outer = outer->parent()->parent()) {
    if (outer->is(Op::Loop) && !moves_with(addition.path(), Loop(*outer))) repeats *= most_trips(Loop(*outer));
  }
  return repeats;
}

/// Whole elements that are neighbours share an entry of a queue, which the last of them closes.
void enqueue(const Access& access, Access::Run run, uint64_t skip, FunctionScope& scope) {
  const Global& target = *cast<Global>(access.memory);
  uint32_t granule = scope.storage.parameter_of(target).granule;
  std::vector<std::string> terms;
  for (const Expression& value : run) terms.push_back(value.lanes());
  std::string rows = fmt::format("{{{{{}}}}}", fmt::join(terms, ", "));
  std::string offsets = fmt::format("({}) * {}u", access.lane_offsets(), access.scalar_bytes / granule);
  bool fetches = !scope.fetched_sums.contains(&access.instruction);

  Neighbours::Group* group = access.group;
  auto is_whole = [](const Neighbours::Member& member) { return member.access->path().size() == 1; };
  if (!group || !target.contents()->element->is_primitive() || !llvm::all_of(group->members, is_whole)) {
    std::string queue = scope.storage.queue_of(target, access.kind, run.size(), {0});
    std::string writer = scope.writer_of(queue);
    scope.out.line("{}.put(0, {});", writer, rows);
    scope.out.line("{}.close({} + u32({}), {}, {});", writer, offsets, access.uniform_offset(skip, granule, 1),
                   access.lanes, fetches);
    return scope.note_entry(queue, true);
  }
  size_t position = group->position_of(access.instruction);
  if (position == 0) {
    std::vector<uint64_t> distances;
    for (const Neighbours::Member& member : group->members) {
      distances.push_back((member.offset - group->least().offset) * run.size());
    }
    group->name = scope.storage.queue_of(target, access.kind, run.size(), distances);
  }
  std::string writer = scope.writer_of(group->name);
  scope.out.line("{}.put({}, {});", writer, position, rows);
  if (position + 1 != group->members.size()) return;
  scope.out.line("{}.close({}, {}, {});", writer, offsets, access.lanes, fetches);
  scope.note_entry(group->name, position == 0);
}

void add_at_one_place(const Access& access, Access::Run run, uint64_t skip, FunctionScope& scope) {
  const Global& target = *cast<Global>(access.memory);
  Parameter& parameter = scope.storage.parameter_of(target);
  parameter.allows_narrow_sums = false;
  std::vector<std::string> terms;
  for (const Expression& value : run) terms.push_back(scope.out.join(access.masked(value), " + "));

  double end = access.last_byte + static_cast<double>(access.address.offset + skip + run.size() * access.scalar_bytes);
  double repeats = most_repeats(access.instruction) * scope.storage.most_calls(access.instruction.parent()->function());
  bool keeps_its_digits =
      access.kind != ScalarKind::F64 && repeats <= most_terms_in_a_lane_sum &&
      static_cast<double>(most_runs(access.instruction)) <= most_additions_to_a_lane_sum * access.address_count;
  bool is_lane_wide = keeps_its_digits && end < longest_assumed_length &&
                      scope.storage.reserve_lane_sums(target, static_cast<uint64_t>(end));
  if (!is_lane_wide) {
    return scope.out.line("add_totals<{}>({}_sums + {}, {});", access.scalar_bytes / parameter.granule, access.name,
                          access.uniform_offset(skip, parameter.granule, 1), fmt::join(terms, ", "));
  }
  scope.kernel.lane_sum_repeats = std::max(scope.kernel.lane_sum_repeats, static_cast<uint32_t>(repeats));
  for (size_t index = 0; index < run.size(); ++index) {
    std::string offset = access.uniform_offset(skip + index * access.scalar_bytes, parameter.granule,
                                               scope.options.width * sizeof(float));
    scope.out.line("add_to({}_lane_sums + {}, {});", access.name, offset, terms[index]);
  }
}

}  // namespace

void emit_accumulate(const Access& access, FunctionScope& scope) {
  access.for_each_run(scope.components(access.instruction.operand(1)), [&](Access::Run run, uint64_t skip) {
    if (access.has_varying_index()) return enqueue(access, run, skip, scope);
    add_at_one_place(access, run, skip, scope);
  });
  emit_prefetch_for_next_trip(access.instruction, scope);
}

}  // namespace ombre::cpu
