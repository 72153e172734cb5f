#include "autodiff/split.h"

#include <unordered_map>
#include <utility>

#include "autodiff/final_elements.h"
#include "autodiff/kept_tapes.h"
#include "autodiff/linearity.h"
#include "autodiff/size_limits.h"
#include "autodiff/staging.h"
#include "autodiff/tapes.h"
#include "autodiff/tiles.h"
#include "base/diagnostics.h"
#include "base/pointer_map.h"
#include "passes/remove_dead_code.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// Every arm yields something for every result. So that this does not take their square, more arms than this save their
/// values in the same results.
constexpr size_t most_arms_with_own_results = 16;

/// Results of a branch that hold saved values, by their type.
using SavingResults = std::unordered_map<const Type*, Values>;

/// Whether computing `value` again might give another result, as a compiler may fuse or reorder floating-point code.
bool may_round(const Value* value, int depth = 0) {
  constexpr int deepest = 6;
  const Instruction* definition = value->definition();
  if (!definition) return false;
  if (depth == deepest || definition->has(Structured | Calls)) return true;
  return llvm::any_of(definition->operands(), [&](const Value* operand) {
    return operand->type()->is_float() || may_round(operand, depth + 1);
  });
}

/// Turns one linearized function into its primal half, moving the linear code out into another.
class FunctionSplitter {
 public:
  FunctionSplitter(Splitter& splitter, StoragePolicy& policy, Function& mixed)
      : splitter_(splitter),
        policy_(&policy),
        module_(mixed.module()),
        mixed_(mixed),
        tile_readers_(splitter.signatures.at(&mixed).mirrors_barriers
                          ? isolate_tile_readers(mixed, policy.replayer().written())
                          : TileReaders()),
        linearity_(mixed, splitter.signatures) {}

  void split_into(Function& linear) {
    TangentPositions positions = splitter_.signatures.at(&mixed_);
    Region& body = mixed_.body();
    std::vector<size_t> tangent_results;
    for (size_t at = positions.first_result; at < mixed_.result_types.size(); ++at) tangent_results.push_back(at);
    move_linear_code(body, linear.body(), tangent_results);

    Values needed = needed_by(linear.body());
    Values saved = policy_->choose_saved(body, needed);
    Cloner restored;
    Values parameters = mixed_.parameters();
    for (Value* value : concat(ArrayRef<Value*>(parameters).take_front(positions.first_parameter), saved)) {
      restored.map(value, add_argument_like(linear.body(), value));
    }
    splitter_.signatures[&linear] = {linear.parameters().size(), 0, positions.mirrors_barriers};
    for (Value* tangent : llvm::drop_begin(parameters, positions.first_parameter)) {
      tangent->replace_all_uses_with(add_argument_like(linear.body(), tangent));
      body.remove_argument(tangent->index());
    }
    provide(body, linear.body(), linear.body().front(), needed, saved, restored);

    for (Value* value : saved) body.terminator().add_operand(value);
    mixed_.result_types = types_of(body.terminator().operands());
    linear.result_types = types_of(linear.body().terminator().operands());
  }

 private:
  static Value* add_argument_like(Region& region, const Value* model) {
    Value* argument = region.add_argument(model->type());
    argument->name = model->name;
    return argument;
  }

  void stand_in(Value* twin, Value* tangent) {
    twin->name = tangent->name;
    linearity_.add(twin);
    tangent->replace_all_uses_with(twin);
  }

  Value* tangent_or_zero(Value* value) const {
    return linearity_.is_linear(value) ? value : module_.zero(value->type());
  }

  /// Moves the linear code of `mixed` to `twin`, and with it what `mixed` yields at `positions`. It still refers to
  /// the primal values where they are.
  void move_linear_code(Region& mixed, Region& twin, const std::vector<size_t>& positions) {
    Instruction& yield = mixed.terminator();
    for (Instruction* instruction : mixed.instructions()) {
      if (!linearity_.has_linear_part(*instruction)) continue;
      Builder builder(twin, instruction->location);
      if (instruction->is(Op::Loop)) {
        split_loop(builder, Loop(*instruction));
      } else if (tile_readers_.contains(instruction)) {
        split_tile_reader(builder, *instruction);
      } else if (instruction->is(Op::Barrier)) {
        builder.create(Op::Barrier, {});
      } else if (instruction->has(Structured)) {
        split_branch(builder, *instruction);
      } else if (instruction->is(Op::Call)) {
        split_call(builder, *instruction);
      } else {
        instruction->move_to_end(twin);
      }
    }
    Values tangents;
    if (twin.parent() && twin.parent()->is(Op::Loop)) tangents.push_back(module_.boolean(true));
    for (size_t position : positions) tangents.push_back(tangent_or_zero(yield.operand(position)));
    Builder(twin, yield.location).yield(tangents);
    for (size_t position : llvm::reverse(positions)) yield.remove_operand(position);
  }

