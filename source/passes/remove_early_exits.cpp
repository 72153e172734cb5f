#include "passes/remove_early_exits.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/clone.h"

namespace ombre {

using namespace ir;

namespace {

/// Each early exit nests what follows it one level deeper. After this many, the nesting starts over under a flag.
constexpr size_t max_nested_exits = 8;
/// In code that is already this deep, it starts over after each exit.
constexpr size_t deep_nesting = 32;

/// Scopes go by their depth, the outermost being zero.
using Depth = size_t;
constexpr Depth no_scope = SIZE_MAX;

/// How some code can end.
struct Ending {
  Depth outermost_left = no_scope;
  bool falls_through = true;
};

/// How some code did end. For each scope that it may leave, a bool: "has left neither this scope nor one around it".
using Flags = std::map<Depth, Value*>;

void dissolve(Instruction& scope) {
  for (Instruction* inner : scope.region().instructions()) {
    if (!inner->is(Op::Yield)) inner->move_before(scope);
  }
  scope.erase();
}

class ExitRemover {
 public:
  explicit ExitRemover(Function& function) : function_(function), module_(function.module()) {}

  void run() {
    survey(function_.body(), 0);
    rewrite(function_.body(), 0);
    restore_dominance();
    remove_unused_flags();
  }

 private:
  /// Records how the code in `region` ends, and drops unreachable code and scopes that nothing leaves.
  Ending survey(Region& region, Depth depth) {
    Ending whole;
    for (Instruction* instruction : region.instructions()) {
      Ending ending = survey(*instruction, depth);
      whole.outermost_left = std::min(whole.outermost_left, ending.outermost_left);
      if (instruction->is(Op::Scope) && !instruction->region().argument(0)->has_uses()) {
        dissolve(*instruction);
      } else if (ending.outermost_left != no_scope) {
        exiting_.insert(instruction);
      }
      if (ending.falls_through) continue;
      dead_ends_.insert(&region);
      whole.falls_through = false;
      erase_after_last_exit(region);
      break;
    }
    return whole;
  }

  Ending survey(Instruction& instruction, Depth depth) {
    if (instruction.is(Op::Leave)) return {depths_.at(instruction.operand(0)), false};
    if (instruction.is(Op::Scope)) {
      Value* label = instruction.region().argument(0);
      depths_[label] = depth;
      Ending body = survey(instruction.region(), depth + 1);
      return {body.outermost_left < depth ? body.outermost_left : no_scope, body.falls_through || label->has_uses()};
    }
    Ending whole{.falls_through = instruction.regions().empty() || instruction.is(Op::Loop)};
    for (Region* region : instruction.regions()) {
      Ending arm = survey(*region, depth);
      whole = {std::min(whole.outermost_left, arm.outermost_left), whole.falls_through || arm.falls_through};
    }
    return whole;
  }

  void erase_after_last_exit(Region& region) {
    Instruction& yield = region.terminator();
    while (!exiting_.contains(yield.previous())) yield.previous()->erase();
    for (size_t index = 0; index < yield.operand_count(); ++index) {
      yield.set_operand(index, module_.zero(yield.operand(index)->type()));
    }
  }

  Value* still_inside(const Flags& flags, Depth depth) const {
    auto beyond = flags.upper_bound(depth);
    return beyond == flags.begin() ? module_.boolean(true) : std::prev(beyond)->second;
  }

  Value* fell_through(const Flags& flags) const { return still_inside(flags, no_scope); }

  /// Cuts `region` into runs with a few exits each. A run is under the test that none before it has left.
  Flags rewrite(Region& region, size_t nesting) {
    Flags flags;
    for (Instruction* first = &region.front(); !first->is(Op::Yield);) {
      Instruction* end = end_of_run(*first, nesting);
      flags = flags.empty() ? rewrite_run(*first, *end, nesting) : rewrite_guarded(flags, *first, *end, nesting);
      first = end;
    }
    return flags;
  }

