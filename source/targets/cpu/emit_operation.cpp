#include "targets/cpu/emit_operation.h"

#include <fmt/format.h>

#include "base/diagnostics.h"
#include "lower/cuda_types.h"
#include "targets/cpu/emit_access.h"
#include "targets/cpu/emit_nan_watch.h"
#include "targets/cpu/emit_wave.h"
#include "targets/foreign.h"

namespace ombre::cpu {

using namespace ir;

namespace {

void emit_elementwise(const Instruction& instruction, FunctionScope& scope) {
  ensure(instruction.type()->is_scalar(), "scalarize leaves no vector arithmetic");
  std::vector<Expression> operands;
  for (const Value* operand : instruction.operands()) operands.push_back(scope.scalar(operand));
  scope.define_result(instruction, elementwise(instruction, operands).text);
}

void emit_construct(const Instruction& construct, FunctionScope& scope) {
  bool is_varying = scope.uniformity.is_varying(construct.result());
  std::vector<Expression> parts;
  for (const Value* operand : construct.operands()) {
    parts.push_back({scope.scalar(operand).as(is_varying), operand->type()->scalar, is_varying});
  }
  scope.bind(construct.result(), parts);
}

void emit_extract(const Instruction& extract, FunctionScope& scope) {
  std::vector<Expression> parts = scope.components(extract.operand(0));
  std::optional<int64_t> index = constant_integer(extract.operand(1));
  ensure(index && static_cast<uint64_t>(*index) < parts.size(), "scalarize leaves only constant indices into vectors");
  scope.bind(extract.result(), {parts[*index]});
}

void emit_allocate(const Instruction& allocation, FunctionScope& scope) {
  std::string name = scope.out.fresh(allocation.result()->name);
  scope.storage.allocate(allocation, name, scope.uniformity.is_varying(allocation.result()), scope.out);
  scope.bind(allocation.result(), {{name}});
}

void emit_thread_id(const Instruction& instruction, FunctionScope& scope) {
  const auto& size = instruction.module().entry.group_size;
  bool is_varying = scope.uniformity.is_varying(instruction.result());
  std::string place = scope.out.fresh("place") + (is_varying ? "$" : "");
  if (!instruction.is(Op::GroupCount)) {
    scope.out.line("GridPlace {} = place_in_grid<{}>(context->groups, first{});", place, fmt::join(size, ", "),
                   is_varying ? " + # * W" : "");
  }
  std::vector<Expression> axes;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    std::string group = fmt::format("{}.group[{}]{}", place, axis, is_varying ? "" : "[0]");
    std::string thread = fmt::format("{}.thread[{}]", place, axis);
    std::string text = instruction.is(Op::GroupCount)      ? fmt::format("context->groups[{}]", axis)
                       : instruction.is(Op::GroupId)       ? group
                       : instruction.is(Op::GroupThreadId) ? thread
                                                           : fmt::format("{} * {} + {}", group, size[axis], thread);
    axes.push_back(scope.define(instruction.result()->name, {text, ScalarKind::U32, is_varying}));
  }
  scope.bind(instruction.result(), axes);
}

void emit_print(const Instruction& print, FunctionScope& scope) {
  Site site{print.attributes.text};
  std::string list;
  for (const Value* operand : print.operands()) {
    Expression value = scope.scalar(operand);
    site.printed.push_back(value.kind);
    const char* format = is_float(value.kind)             ? "{{.real = {}[lane]}}, "
                         : value.kind == ScalarKind::Bool ? "{{.bits = u64({}[lane] & 1)}}, "
                                                          : "{{.bits = u64({}[lane])}}, ";
    list += fmt::format(fmt::runtime(format), value.lanes());
  }
  scope.out.line("EACH_LANE(lane) if ({}[lane]) print(context, {}, first + # * W + lane, {{{}{{}}}});", scope.mask,
                 scope.add_site(std::move(site)), list);
}

void emit_check(const Instruction& instruction, FunctionScope& scope) {
  if (instruction.is(Op::Checked)) {
    bool is_varying = scope.uniformity.is_varying(instruction.result());
    scope.define_result(instruction, scope.scalar(instruction.operand(0)).as(is_varying));
  }
  if (!scope.options.reports_bad_indices) return;
  Check check(instruction);
  Expression holds = scope.scalar(check.holds());
  if (!holds.is_varying) scope.out.open(fmt::format("if (UNLIKELY(!{}))", holds.text));
  scope.out.line("check_lanes(context, {}, {} & ~{}, {}, {});", scope.add_site({where(instruction), check.fault()}),
                 scope.mask, holds.lanes(), scope.scalar(check.word(0)).lanes(), scope.scalar(check.word(1)).lanes());
  if (!holds.is_varying) scope.out.close();
}

/// The code is for one invocation, so it runs lane by lane.
void emit_foreign(const Instruction& foreign, FunctionScope& scope) {
  std::vector<std::string> values;
  for (const Value* operand : foreign.operands()) values.push_back(scope.scalar(operand).lanes() + "[lane]");
  std::string before, after;
  for (const Expression& result : scope.define_results(foreign)) {
    const std::string& name = values.emplace_back(scope.out.fresh("given"));
    bool is_bool = result.kind == ScalarKind::Bool;
    before += fmt::format("{} {}; ", lower::c_scalar_name(result.kind), name);
    after += fmt::format(" {}[lane] = {}{};", result.text, is_bool ? "-" : "", name);
  }
  scope.out.line("EACH_LANE(lane) if ({}[lane]) {{ {}{}{} }}", scope.mask, before, fill_foreign_text(foreign, values),
                 after);
}

}  // namespace

void emit_operation(const Instruction& instruction, FunctionScope& scope) {
  if (instruction.is(Op::Foreign)) return emit_foreign(instruction, scope);
  if (instruction.has(GpuOnly)) {
    fail(instruction.location, "unsupported",
         fmt::format("'{}' is not supported on the CPU", info(instruction.op()).name));
  }
  if (is_elementwise(instruction.op())) return emit_elementwise(instruction, scope);
  emit_nan_watch(instruction, scope);
  if (instruction.has(Reads | Writes) || instruction.is(Op::Length)) return emit_access(instruction, scope);
  if (instruction.has(Checks)) return emit_check(instruction, scope);
  if (is_wave_op(instruction)) return emit_wave_op(instruction, scope);
  if (info(instruction.op()).rule == TypeRule::ThreadId) return emit_thread_id(instruction, scope);
  switch (instruction.op()) {
    case Op::Construct: return emit_construct(instruction, scope);
    case Op::Extract: return emit_extract(instruction, scope);
    case Op::Allocate: return emit_allocate(instruction, scope);
    case Op::ElementIndex: return scope.define_result(instruction, "u32(first) + # * W + lane_numbers");
    case Op::FirstLane:
    case Op::ActiveLanes: return emit_wave_op(instruction, scope);
    case Op::Barrier: return scope.out.line("context->barrier(context);");
    case Op::Fence: return scope.out.line("__atomic_thread_fence(__ATOMIC_SEQ_CST);");
    case Op::Print: return emit_print(instruction, scope);
    default: throw InternalError(fmt::format("'{}' reached the CPU target", info(instruction.op()).name));
  }
}

}  // namespace ombre::cpu
