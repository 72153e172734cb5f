#include "targets/cpu/gather_branches.h"

#include <unordered_map>
#include <unordered_set>

#include "analysis/cost.h"
#include "ir/builder.h"

namespace ombre::cpu {

using namespace ir;

namespace {

constexpr uint64_t largest_gathered_branch = 32;
/// In instructions. It bounds the search, and the time for which the results take registers.
constexpr size_t longest_move = 300;

bool only_computes(Instruction& branch) {
  auto computes = [](const Instruction& inner) { return is_elementwise(inner.op()) || inner.has(Terminator); };
  return llvm::all_of(branch.regions(), [&](Region* arm) { return llvm::all_of(*arm, computes); }) &&
         llvm::all_of(branch.results(), [](const Value* result) { return result->type()->is_scalar(); }) &&
         code_size(branch) <= largest_gathered_branch;
}

/// Moves `later` to just after `last`, and the arithmetic that it needs to before `first`. Returns whether it could.
bool move_up(Instruction& later, Instruction& first, Instruction& last) {
  std::unordered_set<const Instruction*> needed;
  for (const Value* input : captured_values(later)) needed.insert(input->definition());
  std::vector<Instruction*> inputs;
  size_t distance = 0;
  for (Instruction* between = later.previous(); between != first.previous(); between = between->previous()) {
    if (++distance > longest_move) return false;
    if (!needed.contains(between)) continue;
    if (!is_elementwise(between->op())) return false;
    inputs.push_back(between);
    for (const Value* input : between->operands()) needed.insert(input->definition());
  }
  for (Instruction* input : llvm::reverse(inputs)) input->move_before(first);
  if (last.next() != &later) later.move_before(*last.next());
  return true;
}

void gather_in(Region& region) {
  // For each condition, the first and the last of the branches that stand together.
  std::unordered_map<const Value*, std::pair<Instruction*, Instruction*>> runs;
  for (Instruction* instruction : region.instructions()) {
    for (Region* inner : instruction->regions()) gather_in(*inner);
    if (!instruction->is(Op::If) || !only_computes(*instruction)) continue;
    auto& [first, last] = runs[instruction->operand(0)];
    if (!first || !move_up(*instruction, *first, *last)) first = instruction;
    last = instruction;
  }
}

}  // namespace

void gather_branches(Module& module) {
  for (Function* function : module.functions()) gather_in(function->body());
}

}  // namespace ombre::cpu
