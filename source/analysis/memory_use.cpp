#include "analysis/memory_use.h"

#include <unordered_set>

#include "analysis/value_flow.h"
#include "base/pointer_map.h"

namespace ombre {
namespace {

using namespace ir;

const Value* without_marks(const Value* value) {
  while (const Instruction* mark = defined_by(value, Op::Untrack)) value = mark->operand(0);
  return value;
}

bool reads_place_of(const Value* value, const Instruction& write) {
  const Instruction* read = defined_by(without_marks(value), Op::Read);
  return read && read->operand(0) == write.operand(0) && read->path() == write.path();
}

/// What `write` adds to its place, or null if it is no sum.
const Value* addend_of(const Instruction& write) {
  if (write.is(Op::Accumulate) || write.is(Op::AtomicAdd)) return write.operand(1);
  const Instruction* sum = write.is(Op::Write) ? without_marks(write.operand(1))->definition() : nullptr;
  if (!sum || !(sum->is(Op::Add) || sum->is(Op::Sub))) return nullptr;
  if (reads_place_of(sum->operand(0), write)) return sum->operand(1);
  return sum->is(Op::Add) && reads_place_of(sum->operand(1), write) ? sum->operand(0) : nullptr;
}

/// Whether `value`, which is `read` or made of it, goes only into sums to the place of `read`.
bool is_only_added_to(const Value* value, const Value* read) {
  return llvm::all_of(value->uses(), [&](const Use* use) {
    const Instruction& user = *use->user();
    if (user.is(Op::Untrack)) return is_only_added_to(user.result(), read);
    if (user.is(Op::Add) || user.is(Op::Sub))
      return without_marks(value) == read && is_only_added_to(user.result(), read);
    const Value* addend = user.is(Op::Write) ? addend_of(user) : nullptr;
    return addend && without_marks(addend) != read && reads_place_of(read, user);
  });
}

}  // namespace

MemoryUse::MemoryUse(Function& function) {
  std::unordered_set<const Function*> seen = {&function};
  for (std::vector<Function*> pending = {&function}; !pending.empty();) {
    Function* next = pending.back();
    pending.pop_back();
    next->body().walk([&](Instruction& each) {
      if (each.has(Calls) && seen.insert(each.attributes.callee).second) pending.push_back(each.attributes.callee);
      if (!each.has(Reads | Writes) || each.operand_count() == 0) return;
      if (auto* memory = dyn_cast<Global>(each.operand(0))) note_access(each, *memory);
    });
  }
  if (writes.empty()) return;
  for (const Value* parameter : function.parameters()) spread(parameter, {parameter});
  for (const auto& [memory, values] : reads_) spread(memory, values);
}

void MemoryUse::note_access(const Instruction& access, const Global& memory) {
  if (access.has(Reads) && access.has_uses() &&
      !(access.is(Op::Read) && is_only_added_to(access.result(), access.result()))) {
    reads_[&memory].push_back(access.result());
  }
  if (access.has(Writes)) write_to(memory).overwrites |= !addend_of(access);
}

MemoryUse::Write& MemoryUse::write_to(const Global& memory) {
  auto known = llvm::find_if(writes, [&](const auto& each) { return each.first == &memory; });
  return (known != writes.end() ? *known : writes.emplace_back(&memory, Write())).second;
}

void MemoryUse::spread(const Value* source, std::vector<const Value*> pending) {
  PointerSet seen;
  auto reach = [&](const Value* value) {
    if (!can_hold(*value, false) || !seen.insert(value)) return;
    auto* memory = dyn_cast<Global>(value);
    if (!memory) return pending.push_back(value);
    write_to(*memory).sources.push_back(source);
    if (reads_.contains(memory)) llvm::append_range(pending, reads_.at(memory));
  };
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Use* use : value->uses()) {
      if (use->user()->is(Op::Call)) reach(use->user()->attributes.callee->parameters()[use->index()]);
      for_each_dependent(*use, reach);
    }
  }
}

}  // namespace ombre
