#include "targets/cpu/emit_access.h"

#include <fmt/format.h>

#include "analysis/cost.h"
#include "analysis/updates.h"
#include "base/diagnostics.h"
#include "targets/cpu/access.h"
#include "targets/cpu/emit_accumulate.h"
#include "targets/cpu/emit_update.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// An expression for the `Rows` that the lanes read, each at an index of its own.
std::string gathered_rows(const Access& access, Access::Run run, uint64_t skip) {
  if (access.group) {
    return fmt::format("gather<{}, {}>({}, {})", access.type, run.size(), access.group->name,
                       access.uniform_offset(skip, 1, 1));
  }
  if (access.is_whole_own_element(run)) {
    return fmt::format("read_elements<{}, {}>({}, i64({}_length - (first + # * W)))", access.type, run.size(),
                       access.pointer(skip), access.name);
  }
  if (access.is_in_step()) {
    return fmt::format("read_in_step<{}, {}, {}>({}, {}, {})", access.type, run.size(), access.step,
                       access.pointer(skip), access.lane_offsets(), access.readable);
  }
  return fmt::format("gather<{0}, {1}>(Places<sizeof({0})>({2}, only({3}, {4})), 0)", access.type, run.size(),
                     access.pointer(skip), access.lanes, access.lane_offsets());
}

void read_run(const Access& access, Access::Run run, uint64_t skip, FunctionScope& scope) {
  if (!access.has_varying_index()) {
    for (size_t index = 0; index < run.size(); ++index) {
      std::string load = fmt::format("load<{}{}>({})", access.is_per_lane ? "v" : "", access.type,
                                     access.pointer(skip + index * access.scalar_bytes));
      scope.assign(run[index], from_storage({load, access.kind, access.is_per_lane}));
    }
    return;
  }
  std::string rows = scope.out.fresh("rows") + "$";
  scope.out.line("auto {} = {};", rows, gathered_rows(access, run, skip));
  for (size_t index = 0; index < run.size(); ++index) {
    Expression row{fmt::format("{}.at[{}]", rows, index), access.kind, true};
    if (access.lanes != scope.mask) row.text = access.masked(row);
    scope.assign(run[index], from_storage(row));
  }
}

void emit_read(const Access& access, FunctionScope& scope) {
  const Value* result = access.instruction.result();
  std::vector<Expression> values;
  for (uint32_t index = 0; index < result->type()->width(); ++index) {
    values.push_back(scope.define_zero(result->name, access.kind, scope.uniformity.is_varying(result)));
  }
  scope.bind(result, values);
  access.for_each_run(values, [&](Access::Run run, uint64_t skip) { read_run(access, run, skip, scope); });
  if (std::string next = access.pointer_for_next_trip(); !next.empty()) scope.next_on_tape[result] = next;
}

std::string stored_rows(Access::Run run) {
  std::vector<std::string> rows;
  for (const Expression& value : run) rows.push_back(to_storage(value).lanes());
  return fmt::format("{{{{{}}}}}", fmt::join(rows, ", "));
}

void write_run(const Access& access, Access::Run run, uint64_t skip, FunctionScope& scope) {
  PacketWriter& out = scope.out;
  if (access.is_in_step()) {
    out.line("write_in_step<{}, {}, {}>({}, {}, {}, {});", access.type, run.size(), access.step, access.pointer(skip),
             access.lane_offsets(), access.lanes, stored_rows(run));
  } else if (access.has_varying_index() || (!access.is_per_lane && run.front().is_varying)) {
    out.line("scatter<{}, {}>({}, {}, {}, {});", access.type, run.size(), access.pointer(skip), access.lane_offsets(),
             access.lanes, stored_rows(run));
  } else if (access.is_per_lane && scope.uniformity.must_spare_other_lanes(access.instruction)) {
    out.line("store_lanes({}, {}, {});", access.pointer(skip), access.lanes, to_storage(run.front()).lanes());
  } else {
    for (size_t index = 0; index < run.size(); ++index) {
      out.line("store({}, {});", access.pointer(skip + index * access.scalar_bytes),
               to_storage(run[index]).as(access.is_per_lane));
    }
  }
}

void emit_write(const Access& access, FunctionScope& scope) {
  access.for_each_run(scope.components(access.instruction.operand(1)),
                      [&](Access::Run run, uint64_t skip) { write_run(access, run, skip, scope); });
}

/// The new contents, for one lane.
std::string atomic_update(const Instruction& atomic, const std::string& old, const FunctionScope& scope) {
  auto operand = [&](size_t index) { return scope.scalar(atomic.operand(index)).lanes() + "[lane]"; };
  switch (atomic.op()) {
    case Op::AtomicAdd: return old + " + " + operand(1);
    case Op::AtomicAnd: return old + " & " + operand(1);
    case Op::AtomicOr: return old + " | " + operand(1);
    case Op::AtomicXor: return old + " ^ " + operand(1);
    case Op::AtomicMin: return fmt::format("min({}, {})", old, operand(1));
    case Op::AtomicMax: return fmt::format("max({}, {})", old, operand(1));
    case Op::AtomicExchange: return operand(1);
    case Op::AtomicCompareExchange: return fmt::format("({0} == {1} ? {2} : {0})", old, operand(1), operand(2));
    default: throw InternalError(fmt::format("'{}' reached the CPU target", info(atomic.op()).name));
  }
}

