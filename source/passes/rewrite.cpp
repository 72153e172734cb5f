#include "passes/rewrite.h"

#include <cmath>

namespace ombre {

using namespace ir;

namespace {

bool apply_first(ArrayRef<Rule> rules, Instruction& instruction) {
  for (Rule rule : rules) {
    if (rule(instruction)) return true;
  }
  return false;
}

/// Whether a zero cotangent of its result gives zeros for its operands, whatever their values.
bool has_finite_slope(const Instruction& instruction) {
  if (instruction.is(Op::Mul)) {
    const auto* factor = dyn_cast<Constant>(instruction.operand(1));
    return factor && factor->type()->is_scalar() && std::isfinite(factor->as_real());
  }
  if (!is_elementwise(instruction.op())) return instruction.has(Pure);
  return llvm::is_contained(ArrayRef<Op>{Op::Add, Op::Sub, Op::Neg, Op::Select, Op::Convert}, instruction.op());
}

void collect_loops(Region& region, std::vector<Loop>& loops) {
  for (Instruction& instruction : region) {
    for (Region* inner : instruction.regions()) collect_loops(*inner, loops);
    if (instruction.is(Op::Loop)) loops.emplace_back(instruction);
  }
}

}  // namespace

bool rewrite(Region& region, ArrayRef<Rule> rules) {
  bool changed = false;
  Instruction* finished = nullptr;
  for (Instruction* current = &region.front(); !current->has(Terminator);) {
    if (apply_first(rules, *current)) {
      changed = true;
    } else {
      bool changed_inside = false;
      for (Region* inner : current->regions()) changed_inside |= rewrite(*inner, rules);
      changed |= changed_inside;
      if (!changed_inside || !apply_first(rules, *current)) finished = current;
    }
    current = finished ? finished->next() : &region.front();
  }
  return changed;
}

bool rewrite(Module& module, Rule rule) {
  return run_on_functions(module, [&](Function& function) { return rewrite(function.body(), rule); });
}

bool run_on_functions(Module& module, llvm::function_ref<bool(Function&)> pass) {
  bool changed = false;
  for (Function* function : module.functions()) changed |= pass(*function);
  return changed;
}

bool replace(Instruction& instruction, Value* value) {
  if (!value) return false;
  redirect(instruction.result(), value);
  instruction.erase();
  return true;
}

bool redirect(Value* value, Value* replacement) {
  if (!value->has_uses() || value == replacement) return false;
  if (replacement->definition() && replacement->name.empty()) replacement->name = value->name;
  value->replace_all_uses_with(replacement);
  return true;
}

void move_body_before(Region& region, Instruction& position) {
  while (!region.front().has(Terminator)) region.front().move_before(position);
}

void replace_with_body(Instruction& instruction, Region& region) {
  move_body_before(region, instruction);
  for (Value* result : instruction.results()) redirect(result, region.terminator().operand(result->index()));
  instruction.erase();
}

bool may_have_derivative(const Type* type) {
  type = type->innermost();
  if (type->is_primitive()) return type->is_float();
  return !type->is_struct() ||
         llvm::any_of(type->fields, [](const Field& field) { return may_have_derivative(field.type); });
}

bool is_held_by_autodiff(const Instruction& instruction) {
  return awaits_autodiff(instruction.module()) && !has_finite_slope(instruction) &&
         llvm::any_of(instruction.results(), [](const Value* result) { return may_have_derivative(result->type()); });
}

bool gives_array(const Instruction& instruction) {
  return llvm::any_of(instruction.results(), [](const Value* result) { return result->type()->is_array_or_tape(); });
}

bool is_only_extracted_from(const Value* array) {
  return isa<Constant>(array) ||
         llvm::all_of(array->uses(), [](const Use* use) { return use->user()->is(Op::Extract); });
}

std::vector<Loop> loops_inside_out(Function& function) {
  std::vector<Loop> loops;
  collect_loops(function.body(), loops);
  return loops;
}

}  // namespace ombre
