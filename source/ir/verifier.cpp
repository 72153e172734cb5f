#include "ir/verifier.h"

#include <fmt/core.h>

#include <unordered_map>
#include <unordered_set>

#include "base/diagnostics.h"
#include "ir/cotangent_type.h"
#include "ir/printer.h"
#include "ir/spelling.h"
#include "ir/type_rules.h"

namespace ombre::ir {
namespace {

bool holds(const Type* type, TypeKind kind) {
  if (type->kind == kind) return true;
  if (type->is_array_or_tape()) return holds(type->element, kind);
  return llvm::any_of(type->fields, [&](const Field& field) { return holds(field.type, kind); });
}

class Verifier {
 public:
  explicit Verifier(Module& module)
      : module_(module),
        globals_(module.globals().begin(), module.globals().end()),
        functions_(module.functions().begin(), module.functions().end()) {}

  /// Throws a `Violation`.
  void run() {
    for (const Global* global : module_.globals()) check_global(*global);
    check_entry();
    for (Function* function : module_.functions()) check_function(*function);
    check_no_recursion();
  }

 private:
  void require(bool is_kept, std::string_view rule) const {
    if (is_kept) return;
    Violation violation = place_;
    violation.message = rule;
    throw violation;
  }

  /// Checks a promise that modules make from `form` on.
  void promise(Form form, bool is_kept, std::string_view rule) const {
    if (is_kept || module_.form < form) return;
    require(false, fmt::format("from form '{}' on, {}", spelling::of(spelling::forms, form), rule));
  }

  void check_global(const Global& global) {
    place_ = {.location = global.location};
    auto require_of_global = [&](bool is_kept, const char* rule) {
      if (!is_kept) require(false, fmt::format("global '{}': {}", global.name, rule));
    };
    require_of_global(global.space() != Space::Local, "only 'allocate' makes local memory");
    require_of_global(global.initializer || global.space() != Space::Table, "a table needs an initializer");
    require_of_global(!global.initializer || global.initializer->type() == global.contents(),
                      "the initializer must have the type of the contents");
    if (!global.shadow) return;
    require_of_global(globals_.contains(global.shadow), "its shadow is not in the module");
    const Type* kept = global.shadow->contents();
    require_of_global(kept == global.contents() || kept == cotangent_type(module_.types, global.contents()),
                      "its shadow must have the same contents");
  }

  void check_entry() {
    const EntryPoint& entry = module_.entry;
    if (!entry.function) return;
    place_ = {.location = entry.function->location};
    require(functions_.contains(entry.function), "the entry point is not in the module");
    require(entry.function->parameters().empty() && entry.function->result_types.empty(),
            "an entry point has no parameters or results");
    require(!llvm::is_contained(entry.group_size, 0u), "a group cannot be empty");
    const Global* count = entry.element_count;
    require(!count || (globals_.contains(count) && count->contents() == module_.types.u32()),
            "the element count must be a u32 global of the module");
  }

  void check_function(Function& function) {
    place_ = {.location = function.location, .function = &function};
    promise(Form::Differentiated, !function.rules.any(), "no function has a derivative rule");
    check_rule(function, function.rules.forward, Op::ForwardCall);
    check_rule(function, function.rules.backward, Op::BackwardCall);
    check_rule(function, function.rules.substitute, Op::Call);
    check_region(function.body());
    Instruction& yield = function.body().terminator();
    move_to(yield);
    require(types_of(yield.operands()) == function.result_types, "the yield does not match the function's results");
  }

  void check_rule(const Function& function, const Function* rule, Op call) {
    if (!rule) return;
    require(functions_.contains(rule), "a derivative rule is not in the module");
    if (call_signature(Op::Call, *rule) == call_signature(call, function)) return;
    require(false, fmt::format("the rule '{}' must have the signature of a '{}'", rule->name, info(call).name));
  }

  void move_to(const Instruction& instruction) {
    place_.instruction = &instruction;
    place_.location = instruction.location ? instruction.location : place_.function->location;
  }

  void check_region(Region& region) {
    require(!region.empty() && region.terminator().has(Terminator), "a region must end in a yield");
    for (const Value* argument : region.arguments()) define(argument);
    for (Instruction& instruction : region) {
      move_to(instruction);
      require(instruction.parent() == &region, "an instruction does not know its region");
      check_instruction(instruction);
    }
    for (const Value* argument : region.arguments()) retire(argument);
    for (Instruction& instruction : region) {
      for (const Value* result : instruction.results()) retire(result);
    }
  }

  void check_instruction(Instruction& instruction) {
    for (size_t index = 0; index < instruction.operand_count(); ++index) check_operand(instruction, index);
    for (Region* region : instruction.regions()) check_region(*region);
    move_to(instruction);
    if (std::optional<std::string> error = find_type_error(instruction)) require(false, *error);
    require(!instruction.has(Terminator) || !instruction.next(), "a yield must end its region");
    if (Function* callee = instruction.attributes.callee) {
      require(functions_.contains(callee), "the callee is not in the module");
      calls_[place_.function].push_back(&instruction);
    }
    if (instruction.is(Op::Leave)) check_leave(instruction);
    promise(Form::SingleExit, !instruction.has(EarlyExit), "there are no early exits");
    promise(Form::Values, !instruction.has(Addressed), "there are no pointers");
    promise(Form::Differentiated, !instruction.has(Derivative), "there are no derivative ops");
    require(!instruction.has(InPlace) || module_.form == Form::InPlace, "this op needs the form 'in_place'");
    for (const Value* result : instruction.results()) define(result);
  }

