#include "targets/gpu/expression_plan.h"

namespace ombre::gpu {
namespace {

using namespace ir;

constexpr uint32_t deepest_expression = 4;

bool is_free(const Instruction& instruction) {
  if (instruction.is(Op::Convert))
    return instruction.type()->is_integer() && instruction.operand(0)->type()->is_integer();
  if (instruction.is(Op::Read)) {
    Space space = instruction.operand(0)->type()->space;
    bool is_uniform = space == Space::Uniform || space == Space::ConstantBuffer || space == Space::Input;
    return is_uniform && llvm::all_of(instruction.path(), [](Value* index) { return isa<Constant>(index); });
  }
  return instruction.is(Op::Extract) || instruction.is(Op::Splat) || info(instruction.op()).rule == TypeRule::ThreadId;
}

bool share_a_line(Location a, Location b) {
  return a.file == b.file && (!a || a.file->position(a.offset).line == b.file->position(b.offset).line);
}

}  // namespace

ExpressionPlan::ExpressionPlan(ArrayRef<Function*> functions, bool (*is_statement)(const Instruction&),
                               bool keeps_lines)
    : is_statement_(is_statement), keeps_lines_(keeps_lines) {
  for (Function* function : functions) plan(function->body());
}

bool ExpressionPlan::has_effects(const Instruction& instruction) {
  if (!instruction.is(Op::Call)) return instruction.has(Writes | Observable | Convergent | Structured | Allocates);
  const EffectSummary& summary = effects_.of(*instruction.attributes.callee);
  return summary.has_effects() || summary.is_convergent;
}

void ExpressionPlan::plan(Region& region) {
  std::unordered_map<const Instruction*, Place> places;
  uint32_t later_effects = 0;
  std::vector<Instruction*> instructions = region.instructions();
  for (Instruction* instruction : llvm::reverse(instructions)) {
    for (Region* inner : instruction->regions()) plan(*inner);
    bool acts = has_effects(*instruction);
    later_effects += acts;
    Place& place = places[instruction] = {.later_effects = later_effects};
    if (acts || instruction->results().size() != 1 || is_statement_(*instruction)) continue;
    Value* result = instruction->result();
    if (!result->name.empty() || !result->has_uses()) continue;

    // A loop's count is printed in its test, and so would be computed on every trip.
    Instruction* user = result->has_one_use() ? result->uses().front()->user() : nullptr;
    bool is_count = user && user->is(Op::Loop) && user->operand(0) == result;
    auto outer = user && !is_count ? places.find(user) : places.end();
    bool is_used_once = outer != places.end() && !outer->second.is_repeated;
    if (is_free(*instruction)) {
      place = is_used_once ? outer->second : Place{.is_repeated = true};
    } else if (is_used_once && outer->second.depth < deepest_expression &&
               (!keeps_lines_ || share_a_line(instruction->location, user->location)) &&
               (instruction->has(Pure) || outer->second.later_effects == later_effects)) {
      place = {outer->second.depth + 1, outer->second.later_effects};
    } else {
      continue;
    }
    folded_.emplace(instruction, place);
  }
}

}  // namespace ombre::gpu
