#include "analysis/cost.h"

#include <algorithm>

#include "ir/loop.h"

namespace ombre {

using namespace ir;

namespace {

constexpr double slow_cost = 4;
constexpr double transcendental_cost = 20;
constexpr double memory_cost = 2;
constexpr double derivative_factor = 3;

/// Whether it only gives new names to scalars that are at hand.
bool is_free(const Instruction& instruction) {
  if (instruction.has(Terminator)) return true;
  switch (info(instruction.op()).rule) {
    case TypeRule::Identity:
    case TypeRule::Any:
    case TypeRule::Swizzle:
    case TypeRule::Construct: return true;
    case TypeRule::Splat: return instruction.type()->is_vector();
    case TypeRule::Extract:
    case TypeRule::Insert:
      return instruction.operand(0)->type()->is_vector() &&
             isa<Constant>(instruction.operand(instruction.path_start()));
    default: return false;
  }
}

/// The type of what an instruction with no regions computes or moves, if there is one.
const Type* type_handled(const Instruction& instruction) {
  if (instruction.has(Writes) || instruction.is(Op::Insert)) return instruction.operand(1)->type();
  if (instruction.is(Op::Sum)) return instruction.operand(0)->type();
  return instruction.results().empty() ? nullptr : instruction.type();
}

}  // namespace

uint64_t scalar_count(const Type* type) {
  if (type->is_array()) return type->length * scalar_count(type->element);
  if (!type->is_struct()) return type->width();
  uint64_t count = 0;
  for (const Field& field : type->fields) count += scalar_count(field.type);
  return count;
}

uint64_t code_size(const Instruction& instruction) {
  if (is_free(instruction)) return 0;
  if (instruction.has(Calls)) return 1 + instruction.operand_count();
  if (!instruction.has(Structured)) {
    const Type* type = type_handled(instruction);
    return type ? type->width() : 1;
  }
  uint64_t size = 2;
  for (Region* region : instruction.regions()) size += code_size(*region);
  return size;
}

uint64_t code_size(Region& region) {
  uint64_t size = 0;
  for (const Instruction& instruction : region) size += code_size(instruction);
  return size;
}

double Costs::of(const Instruction& instruction) {
  if (is_free(instruction)) return 0;
  if (instruction.has(Calls)) {
    return of(*instruction.attributes.callee) * (instruction.has(Derivative) ? derivative_factor : 1);
  }
  if (instruction.is(Op::Loop)) {
    int64_t count = constant_integer(instruction.operand(0)).value_or(Loop::no_count);
    double trips = count == Loop::no_count ? assumed_trips : std::max<int64_t>(count, 0);
    return trips * (1 + of(instruction.region()));
  }
  if (instruction.has(Structured)) {
    double dearest = 0;
    for (Region* arm : instruction.regions()) dearest = std::max(dearest, of(*arm));
    return 1 + dearest;
  }
  const Type* type = type_handled(instruction);
  double scalars = type ? scalar_count(type) : 1;
  if (instruction.has(Transcendental)) return scalars * transcendental_cost;
  if (instruction.has(Slow)) return scalars * slow_cost;
  return instruction.has(Indexes) ? scalars * memory_cost : scalars;
}

double Costs::of(Region& region) {
  double cost = 0;
  for (const Instruction& instruction : region) cost += of(instruction);
  return cost;
}

double Costs::of(Function& function) {
  // A function with a rule may hold a derivative call to itself, which finds this zero.
  auto [entry, is_new] = functions_.try_emplace(&function, 0);
  double& cost = entry->second;
  if (is_new) cost = of(function.body());
  return cost;
}

}  // namespace ombre
