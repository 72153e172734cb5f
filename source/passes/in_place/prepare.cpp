#include "passes/in_place/prepare.h"

#include <unordered_map>

#include "analysis/liveness.h"
#include "analysis/ranges.h"
#include "passes/check_path.h"

namespace ombre::in_place {

using namespace ir;

namespace {

void read_constant_array(Instruction& access, ConstantTables& tables) {
  Value* array = access.operand(0);
  if (!is_array(array)) return;
  if (is_zero(array) || defined_by(array, Op::Undefined)) {
    if (access.is(Op::Extract) && is_zero(array)) check_path(access);
    access.replace_with({access.module().zero(access.type())});
  } else if (auto* constant = dyn_cast<Constant>(array); constant && access.is(Op::Extract)) {
    Value* part = Builder::before(access).read(tables[constant], access.path());
    part->name = access.result()->name;
    access.replace_with({part});
  }
}

Instruction& outermost_loop_or_self(Instruction& instruction) {
  Instruction* outermost = &instruction;
  for (Region* region = instruction.parent(); region->parent(); region = region->outer()) {
    if (region->parent()->is(Op::Loop)) outermost = region->parent();
  }
  return *outermost;
}

void prepare_call(Instruction& call, const Signature& signature, ConstantTables& tables) {
  for (auto [result, passing] : llvm::zip(call.results(), signature.results)) {
    if (passing.kind == Signature::Result::Kind::Unchanged) {
      result->replace_all_uses_with(call.operand(passing.parameter));
    }
  }
  for (size_t index = 0; index < call.operand_count(); ++index) {
    auto* constant = dyn_cast<Constant>(call.operand(index));
    if (!constant || !is_array(constant) || signature.overwrites[index]) continue;
    Builder builder = Builder::before(outermost_loop_or_self(call));
    const Type* type = constant->type();
    call.set_operand(index, constant->is_zero() ? builder.value(Op::Splat, type, {call.module().zero(type->element)})
                                                : builder.read(tables[constant]));
  }
}

/// The simplifier turns `extract (insert %a, %x, 0), 1` into `extract %a, 1`, which would cost a copy of `%a`.
class ExtractHoister {
 public:
  ExtractHoister(Function& function, const Signatures& signatures) : liveness_(function), signatures_(signatures) {}

  void hoist_extracts_of(const Value* array) {
    std::vector<Instruction*> extracts;
    first_updates_.clear();
    for (const Use* use : array->uses()) {
      if (use->user()->is(Op::Extract)) extracts.push_back(use->user());
      if (may_update(*use)) note_update(*use->user(), array);
    }
    if (first_updates_.empty()) return;
    llvm::sort(extracts, [&](Instruction* a, Instruction* b) { return liveness_.enter(*a) < liveness_.enter(*b); });
    for (Instruction* extract : extracts) hoist(*extract, array);
  }

 private:
  static constexpr int max_index_depth = 4;

  bool may_update(const Use& use) const {
    const Instruction& user = *use.user();
    if (user.is(Op::Call)) return !is_lent(use, signatures_);
    return user.is(Op::Loop) || user.is(Op::Yield) || (user.is(Op::Insert) && use.index() == 0);
  }

  void note_update(Instruction& update, const Value* array) {
    for (Instruction* holder = &update;; holder = holder->parent()->parent()) {
      Instruction*& first = first_updates_[holder->parent()];
      if (!first || liveness_.enter(*holder) < liveness_.enter(*first)) first = holder;
      if (holder->parent() == array->region()) return;
    }
  }

  void hoist(Instruction& extract, const Value* array) {
    Instruction* destination = nullptr;
    for (Instruction* holder = &extract;; holder = holder->parent()->parent()) {
      if (auto found = first_updates_.find(holder->parent()); found != first_updates_.end()) {
        Instruction* update = found->second;
        bool comes_first =
            update == holder ? update->is(Op::Loop) : liveness_.enter(*update) < liveness_.enter(*holder);
        if (comes_first && can_precede(extract, *update, max_index_depth)) destination = update;
      }
      // Out of its region it would run more often, and might report an index that the program never uses.
      if (holder->parent() == array->region() || !is_in_bounds(extract)) break;
    }
    if (destination) move_with_operands(extract, *destination);
  }

  bool is_ready_at(const Value* value, const Instruction& position) const {
    return !value->region() || liveness_.birth(value) < liveness_.enter(position);
  }

  bool can_precede(const Instruction& instruction, const Instruction& position, int depth) const {
    return llvm::all_of(instruction.operands(), [&](const Value* operand) {
      if (is_ready_at(operand, position)) return true;
      const Instruction* definition = operand->definition();
      return depth > 0 && definition && is_elementwise(definition->op()) &&
             can_precede(*definition, position, depth - 1);
    });
  }

  void move_with_operands(Instruction& instruction, Instruction& position) {
    for (const Value* operand : instruction.operands()) {
      if (!is_ready_at(operand, position)) move_with_operands(*operand->definition(), position);
    }
    instruction.move_before(position);
    liveness_.note_move(instruction, position);
  }

  Liveness liveness_;
  const Signatures& signatures_;
  /// In each region, the first instruction that is or holds an update of the array at hand.
  std::unordered_map<const Region*, Instruction*> first_updates_;
};

}  // namespace

void prepare(Function& function, const Signatures& signatures, ConstantTables& tables) {
  Values arrays;
  auto note_arrays = [&](const Values& values) { llvm::copy_if(values, std::back_inserter(arrays), is_array); };
  note_arrays(function.parameters());
  function.body().walk([&](Instruction& instruction) {
    if (instruction.is(Op::Extract) || instruction.is(Op::Length)) read_constant_array(instruction, tables);
    if (instruction.is(Op::Call)) prepare_call(instruction, signatures.at(instruction.attributes.callee), tables);
  });
  function.body().walk([&](Instruction& instruction) {
    for (const Region* region : instruction.regions()) note_arrays(region->arguments());
    note_arrays(instruction.results());
  });
  if (arrays.empty()) return;
  ExtractHoister hoister(function, signatures);
  for (const Value* array : arrays) hoister.hoist_extracts_of(array);
}

}  // namespace ombre::in_place
