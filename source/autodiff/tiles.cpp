#include "autodiff/tiles.h"

#include "analysis/cost.h"
#include "analysis/effects.h"
#include "autodiff/tapes.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// A larger share would cost more registers than it saves.
constexpr uint64_t most_scalars_in_share = 64;

Value* thread_number(Builder& builder) {
  Module& module = builder.module();
  const auto& size = module.entry.group_size;
  const Type* id = module.types.vector(ScalarKind::U32, 3);
  Value* strides = builder.construct(id, {module.u32(1), module.u32(size[0]), module.u32(size[0] * size[1])});
  return builder.sum(builder.mul(builder.value(Op::GroupThreadId, id), strides));
}

/// Threads share out the elements of a tile's innermost array.
uint32_t element_count(const Type* type) { return type->is_array() ? type->length * element_count(type->element) : 1; }

uint32_t elements_in_share(const Global& tile, const Module& module) {
  return (element_count(tile.contents()) + module.entry.threads_in_group() - 1) / module.entry.threads_in_group();
}

Values path_of_element(Builder& builder, const Type* type, Value* number) {
  Values path;
  for (; type->is_array(); type = type->element) {
    Value* stride = builder.module().u32(element_count(type->element));
    path.push_back(builder.div(number, stride));
    number = builder.apply(Op::Rem, {number, stride});
  }
  return path;
}

void visit_primitives(Module& module, const Type* type, const Values& path,
                      llvm::function_ref<void(const Values&)> visit) {
  if (type->is_primitive()) return visit(path);
  for (size_t index = 0; index < type->part_count(); ++index) {
    visit_primitives(module, type->part(index), concat(path, {module.i32(index)}), visit);
  }
}

/// The parts of this thread's element number `round`, with no values yet. If it has none, their condition is false, and
/// their paths are still in range.
std::vector<TileWrite> own_element(Builder& builder, Global& tile, Value* round) {
  Module& module = builder.module();
  Value* last = module.u32(element_count(tile.contents()) - 1);
  Value* number = builder.add(thread_number(builder), builder.mul(round, module.u32(module.entry.threads_in_group())));
  Value* exists = builder.apply(Op::Le, {number, last});
  Values path = path_of_element(builder, tile.contents(), builder.apply(Op::Min, {number, last}));
  std::vector<TileWrite> parts;
  visit_primitives(module, tile.contents()->innermost(), path, [&](const Values& part) {
    parts.push_back({&tile, exists, nullptr, part});
  });
  return parts;
}

void emit(Builder& builder, const TileWrite& write) {
  Instruction& guard = builder.branch(write.condition);
  Builder inside(guard.region(0), builder.location);
  inside.write(write.tile, write.value, write.path);
  inside.yield();
  Builder(guard.region(1), builder.location).yield();
}

bool holds_barrier(Instruction& instruction, std::unordered_map<const Function*, bool>& known) {
  auto any_in = [&](Region* region) {
    return llvm::any_of(*region, [&](Instruction& inner) { return holds_barrier(inner, known); });
  };
  if (!instruction.has(Calls)) return instruction.is(Op::Barrier) || llvm::any_of(instruction.regions(), any_in);
  Function* callee = instruction.attributes.callee;
  if (!known.contains(callee)) known.emplace(callee, any_in(&callee->body()));
  return known.at(callee);
}

/// About how many scalars of `tile` the instruction reads.
double scalars_read(Instruction& instruction, const Global& tile, Effects& effects) {
  if (instruction.is(Op::Read)) return instruction.operand(0) == &tile ? scalar_count(instruction.type()) : 0;
  if (instruction.has(Calls))
    return llvm::is_contained(effects.of(instruction).reads, &tile) ? Costs::assumed_trips : 0;
  double scalars = 0;
  for (Region* region : instruction.regions()) {
    for (Instruction& inner : *region) scalars += scalars_read(inner, tile, effects);
  }
  return instruction.is(Op::Loop) ? scalars * Costs::assumed_trips : scalars;
}

Tiles tiles_worth_saving(const std::vector<Instruction*>& run, Tiles tiles, Effects& effects) {
  EffectSummary summary;
  for (const Instruction* instruction : run) summary.include(effects.of(*instruction));

  std::erase_if(tiles, [&](const Global* tile) {
    if (tile->space() != Space::Group || !llvm::is_contained(summary.reads, tile)) return true;
    if (llvm::is_contained(summary.writes, tile)) return true;
    uint64_t share = elements_in_share(*tile, run.front()->module()) * scalar_count(tile->contents()->innermost());
    double read = 0;
    for (Instruction* instruction : run) read += scalars_read(*instruction, *tile, effects);
    return share > most_scalars_in_share || read <= 4.0 * share;
  });
  return tiles;
}

