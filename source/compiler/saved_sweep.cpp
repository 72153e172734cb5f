#include "compiler/saved_sweep.h"

#include <unordered_map>
#include <unordered_set>

#include "analysis/cost.h"
#include "analysis/effects.h"
#include "autodiff/min_cut.h"
#include "base/diagnostics.h"
#include "ir/builder.h"
#include "ir/layout.h"
#include "passes/simplify.h"

namespace ombre {
namespace {

using namespace ir;
using autodiff::FlowNetwork;
using Instructions = std::unordered_set<const Instruction*>;

/// In additions. A saved word is written to main memory, and read from it.
constexpr double saved_word_cost = 32;
constexpr uint64_t most_saved_words = 16;
/// Saving needs a forward kernel of its own, so it has to spare this share of the backward kernel's work.
constexpr double least_saved_share = 0.1;

Values inputs_of(const Instruction& instruction) {
  return concat(instruction.operands(), captured_values(instruction));
}

/// The instructions of the kernel's body that `roots` need, with those. It stops at the values in `given`.
Instructions needed_for(std::vector<Instruction*> roots, const Values& given = {}) {
  Instructions needed(roots.begin(), roots.end());
  while (!roots.empty()) {
    const Instruction* instruction = roots.back();
    roots.pop_back();
    for (const Value* input : inputs_of(*instruction)) {
      Instruction* source = input->definition();
      if (source && !llvm::is_contained(given, input) && needed.insert(source).second) roots.push_back(source);
    }
  }
  return needed;
}

class SweepSeparator {
 public:
  SweepSeparator(Module& module, std::vector<Slot>& slots)
      : module_(module), body_(module.entry.function->body()), slots_(slots) {
    Effects effects;
    for (Instruction& instruction : body_) {
      EffectSummary summary = effects.of(instruction);
      size_t result_writes =
          llvm::count_if(summary.writes, [&](Global* to) { return has_role(to, Slot::Role::Output); });
      auto is_gradient = [&](Global* to) { return has_role(to, Slot::Role::InputDerivative); };
      if (result_writes != 0) {
        result_writes_.push_back(&instruction);
        is_separable_ &= result_writes == summary.writes.size();
      } else if (summary.has_effects()) {
        gradient_writes_.push_back(&instruction);
        is_separable_ &= llvm::all_of(summary.writes, is_gradient);
      }
      is_separable_ &= !summary.is_observable && !summary.is_convergent;
    }
  }

  void keep(Sweeps sweeps) {
    Values saved = is_separable_ ? choose_saved() : Values();
    ensure(sweeps == Sweeps::Resuming || !saved.empty(), "a saving kernel is built only if there is something to save");
    erase_writes(sweeps == Sweeps::Saving ? Slot::Role::InputDerivative : Slot::Role::Output);
    for (const auto& entry : llvm::enumerate(saved)) pass_through_memory(entry.value(), entry.index(), sweeps);
    simplify(module_);
    drop_slots(sweeps == Sweeps::Saving ? std::vector{Slot::Role::InputDerivative, Slot::Role::OutputDerivative}
                                        : std::vector{Slot::Role::Output});
  }

 private:
  bool has_role(const Global* global, Slot::Role role) const {
    return llvm::any_of(slots_, [&](const Slot& slot) { return slot.global == global && slot.role == role; });
  }

  double cost_of(const Instructions& instructions) {
    double cost = 0;
    for (const Instruction& instruction : body_)
      cost += instructions.contains(&instruction) ? costs_.of(instruction) : 0;
    return cost;
  }

  Values choose_saved() {
    Instructions whole_backward = needed_for(gradient_writes_);
    Values saved = cut(needed_for(result_writes_), whole_backward);
    uint64_t words = 0;
    for (const Value* value : saved) words += scalar_count(value->type());
    double remaining = cost_of(needed_for(gradient_writes_, saved)) + saved_word_cost * static_cast<double>(words);
    bool pays = remaining <= (1 - least_saved_share) * cost_of(whole_backward);
    return pays && words <= most_saved_words ? saved : Values();
  }

