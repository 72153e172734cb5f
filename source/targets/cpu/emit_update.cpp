#include "targets/cpu/emit_update.h"

#include <fmt/format.h>

#include "analysis/updates.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// From the stored scalar, or a vector of them, and the term.
std::string combining_lambda(const Access& access) {
  Op op = access.instruction.op();
  char sign = op == Op::AtomicAnd ? '&' : op == Op::AtomicOr ? '|' : op == Op::AtomicXor ? '^' : '+';
  std::string combined = fmt::format("({} {} term)", from_storage({"old", access.kind}).text, sign);
  return fmt::format("LAMBDA(auto old, auto term) {{ return {}; }}", to_storage({combined, access.kind}).text);
}

bool may_set_sums_aside(const Access& access) {
  return access.kind == ScalarKind::F32 && is_only_summed_into(*access.memory);
}

void add_lanes_at_once(const Access& access, Access::Run run, uint64_t skip, FunctionScope& scope) {
  for (size_t index = 0; index < run.size(); ++index) {
    std::string place = access.pointer(skip + index * access.scalar_bytes);
    std::string term = scope.out.fresh("term");
    scope.out.line("auto {} = total({});", term, scope.out.join(access.masked(run[index]), " + "));
    scope.out.line("update_once<{}>(lock, {}, {}, {});", access.type, place, term, combining_lambda(access));
    if (!may_set_sums_aside(access)) continue;
    scope.out.line("if (UNLIKELY(roll_for_lane(context) == 0)) set_aside_if_busy(context, lock, {}, {});", place, term);
  }
}

/// Returns an expression for the old values of the first scalar.
std::string update_each_lane(const Access& access, Access::Run run, uint64_t skip, FunctionScope& scope) {
  std::vector<std::string> terms;
  for (const Expression& value : run) terms.push_back(value.lanes());
  std::string arguments =
      fmt::format("lock, {}, {}, {}, Rows<{}, {}>{{{{{}}}}}", access.pointer(skip), access.lane_offsets(), access.lanes,
                  register_type(access.kind, false), run.size(), fmt::join(terms, ", "));
  std::string function = access.is_in_step() && access.scalar_bytes >= 4
                             ? fmt::format("update_in_step<{}, {}>", access.type, access.step)
                             : fmt::format("update_in_turn<{}>", access.type);
  std::string old = scope.out.fresh("old") + "$";
  scope.out.line("[[maybe_unused]] auto {} = {}({}, {});", old, function, arguments, combining_lambda(access));
  if (may_set_sums_aside(access)) {
    scope.out.open(fmt::format("if (u32 lane = roll_for_lane(context); UNLIKELY(lane < {}))", scope.kernel.lanes));
    scope.out.line("sample_sums(context, lane - # * W, {});", arguments);
    scope.out.close();
  }
  return old;
}

}  // namespace

void emit_update(const Access& access, FunctionScope& scope) {
  const Instruction& update = access.instruction;
  if (update.has_uses()) scope.bind(update.result(), {scope.define_zero(update.result()->name, access.kind, true)});
  bool is_at_once = update.is(Op::AtomicAdd) && !update.has_uses() && !access.has_varying_index();
  access.for_each_run(scope.components(update.operand(1)), [&](Access::Run run, uint64_t skip) {
    scope.out.open("if (StripeLock lock(context); true)");
    if (is_at_once) {
      add_lanes_at_once(access, run, skip, scope);
    } else {
      std::string old = update_each_lane(access, run, skip, scope);
      if (update.has_uses()) scope.assign(scope.scalar(update.result()), from_storage({old, access.kind, true}));
    }
    scope.out.line("lock.release();");
    scope.out.close();
  });
}

}  // namespace ombre::cpu
