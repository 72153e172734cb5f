#include "autodiff/replay.h"

namespace ombre::autodiff {

using namespace ir;

bool Replayer::can_replay(Region& region) {
  return llvm::all_of(region, [&](const Instruction& instruction) { return can_replay(instruction); });
}

bool Replayer::can_replay(const Instruction& instruction) {
  if (instruction.has(Structured)) {
    return llvm::all_of(instruction.regions(), [&](Region* region) { return can_replay(*region); });
  }
  if (!instruction.has_uses()) return true;  // a replay leaves it out
  if (instruction.has(Calls)) {
    Function* callee = instruction.attributes.callee;
    if (!replayable_.contains(callee)) replayable_.emplace(callee, can_replay(callee->body()));
    return replayable_.at(callee);
  }
  if (instruction.has(Convergent | Observable | Writes)) return false;
  return !instruction.has(Reads) || !llvm::is_contained(written_, instruction.operand(0));
}

Function& Replayer::without_effects(Function& function) {
  const EffectSummary& summary = effects_.of(function);
  if (!summary.has_effects()) return function;
  if (auto found = copies_.find(&function); found != copies_.end()) return *found->second;

  Function& copy =
      function.module().add_function(function.name + ".replay", types_of(function.parameters()), function.result_types);
  copy.location = function.location;
  copy.rules = function.rules;
  Values results = function.body().terminator().operands();
  Slice slice(function.body());
  slice.include(results);
  Builder builder(copy.body(), function.location);
  Cloner cloner;
  cloner.map(function.parameters(), copy.parameters());
  slice.clone(builder, cloner, *this);
  builder.yield(cloner[results]);
  copies_[&function] = &copy;
  return copy;
}

void Slice::include(ArrayRef<Value*> values) {
  Values pending = values.vec();
  while (!pending.empty()) {
    Value* value = pending.back();
    pending.pop_back();
    if (region_.encloses(value->region()) && !given_.contains(value) && values_.insert(value)) {
      visit(value, pending);
    }
  }
}

void Slice::include_earlier_trips() {
  follows_earlier_trips_ = true;
  Loop loop(*region_.parent());
  for (size_t number = 0; number < loop.carried_count(); ++number) {
    if (contains(loop.carried(number))) include(loop.next(number));
  }
}

void Slice::visit(Value* value, Values& pending) {
  size_t position = value->index();
  if (value->is_argument() && value->region() == &region_) {
    if (follows_earlier_trips_ && position != 0) pending.push_back(region_.terminator().operand(position));
    return;
  }
  Instruction& owner = value->is_argument() ? *value->region()->parent() : *value->definition();
  bool is_new = instructions_.insert(&owner);
  if (!owner.has(Structured)) {
    if (!is_new) return;
    leaves_.push_back(&owner);
    llvm::append_range(pending, owner.operands());
    return;
  }
  pending.push_back(owner.operand(0));
  for (Region* region : owner.regions()) pending.push_back(region->terminator().operand(position));
  if (owner.is(Op::Loop))
    pending.insert(pending.end(),
                   {owner.operand(position), owner.region().argument(position), owner.region().argument(0)});
}

void Slice::clone_region(Builder& builder, Cloner& cloner, Replayer& replayer, Region& region) const {
  for (Instruction& instruction : region) {
    if (!instructions_.contains(&instruction)) continue;
    if (instruction.has(Structured)) {
      clone_control(builder, cloner, replayer, instruction);
      continue;
    }
    Function*& callee = cloner.clone(builder, instruction).attributes.callee;
    if (callee) callee = &replayer.without_effects(*callee);
  }
}

void Slice::clone_control(Builder& builder, Cloner& cloner, Replayer& replayer, Instruction& control) const {
  bool is_loop = control.is(Op::Loop);
  std::vector<size_t> kept;
  for (size_t position = 0; position < control.results().size(); ++position) {
    if (contains(is_loop ? control.region().argument(position) : control.result(position))) kept.push_back(position);
  }
  auto kept_of = [&](const Values& all) {
    Values some;
    for (size_t position : kept) some.push_back(all[position]);
    return some;
  };

  Values results = kept_of(control.results());
  Values operands = is_loop ? kept_of(control.operands()) : control.operands();
  Instruction& copy = builder.create(control.op(), cloner[operands], types_of(results), control.attributes);
  copy.location = control.location;
  for (Region* region : control.regions()) {
    Builder inside(copy.add_region(), control.location);
    for (const Value* argument : is_loop ? kept_of(region->arguments()) : Values()) {
      cloner.map(argument, inside.region().add_argument(argument->type()));
    }
    clone_region(inside, cloner, replayer, *region);
    inside.yield(cloner[kept_of(region->terminator().operands())]);
  }
  cloner.map(results, copy.results());
}

}  // namespace ombre::autodiff
