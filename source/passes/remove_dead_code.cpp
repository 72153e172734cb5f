#include "passes/remove_dead_code.h"

#include <vector>

#include "base/pointer_map.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

class LiveCode {
 public:
  LiveCode(Function& function, Effects& effects) {
    function.body().walk([&](Instruction& instruction) {
      if (!instruction.has(Pure | Structured | Terminator) && !effects.is_removable(instruction)) mark(instruction);
    });
    mark(function.body().terminator());
    while (!pending_.empty()) {
      Value* value = pending_.back();
      pending_.pop_back();
      mark_sources(value);
    }
  }

  bool is_live(const Instruction& instruction) const { return live_.contains(&instruction); }
  /// Of a result of an instruction with regions. That of a loop stands for the carried value too.
  bool is_live(const Value* result) const { return live_.contains(result); }

 private:
  void mark(Value* value) {
    if (value->region()) pending_.push_back(value);
  }

  void mark(Instruction& instruction) {
    if (!live_.insert(&instruction)) return;
    if (instruction.is(Op::Loop)) {
      mark(Loop(instruction).count());
      mark(Loop(instruction).again());
    } else {
      for (size_t index = 0; index < instruction.operand_count(); ++index) mark(instruction.operand(index));
    }
    if (Instruction* owner = instruction.parent()->parent()) mark(*owner);
  }

  void mark_sources(Value* value) {
    Instruction* source = value->is_argument() ? value->region()->parent() : value->definition();
    if (!source) return;
    mark(*source);
    size_t index = value->index();
    if (!source->has(Structured) || !live_.insert(source->result(index))) return;
    if (source->is(Op::Loop)) mark(source->operand(index));
    for (Region* region : source->regions()) mark(region->terminator().operand(index));
  }

  PointerSet live_;
  Values pending_;
};

bool remove_dead_results(Instruction& instruction, const LiveCode& live) {
  bool is_loop = instruction.is(Op::Loop);
  size_t count = instruction.results().size();
  for (size_t index = count; index-- > (is_loop ? 1 : 0);) {
    if (live.is_live(instruction.result(index))) continue;
    if (is_loop) {
      Loop(instruction).remove_carried(index - 1);
      continue;
    }
    instruction.remove_result(index);
    for (Region* arm : instruction.regions()) arm->terminator().remove_operand(index);
  }
  return instruction.results().size() != count;
}

}  // namespace

bool remove_dead_code(Function& function, Effects& effects) {
  LiveCode live(function, effects);
  bool changed = false;
  function.body().walk([&](Instruction& instruction) {
    if (instruction.has(Terminator)) return;
    if (!live.is_live(instruction)) {
      instruction.erase();
      changed = true;
    } else if (instruction.has(Structured)) {
      changed |= remove_dead_results(instruction, live);
    }
  });
  return changed;
}

bool remove_dead_code(Module& module) {
  Effects effects;
  return run_on_functions(module, [&](Function& function) { return remove_dead_code(function, effects); });
}

}  // namespace ombre
