#include "targets/gpu/gather_sums.h"

#include <algorithm>
#include <map>

#include "analysis/ranges.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

constexpr size_t longest_run = 32;

/// `base + step`, where a null `base` is zero.
struct SteppedIndex {
  Value* base;
  int64_t step = 0;
};

bool cannot_have_wrapped(const Value* index) {
  return byte_size(index->type()->scalar) == 4 && Range{0, INT32_MAX}.contains(range_of(index));
}

SteppedIndex split_step(Value* index) {
  if (!cannot_have_wrapped(index)) return {index};
  if (std::optional<int64_t> known = constant_integer(index)) return {nullptr, *known};
  const Instruction* sum = defined_by(index, Op::Add);
  const Instruction* definition = sum && isa<Constant>(sum->operand(1)) ? sum : defined_by(index, Op::Convert);
  if (!definition || !cannot_have_wrapped(definition->operand(0))) return {index};
  SteppedIndex inner = split_step(definition->operand(0));
  return {inner.base, inner.step + (definition == sum ? *constant_integer(sum->operand(1)) : 0)};
}

struct PendingSum {
  Instruction* instruction;
  /// Among the sums that are pending.
  size_t position;
  /// In bytes, from a place that is the same for all of its family.
  int64_t offset;
  /// The same, in elements of the buffer.
  int64_t element;
};

/// The most floats that one atomic may add. They must be of one element, since the next may be past the buffer's end.
uint32_t atomic_width(ArrayRef<PendingSum> run) {
  for (uint32_t width : {4, 2}) {
    bool fits = run.size() % width == 0;
    for (size_t at = 0; fits && at < run.size(); at += width) fits = run[at].element == run[at + width - 1].element;
    if (fits) return width;
  }
  return 1;
}

/// Loops count too: a sum that waited for one would hold a register all the while.
bool ends_runs(const Instruction& instruction) {
  if (instruction.is(Op::Loop) || instruction.is(Op::Call) || instruction.has(Observable | Convergent)) return true;
  if (!instruction.has(Reads | Writes) || instruction.is(Op::Accumulate)) return false;
  Space space = instruction.operand(0)->type()->space;
  return is_supplied_by_host(space) && is_writable(space);
}

class SumGatherer {
 public:
  SumGatherer(LayoutRules rules, SumRuns& runs) : layout_(rules), runs_(runs) {}

  /// Returns whether anything in `region` ends the runs around it.
  bool gather(Region& region) {
    Families families;
    bool has_end = false;
    size_t position = 0;
    for (Instruction* instruction : region.instructions()) {
      bool is_end = ends_runs(*instruction);
      for (Region* inner : instruction->regions()) is_end |= gather(*inner);
      if (is_end) form_runs(families);
      if (adds_floats_to_buffer(*instruction)) add(families, *instruction, position++);
      has_end |= is_end;
    }
    form_runs(families);
    return has_end;
  }

 private:
  /// Sums whose addresses differ by constants, by the buffer and each index that is no constant, with its stride.
  using Families = std::map<std::vector<std::pair<Value*, uint64_t>>, std::vector<PendingSum>>;

  void add(Families& families, Instruction& sum, size_t position) const {
    ByteAddress address = layout_.address(sum.operand(0)->type()->element, sum.path());
    Families::key_type key = {{sum.operand(0), 0}};
    PendingSum pending = {&sum, position, int64_t(address.offset), 0};
    for (const ByteAddress::Term& term : address.terms) {
      SteppedIndex index = term.bound ? SteppedIndex{term.index} : split_step(term.index);
      key.emplace_back(index.base, term.stride);
      pending.offset += index.step * int64_t(term.stride);
      pending.element += index.step;
    }
    families[key].push_back(pending);
  }

  /// Each run goes where its last sum was, so the order of the families does not show in the result.
  void form_runs(Families& families) {
    for (auto& [key, sums] : families) {
      std::stable_sort(sums.begin(), sums.end(), [](const auto& a, const auto& b) { return a.offset < b.offset; });
      for (size_t first = 0, end = 1; end <= sums.size(); ++end) {
        bool goes_on = end < sums.size() && sums[end].offset == sums[end - 1].offset + int64_t(sizeof(float));
        if (goes_on && end - first < longest_run) continue;
        if (end - first > 1) form_run(ArrayRef<PendingSum>(sums).slice(first, end - first));
        first = end;
      }
    }
    families.clear();
  }

  void form_run(ArrayRef<PendingSum> run) {
    auto is_earlier = [](const PendingSum& a, const PendingSum& b) { return a.position < b.position; };
    Instruction& after = *std::next(std::max_element(run.begin(), run.end(), is_earlier)->instruction->getIterator());
    for (const PendingSum& sum : run) sum.instruction->move_before(after);
    SumRun& whole = runs_[run.front().instruction] = {.atomic_width = atomic_width(run)};
    for (const PendingSum& sum : run) {
      whole.amounts.push_back(sum.instruction->operand(1));
      runs_.try_emplace(sum.instruction);
    }
  }

  Layout layout_;
  SumRuns& runs_;
};

}  // namespace

SumRuns gather_sums(Module& module, LayoutRules rules) {
  SumRuns runs;
  for (Function* function : module.functions()) SumGatherer(rules, runs).gather(function->body());
  return runs;
}

}  // namespace ombre::gpu
