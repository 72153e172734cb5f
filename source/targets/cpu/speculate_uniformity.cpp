#include "targets/cpu/speculate_uniformity.h"

#include <unordered_set>

#include "analysis/cost.h"
#include "analysis/effects.h"
#include "ir/clone.h"

namespace ombre::cpu {

using namespace ir;

namespace {

constexpr int most_distinct_indices = 4;
/// Past this, a second copy costs too much compile time.
constexpr uint64_t largest_copied_code = 4000;

/// Finds the one varying index of a read from which a value follows.
class KeySearch {
 public:
  explicit KeySearch(const Uniformity& uniformity) : uniformity_(uniformity) {}

  Value* key_of(Value* value) { return follows_from_key(value) ? key_ : nullptr; }

 private:
  bool follows_from_key(Value* value) {
    if (!uniformity_.is_varying(value) || !seen_.insert(value).second) return true;
    const Instruction* definition = value->definition();
    if (!definition || definition->has(Varies) || seen_.size() > 64) return false;
    if (definition->has(Pure))
      return llvm::all_of(definition->operands(), [&](Value* input) { return follows_from_key(input); });
    if (!definition->is(Op::Read) || uniformity_.is_varying(definition->operand(0))) return false;
    return llvm::all_of(definition->path(),
                        [&](Value* index) { return !uniformity_.is_varying(index) || adopt(index); });
  }

  /// `ranges[tile]` and `ranges[tile + 1]` have one key.
  bool adopt(Value* index) {
    const Instruction* sum = defined_by(index, Op::Add);
    if (sum && isa<Constant>(sum->operand(1))) index = sum->operand(0);
    const Instruction* conversion = defined_by(index, Op::Convert);
    if (conversion && conversion->operand(0)->type()->is_integer()) return adopt(conversion->operand(0));
    if (is_likely_consecutive(index) || (key_ && key_ != index)) return false;
    key_ = index;
    return true;
  }

  const Uniformity& uniformity_;
  std::unordered_set<const Value*> seen_;
  Value* key_ = nullptr;
};

class Versioning {
 public:
  Versioning(Value* key, uint32_t lanes) : key_(key), module_(key->region()->module()), lanes_(lanes) {
    Instruction* first = key->definition() ? key->definition()->next() : &key->region()->front();
    for (Instruction* next = first; !next->is(Op::Yield); next = next->next()) rest_.push_back(next);
  }

  bool is_worthwhile() const {
    Effects effects;
    uint64_t size = 0;
    for (const Instruction* instruction : rest_) {
      if (effects.of(*instruction).is_convergent) return false;
      size += code_size(*instruction);
    }
    return size <= largest_copied_code;
  }

  void apply() {
    Instruction& yield = key_->region()->terminator();
    yielded_ = yield.operands();
    nothing_ = {module_.boolean(false)};
    for (const Value* value : yielded_) nothing_.push_back(module_.zero(value->type()));

    Builder builder = Builder::before(yield);
    Values outcome = try_shared_values(builder);
    Instruction& fallback = builder.branch(outcome.front(), types_of(yielded_));
    Builder(fallback.region(0)).yield(ArrayRef(outcome).drop_front());
    for (Instruction* instruction : rest_) instruction->move_to_end(fallback.region(1));
    Builder(fallback.region(1)).yield(yielded_);
    yield.set_operands(fallback.results());
  }

 private:
  /// Returns whether the lane is done, then what the region yields for it.
  Values try_shared_values(Builder& builder) {
    Loop loop = builder.loop(module_.i32(most_distinct_indices), nothing_);
    Builder inside(loop.body(), builder.location);
    Value* shared = inside.value(Op::FirstLane, key_->type(), {key_});
    Value* differs = inside.apply(Op::Ne, {key_, shared});
    Values outcome = only_if(inside, inside.apply(Op::Not, {differs}), [&](Builder& matching) {
      Value* count = matching.value(Op::ActiveLanes, module_.types.u32());
      Value* are_many = matching.apply(Op::Ge, {count, module_.u32(lanes_ / most_distinct_indices)});
      return only_if(matching, are_many, [&](Builder& many) { return copy_rest(many, shared); });
    });
    inside.yield(concat({differs}, outcome));
    return ArrayRef(loop.instruction().results()).drop_front().vec();
  }

  Values only_if(Builder& builder, Value* condition, llvm::function_ref<Values(Builder&)> body) {
    Instruction& branch = builder.branch(condition, types_of(nothing_));
    Builder taken(branch.region(0), builder.location);
    taken.yield(body(taken));
    Builder(branch.region(1)).yield(nothing_);
    return branch.results();
  }

  Values copy_rest(Builder& builder, Value* shared) {
    Cloner cloner;
    cloner.map(key_, shared);
    for (const Instruction* instruction : rest_) cloner.clone(builder, *instruction);
    return concat({module_.boolean(true)}, cloner[yielded_]);
  }

  Value* key_;
  Module& module_;
  uint32_t lanes_;
  std::vector<Instruction*> rest_;
  Values yielded_;
  /// The outcome for a lane that is not done.
  Values nothing_;
};

}  // namespace

Value* find_likely_shared_index(Region& region, const Uniformity& uniformity) {
  for (Instruction& instruction : region) {
    if (instruction.is(Op::Loop)) {
      if (Value* key = KeySearch(uniformity).key_of(Loop(instruction).count())) return key;
      continue;
    }
    for (Region* arm : instruction.regions()) {
      if (Value* key = find_likely_shared_index(*arm, uniformity)) return key;
    }
  }
  return nullptr;
}

void speculate_uniformity(Function& function, const LaneModel& model, uint32_t lanes) {
  Uniformity uniformity(function, model);
  Value* key = find_likely_shared_index(function.body(), uniformity);
  if (!key) return;
  Versioning versioning(key, lanes);
  if (versioning.is_worthwhile()) versioning.apply();
}

}  // namespace ombre::cpu
