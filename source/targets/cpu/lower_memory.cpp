#include "targets/cpu/lower_memory.h"

#include <unordered_map>

#include "analysis/cost.h"
#include "analysis/parts.h"
#include "analysis/uniformity.h"
#include "analysis/updates.h"
#include "passes/in_place/array_access.h"
#include "targets/cpu/access.h"
#include "targets/cpu/enclosing_loops.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// A larger element would not stay in the cache until it is read.
constexpr uint64_t most_staged_scalars = 8192;

enum class Adding : uint8_t { InPrivate, Directly, Atomically };

/// The words of a byte buffer have no sums of their own, so a float in one stays an atomic.
bool is_unread_addition(const Instruction& instruction) {
  if (is_update(instruction)) return false;
  if (instruction.is(Op::AtomicAdd) && instruction.operand(0)->type()->space == Space::RWBytes) return false;
  return instruction.is(Op::Accumulate) ||
         (instruction.is(Op::AtomicAdd) && instruction.type()->is_float() && !instruction.has_uses());
}

Adding choose_adding(const Value* memory) {
  if (memory->type()->space == Space::Group) return Adding::Atomically;
  if (!is_supplied_by_host(memory->type()->space)) return Adding::Directly;
  bool is_owned = true;
  bool is_only_added_to = true;
  for (const Use* use : memory->uses()) {
    const Instruction& user = *use->user();
    if (user.is(Op::Length)) continue;
    Values path = user.is(Op::Copy) ? user.operands(2) : user.path();
    is_owned &= !path.empty() && defined_by(path.front(), Op::ElementIndex);
    is_only_added_to &= is_unread_addition(user);
  }
  return is_owned ? Adding::Directly : is_only_added_to ? Adding::InPrivate : Adding::Atomically;
}

void expand_addition(Instruction& addition, Adding adding) {
  Builder builder = Builder::before(addition);
  Value* memory = addition.operand(0);
  Value* value = addition.operand(1);
  for (uint32_t component = 0; value->type()->is_float() && component < value->type()->width(); ++component) {
    Values path = addition.path();
    Value* term = value;
    if (value->type()->is_vector()) {
      path.push_back(builder.module().i32(component));
      term = builder.extract_at(value, component);
    }
    if (adding == Adding::Directly) {
      builder.write(memory, builder.add(builder.read(memory, path), term), path);
    } else {
      builder.create(Op::AtomicAdd, concat({memory, term}, path), {term->type()}, addition.attributes);
    }
  }
  addition.erase();
}

/// Updates take locks, which keep out no true atomic. So in a buffer that has both, all are true atomics.
void make_true_atomics_if_mixed(const Global& buffer) {
  std::vector<Instruction*> updates;
  bool is_mixed = false;
  for (const Use* use : buffer.uses()) {
    Instruction& user = *use->user();
    if (is_update(user)) updates.push_back(&user);
    is_mixed |= !is_update(user) && (user.is(Op::Accumulate) || (user.has(Writes) && !user.results().empty()));
  }
  for (Instruction* update : is_mixed ? updates : std::vector<Instruction*>()) {
    update->attributes = {};
    if (update->type()->is_scalar() || is_unread_addition(*update)) continue;
    Builder builder = Builder::before(*update);
    for (const Part& term : scalar_parts(update->operand(1))) {
      Values place = concat(update->path(), term.indices(builder.module()));
      builder.value(update->op(), update->type()->element, concat({update->operand(0), term.extract(builder)}, place));
    }
    update->erase();
  }
}

/// A sum that may be set aside is read as an addition of zero, for which the emitter fetches both its parts.
void read_whole_sums(const Global& gradient) {
  for (const Use* use : std::vector(gradient.uses())) {
    Instruction& read = *use->user();
    if (!read.is(Op::Read) || read.type()->scalar != ScalarKind::F32) continue;
    Builder builder = Builder::before(read);
    Value* zero = builder.module().zero(builder.types().f32());
    Values sums;
    for (const Part& part : scalar_parts(read.result())) {
      Values place = concat(read.path(), part.indices(builder.module()));
      sums.push_back(builder.value(Op::AtomicAdd, zero->type(), concat({read.operand(0), zero}, place)));
    }
    read.replace_with({read.type()->is_scalar() ? sums.front() : builder.construct(read.type(), sums)});
  }
}

void lower_additions(Module& module) {
  for (const Global* global : module.globals()) make_true_atomics_if_mixed(*global);
  std::unordered_map<const Value*, Adding> choices;
  for (Function* function : module.functions()) {
    function->body().walk([&](Instruction& addition) {
      if (!is_unread_addition(addition)) return;
      auto [choice, is_new] = choices.try_emplace(addition.operand(0));
      if (is_new) choice->second = choose_adding(addition.operand(0));
      if (choice->second != Adding::InPrivate || !addition.operand(1)->type()->is_float())
        return expand_addition(addition, choice->second);
      if (addition.is(Op::Accumulate)) return;
      Builder::before(addition).create(Op::Accumulate, addition.operands());
      addition.erase();
    });
  }
  for (const Global* global : module.globals()) {
    if (is_summed_and_seen(*global)) read_whole_sums(*global);
  }
}