/// A plain read would miss a part; `lower_memory` replaces them where it finds such a gradient.
bool may_set_atomic_sums_aside(const Access& access) {
  auto is_plain_read = [](const Use* use) { return use->user()->is(Op::Read); };
  return access.kind == ScalarKind::F32 && is_summed_and_seen(*access.memory) &&
         llvm::none_of(access.memory->uses(), is_plain_read);
}

void emit_atomic(const Access& access, FunctionScope& scope) {
  const Instruction& atomic = access.instruction;
  Expression old = scope.define_zero(atomic.result()->name, access.kind, true);
  scope.bind(atomic.result(), {old});
  // The packets of a group share a thread, so only the host's memory needs real atomics.
  std::string arguments =
      fmt::format("<{}, {}>({}", access.type, is_supplied_by_host(access.memory->type()->space), access.pointer(0));
  auto lambda = [&](std::string_view more, const std::string& value) {
    return fmt::format("[&]({} old{}) {{ return {}; }}", access.type, more,
                       to_storage({"(" + value + ")", access.kind}).text);
  };
  std::string before = from_storage({"old", access.kind}).text;
  bool sets_aside = may_set_atomic_sums_aside(access);
  access.checked([&] {
    std::string places = fmt::format("context, {}, {}, {}", access.pointer(0), access.lane_offsets(), access.lanes);
    if (sets_aside && is_zero(atomic.operand(1))) {
      return scope.assign(
          old, {fmt::format("whole_sums<{}>({})", atomic.is(Op::AtomicExchange), places), access.kind, true});
    }
    if (atomic.is(Op::AtomicAdd) && !atomic.has_uses() && !access.has_varying_index() && !access.is_per_lane) {
      std::string sum = scope.out.join(access.masked(scope.scalar(atomic.operand(1))), " + ");
      scope.out.line("update{}, {});", arguments, lambda("", fmt::format("{} + total({})", before, sum)));
      if (!sets_aside) return;
      return scope.out.line("if (UNLIKELY(roll_for_lane(context) == 0)) set_aside_if_busy(context, {}, total({}));",
                            access.pointer(0), sum);
    }
    std::string call = fmt::format("update_lanes{}, {}, {}, {})", arguments, access.lane_offsets(), access.lanes,
                                   lambda(", int lane", atomic_update(atomic, before, scope)));
    scope.assign(old, from_storage({call, access.kind, true}));
    if (sets_aside) scope.out.line("sample_atomic_sums({}, {});", places, scope.scalar(atomic.operand(1)).lanes());
  });
}

/// `lower_memory` leaves only the copies between a whole local array and an element of a buffer.
void emit_copy(const Instruction& copy, FunctionScope& scope) {
  bool is_inward = is_local(copy.operand(0));
  Access element(copy, copy.operand(is_inward ? 1 : 0), copy.operands(2), scope);
  std::string local = scope.scalar(copy.operand(is_inward ? 0 : 1)).text;
  std::string arguments =
      fmt::format("<{}, {}, {}>({} + # * sizeof(vf32), {}, {}, {}", scalar_count(element.address.type), element.step,
                  scope.options.parts, local, element.pointer(0), element.lane_offsets(), element.lanes);
  // Lanes that are out of range must get zeros, so the copy runs even if the buffer is empty.
  if (is_inward) return scope.out.line("copy_in{}, {});", arguments, scope.mask);
  scope.out.line("copy_out{}, {}_length);", arguments, element.name);
}

void emit_length(const Instruction& length, FunctionScope& scope) {
  const Value* memory = length.operand(0);
  std::string text = scope.scalar(memory).text + (is_local(memory) ? ".length" : "_length");
  scope.bind(length.result(), {scope.define("length", {text, ScalarKind::U32})});
}

}  // namespace

void emit_access(const Instruction& instruction, FunctionScope& scope) {
  if (instruction.is(Op::Length)) return emit_length(instruction, scope);
  if (instruction.is(Op::Copy)) return emit_copy(instruction, scope);
  Access access(instruction, instruction.operand(0), instruction.path(), scope);
  switch (instruction.op()) {
    case Op::Read: return emit_read(access, scope);
    case Op::Write: return emit_write(access, scope);
    case Op::Accumulate: return emit_accumulate(access, scope);
    default: return is_update(instruction) ? emit_update(access, scope) : emit_atomic(access, scope);
  }
}

}  // namespace ombre::cpu
