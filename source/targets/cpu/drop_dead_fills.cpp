#include "targets/cpu/drop_dead_fills.h"

#include <unordered_map>
#include <vector>

#include "ir/loop.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// The elements of a local array of scalars or vectors that `write` surely reaches: its own, or one in each trip of
/// the loop that it stands in.
std::vector<int64_t> elements_written(const Instruction& write, const Region& region) {
  if (!write.is(Op::Write) || write.path().size() != 1) return {};
  const Value* index = write.path().front();
  if (write.parent() == &region)
    return isa<Constant>(index) ? std::vector{*constant_integer(index)} : std::vector<int64_t>{};
  if (write.parent()->outer() != &region || !write.parent()->parent()->is(Op::Loop)) return {};
  Loop loop(*write.parent()->parent());
  int64_t offset = 0, step = 1, count = constant_integer(loop.count()).value_or(0);
  for (auto [op, constant] : {std::pair(Op::Add, &offset), std::pair(Op::Mul, &step)}) {
    const Instruction* part = defined_by(index, op);
    if (!part || !isa<Constant>(part->operand(1))) continue;
    *constant = *constant_integer(part->operand(1));
    index = part->operand(0);
  }
  if (index != loop.index() || loop.may_exit_early() || count > write.operand(0)->type()->element->length) return {};
  std::vector<int64_t> elements;
  for (int64_t trip = 0; trip < count; ++trip) elements.push_back(trip * step + offset);
  return elements;
}

/// The array, if `instruction` is a loop that does nothing but write a constant to its elements.
const Value* filled_array(Instruction& instruction) {
  if (!instruction.is(Op::Loop) || instruction.has_uses()) return nullptr;
  const Instruction& write = instruction.region().front();
  bool is_fill = write.is(Op::Write) && write.next()->has(Terminator) && isa<Constant>(write.operand(1)) &&
                 defined_by(write.operand(0), Op::Allocate) && write.operand(0)->type()->element->is_array() &&
                 write.path() == Values{Loop(instruction).index()} &&
                 constant_integer(Loop(instruction).count()) == write.operand(0)->type()->element->length;
  return is_fill ? write.operand(0) : nullptr;
}

struct Fill {
  Instruction* loop;
  std::vector<bool> is_overwritten;
  int64_t overwritten_count = 0;
};

void drop_fills_in(Region& region) {
  std::unordered_map<const Value*, Fill> unread;
  for (Instruction* instruction : region.instructions()) {
    std::vector<const Instruction*> writes;
    auto visit = [&](Instruction& user) {
      if (user.is(Op::Write)) return writes.push_back(&user);
      for (const Value* operand : user.operands()) unread.erase(operand);
    };
    visit(*instruction);
    for (Region* inner : instruction->regions()) {
      drop_fills_in(*inner);
      if (!unread.empty()) inner->walk(visit);
    }
    for (const Instruction* write : writes) {
      auto fill = unread.find(write->operand(0));
      if (fill == unread.end()) continue;
      int64_t length = write->operand(0)->type()->element->length;
      auto& [loop, is_overwritten, overwritten_count] = fill->second;
      is_overwritten.resize(length);
      for (int64_t element : elements_written(*write, region)) {
        if (element < 0 || element >= length || is_overwritten[element]) continue;
        is_overwritten[element] = true;
        ++overwritten_count;
      }
      if (overwritten_count < length) continue;
      loop->erase();
      unread.erase(fill);
    }
    if (const Value* array = filled_array(*instruction)) unread[array] = {instruction};
  }
}

}  // namespace

void drop_dead_fills(Function& function) { drop_fills_in(function.body()); }

}  // namespace ombre::cpu