  Instruction* end_of_run(Instruction& first, size_t nesting) const {
    Instruction* owner = first.parent()->parent();
    size_t limit = nesting < deep_nesting ? max_nested_exits : 1;
    // The test of a `for` or `while` loop must guard the whole trip.
    if (owner && owner->is(Op::Loop)) return &first.parent()->terminator();
    Instruction* last_exit = nullptr;
    size_t exits = 0;
    for (Instruction* instruction = &first; instruction; instruction = instruction->next()) {
      if (!exiting_.contains(instruction)) continue;
      if (++exits > limit) return last_exit->next();
      last_exit = instruction;
    }
    return &first.parent()->terminator();
  }

  /// Rewrites the instructions from `first` up to `end`.
  Flags rewrite_run(Instruction& first, Instruction& end, size_t nesting) {
    for (Instruction* instruction = &first; instruction != &end;) {
      if (Region* arm = only_arm_that_falls_through(*instruction)) move(*instruction->next(), end, *arm);
      Instruction* following = instruction->next();
      Flags flags = rewrite(*instruction, nesting);
      if (!flags.empty()) return following == &end ? flags : rewrite_guarded(flags, *following, end, nesting);
      instruction = following;
    }
    return {};
  }

  Flags rewrite_guarded(const Flags& before, Instruction& first, Instruction& end, size_t nesting) {
    Instruction& guard = Builder::before(first).branch(fell_through(before));
    for (Region* arm : guard.regions()) Builder(*arm, guard.location).yield();
    move(first, end, guard.region(0));
    Flags taken = rewrite(guard.region(0), nesting + 1);
    if (taken.empty()) return before;
    Flags skipped = before;
    skipped.rbegin()->second = module_.boolean(false);
    return merge(guard, {taken, skipped});
  }

  Region* only_arm_that_falls_through(const Instruction& instruction) const {
    if (!instruction.is(Op::If) && !instruction.is(Op::Switch)) return nullptr;
    if (!exiting_.contains(&instruction)) return nullptr;
    auto falls_through = [&](const Region* arm) { return !dead_ends_.contains(arm); };
    if (llvm::count_if(instruction.regions(), falls_through) != 1) return nullptr;
    return *llvm::find_if(instruction.regions(), falls_through);
  }

  void move(Instruction& first, Instruction& end, Region& destination) {
    for (Instruction* instruction = &first; instruction != &end;) {
      std::exchange(instruction, instruction->next())->move_before(destination.terminator());
      has_moved_code_ = true;
    }
  }

  Flags rewrite(Instruction& instruction, size_t nesting) {
    if (instruction.is(Op::Leave)) {
      Flags flags = {{depths_.at(instruction.operand(0)), module_.boolean(false)}};
      instruction.erase();
      return flags;
    }
    if (instruction.is(Op::Scope)) {
      Flags flags = rewrite(instruction.region(), nesting);
      flags.erase(depths_.at(instruction.region().argument(0)));
      dissolve(instruction);
      return flags;
    }
    if (instruction.is(Op::Loop)) return rewrite_loop(Loop(instruction), nesting);
    std::vector<Flags> arms;
    for (Region* arm : instruction.regions()) arms.push_back(rewrite(*arm, nesting + 1));
    return merge(instruction, arms);
  }

  Flags rewrite_loop(Loop loop, size_t nesting) {
    Flags flags = rewrite(loop.body(), nesting + 1);
    if (flags.empty()) return flags;
    Instruction& yield = loop.body().terminator();
    Value* again = fell_through(flags);
    if (loop.may_exit_early()) again = Builder::before(yield).apply(Op::And, {again, loop.again()});
    yield.set_operand(0, again);
    for (auto& [depth, flag] : flags) {
      size_t number = loop.add_carried(module_.boolean(true));
      loop.set_next(number, flag);
      flag = name_flag(loop.result(number));
    }
    return flags;
  }

