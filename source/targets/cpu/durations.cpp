#include "targets/cpu/durations.h"

#include <algorithm>

#include "analysis/ranges.h"

namespace ombre::cpu {

using namespace ir;

double Durations::of(const Instruction& instruction) {
  double steps = instruction.has(Calls) ? of(instruction.attributes.callee->body()) : 1;
  for (Region* region : instruction.regions()) steps += of(*region);
  if (!instruction.is(Op::Loop)) return steps;
  return steps * static_cast<double>(std::max<int64_t>(range_of(instruction.operand(0)).greatest, 1));
}

double Durations::of(Region& region) {
  if (auto known = regions_.find(&region); known != regions_.end()) return known->second;
  double steps = 0;
  for (const Instruction& instruction : region) steps += of(instruction);
  return regions_[&region] = steps;
}

}  // namespace ombre::cpu