  std::vector<size_t> linear_positions(const Instruction& control) const {
    std::vector<size_t> positions;
    for (const Value* result : control.results()) {
      if (linearity_.is_linear(result)) positions.push_back(result->index());
    }
    return positions;
  }

  /// The primal values that the code in `twin` uses and does not define.
  Values needed_by(Region& twin) const {
    PointerSet seen;
    Values needed;
    twin.walk([&](Instruction& instruction) {
      for (Value* value : instruction.operands()) {
        if (!value->region() || linearity_.is_linear(value) || !seen.insert(value)) continue;
        if (!twin.encloses(value->region())) needed.push_back(value);
      }
    });
    return needed;
  }

  /// Computes `needed` again before `position`, from `saved` as `restored` has them, and makes `twin` use that.
  void provide(Region& primal, Region& twin, Instruction& position, const Values& needed, const Values& saved,
               Cloner& restored) {
    Slice slice(primal, saved);
    slice.include(needed);
    recompute(slice, twin, position, restored);
  }

  void recompute(const Slice& slice, Region& twin, Instruction& position, Cloner& restored) {
    Builder builder = Builder::before(position);
    slice.clone(builder, restored, policy_->replayer());
    splitter_.log.recomputed(slice.leaves());
    twin.walk([&](Instruction& instruction) {
      for (size_t index = 0; index < instruction.operand_count(); ++index) {
        if (restored.has(instruction.operand(index)))
          instruction.set_operand(index, restored[instruction.operand(index)]);
      }
    });
  }

  void split_call(Builder& in_twin, Instruction& call) {
    TangentPositions positions = splitter_.signatures.at(call.attributes.callee);
    Values operands = call.operands();
    ArrayRef<Value*> arguments = ArrayRef<Value*>(operands).take_front(positions.first_parameter);
    ArrayRef<Value*> tangent_results = call.results().drop_front(positions.first_result);
    std::vector<bool> wanted;
    for (const Value* tangent : tangent_results) wanted.push_back(tangent->has_uses());
    const Halves& halves = splitter_.split(*call.attributes.callee, wanted, *policy_);

    ArrayRef<Value*> primals = Builder::before(call).call(*halves.primal, arguments).results();
    Values residuals = primals.drop_front(positions.first_result).vec();
    for (Value* residual : residuals) {
      splitter_.log.passed_on(halves.primal->body().terminator().operand(residual->index()), residual);
    }
    Values inputs = concat(arguments, residuals);
    // An argument that the linear half does not use must not be saved for it.
    for (size_t index = 0; index < arguments.size(); ++index) {
      if (!halves.linear->parameters()[index]->has_uses()) inputs[index] = module_.zero(inputs[index]->type());
    }
    for (Value* tangent : llvm::drop_begin(operands, arguments.size())) inputs.push_back(tangent_or_zero(tangent));
    ArrayRef<Value*> tangents = in_twin.call(*halves.linear, inputs).results();
    for (auto [twin, tangent] : llvm::zip(tangents, tangent_results)) stand_in(twin, tangent);
    call.replace_with(concat(primals.take_front(positions.first_result), tangents));
  }

  /// Inside `wrapper` its tiles count as constant, so the twin reads them again once they are put back.
  void split_tile_reader(Builder& in_twin, Instruction& wrapper) {
    Tiles tiles = tile_readers_.at(&wrapper);
    std::vector<Global*> written = policy_->replayer().written();
    std::erase_if(written, [&](const Global* global) { return llvm::is_contained(tiles, global); });
    StoragePolicy* outer_policy = std::exchange(policy_, &splitter_.policy_for(written));
    Instruction& twin = split_branch(in_twin, wrapper);
    policy_ = outer_policy;

    std::vector<TileWrite> writes;
    Tiles to_save;
    for (Global* tile : Effects().of(twin).reads) {
      if (!llvm::is_contained(tiles, tile)) continue;
      if (Instruction* staging = find_staging_write(wrapper, *tile)) {
        writes.push_back(write_again(*staging, *wrapper.parent()));
      } else {
        to_save.push_back(tile);
      }
    }
    llvm::append_range(writes, save_tiles(wrapper, to_save));
    Builder at_start = Builder::before(twin.region().front());
    restore_tiles(at_start, writes);
  }