  /// Brings the flags of each arm of an `if` or a `switch` out of it.
  Flags merge(Instruction& branch, const std::vector<Flags>& arms) {
    Flags merged;
    for (const Flags& arm : arms) merged.insert(arm.begin(), arm.end());
    for (auto& [depth, flag] : merged) {
      Values given;
      for (const Flags& arm : arms) given.push_back(still_inside(arm, depth));
      flag = choose(branch, given);
    }
    return merged;
  }

  Value* choose(Instruction& branch, const Values& given) {
    if (llvm::is_splat(given)) return given.front();
    if (branch.is(Op::If) && given == Values{module_.boolean(true), module_.boolean(false)}) return branch.operand(0);
    for (auto [arm, value] : llvm::zip(branch.regions(), given)) arm->terminator().add_operand(value);
    return name_flag(branch.add_result(module_.types.boolean()));
  }

  Value* name_flag(Value* flag) {
    flag->name = "running";
    return flags_.emplace_back(flag);
  }

  /// Code that moved into an arm may define values that later runs, or the loop's own `yield`, use.
  void restore_dominance() {
    if (!has_moved_code_) return;
    function_.body().walk([&](Instruction& user) { expose_operands(user); });
  }

  void expose_operands(Instruction& user) {
    for (size_t index = 0; index < user.operand_count(); ++index) {
      Value* value = user.operand(index);
      if (is_visible(value, user)) continue;
      while (!is_visible(value, user)) value = expose(value, user);
      user.set_operand(index, value);
    }
  }

  static bool is_visible(const Value* value, const Instruction& user) {
    return !value->region() || value->region()->encloses(user.parent());
  }

  /// Gives what `value` is called one region further out.
  Value* expose(Value* value, Instruction& user) {
    Instruction& definition = *value->definition();
    Instruction& branch = *value->region()->parent();
    if (definition.is(Op::Variable)) {
      definition.move_before(branch);
      return value;
    }
    if (definition.has(Addressed) && definition.has(Pure)) {
      Builder builder = Builder::before(user);
      Instruction& pointer = Cloner().clone(builder, definition);
      expose_operands(pointer);
      return pointer.result();
    }
    Value*& outside = exposed_[value];
    if (outside) return outside;
    for (Region* arm : branch.regions()) {
      arm->terminator().add_operand(arm == value->region() ? value : module_.zero(value->type()));
    }
    outside = branch.add_result(value->type());
    outside->name = value->name;
    return outside;
  }

  /// The flag of a scope is not needed where nothing follows in that scope. Later flags are made of earlier ones.
  void remove_unused_flags() {
    for (Value* flag : llvm::reverse(flags_)) {
      if (flag->has_uses()) continue;
      Instruction& owner = *flag->definition();
      size_t index = flag->index();
      if (owner.is(Op::Loop)) {
        Loop(owner).remove_carried(index - 1);
        continue;
      }
      for (Region* arm : owner.regions()) arm->terminator().remove_operand(index);
      owner.remove_result(index);
    }
  }

  Function& function_;
  Module& module_;
  std::unordered_map<const Value*, Depth> depths_;
  /// The instructions that may leave a scope around them.
  std::unordered_set<const Instruction*> exiting_;
  /// The regions that always do.
  std::unordered_set<const Region*> dead_ends_;
  std::unordered_map<const Value*, Value*> exposed_;
  Values flags_;
  bool has_moved_code_ = false;
};

}  // namespace

bool remove_early_exits(Module& module) {
  bool changed = false;
  for (Function* function : module.functions()) {
    bool has_scope = false;
    function->body().walk([&](Instruction& instruction) { has_scope |= instruction.is(Op::Scope); });
    if (has_scope) ExitRemover(*function).run();
    changed |= has_scope;
  }
  module.form = Form::SingleExit;
  return changed;
}

}  // namespace ombre
