#include "autodiff/storage_policy.h"

#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>

#include "analysis/ranges.h"
#include "autodiff/min_cut.h"
#include "base/pointer_map.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

// Costs are in additions. A word on a CPU's tape costs a store and a load that mostly hit the cache. A GPU's tape is
// in slow memory, and so is a tape of arrays on either.
constexpr double cheap_word_cost = 4;
/// A word that is kept across the trips of an outer loop has left the first cache by the time that it is read.
constexpr double kept_word_cost = 12;
constexpr double dear_word_cost = 32;
constexpr double cost_of_hinted_store = 1e6;

/// Callees return what they save, which doubles at each level of a call tree. Past this many, they are run again.
constexpr size_t most_saved_from_calls = 128;
/// A loop saves a growing tape on three of its own, which triples them at each level of a nest. Past this many, the
/// code that made them is run again.
constexpr size_t most_saved_tapes = 64;

/// Longer tapes grow where they can, since many loops leave long before their count.
constexpr int64_t longest_fixed_cpu_tape = 1024;
constexpr int64_t longest_gpu_tape = 1 << 16;
/// With fewer checkpoints than this, replay takes nearly quadratic time, so a large state may exceed the budget.
constexpr uint64_t fewest_slots = 4;

/// Of one invocation, for one inner loop. With more, a group's rows fall out of the cache, and recomputing is as quick.
constexpr uint64_t most_kept_bytes = 16 << 10;
constexpr uint32_t kept_length_of_growing_tape = 256;

int64_t capacity_of(double cost) { return static_cast<int64_t>(std::min(cost, 1e12) * 64); }

Instruction* innermost_loop(const Region* region) {
  while (region->parent() && !region->parent()->is(Op::Loop)) region = region->outer();
  return region->parent();
}

/// At least one, so that it can be the length of an array.
int64_t most_trips(Loop loop) { return std::max<int64_t>(range_of(loop.count()).greatest, 1); }

/// Whether it is an outermost loop that gives a few numbers, and gathers nothing that a tape of indices would prefetch.
bool is_plain_reduction(Loop loop) {
  Instruction& instruction = loop.instruction();
  auto is_at_hand = [&](const Value* index) { return index == loop.index() || !loop.body().encloses(index->region()); };
  bool is_plain = !innermost_loop(instruction.parent()) && llvm::all_of(instruction.results(), [](const Value* result) {
    return result->type()->is_primitive();
  });
  loop.body().walk([&](Instruction& inner) {
    is_plain &= !inner.is(Op::Loop) && (!inner.is(Op::Read) || llvm::all_of(inner.path(), is_at_hand));
  });
  return is_plain;
}

double typical_trips(const Instruction& loop) {
  int64_t count = constant_integer(loop.operand(0)).value_or(Loop::no_count);
  return count == Loop::no_count ? Costs::assumed_trips : std::max<int64_t>(count, 1);
}

}  // namespace

uint64_t bytes_of(const Type* type) {
  if (type->is_primitive()) return type->width() * byte_size(type->scalar);
  return (type->is_array() ? type->length : static_cast<uint64_t>(Costs::assumed_trips)) * bytes_of(type->element);
}

uint64_t bytes_of(const Values& values) {
  uint64_t bytes = 0;
  for (const Value* value : values) bytes += bytes_of(value->type());
  return bytes;
}

StoragePolicy::StoragePolicy(const DifferentiateOptions& options, std::vector<Global*> written)
    : options_(options),
      replayer_(std::move(written)),
      word_cost_(options.growing_tapes ? cheap_word_cost : dear_word_cost) {}

double StoragePolicy::cost_to_save(const Value* value, const Region& region) const {
  double words = static_cast<double>(bytes_of(value->type())) / 4;

  if (value->type()->is_primitive()) return words * word_cost_;
  // Outside loops an array is only kept alive, not copied.
  return innermost_loop(&region) ? words * dear_word_cost : 2 * word_cost_;
}

