#include "passes/freeze_specialization_constants.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "ir/evaluate.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

Constant* given_value(Module& module, const Global& global, double number) {
  const Type* type = global.contents();
  Scalar given = make_real(ScalarKind::F64, number);
  Scalar converted = evaluate(Op::Convert, type->scalar, given);
  if (!type->is_scalar() || (!type->is_float() && evaluate(Op::Convert, given.kind, converted).real != number)) {
    fail(global.location, "bad-specialization", fmt::format("'{}' cannot hold the value {}", global.name, number));
  }
  return to_constant(module, converted);
}

void freeze(Module& module, Global& global, Constant* value) {
  for (Use* use : global.uses()) {
    Instruction& read = *use->user();
    replace(read, Builder::before(read).extract(value, read.path()));
  }
  module.remove_global(global);
}

}  // namespace

bool freeze_specialization_constants(Module& module, const std::map<std::string, double>& values) {
  std::vector<Global*> constants = module.globals();
  std::erase_if(constants, [](const Global* global) { return global->space() != Space::Specialization; });
  for (const auto& entry : values) {
    if (llvm::any_of(constants, [&](const Global* global) { return global->name == entry.first; })) continue;
    fail({}, "bad-specialization", fmt::format("there is no specialization constant named '{}'", entry.first));
  }
  for (Global* global : constants) {
    Constant* value = global->initializer ? global->initializer : module.zero(global->contents());
    auto given = values.find(global->name);
    freeze(module, *global, given == values.end() ? value : given_value(module, *global, given->second));
  }
  return !constants.empty();
}

bool freeze_specialization_constants(Module& module) { return freeze_specialization_constants(module, {}); }

}  // namespace ombre
