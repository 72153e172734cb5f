#include "autodiff/transpose.h"

#include <optional>
#include <unordered_set>

#include "autodiff/checkpoints.h"
#include "autodiff/transpose_rules.h"
#include "ir/cotangent_type.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

bool uses_waves(Region& region, std::unordered_set<const Function*>& seen) {
  bool found = false;
  region.walk([&](Instruction& instruction) {
    Function* callee = instruction.attributes.callee;
    found |= instruction.has(Convergent) && !instruction.is(Op::Barrier);
    if (callee && seen.insert(callee).second) found |= uses_waves(callee->body(), seen);
  });
  return found;
}

/// Lanes meet in a wave op at equal trips, so all of them count down from the largest count, and wait for their own.
void align_trips_across_wave(Loop reversed) {
  std::unordered_set<const Function*> seen;
  if (isa<Constant>(reversed.count()) || !uses_waves(reversed.body(), seen)) return;
  Value* own_count = reversed.count();
  reversed.instruction().set_operand(0, Builder::before(reversed.instruction()).apply(Op::WaveMax, {own_count}));

  std::vector<Instruction*> trip = reversed.body().instructions();
  Values unchanged = reversed.body().arguments();
  unchanged[0] = reversed.again();
  Builder builder(reversed.body(), reversed.instruction().location);
  Instruction& guard = builder.branch(builder.apply(Op::Lt, {reversed.index(), own_count}), types_of(unchanged));
  for (Instruction* instruction : trip) instruction->move_to_end(guard.region(0));
  Builder(guard.region(1), builder.location).yield(unchanged);
  builder.yield(concat({unchanged[0]}, guard.results().drop_front()));
}

Value* sum_or_zero(const Transposition& at, Value* sum, const Value* linear) {
  return sum ? sum : zero_cotangent(at.builder.module(), linear);
}

class FunctionTransposer {
 public:
  FunctionTransposer(Transposer& transposer, Splitter& splitter, StoragePolicy& policy, Function& linear)
      : transposer_(transposer), splitter_(splitter), policy_(policy), linearity_(linear, splitter_.signatures) {}

  void transpose_into(Function& linear, Function& backward, const std::vector<size_t>& running_sums) {
    ArrayRef<Value*> parameters = linear.parameters();
    size_t first_tangent = splitter_.signatures.at(&linear).first_parameter;
    for (const Value* parameter : parameters.take_front(first_tangent)) {
      primals_.map(parameter, backward.body().add_argument(parameter->type()));
      backward.parameters().back()->name = parameter->name;
    }
    Values cotangents;
    auto add_cotangent = [&](const Type* tangent) {
      return backward.body().add_argument(cotangent_type(linear.module().types, tangent));
    };
    for (const Type* type : linear.result_types) cotangents.push_back(add_cotangent(type));

    Builder builder(backward.body(), linear.location);
    Adjoints adjoints(builder, linearity_);
    for (size_t position : running_sums) {
      adjoints.add(parameters[position], add_cotangent(parameters[position]->type()));
    }
    transpose_region(builder, adjoints, linear.body(), cotangents);
    Values results;
    for (Value* tangent : parameters.drop_front(first_tangent)) results.push_back(adjoints.take_or_zero(tangent));
    builder.yield(results);
    backward.result_types = types_of(results);
  }

 private:
  /// `cotangents` has an entry, which may be null, for each value that `linear` yields.
  void transpose_region(Builder& builder, Adjoints& adjoints, Region& linear, const Values& cotangents) {
    std::vector<Instruction*> linear_code;
    for (Instruction& instruction : linear) {
      if (linearity_.has_linear_part(instruction)) {
        linear_code.push_back(&instruction);
      } else if (!instruction.is(Op::Yield)) {
        primals_.clone(builder, instruction);
      }
    }
    for (auto [yielded, cotangent] : llvm::zip(linear.terminator().operands(), cotangents)) {
      adjoints.add(yielded, cotangent);
    }
    Transposition at{builder, adjoints, linearity_, primals_};
    for (Instruction* instruction : llvm::reverse(linear_code)) {
      builder.location = instruction->location;
      if (instruction->is(Op::Loop)) {
        transpose_loop(at, Loop(*instruction));
      } else if (instruction->has(Structured)) {
        transpose_branch(at, *instruction);
      } else if (instruction->is(Op::Call)) {
        transpose_call(at, *instruction);
      } else if (instruction->is(Op::ForwardCall)) {
        call_backward_rule(at, *instruction);
      } else {
        transpose_op(at, *instruction, policy_.replayer().written());
      }
    }
  }

