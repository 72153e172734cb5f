#include "targets/gpu/set_sums_aside.h"

#include <map>
#include <unordered_map>

#include "analysis/updates.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

constexpr uint32_t additions_between_moves = 512;
/// Their terms and indices stay in registers until the roll.
constexpr size_t most_additions_for_a_roll = 32;

bool adds_single_floats(const Instruction& instruction) {
  return adds_floats_blindly(instruction) && instruction.operand(1)->type()->scalar == ScalarKind::F32;
}

/// `output[thread] += x` nearly always has its element to itself, and should not pay for a second buffer.
bool may_be_busy(const Global& buffer) {
  return llvm::any_of(buffer.uses(), [](const Use* use) {
    const Instruction& user = *use->user();
    bool is_by_thread = is_update(user) && is_likely_at_own_element(user);
    return adds_single_floats(user) && !is_by_thread;
  });
}

/// As that of a byte-address buffer is, which has no room for floats.
bool is_gradient_in_halves(const Global& buffer) {
  const Type* type = buffer.contents();
  return type->is_unsized() && type->element->is_scalar() && type->element->scalar == ScalarKind::F16 &&
         buffer.has_uses() &&
         llvm::all_of(buffer.uses(), [](const Use* use) { return use->user()->is(Op::Accumulate); });
}

/// Equal for additions whose places differ by constants.
Values family_of(const Instruction& addition) {
  Values family = {addition.operand(0)};
  for (Value* index : addition.path()) {
    while (const Instruction* step = index->definition()) {
      if (!step->is(Op::Convert) && !(step->is(Op::Add) && isa<Constant>(step->operand(1)))) break;
      index = step->operand(0);
    }
    if (!isa<Constant>(index)) family.push_back(index);
  }
  return family;
}

class SumMover {
 public:
  explicit SumMover(Module& module) : module_(module) {}

  Global* add_buffer_for(const Global& buffer) {
    Global* aside = module_.add_global(buffer.name + "_aside", buffer.space(), buffer.contents());
    aside->location = buffer.location;
    return asides_[&buffer] = aside;
  }

  /// The terms go to the first float of each pair, which is set aside in the second.
  Global* replace_with_float_pairs(const Global& halves) {
    const Type* pair = module_.types.array(module_.types.f32(), 2);
    Global* pairs = module_.add_global(halves.name + "_sums", halves.space(), module_.types.unsized(pair));
    pairs->location = halves.location;
    for (Use* use : std::vector(halves.uses())) {
      Instruction& addition = *use->user();
      Builder builder = Builder::before(addition);
      builder.accumulate(pairs, builder.convert(addition.operand(1), ScalarKind::F32),
                         concat(addition.path(), {module_.i32(0)}));
      addition.erase();
    }
    return asides_[pairs] = pairs;
  }

  /// For a gradient that the kernel looks at. A move comes at once: after a barrier another invocation might miss it.
  Global* add_buffer_for_seen(const Global& buffer) {
    Global* aside = add_buffer_for(buffer);
    for (const Use* use : std::vector(buffer.uses())) {
      Instruction* access = use->user();
      if (access->is(Op::Length) || access->type()->scalar != ScalarKind::F32) continue;
      if (access->is(Op::AtomicAdd)) {
        move_now_and_then({access});
        continue;
      }
      Builder builder = Builder::before(*access);
      Value* sum = builder.value(access->op(), access->type(), access->operands());
      Value* part = builder.value(access->op(), access->type(), concat({aside}, access->operands(1)));
      access->replace_with({builder.add(sum, part)});
    }
    asides_.erase(&buffer);
    return aside;
  }

