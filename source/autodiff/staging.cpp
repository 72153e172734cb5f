#include "autodiff/staging.h"

#include <array>
#include <optional>
#include <set>
#include <unordered_set>

#include "analysis/effects.h"
#include "ir/loop.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

using Thread = std::array<uint32_t, 3>;

/// The value in one thread, if it is a small number that follows from the thread's place in its group.
std::optional<int64_t> value_in_thread(const Value* value, const Thread& thread, int depth = 0) {
  constexpr int deepest = 8;
  constexpr int64_t largest = 1 << 20;
  const Instruction* definition = value->definition();
  if (!value->type()->is_scalar() || !value->type()->is_integer() || byte_size(value->type()->scalar) < 4) return {};
  if (!definition || depth == deepest) return constant_integer(value);
  if (definition->is(Op::Extract) && defined_by(definition->operand(0), Op::GroupThreadId)) {
    std::optional<int64_t> axis = constant_integer(definition->operand(1));
    return axis ? std::optional<int64_t>(thread.at(*axis)) : std::nullopt;
  }
  auto operand = [&](size_t index) {
    std::optional<int64_t> known = value_in_thread(definition->operand(index), thread, depth + 1);
    return known && *known >= 0 && *known <= largest ? known : std::nullopt;
  };
  if (definition->is(Op::Convert)) return operand(0);
  if (!definition->is(Op::Add) && !definition->is(Op::Mul)) return {};
  std::optional<int64_t> a = operand(0);
  std::optional<int64_t> b = operand(1);
  if (!a || !b) return {};
  int64_t result = definition->is(Op::Add) ? *a + *b : *a * *b;
  return result <= largest ? std::optional(result) : std::nullopt;
}

bool holds_in_every_thread(const Module& module, llvm::function_ref<bool(const Thread&)> holds) {
  const Thread& size = module.entry.group_size;
  for (uint32_t number = 0; number < module.entry.threads_in_group(); ++number) {
    if (!holds({number % size[0], number / size[0] % size[1], number / size[0] / size[1]})) return false;
  }
  return true;
}

/// Whether the threads write one element each, and leave none out.
bool covers_tile(const Instruction& write) {
  std::set<int64_t> written;
  int64_t element_count = 0;
  auto writes_its_own = [&](const Thread& thread) {
    const Type* type = write.operand(0)->type()->element;
    int64_t element = 0;
    element_count = 1;
    for (const Value* index : write.path()) {
      std::optional<int64_t> known = value_in_thread(index, thread);
      if (!type->is_array() || !known || *known < 0 || *known >= type->length) return false;
      element = element * type->length + *known;
      element_count *= type->length;
      type = type->element;
    }
    return written.insert(element).second;
  };
  return holds_in_every_thread(write.module(), writes_its_own) && std::ssize(written) == element_count;
}

bool has_barrier(Region* region) {
  return llvm::any_of(*region, [](const Instruction& instruction) { return instruction.is(Op::Barrier); });
}

/// Whether all threads have the same `value` at a barrier. A value in `assumed` is taken to, which ends cycles.
bool is_same_across_group(const Value* value, std::unordered_set<const Value*>& assumed) {
  constexpr size_t most_values = 200;
  if (!value->region() || !assumed.insert(value).second) return true;
  if (assumed.size() > most_values) return false;
  auto is_same = [&](const Value* other) { return is_same_across_group(other, assumed); };
  auto is_yielded_alike = [&](Region* region) { return is_same(region->terminator().operand(value->index())); };
  if (value->is_argument()) {
    const Instruction* loop = value->region()->parent();
    return loop &&
           (value->index() == 0 || (is_same(loop->operand(value->index())) && is_yielded_alike(value->region())));
  }
  const Instruction& definition = *value->definition();
  if (definition.is(Op::If)) {
    bool go_together = llvm::any_of(definition.regions(), has_barrier) || is_same(definition.operand(0));
    return go_together && llvm::all_of(definition.regions(), is_yielded_alike);
  }
  bool is_constant_memory = definition.is(Op::Read) && !is_writable(definition.operand(0)->type()->space);
  bool is_arithmetic = definition.has(Pure) && (!definition.has(Varies) || definition.is(Op::GroupId));
  return (is_constant_memory || is_arithmetic) && llvm::all_of(definition.operands(), is_same);
}

/// Whether every index of a loop of `count` trips is below `limit`.
bool stays_below(const Value* count, const Value* limit) {
  const Instruction* definition = count->definition();
  if (count == limit || !definition) return count == limit;
  auto operand_does = [&](size_t index) { return stays_below(definition->operand(index), limit); };
  if (definition->is(Op::Min)) return operand_does(0) || operand_does(1);
  if (definition->is(Op::Max)) return is_zero(definition->operand(1)) && operand_does(0);
  return definition->is(Op::Convert) && definition->operand(0)->type()->scalar == ScalarKind::U32 && operand_does(0);
}

bool reads_only_below(Instruction& reader, const Global& tile, const Value* limit) {
  Effects effects;
  bool holds = true;
  reader.region().walk([&](Instruction& instruction) {
    if (instruction.has(Structured) || !llvm::is_contained(effects.of(instruction).reads, &tile)) return;
    const Value* index = instruction.is(Op::Read) && instruction.operand_count() > 1 ? instruction.operand(1) : nullptr;
    const Instruction* loop =
        index && index->is_argument() && index->index() == 0 ? index->region()->parent() : nullptr;
    holds = holds && loop && stays_below(loop->operand(0), limit);
  });
  return holds;
}

bool stages_prefix(const Instruction& guard, const Instruction& write, Instruction& reader, const Global& tile) {
  const Instruction* test = defined_by(guard.operand(0), Op::Lt);
  if (!test || write.path().size() != 1) return false;
  auto tests_own_element = [&](const Thread& thread) {
    return value_in_thread(test->operand(0), thread) == value_in_thread(write.path().front(), thread);
  };
  std::unordered_set<const Value*> assumed;
  return holds_in_every_thread(write.module(), tests_own_element) && is_same_across_group(test->operand(1), assumed) &&
         reads_only_below(reader, tile, test->operand(1));
}

/// The only instruction of `candidates` that writes `tile`, if there is just one.
Instruction* sole_writer(const std::vector<Instruction*>& candidates, const Global& tile) {
  Effects effects;
  std::vector<Instruction*> writers;
  llvm::copy_if(candidates, std::back_inserter(writers),
                [&](const Instruction* candidate) { return llvm::is_contained(effects.of(*candidate).writes, &tile); });
  return writers.size() == 1 ? writers.front() : nullptr;
}

}  // namespace

Instruction* find_staging_write(Instruction& reader, const Global& tile) {
  Instruction* barrier = reader.previous();
  if (!barrier || !barrier->is(Op::Barrier)) return nullptr;
  std::vector<Instruction*> phase;
  for (Instruction* earlier = barrier->previous(); earlier && !earlier->is(Op::Barrier);
       earlier = earlier->previous()) {
    phase.push_back(earlier);
  }

  Instruction* writer = sole_writer(phase, tile);
  Instruction* write = writer;
  if (writer && writer->is(Op::If)) {
    if (!writer->region(1).front().is(Op::Yield)) return nullptr;
    write = sole_writer(writer->region(0).instructions(), tile);
  }
  if (!write || !write->is(Op::Write) || !covers_tile(*write)) return nullptr;
  return write == writer || stages_prefix(*writer, *write, reader, tile) ? write : nullptr;
}

}  // namespace ombre::autodiff