  Values linear_among(Values values) const {
    std::erase_if(values, [&](const Value* value) { return !linearity_.is_linear(value); });
    return values;
  }

  /// The primal operands of `call`, which come first, then the cotangents of `results`.
  Values backward_arguments(const Transposition& at, Instruction& call, size_t primal_count, ArrayRef<Value*> results) {
    Values arguments = call.operands();
    arguments.resize(primal_count);
    arguments = primals_[arguments];
    for (Value* result : results) arguments.push_back(at.adjoints.take_or_zero(result));
    return arguments;
  }

  void transpose_call(const Transposition& at, Instruction& call) {
    size_t first_tangent = splitter_.signatures.at(call.attributes.callee).first_parameter;
    Values arguments = backward_arguments(at, call, first_tangent, call.results());
    std::vector<size_t> running_sums;
    for (size_t position = first_tangent; position < call.operand_count(); ++position) {
      Value* sum = call.operand(position)->type()->is_array() ? at.adjoints.lend(call.operand(position)) : nullptr;
      if (!sum) continue;
      running_sums.push_back(position);
      arguments.push_back(sum);
    }
    Function& backward = transposer_.transpose(*call.attributes.callee, running_sums);
    Values cotangents = at.builder.call(backward, arguments).results();
    for (size_t index = 0; index < cotangents.size(); ++index) {
      if (is_zero(backward.body().terminator().operand(index))) continue;
      at.adjoints.add(call.operand(first_tangent + index), cotangents[index]);
    }
  }

  void call_backward_rule(const Transposition& at, Instruction& call) {
    Function& callee = *call.attributes.callee;
    size_t count = callee.parameters().size();
    ArrayRef<Value*> results = call.results().take_back(callee.result_types.size());
    Values arguments = backward_arguments(at, call, count, results);
    // A rule has the types that its author gave it, which may be halves.
    for (auto [argument, parameter] : llvm::zip(arguments, callee.rules.backward->parameters())) {
      argument = convert_elements(at.builder, argument, parameter->type());
    }
    for (Value* cotangent : at.builder.call(*callee.rules.backward, arguments).results()) {
      const Type* type = cotangent_type(at.builder.types(), cotangent->type());
      at.adjoints.add(call.operand(count + cotangent->index()), convert_elements(at.builder, cotangent, type));
    }
  }

  // The sums of the values that a region uses from outside go into it and come out again, larger.
  void transpose_branch(const Transposition& at, Instruction& branch) {
    Values outer = linear_among(captured_values(branch));
    Values cotangents;
    for (Value* result : branch.results()) cotangents.push_back(at.adjoints.take(result));
    Values lent;
    for (Value* value : outer) lent.push_back(at.adjoints.lend(value));

    Instruction& reversed = at.builder.create(branch.op(), primals_[branch.operands()], {}, branch.attributes);
    std::vector<Values> sums_by_arm;
    for (Region* arm : branch.regions()) {
      Builder inside(reversed.add_region(), branch.location);
      Adjoints adjoints(inside, linearity_);
      for (auto [value, sum] : llvm::zip(outer, lent)) adjoints.add(value, sum);
      transpose_region(inside, adjoints, *arm, cotangents);
      Values& sums = sums_by_arm.emplace_back();
      for (Value* value : outer) sums.push_back(adjoints.take(value));
      inside.yield();
    }
    for (size_t index = 0; index < outer.size(); ++index) {
      Value* sum = lent[index];
      if (llvm::any_of(sums_by_arm, [&](const Values& sums) { return sums[index] != lent[index]; })) {
        sum = reversed.add_result(cotangent_type(at.builder.types(), outer[index]->type()));
        for (auto [arm, sums] : llvm::zip(reversed.regions(), sums_by_arm)) {
          arm->terminator().add_operand(sum_or_zero(at, sums[index], outer[index]));
        }
      }
      at.adjoints.add(outer[index], sum);
    }
  }

  /// The carried values of `loop` that are not linear.
  Values state_of(Loop loop) const {
    Values state;
    for (size_t number = 0; number < loop.carried_count(); ++number) {
      if (!linearity_.is_linear(loop.carried(number))) state.push_back(loop.carried(number));
    }
    return state;
  }

