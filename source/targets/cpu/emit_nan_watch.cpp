#include "targets/cpu/emit_nan_watch.h"

#include <fmt/format.h>

#include "analysis/cost.h"

namespace ombre::cpu {

using namespace ir;

void emit_nan_watch(const Instruction& access, FunctionScope& scope) {
  if (!access.has(Writes) || access.is(Op::Accumulate)) return;
  const auto* buffer = dyn_cast<Global>(access.operand(0));
  if (!buffer || !is_supplied_by_host(buffer->space()) || !scope.storage.parameter_of(*buffer).is_watched) return;
  const Value* stored = access.operand(1);
  const Type* type = access.is(Op::Copy) ? stored->type()->element : stored->type();
  if (!type->innermost()->is_float()) return;
  std::vector<std::string> tests;
  for (const Expression& component : scope.components(stored)) {
    tests.push_back(access.is(Op::Copy) ? fmt::format("has_nan<{}, {}>({} + # * sizeof(vf32))", scalar_count(type),
                                                      scope.options.parts, component.text)
                                        : fmt::format("has_nan({})", component.lanes()));
  }
  std::string lanes = fmt::format("({} & ({}))", scope.mask, fmt::join(tests, " | "));
  scope.out.line("note_nans(context, {});", scope.out.join(lanes, " | "));
}

}  // namespace ombre::cpu
