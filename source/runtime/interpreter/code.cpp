#include "runtime/interpreter/code.h"

#include <fmt/core.h>

#include <deque>
#include <unordered_map>
#include <utility>

#include "analysis/updates.h"
#include "base/diagnostics.h"
#include "base/pointer_map.h"
#include "ir/loop.h"
#include "runtime/interpreter/last_uses.h"

namespace ombre::runtime::interpreter {
namespace {

bool is_at_own_element(const ir::Use* use) {
  const ir::Instruction& access = *use->user();
  bool has_index = access.has(ir::Indexes) && !access.is(ir::Op::Copy) && !access.path().empty();
  return has_index && defined_by(access.path().front(), ir::Op::ElementIndex);
}

using ir::Op;

class Flattener {
 public:
  Flattener(ir::Module& module, ir::Precision precision) : module_(module) {
    code_.precision = precision;
    for (ir::Global* global : module.globals()) add_global(*global);
  }

  Code run(ir::Function& first) && {
    frame(first);
    for (; !pending_.empty(); pending_.pop_front()) function(*pending_.front());
    for (Step& step : code_.steps) {
      if (step.action == Action::Call) step.target = code_.frames.at(step.source->attributes.callee).start;
    }
    return std::move(code_);
  }

 private:
  uint32_t add_root(Root::Home home, size_t index, const ir::Value& value) {
    code_.roots.push_back({home, static_cast<uint32_t>(index), value.type()->space, value.type()->element, value.name});
    return code_.roots.size() - 1;
  }

  void add_global(const ir::Global& global) {
    Datum initial = global.initializer ? to_datum(*global.initializer) : Datum();
    uint32_t root;
    if (is_supplied_by_host(global.space())) {
      root = add_root(Root::Home::Host, code_.host_shapes.size(), global);
      code_.host_shapes.push_back(host_shape(module_, global.contents(), code_.precision));
      code_.roots[root].is_by_element = llvm::all_of(global.uses(), is_at_own_element);
      code_.roots[root].sets_sums_aside = is_only_summed_into(global) || is_summed_and_seen(global);
    } else if (global.space() == ir::Space::Private) {
      root = add_root(Root::Home::Invocation, new_slot(), global);
      code_.private_storage.push_back(initial);
    } else {
      root = add_root(Root::Home::Group, code_.group_storage.size(), global);
      code_.group_storage.push_back(initial);
    }
    constants_[&global] = code_.constants.size();
    code_.constants.push_back({.lanes = {root}});
  }

  Slot new_slot() { return code_.slot_count++; }

  Slot slot(const ir::Value* value) {
    if (const Slot* known = slots_.find(value)) return *known;
    return slots_[value] = new_slot();
  }

  /// An unused value gets no slot, where it would keep an array shared.
  std::vector<Slot> slots_if_used(ir::ArrayRef<ir::Value*> values) {
    std::vector<Slot> slots;
    for (const ir::Value* value : values) slots.push_back(value->has_uses() ? slot(value) : no_slot);
    return slots;
  }

  Operand operand(const ir::Value* value, bool is_last = false) {
    ScalarKind kind = value->type()->scalar;
    if (value->region()) return {slot(value), is_last ? Operand::Mode::Move : Operand::Mode::Copy, kind};
    auto [entry, is_new] = constants_.try_emplace(value, code_.constants.size());
    if (is_new) code_.constants.push_back(to_datum(*ir::cast<ir::Constant>(value)));
    return {entry->second, Operand::Mode::Constant, kind};
  }

  std::vector<Operand> operands(const ir::Instruction& instruction) {
    std::vector<Operand> all;
    for (size_t index = 0; index < instruction.operand_count(); ++index) {
      all.push_back(operand(instruction.operand(index), last_uses_->is_last(instruction, index)));
    }
    return all;
  }

  static std::vector<Operand> moved(ir::ArrayRef<Slot> slots) {
    std::vector<Operand> all;
    for (Slot each : slots) all.push_back({each, Operand::Mode::Move});
    return all;
  }

  uint32_t add(Step step) {
    step.loop = loop_;
    code_.steps.push_back(std::move(step));
    return code_.steps.size() - 1;
  }

  void move(std::vector<Operand> from, std::vector<Slot> to) {
    if (!to.empty()) add({.action = Action::Move, .operands = std::move(from), .results = std::move(to)});
  }

  void land_here(ir::ArrayRef<uint32_t> jumps) {
    for (uint32_t jump : jumps) code_.steps[jump].target = code_.steps.size();
  }

  Frame& frame(ir::Function& function) {
    auto [entry, is_new] = code_.frames.try_emplace(&function);
    Frame& made = entry->second;
    if (!is_new) return made;
    made.parameters = slots_if_used(function.parameters());
    std::generate_n(std::back_inserter(made.results), function.result_types.size(), [&] { return new_slot(); });
    pending_.push_back(&function);
    const ir::DerivativeRules& rules = function.rules;
    if (!rules.any() || rules.is_builtin) return made;
    // A rule may use a parameter that the body does not.
    for (const ir::Value* parameter : function.parameters()) made.parameters[parameter->index()] = slot(parameter);
    for (ir::Function* rule : {rules.forward, rules.backward, rules.substitute}) {
      if (rule) frame(*rule);
    }
    return made;
  }