Instruction& wrap(const std::vector<Instruction*>& run) {
  Builder builder = Builder::before(*run.front());
  Instruction& wrapper = builder.branch(builder.module().boolean(true));
  Region& inside = wrapper.region(0);
  for (Instruction* instruction : run) instruction->move_to_end(inside);
  Builder skipped(wrapper.region(1), wrapper.location);
  Values escaping;
  Values placeholders;
  for (const Instruction* instruction : run) {
    for (Value* value : instruction->results()) {
      std::vector<Use*> uses = value->uses();
      std::erase_if(uses, [&](const Use* use) { return inside.encloses(use->user()->parent()); });
      if (uses.empty()) continue;
      Value* result = wrapper.add_result(value->type());
      result->name = value->name;
      for (Use* use : uses) use->set(result);
      escaping.push_back(value);
      placeholders.push_back(placeholder(skipped, value->type()));
    }
  }
  Builder(inside, wrapper.location).yield(escaping);
  skipped.yield(placeholders);
  return wrapper;
}

}  // namespace

TileReaders isolate_tile_readers(Function& function, ArrayRef<Global*> written) {
  std::vector<Region*> synchronised;
  function.body().walk([&](Instruction& instruction) {
    if (instruction.is(Op::Barrier) && !llvm::is_contained(synchronised, instruction.parent())) {
      synchronised.push_back(instruction.parent());
    }
  });
  Effects effects;
  std::unordered_map<const Function*, bool> known_barriers;
  TileReaders wrappers;
  for (Region* region : synchronised) {
    std::vector<Instruction*> run;
    for (Instruction* instruction : region->instructions()) {
      if (!instruction->is(Op::Yield) && !holds_barrier(*instruction, known_barriers)) {
        run.push_back(instruction);
        continue;
      }
      if (Tiles tiles = tiles_worth_saving(run, written, effects); !tiles.empty()) wrappers[&wrap(run)] = tiles;
      run.clear();
    }
  }
  return wrappers;
}

std::vector<TileWrite> save_tiles(Instruction& before, const Tiles& tiles) {
  if (tiles.empty()) return {};
  bool follows_barrier = before.previous() && before.previous()->is(Op::Barrier);
  Builder builder = Builder::before(before);
  std::vector<TileWrite> shares;
  if (!follows_barrier) builder.create(Op::Barrier, {});
  for (Global* tile : tiles) {
    for (uint32_t round = 0; round < elements_in_share(*tile, builder.module()); ++round) {
      llvm::append_range(shares, own_element(builder, *tile, builder.module().u32(round)));
    }
  }
  for (TileWrite& share : shares) {
    share.value = builder.read(share.tile, share.path);
    share.value->name = share.tile->name;
  }
  builder.create(Op::Barrier, {});
  return shares;
}

// In a function of its own, so that its barriers are not taken for ones to transpose.
void restore_tiles(Builder& builder, const std::vector<TileWrite>& writes) {
  if (writes.empty()) return;
  Function& restore = builder.module().add_function("restore_tiles");
  restore.inlining = Inlining::Always;
  Values arguments;
  auto pass = [&](Value*& value) {
    arguments.push_back(value);
    value = restore.body().add_argument(value->type());
  };
  Builder inside(restore.body(), builder.location);
  inside.create(Op::Barrier, {});
  for (TileWrite write : writes) {
    pass(write.condition);
    pass(write.value);
    llvm::for_each(write.path, pass);
    emit(inside, write);
  }
  inside.create(Op::Barrier, {});
  inside.yield();
  builder.call(restore, arguments);
}

void clear_tiles(Builder& builder, const Tiles& tiles) {
  if (tiles.empty()) return;
  Module& module = builder.module();
  for (Global* tile : tiles) {
    builder.repeat(module.i32(elements_in_share(*tile, module)), {}, [&](Builder& inside, Value* round, const Values&) {
      for (TileWrite& part : own_element(inside, *tile, inside.convert(round, ScalarKind::U32))) {
        part.value = module.zero(type_at(tile->contents(), part.path));
        emit(inside, part);
      }
      return Values();
    });
  }
  builder.create(Op::Barrier, {});
}

}  // namespace ombre::autodiff
