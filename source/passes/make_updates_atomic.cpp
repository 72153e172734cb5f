#include "passes/make_updates_atomic.h"

#include <optional>

#include "analysis/addresses.h"
#include "analysis/cost.h"
#include "analysis/effects.h"
#include "analysis/parts.h"
#include "analysis/updates.h"
#include "passes/remove_dead_code.h"

namespace ombre {

using namespace ir;

namespace {

/// Bounds the search, which tries both operands of each step.
constexpr int most_update_steps = 8;
/// A larger array is updated by a loop, element by element.
constexpr uint64_t most_updated_scalars = 64;

/// What a write does to one scalar: the read of its old value, and the operations on that, in order.
struct ScalarUpdate {
  struct Step {
    Op op;
    Part term;
  };

  Values place;
  ScalarKind kind;
  Instruction* read = nullptr;
  std::vector<Step> steps;
};

struct UpdatingWrite {
  Instruction* write;
  std::vector<ScalarUpdate> scalars;

  bool changes_nothing() const {
    return llvm::all_of(scalars, [](const ScalarUpdate& scalar) { return scalar.steps.empty(); });
  }
};

Op atomic_op_for(Op op) {
  return op == Op::And ? Op::AtomicAnd : op == Op::Or ? Op::AtomicOr : op == Op::Xor ? Op::AtomicXor : Op::AtomicAdd;
}

/// Whether arithmetic in `wide`, cut down to `stored`, is the same as arithmetic in `stored`, but for rounding.
bool can_stand_for(ScalarKind wide, ScalarKind stored) {
  bool is_same_family = (is_float(wide) && is_float(stored)) || (is_integer(wide) && is_integer(stored));
  return is_same_family && byte_size(wide) >= byte_size(stored);
}

class UpdateFinder {
 public:
  UpdateFinder(Instruction& write, Effects& effects) : write_(write), memory_(write.operand(0)), effects_(effects) {}

  std::optional<UpdatingWrite> find() {
    uint64_t count = scalar_count(write_.operand(1)->type());
    if (count == 0 || count > most_updated_scalars) return std::nullopt;
    UpdatingWrite found{&write_};
    for (const Part& written : scalar_parts(write_.operand(1))) {
      ScalarUpdate& update = found.scalars.emplace_back();
      update.place = concat(write_.path(), written.indices(write_.module()));
      Part value = as_float_if_in_word(origin_of(written));
      update.kind = value.whole->type()->innermost()->scalar;
      if (!trace(value, update, most_update_steps) || !is_left_alone(*update.read, update.place)) return std::nullopt;
    }
    return found;
  }

  /// Whether nothing between `earlier` and the write may change `place`, or waits for other invocations.
  bool is_left_alone(const Instruction& earlier, const Values& place) const {
    for (const Instruction* at = &write_; at; at = at->parent()->parent()) {
      if (at->is(Op::Loop)) return false;
      for (const Instruction* between = at->previous(); between; between = between->previous()) {
        if (between == &earlier) return true;
        if (disturbs(*between, place)) return false;
      }
    }
    return false;
  }

 private:
  Part as_float_if_in_word(const Part& word) const {
    const Instruction* cast = memory_->type()->space == Space::RWBytes ? defined_by(word.whole, Op::Bitcast) : nullptr;
    return cast && cast->operand(0)->type()->is_float() ? origin_of(word.of(cast->operand(0))) : word;
  }

  /// Whether `value` is the old contents of the place, changed by steps that an atomic can take.
  bool trace(const Part& value, ScalarUpdate& update, int steps_left) const {
    Instruction* source = value.whole->definition();
    if (!source || steps_left < 0) return false;
    auto follows = [&](size_t operand) {
      return trace(origin_of(value.of(source->operand(operand))), update, steps_left - 1);
    };
    auto steps_from = [&](size_t operand) {
      if (!follows(operand)) return false;
      update.steps.push_back({source->op(), value.of(source->operand(1 - operand))});
      return true;
    };
    switch (source->op()) {
      case Op::Read: {
        update.read = source;
        Values place = concat(source->path(), value.indices(source->module()));
        return source->operand(0) == memory_ && overlap(place, update.place) == Overlap::Must;
      }
      case Op::Bitcast:
        if (is_float(update.kind))
          return defined_by(origin_of(value.of(source->operand(0))).whole, Op::Read) && follows(0);
        [[fallthrough]];
      case Op::Convert: return can_stand_for(source->operand(0)->type()->scalar, update.kind) && follows(0);
      case Op::Attach: return follows(0) || follows(1);
      case Op::Sub: return steps_from(0);
      case Op::Xor:
        if (update.kind == ScalarKind::Bool) return false;
        [[fallthrough]];
      case Op::Add:
      case Op::And:
      case Op::Or: return steps_from(0) || steps_from(1);
      default: return false;
    }
  }

  bool disturbs(const Instruction& instruction, const Values& place) const {
    if (!instruction.has(Writes | Structured | Calls | Observable)) return false;
    if (instruction.has(Writes) && instruction.has(Indexes)) {
      return instruction.operand(0) == memory_ && overlap(instruction.path(), place) != Overlap::Cannot;
    }
    EffectSummary summary = effects_.of(instruction);
    return (summary.is_observable && summary.is_convergent) || llvm::is_contained(summary.writes, memory_);
  }

