#include "autodiff/storage_log.h"

#include <fmt/core.h>

#include "autodiff/storage_policy.h"
#include "ir/module.h"

namespace ombre::autodiff {

using namespace ir;
using Action = CheckpointReport::Action;

namespace {

const Instruction& owner_of(const Value* value) {
  return value->is_argument() ? *value->region()->parent() : *value->definition();
}

std::string describe(const Value* value) {
  if (!value->name.empty()) return fmt::format("'{}'", value->name);
  const Instruction& owner = owner_of(value);
  if (owner.is(Op::Loop)) return value->index() == 0 ? "the number of trips" : "a value of the loop";
  if (owner.has(Structured)) return value->type()->is_bool() ? "the condition" : "a value of the branch";
  return fmt::format("the result of '{}'", owner.has(Calls) ? owner.attributes.callee->name : info(owner.op()).name);
}

}  // namespace

const Value* StorageLog::origin_of(const Value* value) const {
  auto found = origins_.find(value);
  return found == origins_.end() ? value : found->second;
}

void StorageLog::add(Action action, const Value* value, uint64_t bytes, bool is_per_trip) {
  if (!report_) return;
  const Value* origin = origin_of(value);
  report_->entries.push_back({action, owner_of(origin).location, describe(origin), bytes, is_per_trip});
}

void StorageLog::passed_on(const Value* value, const Value* result) {
  if (report_) origins_[result] = origin_of(value);
}

void StorageLog::saved(const Value* value) {
  // An array here is a tape, which has its own entry, or an array of the program, which takes no further room.
  if (value->type()->is_primitive()) add(Action::Saved, value, bytes_of(value->type()));
}

void StorageLog::taped(const Value* value, std::optional<uint32_t> capacity) {
  add(Action::Saved, value, bytes_of(value->type()) * capacity.value_or(1), !capacity);
}

void StorageLog::checkpointed(const Instruction& loop, const Values& state, uint32_t slots) {
  if (!report_) return;
  for (const Value* value : state) add(Action::Checkpointed, value, bytes_of(value->type()) * slots);
  report_->entries.push_back(
      {Action::Checkpointed, loop.location, fmt::format("the numbers of {} trips", slots), slots * sizeof(int32_t)});
}

void StorageLog::recomputed(const std::vector<Instruction*>& instructions) {
  if (!report_) return;
  for (const Instruction* instruction : instructions) {
    const Value* value = instruction->result();
    Location location = instruction->location;
    // Arithmetic with no name would bury the rest.
    if (!location.is_in_user_code() || (value->name.empty() && !instruction->has(Calls | Reads | Slow))) continue;
    if (recomputed_.emplace(location.file, location.file->position(location.offset).line, describe(value)).second) {
      add(Action::Recomputed, value, 0);
    }
  }
}

}  // namespace ombre::autodiff
