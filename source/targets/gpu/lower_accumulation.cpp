#include "targets/gpu/lower_accumulation.h"

#include <utility>

#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

bool is_private(const Value* memory) {
  return memory->type()->space == Space::Local || memory->type()->space == Space::Private;
}

Values component_path(Module& module, const Values& path, const Type* type, uint32_t index) {
  return type->is_vector() ? concat(path, {module.i32(index)}) : path;
}

void make_ordinary(Instruction& access) {
  Builder builder = Builder::before(access);
  Value* old = builder.read(access.operand(0), access.path());
  Value* updated = atomic_update(builder, access.op(), old, access.operands(1));
  builder.write(access.operand(0), updated, access.path());
  access.replace_with(Values(access.results().size(), old));
}

void split_by_component(Instruction& access) {
  Builder builder = Builder::before(access);
  const Type* type = access.operand(1)->type();
  Values olds;
  for (uint32_t index = 0; index < type->length; ++index) {
    Values operands = {access.operand(0)};
    for (size_t at = 1; at < access.path_start(); ++at)
      operands.push_back(component(builder, access.operand(at), index));
    operands = concat(operands, component_path(builder.module(), access.path(), type, index));
    Instruction& part = builder.create(access.op(), operands, TypeList(access.results().size(), type->element));
    olds = concat(olds, part.results());
  }
  access.replace_with(olds.empty() ? Values() : Values{builder.construct(type, olds)});
}

/// What this lane has to add, and whether it adds at all.
struct Share {
  Value* amount;
  Value* adds;
};

Share sum_across_wave(Builder& builder, Value* amount) {
  return {builder.apply(Op::WaveSum, {amount}), builder.value(Op::WaveIsFirstLane, builder.types().boolean())};
}

Share share_in_wave(Builder& builder, Value* amount, const Values& path) {
  const Type* boolean = builder.types().boolean();
  Value* same_place = nullptr;
  for (Value* index : path) {
    if (isa<Constant>(index)) continue;
    Value* same_index = builder.value(Op::WaveAllEqual, boolean, {index});
    same_place = same_place ? builder.apply(Op::And, {same_place, same_index}) : same_index;
  }
  if (!same_place) return sum_across_wave(builder, amount);
  Instruction& branch = builder.branch(same_place, {amount->type(), boolean});
  Builder together(branch.region(0), builder.location);
  Share summed = sum_across_wave(together, amount);
  together.yield({summed.amount, summed.adds});
  Builder(branch.region(1), builder.location).yield({amount, builder.module().boolean(true)});
  return {branch.result(0), branch.result(1)};
}

void add_atomically(Instruction& access, bool uses_waves) {
  Builder builder = Builder::before(access);
  Module& module = builder.module();
  const Type* type = access.operand(1)->type();
  Share share = uses_waves ? share_in_wave(builder, access.operand(1), access.path()) : Share{access.operand(1), {}};
  for (uint32_t index = 0; index < type->width(); ++index) {
    Value* amount = component(builder, share.amount, index);
    Value* adds = builder.apply(Op::Ne, {amount, module.zero(amount->type())});
    if (share.adds) adds = builder.apply(Op::And, {share.adds, adds});
    when(builder, adds, [&](Builder& inside) {
      Values path = component_path(module, access.path(), type, index);
      inside.value(Op::AtomicAdd, amount->type(), concat({access.operand(0), amount}, path));
    });
  }
  access.erase();
}

}  // namespace

void lower_accumulation(Module& module, Target target, const Options& options) {
  // A fragment shader's helper lanes take part in waves, but their atomics are dropped.
  bool has_waves = options.has_wave_operations && module.entry.stage == Stage::Compute;
  for (Instruction* access : all_instructions(module)) {
    bool adds_floats = access->is(Op::AtomicAdd) && access->type()->is_float();
    if (adds_floats && !access->has_uses() && access->operand(0)->type()->space != Space::RWBytes) {
      Instruction& sum = Builder::before(*access).create(Op::Accumulate, access->operands());
      std::exchange(access, &sum)->erase();
    }
    bool accumulates = access->is(Op::Accumulate);
    if (!accumulates && !is_atomic(*access)) continue;
    const Type* type = access->operand(1)->type();
    if (accumulates && type->is_bool()) {
      access->erase();
    } else if (is_private(access->operand(0))) {
      make_ordinary(*access);
    } else if (accumulates && (target != Target::Cuda || !type->is_float())) {
      add_atomically(*access, has_waves && type->is_float());
    } else if (type->is_vector()) {
      split_by_component(*access);
    }
  }
}

}  // namespace ombre::gpu