  /// The backward kernel has each value that it needs of `forward` by saving it, or by running its instruction.
  Values cut(const Instructions& forward, const Instructions& backward) {
    Instructions must_run(gradient_writes_.begin(), gradient_writes_.end());
    FlowNetwork network;
    std::unordered_map<const Value*, FlowNetwork::Node> had;
    std::vector<std::pair<Value*, FlowNetwork::Node>> makers;
    for (Instruction& instruction : body_) {
      if (!backward.contains(&instruction)) continue;
      bool is_avoidable = forward.contains(&instruction) && !must_run.contains(&instruction);
      FlowNetwork::Node run = is_avoidable ? network.add_node() : FlowNetwork::sink;
      for (const Value* input : inputs_of(instruction)) {
        if (had.contains(input)) network.add_edge(had.at(input), run, FlowNetwork::infinite);
      }
      if (run == FlowNetwork::sink) continue;
      network.add_edge(FlowNetwork::source, run, static_cast<int64_t>(std::min(costs_.of(instruction), 1e12)));
      for (Value* result : instruction.results()) {
        auto cost = static_cast<int64_t>(saved_word_cost) * static_cast<int64_t>(scalar_count(result->type()));
        had[result] = network.add_node();
        network.add_edge(run, had[result], result->type()->is_primitive() ? cost : FlowNetwork::infinite);
        makers.emplace_back(result, run);
      }
    }
    std::vector<bool> is_backward = network.sink_side();
    Values saved;
    for (auto [value, run] : makers) {
      if (is_backward[had.at(value)] && !is_backward[run]) saved.push_back(value);
    }
    return saved;
  }

  /// They may lie at any depth, where branches were joined.
  void erase_writes(Slot::Role role) {
    for (const Slot& slot : slots_) {
      if (slot.role != role) continue;
      for (const Use* use : slot.global->uses()) use->user()->erase();
    }
  }

  void pass_through_memory(Value* value, uint32_t number, Sweeps sweeps) {
    Space space = sweeps == Sweeps::Saving ? Space::RWBuffer : Space::Buffer;
    Global* memory = module_.add_global("saved_" + value->name, space, module_.types.unsized(value->type()));
    slots_.push_back({memory, Slot::Role::Saved, number});
    Builder builder = Builder::before(*value->definition()->next());
    Value* element = builder.value(Op::ElementIndex, module_.types.u32());
    if (sweeps == Sweeps::Saving) return builder.write(memory, value, {element});
    value->replace_all_uses_with(builder.read(memory, {element}));
  }

  void drop_slots(const std::vector<Slot::Role>& roles) {
    std::erase_if(slots_, [&](const Slot& slot) {
      if (!llvm::is_contained(roles, slot.role)) return false;
      for (Global* global : module_.globals()) {
        if (global->shadow == slot.global) global->shadow = nullptr;
      }
      module_.remove_global(*slot.global);
      return true;
    });
  }

  Module& module_;
  Region& body_;
  std::vector<Slot>& slots_;
  Costs costs_;
  std::vector<Instruction*> result_writes_;
  std::vector<Instruction*> gradient_writes_;
  /// Whether writing results and writing gradients are all that the kernel does, and no instruction does both.
  bool is_separable_ = true;
};

}  // namespace

void keep_one_sweep(Module& module, std::vector<Slot>& slots, Sweeps sweeps) {
  SweepSeparator(module, slots).keep(sweeps);
}

std::vector<uint64_t> saved_bytes(const std::vector<Slot>& slots) {
  std::vector<uint64_t> bytes;
  for (const Slot& slot : slots) {
    if (slot.role == Slot::Role::Saved) bytes.push_back(Layout().stride(slot.global->contents()));
  }
  return bytes;
}

}  // namespace ombre