  /// `write` is in `region`, or in the first arm of an `if` there. The cut of `region` will then save or recompute what
  /// it takes to repeat it, like any other values that the linear code needs.
  TileWrite write_again(const Instruction& write, const Region& region) {
    Region& home = *write.parent();
    bool is_guarded = &home != &region;
    Values operands = write.operands(1);
    for (Value*& operand : operands) {
      if (is_guarded && operand->region() == &home) operand = yield_from(home, operand);
    }
    return {cast<Global>(write.operand(0)), is_guarded ? home.parent()->operand(0) : module_.boolean(true),
            operands.front(), Values(operands.begin() + 1, operands.end())};
  }

  Instruction& split_branch(Builder& in_twin, Instruction& branch) {
    std::vector<size_t> positions = linear_positions(branch);
    Instruction& twin = in_twin.create(branch.op(), branch.operands(), {}, branch.attributes);
    for (Region* arm : branch.regions()) move_linear_code(*arm, twin.add_region(), positions);
    for (size_t position : positions)
      stand_in(twin.add_result(branch.result(position)->type()), branch.result(position));
    for (size_t position : llvm::reverse(positions)) branch.remove_result(position);

    size_t primal_count = branch.results().size();
    SavingResults results;
    for (auto [arm, twin_arm] : llvm::zip(branch.regions(), twin.regions())) {
      Values needed = needed_by(*twin_arm);
      Values saved = policy_->choose_saved(*arm, needed);
      if (branch.regions().size() <= most_arms_with_own_results) results.clear();
      Cloner restored;
      restored.map(saved, yield_in(results, *arm, saved));
      provide(*arm, *twin_arm, twin_arm->front(), needed, saved, restored);
    }
    if (branch.results().size() == primal_count || !may_round(branch.operand(0))) return twin;
    // A recomputed condition can round the other way, and would then meet the placeholders. As a result of the branch
    // it is saved, or recomputed, together with the rest.
    for (Region* arm : branch.regions()) arm->terminator().add_operand(branch.operand(0));
    twin.set_operand(0, branch.add_result(branch.operand(0)->type()));
    return twin;
  }

  /// Makes `values` of one arm results of its branch. It takes those that earlier arms use, and adds what is lacking.
  Values yield_in(SavingResults& results, Region& arm, const Values& values) {
    std::unordered_map<const Type*, size_t> taken;
    Values chosen;
    for (Value* value : values) {
      Values& alike = results[value->type()];
      size_t number = taken[value->type()]++;
      if (number == alike.size()) {
        alike.push_back(yield_from(arm, value));
      } else {
        arm.terminator().set_operand(alike[number]->index(), value);
      }
      chosen.push_back(alike[number]);
    }
    return chosen;
  }

  /// Makes a value of one arm a result of its branch.
  Value* yield_from(Region& arm, Value* value) {
    for (Region* region : arm.parent()->regions()) {
      Builder at_end = Builder::before(region->terminator());
      region->terminator().add_operand(region == &arm ? value : placeholder(at_end, value->type()));
    }
    Value* result = arm.parent()->add_result(value->type());
    result->name = value->name;
    splitter_.log.passed_on(value, result);
    return result;
  }

