#include "targets/gpu/check_indices.h"

#include "analysis/ranges.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

/// Two u32 values, and the test that the first is below the second.
struct Limit {
  Value* index;
  Value* bound;
  Value* holds;
};

std::vector<Limit> limits_of(Builder& builder, Instruction& access, IndexChecks checks) {
  Module& module = builder.module();
  Value* root = access.operand(0);
  const Type* type = root->type()->is_memory() ? root->type()->element : root->type();
  std::vector<Limit> limits;
  for (Value* index : access.path()) {
    bool is_safe = type->is_unsized() ? checks == IndexChecks::None : type->is_struct() || is_in_bounds(type, index);
    if (!is_safe) {
      Value* bound = type->is_unsized() ? builder.value(Op::Length, module.types.u32(), {root})
                                        : static_cast<Value*>(module.u32(type->length));
      Value* as_unsigned = builder.convert(index, ScalarKind::U32);
      limits.push_back({as_unsigned, bound, builder.apply(Op::Lt, {as_unsigned, bound})});
    }
    type = type_at(type, {index});
  }
  return limits;
}

/// Targets reject a constant index that is out of range, even in code that never runs.
bool always_fails(const Limit& limit) {
  std::optional<int64_t> bound = constant_integer(limit.bound);
  return bound && constant_integer(limit.index).value_or(0) >= *bound;
}

void report_first_failure(Builder& builder, const std::vector<Limit>& limits, size_t access, StatusBuffer& status) {
  Value* index = limits.back().index;
  Value* bound = limits.back().bound;
  for (const Limit& limit : llvm::reverse(ArrayRef<Limit>(limits).drop_back())) {
    index = builder.select(limit.holds, index, limit.index);
    bound = builder.select(limit.holds, bound, limit.bound);
  }
  status.report_index(builder, access, index, bound);
}

/// Moves `access` under a test of its limits, and returns the region that runs when the test fails.
Region& guard(Builder& builder, Instruction& access, const std::vector<Limit>& limits) {
  Value* in_range = limits.front().holds;
  for (const Limit& limit : llvm::drop_begin(limits)) in_range = builder.apply(Op::And, {in_range, limit.holds});
  Instruction& branch = builder.branch(in_range, types_of(access.results()));
  Values otherwise;
  for (Value* result : access.results()) {
    otherwise.push_back(access.is(Op::Insert) ? access.operand(0) : builder.module().zero(result->type()));
    result->replace_all_uses_with(branch.result());
    std::swap(result->name, branch.result()->name);
  }
  if (llvm::any_of(limits, always_fails)) {
    Builder(branch.region(0), access.location).yield(otherwise);
    access.erase();
  } else {
    access.move_to_end(branch.region(0));
    Builder(branch.region(0), access.location).yield(access.results());
  }
  Builder(branch.region(1), access.location).yield(otherwise);
  return branch.region(1);
}

}  // namespace

std::vector<CheckedAccess> check_indices(Module& module, IndexChecks checks, StatusBuffer& status, const Global* trusted) {
  std::vector<CheckedAccess> reported;
  for (Instruction* access : all_instructions(module)) {
    if (!access->has(Indexes) || access->operand(0) == trusted) continue;
    bool is_reported = checks == IndexChecks::Report && access->location;
    // The component of a vector is chosen by selection, which is safe as it is.
    if (!is_access(*access) && !is_reported) continue;
    Builder builder = Builder::before(*access);
    std::vector<Limit> limits = limits_of(builder, *access, checks);
    if (limits.empty()) continue;
    CheckedAccess description = {access->location, access->operand(0)->name};
    Region& failure = guard(builder, *access, limits);
    if (!is_reported) continue;
    Builder reporter = Builder::before(failure.terminator());
    report_first_failure(reporter, limits, reported.size(), status);
    reported.push_back(std::move(description));
  }
  return reported;
}

}  // namespace ombre::gpu