// A guess at what a value from outside will cost the region that has to provide it.
double StoragePolicy::cost_to_capture(const Value* value, const Region& region) const {
  const Instruction* loop = innermost_loop(&region);
  const Instruction* home = innermost_loop(value->region());
  if (loop != home) return home ? cost_to_save(value, region) / typical_trips(*loop) : 0;
  // A scalar may well be recomputed there, or be needed anyway.
  return cost_to_save(value, region) / (value->type()->is_primitive() ? 2 : 1);
}

std::optional<double> StoragePolicy::cost_to_recompute(const Instruction& instruction) {
  if (!replayer_.can_replay(instruction)) return std::nullopt;
  const Function* callee = instruction.attributes.callee;
  CheckpointHint hint = callee ? callee->checkpoint_hint : CheckpointHint::None;
  if (hint == CheckpointHint::None) return costs_.of(instruction);
  return hint == CheckpointHint::Store ? cost_of_hinted_store : 0;
}

Values StoragePolicy::choose_saved(Region& region, const Values& needed, const Values& given) {
  Values saved = cut(region, needed, given, 0);
  size_t tapes = llvm::count_if(saved, [](const Value* value) { return value->type()->is_unsized(); });
  bool is_loop_body = region.parent() && region.parent()->is(Op::Loop);
  if (is_loop_body && tapes > most_saved_tapes) return cut(region, needed, given, Calls | Structured);
  size_t from_calls = llvm::count_if(saved, [](const Value* value) { return defined_by(value, Op::Call); });
  return from_calls > most_saved_from_calls ? cut(region, needed, given, Calls) : saved;
}

// A value is a pair of nodes: the one that makes it, and one that stands for having it in the backward sweep. Cutting
// the edge between them saves the value. Cutting the edge from the source to an instruction recomputes it.
Values StoragePolicy::cut(Region& region, const Values& needed, const Values& given, uint32_t free_traits) {
  using Node = FlowNetwork::Node;
  FlowNetwork network;
  PointerMap<Node> had;
  PointerMap<Node> made;
  Values reached;
  auto node_of = [&](Value* value) {
    if (const Node* known = had.find(value)) return *known;
    reached.push_back(value);
    return had[value] = network.add_node();
  };
  auto maker_of = [&](Instruction& instruction) {
    if (const Node* known = made.find(&instruction)) return *known;
    std::optional<double> cost = cost_to_recompute(instruction);
    if (!cost) return made[&instruction] = FlowNetwork::source;
    Node node = network.add_node();
    network.add_edge(FlowNetwork::source, node, instruction.has(free_traits) ? 0 : capacity_of(*cost));
    for (Value* input : concat(instruction.operands(), captured_values(instruction))) {
      if (input->region()) network.add_edge(node_of(input), node, FlowNetwork::infinite);
    }
    return made[&instruction] = node;
  };
  PointerSet is_given;
  for (const Value* value : given) is_given.insert(value);
  auto is_savable = [&](const Value* value) {
    if (is_given.contains(value)) return false;
    return value->region() == &region && (!value->is_argument() || (region.parent() && value->index() != 0));
  };

  for (Value* value : needed) network.add_edge(node_of(value), FlowNetwork::sink, FlowNetwork::infinite);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value* value = reached[next];
    bool is_loop_index = value->is_argument() && value->region()->parent() && value->index() == 0;
    if (is_savable(value)) {
      Node maker = value->is_argument() ? FlowNetwork::source : maker_of(*value->definition());
      network.add_edge(maker, had.at(value), capacity_of(cost_to_save(value, region)));
    } else if (!is_loop_index && !is_given.contains(value)) {
      network.add_edge(FlowNetwork::source, had.at(value), capacity_of(cost_to_capture(value, region)));
    }
  }

  std::vector<bool> is_backward = network.sink_side();
  std::erase_if(reached, [&](const Value* value) {
    if (!is_savable(value) || !is_backward[had.at(value)]) return true;
    return !value->is_argument() && is_backward[made.at(value->definition())];
  });
  return reached;
}

std::optional<uint64_t> StoragePolicy::replay_state_bytes(Loop loop, const Values& needed) {
  Slice slice(loop.body());
  slice.include(needed);
  slice.include_earlier_trips();
  if (!llvm::all_of(slice.leaves(), [&](const Instruction* leaf) { return replayer_.can_replay(*leaf); })) {
    return std::nullopt;
  }
  uint64_t bytes = 0;
  for (size_t number = 0; number < loop.carried_count(); ++number) {
    if (slice.contains(loop.carried(number))) bytes += bytes_of(loop.carried(number)->type());
  }
  return bytes;
}

