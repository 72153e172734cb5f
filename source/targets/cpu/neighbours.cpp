#include "targets/cpu/neighbours.h"

#include <map>
#include <tuple>

namespace ombre::cpu {

using namespace ir;

namespace {

/// A larger constant is more likely part of a hash, or a negative one that wraps.
constexpr int64_t farthest_neighbour = 1 << 24;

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

}  // namespace

Neighbours::Neighbours(Function& function, const Uniformity& uniformity) {
  std::map<std::tuple<const Region*, const Value*, const Value*, Op>, Group*> found;
  function.body().walk([&](Instruction& access) {
    if (!is_scattered(access, uniformity)) return;
    auto [base, offset] = split_index(access.path().front());
    Member member{&access, offset};
    Group*& group = found[{access.parent(), access.operand(0), base, access.op()}];
    if (!group) group = &groups_.emplace_back(Group{base, member, member, &access});
    if (offset < group->least.offset) group->least = member;
    if (offset > group->greatest.offset) group->greatest = member;
    group_of_[&access] = group;
  });
}

Neighbours::Group* Neighbours::group_of(const Instruction& access) const {
  auto group = group_of_.find(&access);
  return group == group_of_.end() ? nullptr : group->second;
}

int64_t Neighbours::distance(const Instruction& access) const {
  return split_index(access.path().front()).second - group_of(access)->least.offset;
}

}  // namespace ombre::cpu
