#include "targets/cpu/accumulate_directly.h"

#include "analysis/ranges.h"
#include "ir/builder.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// The term, if `update` is `array[path] += term` and nothing else uses the array as it was.
Value* added_term(const Instruction& update) {
  const Instruction* sum = defined_by(update.operand(1), Op::Add);
  if (!sum || update.operand(0)->uses().size() != 2 || !is_in_bounds(update)) return nullptr;
  const Instruction* old = defined_by(sum->operand(0), Op::Extract);
  bool is_same_element = old && old->operand(0) == update.operand(0) && old->path() == update.path();
  return is_same_element && old->result()->has_one_use() && sum->result()->has_one_use() ? sum->operand(1) : nullptr;
}

/// The additions that make `array` of zeros, in one loop; or none if that is not how it is made.
std::vector<Instruction*> additions_in(const Value* array) {
  Instruction* instruction = defined_by(array, Op::Loop);
  if (!instruction || !array->type()->is_array() || !array->has_one_use()) return {};
  Loop loop(*instruction);
  size_t number = array->index() - 1;
  if (!is_zero(loop.initial(number)) || !loop.next(number)->has_one_use()) return {};
  std::vector<Instruction*> additions;
  for (Value* value = loop.next(number); value != loop.carried(number); value = additions.back()->operand(0)) {
    Instruction* update = defined_by(value, Op::Insert);
    if (!update || update->parent() != &loop.body() || !added_term(*update)) return {};
    additions.push_back(update);
  }
  return additions;
}

void bypass_array(Instruction& accumulate) {
  Value* array = accumulate.operand(1);
  std::vector<Instruction*> additions = additions_in(array);
  if (additions.empty() || array->region() != accumulate.parent()) return;
  // Other sums must stay local: scattered ones, and those that gather many terms.
  Loop loop(*array->definition());
  auto is_by_trip = [&](const Instruction* update) { return update->path().front() == loop.index(); };
  auto is_fixed = [](const Value* index) { return isa<Constant>(index); };
  if (!llvm::all_of(additions, is_by_trip) || !llvm::all_of(accumulate.path(), is_fixed)) return;
  // Nothing may see that the terms arrive earlier.
  auto is_blind = [](const Use* use) { return use->user()->is(Op::Accumulate) || use->user()->is(Op::Length); };
  if (!llvm::all_of(accumulate.operand(0)->uses(), is_blind)) return;
  for (Instruction* update : additions) {
    Builder::before(*update).accumulate(accumulate.operand(0), added_term(*update),
                                        concat(accumulate.path(), update->path()));
  }
  accumulate.erase();
}

}  // namespace

void accumulate_directly(Module& module) {
  for (Function* function : module.functions()) {
    function->body().walk([](Instruction& instruction) {
      if (instruction.is(Op::Accumulate)) bypass_array(instruction);
    });
  }
}

}  // namespace ombre::cpu
