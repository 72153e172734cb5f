#include "passes/drop_unread_updates.h"

#include "analysis/addresses.h"
#include "analysis/ranges.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

constexpr size_t max_updates = 16;

/// The operand of an `op` with a constant, and that constant; or `value` itself and `neutral`.
std::pair<const Value*, int64_t> peel(const Value* value, Op op, int64_t neutral) {
  const Instruction* source = defined_by(value, op);
  std::optional<int64_t> constant = source ? constant_integer(source->operand(1)) : std::nullopt;
  return constant ? std::pair<const Value*, int64_t>(source->operand(0), *constant) : std::pair(value, neutral);
}

/// Whether the first index of each access is `stride * trip + offset`, with one stride that no offset reaches.
bool stay_within_their_trip(Loop loop, ArrayRef<Instruction*> accesses) {
  std::optional<int64_t> common_stride;
  for (const Instruction* access : accesses) {
    auto [scaled, offset] = peel(access->operand(access->path_start()), Op::Add, 0);
    auto [trip, stride] = peel(scaled, Op::Mul, 1);
    if (trip != loop.index() || stride != common_stride.value_or(stride) || offset < 0 || offset >= stride)
      return false;
    if (range_of(trip).greatest * stride > INT32_MAX) return false;
    common_stride = stride;
  }
  return true;
}

/// The `insert`s that lead from a carried array to its next value, first to last; none if anything else does.
std::vector<Instruction*> updates_of(Loop loop, size_t number) {
  std::vector<Instruction*> updates;
  for (Value* array = loop.next(number); array != loop.carried(number); array = updates.front()->operand(0)) {
    Instruction* insert = defined_by(array, Op::Insert);
    if (!insert || updates.size() == max_updates) return {};
    updates.insert(updates.begin(), insert);
  }
  return updates;
}

bool stop_carrying(Loop loop, size_t number) {
  std::vector<Instruction*> updates = updates_of(loop, number);
  if (updates.empty()) return false;
  std::vector<Instruction*> extracts;
  for (size_t done = 0; done <= updates.size(); ++done) {
    const Value* version = done == 0 ? loop.carried(number) : updates[done - 1]->result();
    for (const Use* use : version->uses()) {
      Instruction* user = use->user();
      bool passes_it_on = done < updates.size() ? user == updates[done]
                                                : user == &loop.body().terminator() && use->index() == number + 1;
      if (passes_it_on) continue;
      auto is_seen = [&](const Instruction* update) {
        return overlap(update->path(), user->path()) != Overlap::Cannot;
      };
      if (!user->is(Op::Extract) || llvm::any_of(ArrayRef<Instruction*>(updates).take_front(done), is_seen))
        return false;
      extracts.push_back(user);
    }
  }
  std::vector<Instruction*> accesses = updates;
  accesses.insert(accesses.end(), extracts.begin(), extracts.end());
  if (extracts.empty() || !stay_within_their_trip(loop, accesses)) return false;
  for (Instruction* extract : extracts) extract->set_operand(0, loop.initial(number));
  return true;
}

}  // namespace

bool drop_unread_updates(Instruction& instruction) {
  if (!instruction.is(Op::Loop)) return false;
  Loop loop(instruction);
  bool changed = false;
  for (size_t number = 0; number < loop.carried_count(); ++number) {
    const Value* final_array = loop.result(number);
    changed |= final_array->type()->is_array() && !final_array->has_uses() && stop_carrying(loop, number);
  }
  return changed;
}

bool drop_unread_updates(Module& module) { return rewrite(module, drop_unread_updates); }

}  // namespace ombre
