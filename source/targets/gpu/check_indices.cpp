#include "targets/gpu/check_indices.h"

#include "analysis/ranges.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

/// Two u32 values, and the test that the first is below the second.
struct Limit {
  /// In the path.
  size_t position;
  Value* index;
  Value* bound;
  Value* holds;
  std::optional<size_t> assumption;
};

std::vector<Limit> limits_of(Builder& builder, Instruction& access, const Guarding& guarding) {
  Module& module = builder.module();
  Value* root = access.operand(0);
  const Type* type = root->type()->is_memory() ? root->type()->element : root->type();
  std::vector<Limit> limits;
  Values path = access.path();
  for (size_t position = 0; position < path.size(); ++position) {
    Value* index = path[position];
    bool is_safe =
        type->is_unsized() ? guarding.checks == IndexChecks::None : type->is_struct() || is_in_bounds(type, index);
    if (!is_safe) {
      Value* bound = type->is_unsized() ? builder.value(Op::Length, module.types.u32(), {root})
                                        : static_cast<Value*>(module.u32(type->length));
      Value* as_unsigned = builder.convert(index, ScalarKind::U32);
      Limit& limit =
          limits.emplace_back(Limit{position, as_unsigned, bound, builder.apply(Op::Lt, {as_unsigned, bound})});
      if (type->is_unsized() && guarding.assumptions) limit.assumption = guarding.assumptions->cover(root, index);
      if (limit.assumption) {
        limit.holds = builder.apply(Op::Or, {LengthAssumptions::test(builder, *limit.assumption), limit.holds});
      }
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

void report_first_failure(Builder& builder, const std::vector<Limit>& limits, Value* in_range, size_t access,
                          StatusBuffer& status) {
  Value* index = limits.back().index;
  Value* bound = limits.back().bound;
  for (const Limit& limit : llvm::reverse(ArrayRef<Limit>(limits).drop_back())) {
    index = builder.select(limit.holds, index, limit.index);
    bound = builder.select(limit.holds, bound, limit.bound);
  }
  status.report_index(builder, in_range, access, index, bound);
}

Values zeros_like(Module& module, const Values& values) {
  Values zeros;
  for (const Value* value : values) zeros.push_back(module.zero(value->type()));
  return zeros;
}

void branch_around(Builder& builder, Instruction& access, Value* in_range) {
  Instruction& branch = builder.branch(in_range, types_of(access.results()));
  for (Value* result : access.results()) {
    result->replace_all_uses_with(branch.result());
    std::swap(result->name, branch.result()->name);
  }
  access.move_to_end(branch.region(0));
  Builder(branch.region(0), access.location).yield(access.results());
  Builder(branch.region(1), access.location).yield(zeros_like(builder.module(), access.results()));
}

/// An array always has an element to read, so this needs no branch.
void read_clamped(Builder& builder, Instruction& read, const std::vector<Limit>& limits, Value* in_range) {
  Module& module = builder.module();
  Values path = read.path();
  for (const Limit& limit : limits) {
    path[limit.position] = builder.apply(Op::Min, {limit.index, module.u32(*constant_integer(limit.bound) - 1)});
  }
  Value* chosen = builder.select(in_range, builder.read(read.operand(0), path), module.zero(read.type()));
  chosen->name = read.result()->name;
  read.replace_with({chosen});
}

void guard(Builder& builder, Instruction& access, const std::vector<Limit>& limits, Value* in_range,
           bool skips_zero_sums) {
  if (llvm::any_of(limits, always_fails)) {
    access.replace_with(zeros_like(builder.module(), access.results()));
  } else if (access.is(Op::Read) && !access.operand(0)->type()->element->is_unsized()) {
    read_clamped(builder, access, limits, in_range);
  } else {
    // A buffer may have more than 2^31 elements, and C would take a signed index that passed the test for a negative
    // one.
    if (access.operand(0)->type()->element->is_unsized() && limits.front().position == 0) {
      access.set_operand(access.path_start(), limits.front().index);
    }
    if (skips_zero_sums && adds_floats_to_buffer(access)) {
      access.set_operand(1,
                         builder.select(in_range, access.operand(1), builder.module().zero(access.operand(1)->type())));
    } else {
      branch_around(builder, access, in_range);
    }
  }
}

/// An invocation cannot stop, so it goes on after it has noted the fault, but not to the memory at a bad address.
void replace_check(Instruction& instruction, StatusBuffer& status, std::vector<CheckedAccess>& reported) {
  Builder builder = Builder::before(instruction);
  Check check(instruction);
  status.report_index(builder, check.holds(), reported.size(), check.word(0), check.word(1));
  reported.push_back({instruction.location, check.fault()});
  if (instruction.is(Op::Check)) return instruction.erase();
  Value* value = instruction.operand(0);
  if (check.fault().kind == Fault::Kind::Address) {
    value = builder.select(check.holds(), value, builder.module().integer(value->type(), Fault::nowhere));
  }
  instruction.replace_with({value});
}

std::vector<CheckedAccess> replace_checks(Module& module, StatusBuffer& status, IndexChecks checks) {
  std::vector<CheckedAccess> reported;
  for (Instruction* check : all_instructions(module)) {
    if (!check->has(Checks)) continue;
    if (checks == IndexChecks::Report) {
      replace_check(*check, status, reported);
    } else {
      check->replace_with(Values(check->results().size(), check->operand(0)));
    }
  }
  return reported;
}

}  // namespace

std::vector<CheckedAccess> check_indices(Module& module, StatusBuffer& status, const Guarding& guarding) {
  // The accesses to the status buffer are not among these.
  std::vector<Instruction*> instructions = all_instructions(module);
  std::vector<CheckedAccess> reported = replace_checks(module, status, guarding.checks);
  for (Instruction* access : instructions) {
    if (!access->has(Indexes) || access->operand(0) == guarding.trusted) continue;
    Builder builder = Builder::before(*access);
    std::vector<Limit> limits = limits_of(builder, *access, guarding);
    if (limits.empty()) continue;
    Value* in_range = limits.front().holds;
    for (const Limit& limit : llvm::drop_begin(limits)) in_range = builder.apply(Op::And, {in_range, limit.holds});
    if (guarding.checks == IndexChecks::Report && access->location) {
      report_first_failure(builder, limits, in_range, reported.size(), status);
      reported.push_back({access->location, Fault::of_index(access->operand(0)->name),
                          limits.size() == 1 ? limits.front().assumption : std::nullopt});
    }
    // The component of a vector value is chosen by selection, which is safe as it is.
    if (is_access(*access)) guard(builder, *access, limits, in_range, guarding.skips_zero_sums);
  }
  return reported;
}

}  // namespace ombre::gpu