/// Whether the elements of `buffer` have the layout that a transposing copy needs.
bool is_transposable(const Value& buffer, MatrixLayout layout) {
  const Type* contents = buffer.type()->element;
  if (!is_supplied_by_host(buffer.type()->space) || !contents->is_unsized()) return false;
  for (const Type* part = contents->element; part->is_array(); part = part->element) {
    if (part->is_matrix && layout != MatrixLayout::RowMajor) return false;
  }
  return contents->innermost()->is_primitive() && byte_size(contents->innermost()->scalar) == 4;
}

/// Whether `copy` moves a whole local array to or from an element of a buffer that neighbouring lanes probably find
/// side by side. The emitter takes no other copy.
bool is_transposing_copy(const Instruction& copy) {
  bool is_inward = is_local(copy.operand(0));
  return copy.operand_count() == 3 && copy.attributes.literals.front() == (is_inward ? 0 : 1) &&
         is_local(copy.operand(is_inward ? 0 : 1)) &&
         is_transposable(*copy.operand(is_inward ? 1 : 0), copy.module().matrix_layout) &&
         is_likely_consecutive(copy.operand(2));
}

/// Whether `buffer` is an input of a mapped kernel whose entry point reads a good part of each element, piece by piece.
bool is_worth_staging(const Global& buffer, Function& entry) {
  if (buffer.space() != Space::Buffer || !is_transposable(buffer, entry.module().matrix_layout)) return false;
  const Type* element = buffer.contents()->element;
  if (!element->is_array()) return false;
  uint64_t scalars_read = 0;
  for (const Use* use : buffer.uses()) {
    const Instruction& read = *use->user();
    if (read.is(Op::Copy)) continue;
    if (!read.is(Op::Read) || &read.parent()->function() != &entry) return false;
    if (!defined_by(read.path().front(), Op::ElementIndex)) return false;
    scalars_read += read.type()->width() * most_runs(read);
  }
  return scalars_read > 4 && scalar_count(element) <= most_staged_scalars && 4 * scalars_read >= scalar_count(element);
}

void stage(Global& buffer, Function& entry) {
  Builder builder = Builder::before(entry.body().front());
  Value* local = builder.value(Op::Allocate, builder.types().memory(Space::Local, buffer.contents()->element));
  local->name = buffer.name;
  for (const Use* use : buffer.uses()) {
    Instruction& read = *use->user();
    if (read.is(Op::Read)) read.set_operands(concat({local}, read.operands(2)));
  }
  builder.create(Op::Copy, {local, &buffer, builder.value(Op::ElementIndex, builder.types().u32())}, {},
                 {.literals = {0}});
}

void expand_plain_copies(Function& function) {
  function.body().walk([&](Instruction& copy) {
    if (!copy.is(Op::Copy) || is_transposing_copy(copy)) return;
    Builder builder = Builder::before(copy);
    in_place::transfer_elements(builder, Op::Write, accessed_address(copy), copy_source(copy));
    copy.erase();
  });
}

/// The instruction of `region` that is or holds `inner`.
Instruction* ancestor_in(const Region* region, Instruction* inner) {
  while (inner->parent() != region) inner = inner->parent()->parent();
  return inner;
}

void sink_allocations(Function& function) {
  std::vector<Instruction*> allocations;
  std::unordered_map<const Value*, Instruction*> first_users;
  function.body().walk([&](Instruction& instruction) {
    if (instruction.is(Op::Allocate)) allocations.push_back(&instruction);
    for (const Value* operand : instruction.operands()) {
      if (defined_by(operand, Op::Allocate)) first_users.try_emplace(operand, &instruction);
    }
  });
  for (Instruction* allocation : allocations) {
    Instruction* first_user = first_users[allocation->result()];
    if (!first_user) continue;
    std::vector<Use*> uses = allocation->result()->uses();
    auto holds_all_uses = [&](const Region* arm) {
      return llvm::all_of(uses, [&](const Use* use) { return arm->encloses(use->user()->parent()); });
    };
    Instruction* position = ancestor_in(allocation->parent(), first_user);
    while (!position->is(Op::Loop)) {
      auto arm = llvm::find_if(position->regions(), holds_all_uses);
      if (arm == position->regions().end()) break;
      position = ancestor_in(*arm, first_user);
    }
    allocation->move_before(*position);
  }
}

}  // namespace

void lower_memory(Module& module) {
  for (Global* global : module.globals()) {
    if (is_worth_staging(*global, *module.entry.function)) stage(*global, *module.entry.function);
  }
  for (Function* function : module.functions()) expand_plain_copies(*function);
  lower_additions(module);
  for (Function* function : module.functions()) sink_allocations(*function);
}

}  // namespace ombre::cpu