  /// Additions share a roll as far as their families overlap, since a branch would part those that CUDA does together.
  void add_moves(Region& region) {
    std::vector<Instruction*> additions;
    std::map<Values, size_t> last_of_family;
    for (Instruction& instruction : region) {
      for (Region* inner : instruction.regions()) add_moves(*inner);
      if (!adds_single_floats(instruction) || !asides_.contains(instruction.operand(0))) continue;
      last_of_family[family_of(instruction)] = additions.size();
      additions.push_back(&instruction);
    }
    for (size_t first = 0, last = 0, at = 0; at < additions.size(); ++at) {
      last = std::max(last, last_of_family.at(family_of(*additions[at])));
      if (at < last && at + 1 - first < most_additions_for_a_roll) continue;
      move_now_and_then(ArrayRef(additions).slice(first, at + 1 - first));
      first = at + 1;
    }
  }

 private:
  void move_now_and_then(ArrayRef<Instruction*> additions) {
    Builder builder = Builder::before(*additions.back()->next());
    when(builder, roll(builder), [&](Builder& inside) {
      for (const Instruction* addition : additions) move(inside, *addition);
    });
  }

  /// The place of a zero may be out of range; see check_indices.h.
  void move(Builder& builder, const Instruction& addition) {
    Value* term = addition.operand(1);
    Value* zero = module_.zero(module_.types.f32());
    for (uint32_t index = 0; index < term->type()->width(); ++index) {
      Values path = term->type()->is_vector() ? concat(addition.path(), {module_.i32(index)}) : addition.path();
      when(builder, builder.apply(Op::Ne, {component(builder, term, index), zero}), [&](Builder& inside) {
        Value* sum = take(inside, addition.operand(0), path);
        Global* aside = asides_.at(addition.operand(0));
        if (aside == addition.operand(0)) path.back() = module_.i32(1);
        inside.value(Op::AtomicAdd, zero->type(), concat({aside, sum}, path));
      });
    }
  }

  Value* take(Builder& builder, Value* buffer, const Values& path) {
    const Type* type = module_.types.f32();
    return builder.value(Op::AtomicExchange, type, concat({buffer, module_.zero(type)}, path));
  }

  Value* roll(Builder& builder) {
    Value* next = builder.add(builder.mul(builder.read(dice()), module_.u32(1664525)), module_.u32(1013904223));
    builder.write(dice(), next);
    return builder.apply(Op::Lt, {next, module_.u32(UINT32_MAX / additions_between_moves)});
  }

  /// They start as a hash of the invocation's place in the grid.
  Global* dice() {
    if (dice_) return dice_;
    dice_ = module_.add_global("dice", Space::Private, module_.types.u32());
    Builder builder = Builder::before(module_.entry.function->body().front());
    Value* thread = builder.value(Op::DispatchThreadId, module_.types.vector(ScalarKind::U32, 3));
    Value* hash = module_.u32(1);
    for (size_t axis = 0; axis < 3; ++axis) {
      hash = builder.mul(builder.add(hash, builder.extract_at(thread, axis)), module_.u32(0x9e3779b1));
      hash = builder.apply(Op::Xor, {hash, builder.apply(Op::Shr, {hash, module_.u32(15)})});
    }
    builder.write(dice_, hash);
    return dice_;
  }

  Module& module_;
  std::unordered_map<const Value*, Global*> asides_;
  Global* dice_ = nullptr;
};

}  // namespace

void set_sums_aside(Module& module, std::vector<Parameter>& parameters) {
  SumMover mover(module);
  for (const Parameter& parameter : std::vector(parameters)) {
    const Global& buffer = *parameter.global;
    if (parameter.role != Parameter::Role::Argument || buffer.space() != Space::RWBuffer) continue;
    if (is_gradient_in_halves(buffer)) {
      parameters.push_back({Parameter::Role::HalfSums, parameter.argument, mover.replace_with_float_pairs(buffer)});
    } else if (is_only_summed_into(buffer) && may_be_busy(buffer)) {
      parameters.push_back({Parameter::Role::SumsAside, parameter.argument, mover.add_buffer_for(buffer)});
    } else if (is_summed_and_seen(buffer)) {
      parameters.push_back({Parameter::Role::SumsAside, parameter.argument, mover.add_buffer_for_seen(buffer)});
    }
  }
  for (Function* function : module.functions()) mover.add_moves(function->body());
}

}  // namespace ombre::gpu