  Instruction& write_;
  Value* memory_;
  Effects& effects_;
};

Value* term_of(Builder& builder, const ScalarUpdate& update, size_t step) {
  Value* term = builder.convert(update.steps[step].term.extract(builder), update.kind);
  return update.steps[step].op == Op::Sub ? builder.neg(term) : term;
}

Value* emit_update(Builder& builder, Op op, Value* memory, Value* term, const Values& place) {
  if (!term->type()->is_bool()) {
    return builder.create(atomic_op_for(op), concat({memory, term}, place), {term->type()}, update_attributes())
        .result();
  }
  // Stores of equal values do not race.
  Instruction& branch = builder.branch(term);
  Builder(branch.region(op == Op::Or ? 0 : 1), builder.location)
      .write(memory, builder.module().boolean(op == Op::Or), place);
  for (Region* arm : branch.regions()) Builder(*arm, builder.location).yield();
  return nullptr;
}

bool is_one_vector_update(const UpdatingWrite& found) {
  auto is_like_first = [&](const ScalarUpdate& scalar) {
    return std::ranges::equal(scalar.steps, found.scalars.front().steps, {}, &ScalarUpdate::Step::op,
                              &ScalarUpdate::Step::op);
  };
  const Type* type = found.write->operand(1)->type();
  return type->is_vector() && !type->is_bool() && llvm::all_of(found.scalars, is_like_first);
}

/// Whether `user` is `position`, or lies in what follows that in its region.
bool is_at_or_after(const Instruction* user, const Instruction& position) {
  while (user && user->parent() != position.parent()) user = user->parent()->parent();
  for (const Instruction* at = &position; at && user; at = at->next()) {
    if (at == user) return true;
  }
  return false;
}

/// So that `slot = count[0]++` hands out each slot once.
void pass_on_old_integer(const ScalarUpdate& update, Instruction& write, Value* old) {
  Value* fresh = write.operand(1);
  Instruction* step = fresh->definition();
  if (!old || is_float(update.kind) || update.steps.size() != 1 || !fresh->type()->is_scalar()) return;
  if (!step || !llvm::is_contained(step->operands(), update.read->result()) || step->op() != update.steps[0].op) return;
  Builder builder = Builder::before(write);
  Values operands = step->operands();
  std::replace(operands.begin(), operands.end(), update.read->result(), old);
  for (auto [stale, current] : {std::pair(update.read->result(), old), {fresh, builder.apply(step->op(), operands)}}) {
    for (Use* use : stale->uses()) {
      if (is_at_or_after(use->user(), write)) use->set(current);
    }
  }
}

/// Returns what the last of them found there.
Value* emit_updates(const UpdatingWrite& found) {
  Instruction& write = *found.write;
  Value* old = nullptr;
  Builder builder = Builder::before(write);
  if (is_one_vector_update(found)) {
    for (size_t step = 0; step < found.scalars.front().steps.size(); ++step) {
      Values terms;
      for (const ScalarUpdate& scalar : found.scalars) terms.push_back(term_of(builder, scalar, step));
      emit_update(builder, found.scalars.front().steps[step].op, write.operand(0),
                  builder.construct(write.operand(1)->type(), terms), write.path());
    }
  } else {
    for (const ScalarUpdate& scalar : found.scalars) {
      for (size_t step = 0; step < scalar.steps.size(); ++step) {
        old =
            emit_update(builder, scalar.steps[step].op, write.operand(0), term_of(builder, scalar, step), scalar.place);
      }
    }
  }
  return old;
}

bool read_in_place_of_claim(Instruction& addition, Effects& effects) {
  Value* given_back = addition.operand(1);
  while (const Instruction* conversion = defined_by(given_back, Op::Convert)) {
    if (!conversion->operand(0)->type()->is_float()) return false;
    given_back = conversion->operand(0);
  }
  Instruction* claim = defined_by(given_back, Op::AtomicExchange);
  bool is_given_back = claim && claim->parent() == addition.parent() && claim->operand(0) == addition.operand(0) &&
                       is_zero(claim->operand(1)) && overlap(claim->path(), addition.path()) == Overlap::Must;
  if (!is_given_back || !UpdateFinder(addition, effects).is_left_alone(*claim, claim->path())) return false;
  claim->replace_with({Builder::before(*claim).read(claim->operand(0), claim->path())});
  addition.erase();
  return true;
}

bool make_updates_of(Global& buffer, Effects& effects) {
  bool changed = false;
  std::vector<UpdatingWrite> found;
  std::vector<Instruction*> accesses;
  for (const Use* use : buffer.uses()) accesses.push_back(use->user());
  for (Instruction* access : accesses) {
    if (access->is(Op::Write)) {
      if (std::optional<UpdatingWrite> update = UpdateFinder(*access, effects).find()) found.push_back(*update);
    } else if (access->is(Op::AtomicAdd) && adds_floats_blindly(*access) && buffer.space() == Space::RWBuffer) {
      changed |= read_in_place_of_claim(*access, effects);
    }
  }
  // A struct is written back whole, and the fields that did not change could undo another invocation's updates.
  if (llvm::all_of(found, [](const UpdatingWrite& each) { return each.changes_nothing(); })) return changed;
  std::vector<Value*> olds;
  for (const UpdatingWrite& update : found) olds.push_back(emit_updates(update));
  for (auto [update, old] : llvm::zip(found, olds)) pass_on_old_integer(update.scalars.front(), *update.write, old);
  for (const UpdatingWrite& update : found) update.write->erase();
  return true;
}

}  // namespace

bool make_updates_atomic(Module& module) {
  bool changed = false;
  Effects effects;
  for (Global* buffer : module.globals()) {
    bool is_shared = buffer->space() == Space::RWBuffer || buffer->space() == Space::RWBytes;
    changed |= is_shared && make_updates_of(*buffer, effects);
  }
  if (changed) remove_dead_code(module);
  return changed;
}

}  // namespace ombre