  void check_operand(const Instruction& user, size_t index) {
    const Value* value = user.operand(index);
    require(value != nullptr, "an operand is null");
    if (isa<Constant>(value)) {
      check_form_of(value);
    } else if (isa<Global>(value)) {
      require(globals_.contains(value), "it uses a global that is not in the module");
    } else if (auto visible = use_counts_.find(value); visible != use_counts_.end()) {
      ++visible->second;
    } else {
      require(false, fmt::format("the definition of operand {} does not dominate this use", index));
    }
    if (value->type()->is_memory()) {
      bool is_access = user.has(Reads | Writes) || user.is(Op::Length) || info(user.op()).rule == TypeRule::Texture;
      bool is_passed = module_.form == Form::InPlace && user.has(Calls);
      promise(Form::StaticMemory, is_access || is_passed, "a handle only names the memory of an access");
    }
    require(value->type()->kind != TypeKind::Label || user.is(Op::Leave), "only 'leave' takes a label");
  }

  void check_leave(const Instruction& leave) const {
    require(leave.next()->has(Terminator), "'leave' must come just before a yield");
    const Region* scope = leave.operand(0)->region();
    require(scope && scope->parent() && scope->parent()->is(Op::Scope), "'leave' needs the label of a scope");
    for (const Region* region = leave.parent(); region != scope; region = region->outer()) {
      const Instruction& left = *region->parent();
      bool gives_nothing = left.is(Op::Loop) ? left.results().size() == 1 && !left.has_uses() : left.results().empty();
      require(gives_nothing, "'leave' jumps out of an instruction that has results");
    }
  }

  void check_form_of(const Value* value) const {
    const Type* type = value->type();
    if (type->is_primitive()) return;
    promise(Form::Values, !holds(type, TypeKind::Pointer), "there are no pointers");
    promise(Form::Flat, !holds(type, TypeKind::Struct), "no value holds a struct");
    bool may_be_handle = module_.form == Form::InPlace && !isa<Constant>(value);
    promise(Form::StaticMemory, may_be_handle || !holds(type, TypeKind::Memory), "only globals are handles");
    promise(Form::InPlace, !type->is_array_or_tape(), "no value is an array or a tape");
  }

  void define(const Value* value) {
    check_form_of(value);
    use_counts_.emplace(value, 0);
  }

  /// At the end of its region, every use of `value` has been met.
  void retire(const Value* value) {
    size_t met = use_counts_.extract(value).mapped();
    std::vector<Use*> uses = value->uses();
    for (const Use* use : uses) {
      bool is_inside = met == uses.size() || value->region()->encloses(use->user()->parent());
      if (is_inside) continue;
      move_to(*use->user());
      require(false, use->user()->parent() ? "it uses a value outside the region that defines it"
                                           : "an instruction that is in no region still has operands");
    }
    require(met == uses.size(), "the use list of a value does not match its uses");
  }

  /// A depth-first search with a stack of its own, since call chains may be long.
  void check_no_recursion() {
    std::unordered_map<const Function*, bool> is_finished;
    for (Function* root : module_.functions()) {
      if (!is_finished.emplace(root, false).second) continue;
      for (std::vector<Function*> chain = {root}; !chain.empty();) {
        std::vector<const Instruction*>& pending = calls_[chain.back()];
        if (pending.empty()) {
          is_finished[chain.back()] = true;
          chain.pop_back();
          continue;
        }
        place_.function = chain.back();
        move_to(*pending.back());
        Function* callee = pending.back()->attributes.callee;
        // A derivative call runs the callee's rule, if it has one, and not its body.
        bool runs_body = pending.back()->is(Op::Call) || !callee->rules.any();
        pending.pop_back();
        if (!runs_body) continue;
        auto [entry, is_new] = is_finished.emplace(callee, false);
        require(is_new || entry->second, "this call is recursive");
        if (is_new) chain.push_back(callee);
      }
    }
  }

  Module& module_;
  std::unordered_set<const Value*> globals_;
  std::unordered_set<const Function*> functions_;
  /// Of the values that are in scope.
  std::unordered_map<const Value*, size_t> use_counts_;
  std::unordered_map<const Function*, std::vector<const Instruction*>> calls_;
  Violation place_;
};

}  // namespace

std::optional<Violation> find_violation(Module& module) {
  try {
    Verifier(module).run();
    return std::nullopt;
  } catch (const Violation& violation) {
    return violation;
  }
}

void verify(Module& module) {
  std::optional<Violation> violation = find_violation(module);
  if (!violation) return;
  std::string message = "invalid IR: " + violation->message;
  if (violation->location) message += fmt::format(" (from {})", violation->location.to_string());
  if (violation->function) message += "\n" + print(*violation->function, violation->instruction);
  throw InternalError(message);
}

}  // namespace ombre::ir
