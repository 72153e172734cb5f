#include "passes/remove_redundancy.h"

#include <unordered_map>

#include "analysis/addresses.h"
#include "analysis/ranges.h"
#include "base/pointer_set.h"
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
    if (a.attributes != b.attributes || a.type() != b.type()) return false;
    if (a.has(Commutative) && a.operand(0) == b.operand(1) && a.operand(1) == b.operand(0)) return true;
    for (size_t index = 0; index < a.operand_count(); ++index) {
      if (a.operand(index) != b.operand(index)) return false;
    }
    return true;
  }
};

struct ComputationHash {
  size_t operator()(const Computation& computation) const {
    const Instruction& instruction = *computation.instruction;
    size_t hash = hash_pointer(computation.scope) + 3 * hash_pointer(instruction.attributes.callee);
    size_t weight = instruction.has(Commutative) ? 1 : 31;
    for (size_t index = 0; index < instruction.operand_count(); ++index) {
      hash = hash * weight + hash_pointer(instruction.operand(index));
    }
    return hash + static_cast<size_t>(instruction.op());
  }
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
    size_t outer_count = in_scope_.size();
    for (Instruction& instruction : llvm::make_early_inc_range(region)) visit(instruction);
    for (; in_scope_.size() > outer_count; in_scope_.pop_back()) available_.erase(in_scope_.back());
  }

  void visit(Instruction& instruction) {
    if (is_pure(instruction)) {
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
    if (instruction.results().empty() || gives_array(instruction)) return;
    Computation computation{&instruction, is_held_by_autodiff(instruction) ? instruction.parent() : nullptr};
    auto [entry, is_new] = available_.try_emplace(computation, Earlier{&instruction, writes_.now()});
    if (!is_new && is_still_valid(entry->second.time)) {
      for (Value* result : instruction.results()) redirect(result, entry->second.instruction->result(result->index()));
      instruction.erase();
      changed_ = true;
      return;
    }
    entry->second = {&instruction, writes_.now()};
    in_scope_.push_back(computation);
  }

  struct Earlier {
    Instruction* instruction;
    size_t time;
  };

  Effects& effects_;
  WriteLog writes_;
  std::unordered_map<Computation, Earlier, ComputationHash> available_;
  std::vector<Computation> in_scope_;
  bool changed_ = false;
};

}  // namespace

bool remove_redundancy(Function& function, Effects& effects) { return RedundancyRemover(effects).run(function); }

bool remove_redundancy(Module& module) {
  Effects effects;
  return run_on_functions(module, [&](Function& function) { return remove_redundancy(function, effects); });
}

}  // namespace ombre
