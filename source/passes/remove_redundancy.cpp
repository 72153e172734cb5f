#include "passes/remove_redundancy.h"

#include <unordered_map>
#include <utility>

#include "analysis/addresses.h"
#include "analysis/ranges.h"
#include "base/pointer_map.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

/// How many writes to other places a read looks past.
constexpr size_t max_skipped_writes = 32;

/// An instruction, as equal to all that compute the same from the same operands.
struct Computation {
  Instruction* instruction;
  /// The one region in which it may be reused, if there is such a limit.
  const Region* scope;

  bool operator==(const Computation& other) const {
    const Instruction& a = *instruction;
    const Instruction& b = *other.instruction;
    if (a.op() != b.op() || scope != other.scope || a.operand_count() != b.operand_count()) return false;
    if (a.attributes != b.attributes || (!a.results().empty() && a.type() != b.type())) return false;
    if (a.has(Commutative) && a.operand(0) == b.operand(1) && a.operand(1) == b.operand(0)) return true;
    for (size_t index = 0; index < a.operand_count(); ++index) {
      if (a.operand(index) != b.operand(index)) return false;
    }
    return true;
  }
};

size_t hash_of(const Computation& computation) {
  const Instruction& instruction = *computation.instruction;
  size_t hash = hash_pointer(computation.scope) + 3 * hash_pointer(instruction.attributes.callee);
  size_t weight = instruction.has(Commutative) ? 1 : 31;
  for (size_t index = 0; index < instruction.operand_count(); ++index) {
    hash = hash * weight + hash_pointer(instruction.operand(index));
  }
  return hash + static_cast<size_t>(instruction.op());
}

/// The computations that are in scope: a stack, in which each entry links to the one before it in its bucket.
class Available {
 public:
  struct Entry {
    Computation computation;
    size_t hash;
    /// When it was computed, by the clock of the `WriteLog`.
    size_t time;
    uint32_t previous = none;
  };

  size_t size() const { return entries_.size(); }

  /// The last that is equal to `wanted`, or null.
  const Entry* find(const Entry& wanted) {
    for (uint32_t index = bucket_of(wanted); index != none; index = entries_[index].previous) {
      const Entry& entry = entries_[index];
      if (entry.hash == wanted.hash && entry.computation == wanted.computation) return &entry;
    }
    return nullptr;
  }

  void add(const Entry& entry) {
    if (4 * size() > buckets_.size()) {
      buckets_.assign(4 * buckets_.size(), none);
      for (uint32_t index = 0; index < size(); ++index) link(index);
    }
    entries_.push_back(entry);
    link(size() - 1);
  }

  void keep_first(size_t count) {
    for (; size() > count; entries_.pop_back()) bucket_of(entries_.back()) = entries_.back().previous;
  }

 private:
  static constexpr uint32_t none = UINT32_MAX;

  uint32_t& bucket_of(const Entry& entry) { return buckets_[entry.hash & (buckets_.size() - 1)]; }
  void link(uint32_t index) { entries_[index].previous = std::exchange(bucket_of(entries_[index]), index); }

  std::vector<Entry> entries_;
  std::vector<uint32_t> buckets_ = std::vector<uint32_t>(64, none);
};

/// The writes met so far in program order, whichever arm they were in. Time counts them.
class WriteLog {
 public:
  size_t now() const { return now_; }

  void add(const Instruction& write) {
    const Value* memory = write.operand(0);
    if (isa<Global>(memory) || memory->type()->space == Space::Local) {
      bool has_plain_path = write.has(Indexes) && !write.is(Op::Copy);
      entries_[key(memory)].push_back({++now_, has_plain_path ? &write : nullptr});
    } else {
      all_clobbered_at_ = ++now_;
    }
  }

  void add(const EffectSummary& summary) {
    if (summary.clobbers_all()) all_clobbered_at_ = ++now_;
    for (const Global* global : summary.writes) entries_[global].push_back({++now_, nullptr});
  }

  bool is_unchanged_since(size_t time, const Global& global) {
    const std::vector<Entry>& entries = entries_[&global];
    bool is_written = all_clobbered_at_ > time || (!entries.empty() && entries.back().time > time);
    return !is_writable(global.space()) || !is_written;
  }

  struct Entry {
    size_t time = 0;
    /// Null where the place is not known.
    const Instruction* write = nullptr;
  };