  /// The most loops with state that lie in one another, from `instruction` inwards.
  uint32_t replay_depth(Instruction& instruction) const {
    if (!instruction.has(Structured) || !linearity_.has_linear_part(instruction)) return 0;
    uint32_t deepest = 0;
    for (Region* region : instruction.regions()) {
      for (Instruction& inner : *region) deepest = std::max(deepest, replay_depth(inner));
    }
    return deepest + (instruction.is(Op::Loop) && !state_of(Loop(instruction)).empty());
  }

  static Values at_positions_of(const Values& arguments, const Instruction& instruction) {
    Values operands;
    for (const Value* argument : arguments) operands.push_back(instruction.operand(argument->index()));
    return operands;
  }

  /// Makes `primals_` give the state of `loop` at the trip that `reversed` is at.
  void restore_state(Builder& inside, Loop loop, const Values& state, Loop reversed, size_t first_of_stack,
                     const Checkpoints& checkpoints, Values& stack) {
    stack = ArrayRef<Value*>(reversed.body().arguments()).drop_front(1 + first_of_stack).vec();
    Values next = at_positions_of(state, loop.body().terminator());
    Slice trip(loop.body());
    trip.include(next);
    auto step = [&](Builder& builder, Value* index, const Values& current) {
      primals_.map(loop.index(), index);
      primals_.map(state, current);
      trip.clone(builder, primals_, policy_.replayer());
      return primals_[next];
    };
    primals_.map(state, checkpoints.restore(inside, reversed.index(), stack, step));
  }

  void transpose_loop(const Transposition& at, Loop loop) {
    Instruction& forward = loop.instruction();
    Values tangents = linear_among(loop.body().arguments());
    Values outer = linear_among(captured_values(forward));
    Values initial;
    for (const Value* tangent : tangents) initial.push_back(at.adjoints.take_or_zero(forward.result(tangent->index())));
    for (Value* value : outer) initial.push_back(sum_or_zero(at, at.adjoints.lend(value), value));

    Values state = state_of(loop);
    std::optional<Checkpoints> checkpoints;
    Values stack;
    if (!state.empty()) {
      uint32_t slots = policy_.checkpoint_slots(loop, state, replays_around_ + replay_depth(forward));
      splitter_.log.checkpointed(forward, state, slots);
      checkpoints.emplace(at.builder.module(), slots);
      stack = checkpoints->initial_stack(at.builder, primals_[at_positions_of(state, forward)]);
    }

    Loop reversed = at.builder.loop(primals_[loop.count()], concat(initial, stack));
    reversed.instruction().attributes = {.unroll = forward.attributes.unroll, .is_reversed = true};
    Builder inside(reversed.body(), forward.location);
    if (checkpoints) restore_state(inside, loop, state, reversed, initial.size(), *checkpoints, stack);
    primals_.map(loop.index(), reversed.index());

    Adjoints adjoints(inside, linearity_);
    Values cotangents(loop.body().arguments().size());
    for (size_t index = 0; index < tangents.size(); ++index)
      cotangents[tangents[index]->index()] = reversed.carried(index);
    for (size_t index = 0; index < outer.size(); ++index)
      adjoints.add(outer[index], reversed.carried(tangents.size() + index));
    replays_around_ += checkpoints.has_value();
    transpose_region(inside, adjoints, loop.body(), cotangents);
    replays_around_ -= checkpoints.has_value();
    Values next{inside.module().boolean(true)};
    for (Value* value : concat(tangents, outer)) next.push_back(adjoints.take_or_zero(value));
    inside.yield(concat(next, stack));
    align_trips_across_wave(reversed);

    Values receivers = concat(at_positions_of(tangents, forward), outer);
    for (size_t index = 0; index < receivers.size(); ++index) at.adjoints.add(receivers[index], reversed.result(index));
  }

  Transposer& transposer_;
  Splitter& splitter_;
  StoragePolicy& policy_;
  Linearity linearity_;
  Cloner primals_;
  uint32_t replays_around_ = 0;
};

}  // namespace

Function& Transposer::transpose(Function& linear, const std::vector<size_t>& running_sums) {
  if (auto found = known_.find({&linear, running_sums}); found != known_.end()) return *found->second;
  Function& backward = linear.module().add_function(linear.name.substr(0, linear.name.rfind('.')) + ".backward");
  backward.location = linear.location;
  backward.inlining = linear.inlining;
  FunctionTransposer(*this, splitter_, policy_, linear).transpose_into(linear, backward, running_sums);
  known_[{&linear, running_sums}] = &backward;
  return backward;
}

}  // namespace ombre::autodiff
