#include "compiler/suspects.h"

#include <fmt/core.h>

namespace ombre {
namespace {

void add_rules(ir::Function& function, std::vector<Suspect>& suspects) {
  const ir::DerivativeRules& rules = function.rules;
  if (!rules.any() || !function.location.is_in_user_code()) return;
  const ir::Function* rule = rules.backward ? rules.backward : rules.forward ? rules.forward : rules.substitute;
  const char* kind = rule == rules.substitute ? "primal substitute" : "custom derivative";
  suspects.push_back({.location = rule->location.is_in_user_code() ? rule->location : function.location,
                      .what = fmt::format("the {} of '{}'", kind, function.name),
                      .with_rules = &function});
}

bool drops_derivative(const ir::Instruction& instruction) {
  return instruction.is(ir::Op::Detach) || instruction.is(ir::Op::Untrack);
}

}  // namespace

std::vector<Suspect> find_suspects(ir::Module& module) {
  std::vector<Suspect> suspects;
  for (ir::Function* function : module.functions()) add_rules(*function, suspects);
  for (ir::Function* function : module.functions()) {
    function->body().walk([&](ir::Instruction& instruction) {
      if (!instruction.location.is_in_user_code() || !drops_derivative(instruction)) return;
      suspects.push_back({instruction.location, "that the derivative is dropped here", nullptr, &instruction});
    });
  }
  return suspects;
}

void keep_first_suspects(ir::Module& module, size_t count) {
  std::vector<Suspect> suspects = find_suspects(module);
  for (const Suspect& suspect : llvm::drop_begin(suspects, std::min(count, suspects.size()))) {
    if (suspect.with_rules) suspect.with_rules->rules = {};
    if (suspect.dropping) suspect.dropping->replace_with(suspect.dropping->operands());
  }
}

}  // namespace ombre