  /// The last write that may have touched what `read` reads. Its time is zero if there is none.
  Entry last_write_seen_by(const Instruction& read) {
    const Value* memory = read.operand(0);
    Space space = memory->type()->space;
    if (!is_writable(space)) return {};
    if (!isa<Global>(memory) && space != Space::Local) return {now_};
    size_t skipped = 0;
    for (const Entry& entry : llvm::reverse(entries_[key(memory)])) {
      if (entry.time < all_clobbered_at_) break;
      if (!entry.write || ++skipped > max_skipped_writes) return {entry.time};
      if (overlap(accessed_address(*entry.write), accessed_address(read)) != Overlap::Cannot) return entry;
    }
    return {all_clobbered_at_};
  }

 private:
  /// All local memory shares one list, since the handles that a function is given may be equal.
  static const Value* key(const Value* memory) { return isa<Global>(memory) ? memory : nullptr; }

  size_t now_ = 0;
  size_t all_clobbered_at_ = 0;
  std::unordered_map<const Value*, std::vector<Entry>> entries_;
};

class RedundancyRemover {
 public:
  explicit RedundancyRemover(Effects& effects) : effects_(effects) {}

  bool run(Function& function) {
    visit(function.body());
    return changed_;
  }

 private:
  void visit(Region& region) {
    size_t outer_count = available_.size();
    for (Instruction& instruction : llvm::make_early_inc_range(region)) visit(instruction);
    available_.keep_first(outer_count);
  }

  void visit(Instruction& instruction) {
    if (is_pure(instruction) || instruction.has(Checks)) {
      reuse(instruction, [](size_t) { return true; });
    } else if (instruction.is(Op::Read)) {
      visit_read(instruction);
    } else if (instruction.has(Writes)) {
      writes_.add(instruction);
    } else if (instruction.has(Structured)) {
      // The next trip sees what this one writes.
      if (instruction.is(Op::Loop)) writes_.add(effects_.of(instruction));
      for (Region* region : instruction.regions()) visit(*region);
    } else if (!instruction.has(Terminator | Allocates)) {
      visit_opaque(instruction);
    }
  }

  void visit_read(Instruction& read) {
    WriteLog::Entry last = writes_.last_write_seen_by(read);
    if (last.write && gives_back(*last.write, read)) {
      changed_ |= replace(read, last.write->operand(1));
    } else {
      reuse(read, [&](size_t time) { return last.time <= time; });
    }
  }

  /// Autodiff must see the trip through memory, which may end a derivative or carry it in a shadow. And a write out of
  /// range is dropped, which programs rely on.
  static bool gives_back(const Instruction& write, const Instruction& read) {
    return !awaits_autodiff(read.module()) && write.is(Op::Write) && write.parent()->encloses(read.parent()) &&
           overlap(accessed_address(write), accessed_address(read)) == Overlap::Must && !gives_array(read) &&
           is_in_bounds(read);
  }

  void visit_opaque(Instruction& instruction) {
    EffectSummary summary = effects_.of(instruction);
    writes_.add(summary);
    if (summary.has_effects() || summary.has_user_rule || summary.is_convergent || summary.reads_indirectly) return;
    reuse(instruction, [&](size_t time) {
      return llvm::all_of(summary.reads, [&](const Global* read) { return writes_.is_unchanged_since(time, *read); });
    });
  }

  void reuse(Instruction& instruction, llvm::function_ref<bool(size_t time)> is_still_valid) {
    if ((instruction.results().empty() && !instruction.has(Checks)) || gives_array(instruction)) return;
    Computation computation{&instruction, is_held_by_autodiff(instruction) ? instruction.parent() : nullptr};
    Available::Entry entry{computation, hash_of(computation), writes_.now()};
    const Available::Entry* earlier = available_.find(entry);
    if (!earlier || !is_still_valid(earlier->time)) return available_.add(entry);
    for (Value* result : instruction.results())
      redirect(result, earlier->computation.instruction->result(result->index()));
    instruction.erase();
    changed_ = true;
  }

  Effects& effects_;
  WriteLog writes_;
  Available available_;
  bool changed_ = false;
};

}  // namespace

bool remove_redundancy(Function& function, Effects& effects) { return RedundancyRemover(effects).run(function); }

bool remove_redundancy(Module& module) {
  Effects effects;
  return run_on_functions(module, [&](Function& function) { return remove_redundancy(function, effects); });
}

}  // namespace ombre