  void split_loop(Builder& in_twin, Loop loop) {
    Instruction& mixed = loop.instruction();
    if (mixed.attributes.is_reversed) {
      fail(mixed.location, "unsupported", "reverse mode over a backward derivative is not supported",
           "use forward mode over it");
    }
    std::vector<size_t> positions = linear_positions(mixed);
    Values initial;
    for (size_t position : positions) initial.push_back(tangent_or_zero(mixed.operand(position)));
    Loop twin = in_twin.loop(loop.may_exit_early() ? loop.trips() : loop.count(), initial);
    twin.instruction().attributes = mixed.attributes;
    for (size_t number = 0; number < positions.size(); ++number) {
      stand_in(twin.carried(number), loop.body().argument(positions[number]));
      stand_in(twin.result(number), mixed.result(positions[number]));
    }
    move_linear_code(loop.body(), twin.body(), positions);
    for (size_t position : llvm::reverse(positions)) {
      mixed.remove_operand(position);
      mixed.remove_result(position);
      loop.body().remove_argument(position);
    }

    Values needed = needed_by(twin.body());
    std::vector<FinalElement> finals = find_final_elements(loop);
    Values given;
    for (const FinalElement& element : finals) given.push_back(element.value);
    LoopStorage storage = policy_->choose_storage(loop, needed, given);
    if (storage.kind == LoopStorage::Kind::Replay) return provide_by_replay(loop, twin, needed);
    provide_by_tapes(loop, twin, needed, storage, finals);
  }

  void provide_by_tapes(Loop loop, Loop twin, const Values& needed, const LoopStorage& storage,
                        const std::vector<FinalElement>& finals) {
    check_saved_tapes(loop.instruction(), storage.saved);
    bool may_overrun = storage.kind == LoopStorage::Kind::TrustedTapes;
    Tapes tapes(loop, twin, storage.capacity, may_overrun);
    Instruction& first_linear = twin.body().front();
    Builder at_start = Builder::before(first_linear);
    Cloner restored;
    restored.map(loop.index(), twin.index());
    for (Value* value : storage.saved) {
      restored.map(value, tapes.carry(at_start, value));
      splitter_.log.taped(value, storage.capacity);
    }
    Values available = storage.saved;
    Values read_back;
    for (const FinalElement& element : finals) {
      if (restored.has(element.value)) continue;
      read_back.push_back(element.read_back(at_start, twin.index()));
      restored.map(element.value, read_back.back());
      available.push_back(element.value);
    }
    provide(loop.body(), twin.body(), first_linear, needed, available, restored);
    // One that nothing needs must not keep its array alive. `restored` may no longer give it: a call that runs again
    // for one of its results gives the others anew too.
    for (Value* element : read_back) {
      if (!element->has_uses()) element->definition()->erase();
    }
    if (may_overrun) tapes.poison_on_overrun();
    if (storage.kept) keep_first_tapes(loop, twin, tapes.recorded(), *storage.kept, policy_->replayer());
  }

  void provide_by_replay(Loop loop, Loop twin, const Values& needed) {
    Slice slice(loop.body());
    slice.include(needed);
    slice.include_earlier_trips();
    Cloner restored;
    restored.map(loop.index(), twin.index());
    for (size_t number = 0; number < loop.carried_count(); ++number) {
      if (!slice.contains(loop.carried(number))) continue;
      size_t state = twin.add_carried(loop.initial(number));
      twin.carried(state)->name = loop.carried(number)->name;
      twin.set_next(state, loop.next(number));
      restored.map(loop.carried(number), twin.carried(state));
    }
    recompute(slice, twin.body(), twin.body().front(), restored);
  }

  Splitter& splitter_;
  StoragePolicy* policy_;
  Module& module_;
  Function& mixed_;
  TileReaders tile_readers_;
  Linearity linearity_;
};

}  // namespace

StoragePolicy& Splitter::policy_for(const std::vector<Global*>& written) {
  return policies_.try_emplace(written, options_, written).first->second;
}

const Halves& Splitter::split(Function& linearized, const std::vector<bool>& wanted, StoragePolicy& policy) {
  auto [entry, is_new] = known_.try_emplace({&linearized, wanted, &policy});
  if (!is_new) return entry->second;

  Module& module = linearized.module();
  std::string name = linearized.name.substr(0, linearized.name.rfind('.'));
  Function& primal = clone_function(linearized, name + ".primal");
  TangentPositions positions = signatures[&primal] = signatures.at(&linearized);
  Instruction& yield = primal.body().terminator();
  for (size_t index = 0; index < wanted.size(); ++index) {
    size_t position = positions.first_result + index;
    if (!wanted[index]) yield.set_operand(position, module.zero(primal.result_types[position]));
  }
  remove_dead_code(primal, effects_);

  Function& linear = module.add_function(name + ".linear");
  linear.location = linearized.location;
  linear.inlining = linearized.inlining;
  FunctionSplitter(*this, policy, primal).split_into(linear);
  signatures.erase(&primal);
  return entry->second = {&primal, &linear};
}

}  // namespace ombre::autodiff