std::optional<KeptRows> StoragePolicy::choose_kept_rows(Loop inner, const Values& saved,
                                                        std::optional<uint32_t> capacity) {
  if (saved.empty() || !llvm::all_of(saved, [](const Value* value) { return value->type()->is_primitive(); }))
    return {};
  double words = static_cast<double>(bytes_of(saved)) / 4;
  double replay_cost = costs_.of(inner.instruction());
  // The outer loop saves the tapes of a still dearer loop whole.
  double cost_to_save_all = words * dear_word_cost * capacity.value_or(Costs::assumed_trips);
  if (costs_.of(inner.body()) < words * kept_word_cost || replay_cost > cost_to_save_all) return {};

  Loop outer(*innermost_loop(inner.instruction().parent()));
  uint32_t length = capacity.value_or(kept_length_of_growing_tape);
  int64_t count = std::min<int64_t>(most_kept_bytes / (length * bytes_of(saved)), most_trips(outer));
  bool gains_little = outer.is_counted() && constant_integer(outer.count()) > 4 * count;
  if (count == 0 || gains_little) return {};
  return KeptRows{outer, static_cast<uint32_t>(count), length};
}

LoopStorage StoragePolicy::choose_cpu_storage(Loop loop, const Values& needed, const Values& given) {
  LoopStorage storage;
  if (most_trips(loop) <= longest_fixed_cpu_tape) storage.capacity = most_trips(loop);
  // With no tapes, the forward loop need not run again.
  if (options_.may_resume && is_plain_reduction(loop) && replay_state_bytes(loop, needed) == 0) return storage;
  // A loop that makes an array is likely to run again for that in any case.
  auto is_used_array = [](const Value* result) { return result->type()->is_array_or_tape() && result->has_uses(); };
  Instruction& instruction = loop.instruction();
  if (innermost_loop(instruction.parent()) && llvm::none_of(instruction.results(), is_used_array) &&
      replayer_.can_replay(instruction)) {
    llvm::SaveAndRestore<double> dearer(word_cost_, kept_word_cost);
    storage.saved = choose_saved(loop.body(), needed, given);
    storage.kept = choose_kept_rows(loop, storage.saved, storage.capacity);
  }
  if (!storage.kept) storage.saved = choose_saved(loop.body(), needed, given);
  return storage;
}

LoopStorage StoragePolicy::choose_storage(Loop loop, const Values& needed, const Values& given) {
  if (options_.growing_tapes) return choose_cpu_storage(loop, needed, given);
  LoopStorage storage{.saved = choose_saved(loop.body(), needed, given)};
  int64_t trips = most_trips(loop);
  if (storage.saved.empty()) return storage;

  std::optional<uint64_t> state_bytes = replay_state_bytes(loop, needed);
  uint64_t allowed = std::max<uint64_t>(options_.memory_budget, fewest_slots * state_bytes.value_or(0));
  if (state_bytes != 0 && trips * bytes_of(storage.saved) <= allowed)
    return {.saved = storage.saved, .capacity = trips};
  if (state_bytes) return {.kind = LoopStorage::Kind::Replay};
  if (!options_.trusts_max_iters) return storage;

  if (trips <= longest_gpu_tape) return {.saved = storage.saved, .capacity = trips};
  uint32_t promised = loop.instruction().attributes.max_trips;
  if (promised == 0 || promised > longest_gpu_tape) return storage;
  // One more is for the trip that only finds the condition false.
  return {LoopStorage::Kind::TrustedTapes, storage.saved, promised + 1};
}

uint32_t StoragePolicy::checkpoint_slots(Loop loop, const Values& state, uint32_t sharers) const {
  uint64_t slot_bytes = bytes_of(state) + sizeof(int32_t);
  uint64_t affordable = std::max(options_.memory_budget / sharers / slot_bytes, fewest_slots);
  return std::min<uint64_t>(affordable, most_trips(loop));
}

}  // namespace ombre::autodiff
