#include "autodiff/tiles.h"

#include "analysis/cost.h"
#include "analysis/effects.h"
#include "autodiff/tapes.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// A larger share would cost more registers than it saves.
constexpr uint64_t most_scalars_in_share = 64;

using PartVisitor = llvm::function_ref<void(Builder&, const Values& path)>;

uint32_t thread_count(const Module& module) {
  const auto& size = module.entry.group_size;
  return size[0] * size[1] * size[2];
}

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
  return (element_count(tile.contents()) + thread_count(module) - 1) / thread_count(module);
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

void visit_primitives(Builder& builder, const Type* type, const Values& path, PartVisitor visit) {
  if (type->is_primitive()) return visit(builder, path);
  for (size_t index = 0; index < type->part_count(); ++index) {
    visit_primitives(builder, type->part(index), concat(path, {builder.module().i32(index)}), visit);
  }
}

/// Visits the scalars and vectors of this thread's element number `round`, under a branch if it may have none.
void visit_own_element(Builder& builder, const Global& tile, Value* round, PartVisitor visit) {
  Module& module = builder.module();
  Value* number = builder.add(thread_number(builder), builder.mul(round, module.u32(thread_count(module))));
  Instruction& guard = builder.branch(builder.apply(Op::Lt, {number, module.u32(element_count(tile.contents()))}));
  Builder inside(guard.region(0), builder.location);
  visit_primitives(inside, tile.contents()->innermost(), path_of_element(inside, tile.contents(), number), visit);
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

Values save_tiles(Instruction& before, const Tiles& tiles) {
  bool follows_barrier = before.previous() && before.previous()->is(Op::Barrier);
  Builder builder = Builder::before(before);
  Module& module = builder.module();
  Values shares;
  if (!follows_barrier) builder.create(Op::Barrier, {});
  for (Global* tile : tiles) {
    const Type* type = tile->contents();
    for (uint32_t round = 0; round < elements_in_share(*tile, module); ++round) {
      Value* number = builder.add(thread_number(builder), module.u32(round * thread_count(module)));
      number = builder.apply(Op::Min, {number, module.u32(element_count(type) - 1)});
      visit_primitives(builder, type->innermost(), path_of_element(builder, type, number),
                       [&](Builder&, const Values& path) {
                         shares.push_back(builder.read(tile, path));
                         shares.back()->name = tile->name;
                       });
    }
  }
  builder.create(Op::Barrier, {});
  return shares;
}

// In a function of its own, so that its barriers are not taken for ones to transpose.
void restore_tiles(Builder& builder, const Tiles& tiles, const Values& shares) {
  Module& module = builder.module();
  Function& restore = module.add_function("restore_tiles", types_of(shares));
  restore.inlining = Inlining::Always;
  Builder inside(restore.body(), builder.location);
  size_t next = 0;
  inside.create(Op::Barrier, {});
  for (Global* tile : tiles) {
    for (uint32_t round = 0; round < elements_in_share(*tile, module); ++round) {
      visit_own_element(inside, *tile, module.u32(round),
                        [&](Builder& at, const Values& path) { at.write(tile, restore.parameters()[next++], path); });
    }
  }
  inside.create(Op::Barrier, {});
  inside.yield();
  builder.call(restore, shares);
}

void clear_tiles(Builder& builder, const Tiles& tiles) {
  if (tiles.empty()) return;
  Module& module = builder.module();
  for (Global* tile : tiles) {
    builder.repeat(module.i32(elements_in_share(*tile, module)), {}, [&](Builder& inside, Value* round, const Values&) {
      visit_own_element(inside, *tile, inside.convert(round, ScalarKind::U32), [&](Builder& at, const Values& path) {
        at.write(tile, module.zero(type_at(tile->contents(), path)), path);
      });
      return Values();
    });
  }
  builder.create(Op::Barrier, {});
}

}  // namespace ombre::autodiff
