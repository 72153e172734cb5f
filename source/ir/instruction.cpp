#include "ir/instruction.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "base/pointer_map.h"
#include "ir/module.h"

namespace ombre::ir {

Values Instruction::operands(size_t first) const {
  Values values;
  values.reserve(operands_.size());
  for (size_t index = first; index < operands_.size(); ++index) values.push_back(operand(index));
  return values;
}

void Instruction::set_operands(ArrayRef<Value*> values) {
  for (Use& use : operands_) use.set(nullptr);
  operands_.clear();
  operands_.reserve(module_.operand_lists_, values.size());
  for (Value* value : values) add_operand(value);
}

void Instruction::add_operand(Value* value) { operands_.emplace_back(module_.operand_lists_, this, value); }

void Instruction::remove_operand(size_t index) {
  operands_[index].set(nullptr);
  operands_.erase(index);
}

size_t Instruction::path_start() const {
  switch (info(op_).rule) {
    case TypeRule::Extract:
    case TypeRule::Read: return 1;
    case TypeRule::AtomicCompare: return 3;
    default: return 2;
  }
}

Value* Instruction::add_result(const Type* type) {
  // Inlining, unrolling and nested derivatives multiply each other, so no one of them can bound the memory.
  constexpr size_t max_values = 1 << 22;
  if (module_.values_.size() >= max_values) {
    fail(location, "limit", fmt::format("this kernel is too large: compiling it takes more than {} values", max_values),
         "force less inlining or unrolling, or nest fewer derivatives");
  }
  Value& result = module_.values_.make(Value::Kind::Result, type);
  result.definition_ = this;
  result.index_ = results_.size();
  return results_.emplace_back(module_.other_lists_, &result);
}

void Instruction::remove_result(size_t index) {
  results_.erase(index);
  for (; index < results_.size(); ++index) results_[index]->index_ = index;
}

bool Instruction::has_uses() const {
  return llvm::any_of(results_, [](const Value* result) { return result->has_uses(); });
}

Region& Instruction::add_region() {
  return *regions_.emplace_back(module_.other_lists_, &module_.regions_.make(module_, this, nullptr));
}

Instruction* Instruction::next() const {
  auto following = std::next(const_cast<Instruction*>(this)->getIterator());
  return following == parent_->end() ? nullptr : &*following;
}

Instruction* Instruction::previous() const {
  auto position = const_cast<Instruction*>(this)->getIterator();
  return position == parent_->begin() ? nullptr : &*std::prev(position);
}

void Instruction::unlink() {
  if (parent_) parent_->instructions_.remove(*this);
  parent_ = nullptr;
}

void Instruction::move_before(Instruction& position) {
  unlink();
  parent_ = position.parent_;
  parent_->instructions_.insert(position.getIterator(), *this);
}

void Instruction::move_to_end(Region& region) {
  unlink();
  parent_ = &region;
  region.instructions_.push_back(*this);
}

void Instruction::erase() {
  for (Region* region : regions_) {
    while (!region->empty()) region->terminator().erase();
  }
  set_operands({});
  unlink();
}

void Instruction::replace_with(ArrayRef<Value*> values) {
  ensure(values.size() == results_.size(), "an instruction is replaced by the wrong number of values");
  for (size_t index = 0; index < values.size(); ++index) results_[index]->replace_all_uses_with(values[index]);
  erase();
}

Function& Region::function() const {
  const Region* region = this;
  while (!region->function_) region = region->outer();
  return *region->function_;
}

bool Region::encloses(const Region* other) const {
  while (other && other != this) other = other->outer();
  return other != nullptr;
}

Value* Region::add_argument(const Type* type) {
  Value& argument = module_.values_.make(Value::Kind::Argument, type);
  argument.argument_of_ = this;
  argument.index_ = arguments_.size();
  return arguments_.emplace_back(&argument);
}

void Region::remove_argument(size_t index) {
  arguments_.erase(arguments_.begin() + index);
  for (; index < arguments_.size(); ++index) arguments_[index]->index_ = index;
}

std::vector<Instruction*> Region::instructions() {
  std::vector<Instruction*> snapshot;
  for (Instruction& instruction : instructions_) snapshot.push_back(&instruction);
  return snapshot;
}

void Region::walk(llvm::function_ref<void(Instruction&)> visit) {
  for (Instruction& instruction : llvm::make_early_inc_range(instructions_)) {
    visit(instruction);
    for (Region* region : instruction.regions()) region->walk(visit);
  }
}

Values captured_values(const Instruction& instruction) {
  PointerSet inside;
  PointerSet seen;
  Values captured;
  for (Region* region : instruction.regions()) {
    inside.insert(region);
    region->walk([&](Instruction& inner) {
      for (const Region* nested : inner.regions()) inside.insert(nested);
      for (size_t index = 0; index < inner.operand_count(); ++index) {
        Value* value = inner.operand(index);
        const Region* home = value->region();
        if (home && !inside.contains(home) && seen.insert(value)) captured.push_back(value);
      }
    });
  }
  return captured;
}

}  // namespace ombre::ir
