#include "targets/cpu/fuse_tapes.h"

#include <map>
#include <tuple>

#include "ir/builder.h"
#include "targets/cpu/enclosing_loops.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// The index of the loop that fills `array`, if one write does that and all else is reads of its elements.
const Value* filling_index(const Value* array) {
  const Value* index = nullptr;
  for (const Use* use : array->uses()) {
    const Instruction& user = *use->user();
    if (user.is(Op::Read)) continue;
    if (index || !user.is(Op::Write)) return nullptr;
    index = user.path().front();
  }
  return index && loop_with_index(index) ? index : nullptr;
}

void fuse(const std::vector<Instruction*>& allocations) {
  Builder builder = Builder::before(*allocations.front());
  Types& types = builder.types();
  std::vector<Field> fields;
  for (const Instruction* allocation : allocations) fields.push_back({"", allocation->type()->element->element});
  const Type* record = types.structure("Record", fields);
  const Type* shape = allocations.front()->type()->element;
  const Type* contents = shape->is_unsized() ? types.unsized(record) : types.array(record, shape->length);
  Value* fused = builder.value(Op::Allocate, types.memory(Space::Local, contents));
  fused->name = "tape";

  for (size_t field = 0; field < allocations.size(); ++field) {
    for (const Use* use : allocations[field]->result()->uses()) {
      Instruction& access = *use->user();
      Values operands = access.operands();
      operands.front() = fused;
      operands.insert(operands.begin() + access.path_start() + 1, builder.module().i32(field));
      access.set_operands(operands);
    }
    allocations[field]->erase();
  }
}

}  // namespace

void fuse_tapes(Function& function, const LaneModel& model) {
  Uniformity uniformity(function, model);
  // By filling index, region, length and whether they vary.
  std::map<std::tuple<const Value*, const Region*, uint32_t, bool>, size_t> numbers;
  std::vector<std::vector<Instruction*>> groups;
  function.body().walk([&](Instruction& allocation) {
    const Value* index = allocation.is(Op::Allocate) ? filling_index(allocation.result()) : nullptr;
    if (!index) return;
    std::tuple key(index, allocation.parent(), allocation.type()->element->length,
                   uniformity.is_varying(allocation.result()));
    auto [entry, is_new] = numbers.try_emplace(key, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(&allocation);
  });
  for (const std::vector<Instruction*>& group : groups) {
    if (group.size() > 1) fuse(group);
  }
}

}  // namespace ombre::cpu
