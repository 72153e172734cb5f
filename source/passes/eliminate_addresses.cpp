#include "passes/eliminate_addresses.h"

#include <unordered_map>
#include <unordered_set>

#include "analysis/addresses.h"
#include "base/diagnostics.h"
#include "ir/clone.h"

namespace ombre {

using namespace ir;

namespace {

/// Inlining doubles with each level of functions that call the next one twice.
constexpr size_t max_inlined_calls = 100'000;

bool passes_pointers(const Function& function) {
  auto is_pointer = [](const Type* type) { return type->is_pointer(); };
  return llvm::any_of(types_of(function.parameters()), is_pointer) || llvm::any_of(function.result_types, is_pointer);
}

void inline_calls_with_pointers(Function& function) {
  size_t inlined = 0;
  std::vector<Instruction*> calls;
  do {
    calls.clear();
    function.body().walk([&](Instruction& call) {
      if (call.has(Calls) && passes_pointers(*call.attributes.callee)) calls.push_back(&call);
    });
    for (Instruction* call : calls) {
      if (call->has(Derivative) || call->attributes.callee->rules.any()) {
        fail(call->location, "unsupported", "derivatives of a function that passes a reference are not supported");
      }
      if (++inlined > max_inlined_calls) {
        fail(call->location, "too-large", "this function makes too many nested calls that pass a reference");
      }
      inline_call(*call);
    }
  } while (!calls.empty());
}

bool is_variable(const Value* root) { return defined_by(root, Op::Variable) != nullptr; }

/// Walks a function in order, and keeps the value that each variable has at that point.
class AddressEliminator {
 public:
  bool run(Function& function) {
    find_assignments(function.body());
    rewrite(function.body());
    for (Instruction* pointer : pointers_) pointer->erase();
    return !pointers_.empty();
  }

 private:
  /// Returns the variables from outside `region` that it stores to, perhaps with repeats.
  Values find_assignments(Region& region) {
    Values assigned;
    auto add = [&](Value* root) {
      if (is_variable(root) && root->region() != &region) assigned.push_back(root);
    };
    for (Instruction& instruction : region) {
      if (instruction.is(Op::Store)) add(address_of(instruction.operand(0)).root);
      std::unordered_set<const Value*> seen;
      for (Region* inner : instruction.regions()) {
        for (Value* variable : find_assignments(*inner)) {
          if (!seen.insert(variable).second) continue;
          assigned_in_[&instruction].push_back(variable);
          add(variable);
        }
      }
    }
    return assigned;
  }

  void rewrite(Region& region) {
    for (Instruction* instruction : region.instructions()) {
      if (instruction->is(Op::Loop)) {
        rewrite_loop(Loop(*instruction));
      } else if (instruction->has(Structured)) {
        rewrite_branch(*instruction);
      } else if (!instruction->results().empty() && instruction->type()->is_pointer()) {
        if (instruction->is(Op::Variable)) current_[instruction->result()] = zero_of(*instruction);
        pointers_.push_back(instruction);
      } else if (instruction->operand_count() > 0 && instruction->operand(0)->type()->is_pointer()) {
        rewrite_access(*instruction);
      }
    }
  }

  static Value* zero_of(const Instruction& variable) { return variable.module().zero(variable.type()->element); }

  static void reject_pointer_results(const Instruction& instruction) {
    if (llvm::none_of(instruction.results(), [](const Value* result) { return result->type()->is_pointer(); })) return;
    fail(instruction.location, "unsupported", "a reference that is chosen at run time is not supported");
  }

  void rewrite_branch(Instruction& branch) {
    reject_pointer_results(branch);
    const Values& variables = assigned_in_[&branch];
    Values before;
    for (Value* variable : variables) before.push_back(current_.at(variable));
    for (Region* arm : branch.regions()) {
      rewrite(*arm);
      for (auto [variable, old] : llvm::zip(variables, before)) {
        arm->terminator().add_operand(current_.at(variable));
        current_[variable] = old;
      }
    }
    for (Value* variable : variables) assign(variable, branch.add_result(variable->type()->element));
  }

  void rewrite_loop(Loop loop) {
    reject_pointer_results(loop.instruction());
    const Values& variables = assigned_in_[&loop.instruction()];
    size_t first = loop.carried_count();
    for (Value* variable : variables) assign(variable, loop.carried(loop.add_carried(current_.at(variable))));
    rewrite(loop.body());
    for (size_t index = 0; index < variables.size(); ++index) {
      loop.set_next(first + index, current_.at(variables[index]));
      assign(variables[index], loop.result(first + index));
    }
  }

  void assign(Value* variable, Value* value) {
    if (value->region() && value->name.empty()) value->name = variable->name;
    current_[variable] = value;
  }

  void rewrite_access(Instruction& access) {
    auto [root, path] = accessed_address(access);
    Builder builder = Builder::before(access);
    if (access.is(Op::Load)) {
      Value* value = is_variable(root) ? builder.extract(current_.at(root), path) : builder.read(root, path);
      if (value->region() && value->name.empty()) value->name = access.result()->name;
      access.replace_with({value});
    } else if (access.is(Op::Store)) {
      if (is_variable(root)) {
        assign(root, builder.insert(current_.at(root), access.operand(1), path));
      } else {
        builder.write(root, access.operand(1), path);
      }
      access.erase();
    } else if (is_variable(root)) {
      fail(access.location, "atomic-on-local", "an atomic operation cannot work on a local variable",
           "give it an element of a writable buffer, or a 'groupshared' variable");
    } else {
      Values operands = access.operands();
      operands.resize(access.path_start());
      operands.front() = root;
      access.set_operands(concat(operands, path));
    }
  }

  /// For each instruction with regions, the variables from outside that it stores to.
  std::unordered_map<const Instruction*, Values> assigned_in_;
  std::unordered_map<const Value*, Value*> current_;
  std::vector<Instruction*> pointers_;
};

}  // namespace

bool eliminate_addresses(Module& module) {
  for (Function* function : module.functions()) {
    if (!passes_pointers(*function)) inline_calls_with_pointers(*function);
  }
  size_t function_count = module.functions().size();
  module.remove_functions_if([](Function& function) { return passes_pointers(function); });
  bool changed = module.functions().size() != function_count;
  for (Function* function : module.functions()) changed |= AddressEliminator().run(*function);
  module.form = Form::Values;
  return changed;
}

}  // namespace ombre
