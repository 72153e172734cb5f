#include "targets/cpu/neighbours.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "targets/cpu/order_instructions.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// A larger constant is more likely part of a hash, or a negative one that wraps.
constexpr int64_t farthest_neighbour = 1 << 24;
/// The sums of this many must fit in a `SumQueue`.
constexpr size_t most_neighbours = 16;

/// An index as a base and a constant.
std::pair<const Value*, int64_t> split_index(const Value* index) {
  const Instruction* sum = index->definition();
  bool is_offset = sum && (sum->is(Op::Add) || sum->is(Op::Sub));
  std::optional<int64_t> offset = is_offset ? constant_integer(sum->operand(1)) : std::nullopt;
  if (!offset || std::abs(*offset) > farthest_neighbour) return {index, 0};
  return {sum->operand(0), sum->is(Op::Add) ? *offset : -*offset};
}

bool is_scattered(const Instruction& access, const Uniformity& uniformity) {
  if (!access.is(Op::Read) && !access.is(Op::Accumulate)) return false;
  const Type* memory = access.operand(0)->type();
  if (!is_supplied_by_host(memory->space) || !memory->element->is_unsized()) return false;
  if (memory->space == Space::Bytes || memory->space == Space::RWBytes) return false;
  Values path = access.path();
  return uniformity.is_varying(path.front()) && !is_likely_consecutive(path.front()) &&
         llvm::all_of(ArrayRef(path).drop_front(), [](const Value* index) { return isa<Constant>(index); });
}

bool has_lower_offset(const Neighbours::Member& a, const Neighbours::Member& b) { return a.offset < b.offset; }

}  // namespace

const Neighbours::Member& Neighbours::Group::least() const {
  return *std::min_element(members.begin(), members.end(), has_lower_offset);
}

const Neighbours::Member& Neighbours::Group::greatest() const {
  return *std::max_element(members.begin(), members.end(), has_lower_offset);
}

size_t Neighbours::Group::position_of(const Instruction& access) const {
  return llvm::find_if(members, [&](const Member& member) { return member.access == &access; }) - members.begin();
}

void Neighbours::search(Region& region) {
  std::map<std::tuple<const Value*, const Value*, Op>, Group*> open;
  for (Instruction& access : region) {
    if (!is_movable(access)) open.clear();
    for (Region* inner : access.regions()) search(*inner);
    if (!is_scattered(access, uniformity_)) continue;
    auto [base, offset] = split_index(access.path().front());
    Group*& group = open[{access.operand(0), base, access.op()}];
    if (!group || group->members.size() == most_neighbours) group = &groups_.emplace_back(Group{base});
    group->members.push_back({&access, offset});
    group_of_[&access] = group;
  }
}

Neighbours::Group* Neighbours::group_of(const Instruction& access) const {
  auto group = group_of_.find(&access);
  return group == group_of_.end() ? nullptr : group->second;
}

}  // namespace ombre::cpu
