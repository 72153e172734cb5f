#include "analysis/addresses.h"

#include <algorithm>

#include "ir/builder.h"

namespace ombre {

using namespace ir;

namespace {

/// An index as `base + offset`, modulo 2^32. A constant has no base.
struct LinearIndex {
  const Value* base = nullptr;
  uint32_t offset = 0;
};

LinearIndex linear_form(const Value* index) {
  constexpr int max_steps = 8;
  uint32_t offset = 0;
  for (int step = 0; step < max_steps; ++step) {
    if (auto constant = constant_integer(index)) return {nullptr, offset + static_cast<uint32_t>(*constant)};
    const Instruction* sum = index->definition();
    if (!sum || !(sum->is(Op::Add) || sum->is(Op::Sub))) break;
    size_t constant_side = sum->is(Op::Add) && isa<Constant>(sum->operand(0)) ? 0 : 1;
    std::optional<int64_t> term = constant_integer(sum->operand(constant_side));
    if (!term) break;
    offset += static_cast<uint32_t>(sum->is(Op::Add) ? *term : -*term);
    index = sum->operand(1 - constant_side);
  }
  return {index, offset};
}

/// Whether no root of this kind but `root` itself names its storage.
bool is_own_storage(const Value* root) {
  return isa<Global>(root) || (root->definition() && root->definition()->has(Allocates));
}

}  // namespace

Address address_of(Value* pointer_or_handle) {
  Address address{pointer_or_handle, {}};
  while (const Instruction* element = defined_by(address.root, Op::Element)) {
    address.path.push_back(element->operand(1));
    address.root = element->operand(0);
  }
  std::reverse(address.path.begin(), address.path.end());
  if (const Instruction* contents = defined_by(address.root, Op::Address)) address.root = contents->operand(0);
  return address;
}

Address accessed_address(const Instruction& access) {
  Address address = address_of(access.operand(0));
  if (access.has(Indexes)) address.path = concat(address.path, access.path());
  if (access.is(Op::Copy)) address.path.resize(access.attributes.literals.front());
  return address;
}

Address copy_source(const Instruction& copy) {
  return {copy.operand(1), copy.operands(2 + copy.attributes.literals.front())};
}

Overlap overlap(ArrayRef<Value*> first, ArrayRef<Value*> second) {
  bool is_same = first.size() == second.size();
  for (auto [one, other] : llvm::zip(first, second)) {
    LinearIndex a = linear_form(one), b = linear_form(other);
    if (a.base != b.base) {
      is_same = false;
    } else if (a.offset != b.offset) {
      return Overlap::Cannot;
    }
  }
  return is_same ? Overlap::Must : Overlap::May;
}

Overlap overlap(const Address& first, const Address& second) {
  if (first.root == second.root) return overlap(first.path, second.path);
  return may_alias(first.root, second.root) ? Overlap::May : Overlap::Cannot;
}

bool may_alias(const Value* first, const Value* second) {
  if (first == second) return true;
  if (is_own_storage(first) && is_own_storage(second)) return false;
  if (first->type()->is_memory() && second->type()->is_memory()) return first->type() == second->type();
  return true;
}

bool is_in_range(const Type* type, ArrayRef<Value*> path) {
  for (const Value* step : path) {
    std::optional<int64_t> index = constant_integer(step);
    if (!index || *index < 0 || *index >= type->part_count()) return false;
    type = type->part(*index);
  }
  return true;
}

}  // namespace ombre