  void function(ir::Function& function) {
    last_uses_.emplace(function);
    frame(function).start = code_.steps.size();
    region(function.body(), frame(function).results);
    add({Action::Return});
  }

  void region(ir::Region& region, const std::vector<Slot>& yield_to) {
    for (ir::Instruction& each : region) {
      if (each.is(Op::Yield)) return move(operands(each), yield_to);
      instruction(each);
    }
  }

  void instruction(ir::Instruction& instruction) {
    if (instruction.has(ir::GpuOnly) || (instruction.has(ir::Calls) && instruction.has(ir::Derivative))) {
      fail(instruction.location, "unsupported",
           fmt::format("the interpreter does not support '{}'", info(instruction.op()).name));
    }
    switch (instruction.op()) {
      case Op::If: branch(instruction); break;
      case Op::Switch: choose(instruction); break;
      case Op::Loop: loop(ir::Loop(instruction)); break;
      case Op::Scope:
        region(instruction.region(), {});
        land_here(leaves_[instruction.region().argument(0)]);
        break;
      case Op::Leave: leaves_[instruction.operand(0)].push_back(add({Action::Jump})); return;
      case Op::Call: return call(instruction);
      case Op::Barrier: add({Action::Barrier, &instruction}); return;
      default: return compute(instruction);
    }
    if (!last_uses_->ending_at(instruction).empty()) {
      add({.action = Action::Release, .releases = slots_if_used(last_uses_->ending_at(instruction))});
    }
  }

  void compute(ir::Instruction& instruction) {
    Step step{is_elementwise(instruction.op()) ? Action::Elementwise : Action::Compute, &instruction};
    bool is_atomic = instruction.has(ir::Writes) && !instruction.results().empty();
    if ((instruction.has(ir::Convergent) && !instruction.is(Op::Fence)) || is_atomic) step.action = Action::WaveOp;
    step.operands = operands(instruction);
    for (const ir::Value* result : instruction.results()) step.results.push_back(slot(result));
    step.releases = slots_if_used(last_uses_->ending_at(instruction));
    if (instruction.has(ir::Allocates))
      step.target = add_root(Root::Home::Invocation, new_slot(), *instruction.result());
    add(std::move(step));
  }

  void call(ir::Instruction& instruction) {
    const Frame& callee = frame(*instruction.attributes.callee);
    move(operands(instruction), callee.parameters);
    add({Action::Call, &instruction});
    move(moved(callee.results), slots_if_used(instruction.results()));
  }

  void branch(ir::Instruction& instruction) {
    std::vector<Slot> results = slots_if_used(instruction.results());
    uint32_t to_else = add({.action = Action::JumpUnless, .operands = operands(instruction)});
    region(instruction.region(0), results);
    uint32_t to_end = add({Action::Jump});
    land_here(to_else);
    region(instruction.region(1), results);
    land_here(to_end);
  }

  void choose(ir::Instruction& instruction) {
    std::vector<Slot> results = slots_if_used(instruction.results());
    uint32_t next_case = add({Action::Switch, &instruction, operands(instruction)}) + 1;
    code_.steps.resize(next_case + instruction.regions().size(), {Action::Jump});
    std::vector<uint32_t> to_end;
    for (ir::Region* each : instruction.regions()) {
      land_here(next_case++);
      region(*each, results);
      to_end.push_back(add({Action::Jump}));
    }
    land_here(to_end);
  }

  void loop(ir::Loop loop) {
    Slot count = new_slot();
    Slot again = new_slot();
    Slot trips = slot(loop.trips());
    std::vector<Slot> state = {count};
    for (size_t number = 0; number < loop.carried_count(); ++number) state.push_back(slot(loop.carried(number)));
    move(operands(loop.instruction()), state);
    move({operand(module_.boolean(true)), operand(module_.i32(0))}, {again, trips});
    uint32_t head = add({Action::NextTrip, &loop.instruction(), {{count}, {again}}, {trips, slot(loop.index())}});
    state.front() = again;
    std::optional<uint32_t> outer = std::exchange(loop_, head);
    region(loop.body(), state);
    loop_ = outer;
    add({.action = Action::Jump, .target = head});
    land_here(head);
    move(moved(ir::ArrayRef<Slot>(state).drop_front()), slots_if_used(loop.instruction().results().drop_front()));
  }

  ir::Module& module_;
  Code code_;
  PointerMap<Slot> slots_;
  std::unordered_map<const ir::Value*, uint32_t> constants_;
  std::deque<ir::Function*> pending_;
  /// The jumps to the end of each label's scope.
  std::unordered_map<const ir::Value*, std::vector<uint32_t>> leaves_;
  std::optional<LastUses> last_uses_;
  std::optional<uint32_t> loop_;
};

}  // namespace

Code flatten(ir::Function& function, ir::Precision precision) {
  return Flattener(function.module(), precision).run(function);
}

}  // namespace ombre::runtime::interpreter
