#include "targets/cpu/overlap_trips.h"

#include <unordered_map>

#include "analysis/cost.h"
#include "passes/rewrite.h"
#include "passes/unroll_loops.h"
#include "targets/cpu/order_instructions.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// In cycles. The processor overlaps shorter trips by itself.
constexpr double shortest_chain = 100;
/// A larger body has enough independent work of its own.
constexpr uint64_t largest_overlapped_body = 150;

bool is_bound_by_latency(Loop loop) {
  std::unordered_map<const Instruction*, double> finish;
  double longest = 0;
  for (const Instruction& instruction : loop.body()) {
    bool is_of_buffer = instruction.has(Indexes) && isa<Global>(instruction.operand(0));
    bool may_gather = is_of_buffer && !llvm::all_of(instruction.path(), [&](const Value* index) {
                        return isa<Constant>(index) || index == loop.index();
                      });
    if (instruction.has(Structured | Calls | Convergent) || may_gather) return false;
    double start = 0;
    for (const Value* operand : instruction.operands()) start = std::max(start, finish[operand->definition()]);
    longest = std::max(longest, finish[&instruction] = start + latency_of(instruction));
  }
  // The next trip could not start early if it had to wait for this one's result.
  auto is_only_updated = [&](const Value* carried) {
    return llvm::all_of(carried->uses(), [&](const Use* use) {
      return use->user()->results().size() == 1 &&
             llvm::is_contained(loop.body().terminator().operands(), use->user()->result());
    });
  };
  return longest >= shortest_chain && llvm::all_of(ArrayRef(loop.body().arguments()).drop_front(), is_only_updated);
}

}  // namespace

void overlap_trips(Module& module) {
  for (Function* function : module.functions()) {
    for (Loop loop : loops_inside_out(*function)) {
      bool has_pairs = constant_integer(loop.count()).value_or(1) % 2 == 0 && !loop.may_exit_early();
      bool pays = has_pairs && code_size(loop.body()) <= largest_overlapped_body && is_bound_by_latency(loop);
      loop.instruction().attributes.unroll = pays ? 2 : Attributes::unroll_never;
    }
    unroll_loops(*function, {});
  }
}

}  // namespace ombre::cpu
