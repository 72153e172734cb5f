#include "analysis/liveness.h"

namespace ombre {

using namespace ir;

/// Leaves room for `note_move`.
Position Liveness::next_position() { return last_ += 2; }

void Liveness::number(Region& region) {
  region_starts_[&region] = next_position();
  for (const Instruction& instruction : region) {
    Position enter = next_position();
    for (Region* inner : instruction.regions()) number(*inner);
    instructions_[&instruction] = {enter, instruction.has(Structured | Calls) ? next_position() : enter};
  }
}

Position Liveness::birth(const Value* value) const {
  return value->is_argument() ? region_starts_.at(value->region()) : exit(*value->definition());
}

std::vector<Interval> Liveness::live_range(const Value* value, llvm::function_ref<Position(const Use&)> end_of) const {
  Position born = birth(value);
  std::vector<Interval> range = {{born, born + 1}};
  for (const Use* use : value->uses()) {
    Position end = end_of(*use);
    for (const Region* region = use->user()->parent(); region != value->region(); region = region->outer()) {
      const Instruction& owner = *region->parent();
      if (owner.is(Op::Loop)) {
        end = exit(owner);  // The next trip needs it too.
      } else {
        range.push_back({region_starts_.at(region), end});
        end = enter(owner);
      }
    }
    range.push_back({born, end});
  }
  return range;
}

void Liveness::note_move(const Instruction& moved, const Instruction& position) {
  instructions_[&moved] = {enter(position) - 1, enter(position) - 1};
}

}  // namespace ombre
