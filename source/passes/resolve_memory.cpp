#include "passes/resolve_memory.h"

#include <unordered_map>
#include <unordered_set>

#include "analysis/handle_flow.h"
#include "ir/checks.h"
#include "ir/clone.h"

namespace ombre {

using namespace ir;

namespace {

using Context = HandleFlow::Context;

/// Whether the operand at `index` is the memory that `instruction` works on, as opposed to a handle that it passes on.
bool names_memory(const Instruction& instruction, size_t index) {
  if (!instruction.operand(index)->type()->is_memory()) return false;
  if (info(instruction.op()).rule == TypeRule::Texture) return true;
  return index == 0 && (instruction.has(Reads | Writes) || instruction.is(Op::Length));
}

bool has_handle_values(Module& module) {
  bool found = llvm::any_of(module.globals(), [](const Global* global) { return holds_handles(global->contents()); });
  for (Function* function : module.functions()) {
    found |= llvm::any_of(types_of(function->parameters()), holds_handles);
    function->body().walk([&](Instruction& instruction) {
      found |= llvm::any_of(types_of(instruction.results()), holds_handles);
      for (size_t index = 0; index < instruction.operand_count(); ++index) {
        const Value* operand = instruction.operand(index);
        found |= holds_handles(operand->type()) && !(isa<Global>(operand) && names_memory(instruction, index));
      }
    });
  }
  return found;
}

/// Writes each function anew, once for each context, with an integer id in place of each handle. Signatures keep their
/// shape, so that rules still match their functions; an id that is known is never used, and dies with other dead code.
class MemoryResolver {
 public:
  explicit MemoryResolver(Module& module) : module_(module), flow_(module) {}

  void run() {
    std::unordered_set<const Function*> originals(module_.functions().begin(), module_.functions().end());
    for (Global* global : std::vector(module_.globals())) {
      if (holds_handles(global->contents())) retype(*global);
    }
    for (Context* root : flow_.roots()) {
      Function* copy = function_for(root);
      if (root->function == module_.entry.function) module_.entry.function = copy;
    }
    for (size_t index = 0; index < queue_.size(); ++index) write_function(*queue_[index]);
    module_.remove_functions_if([&](Function& function) { return originals.contains(&function); });
  }

 private:
  const Type* with_ids(const Type* type) {
    if (!holds_handles(type)) return type;
    if (type->is_memory()) return module_.types.i32();
    if (type->is_array()) return module_.types.array(with_ids(type->element), type->length);
    if (type->is_unsized()) return module_.types.unsized(with_ids(type->element));
    std::vector<Field> fields = type->fields;
    for (Field& field : fields) field.type = with_ids(field.type);
    return module_.types.structure(type->name, std::move(fields));
  }

  TypeList with_ids(TypeList types) {
    for (const Type*& type : types) type = with_ids(type);
    return types;
  }

  Constant* with_ids(Constant* constant) {
    if (!holds_handles(constant->type())) return constant;
    std::vector<Constant*> parts;
    for (Constant* part : constant->parts()) parts.push_back(with_ids(part));
    return module_.aggregate(with_ids(constant->type()), std::move(parts));
  }

  void retype(Global& global) {
    Global* replacement = module_.add_global(global.name, global.space(), with_ids(global.contents()));
    replacement->location = global.location;
    if (global.initializer) replacement->initializer = with_ids(global.initializer);
    retyped_[&global] = replacement;
    module_.remove_global(global);
  }

  Global* global(HandleFlow::Id id) const {
    auto found = retyped_.find(flow_.global(id));
    return found == retyped_.end() ? flow_.global(id) : found->second;
  }

  Function* function_for(Context* context) {
    if (!context) return nullptr;
    Function*& copy = functions_[context];
    if (copy) return copy;
    queue_.push_back(context);
    return copy = &module_.add_function(context->function->name, {}, with_ids(context->function->result_types));
  }

  void write_function(Context& context) {
    Function& original = *context.function;
    Function& copy = *function_for(&context);
    copy.location = original.location;
    copy.inlining = original.inlining;
    copy.checkpoint_hint = original.checkpoint_hint;
    copy.rules = original.rules;
    copy.rules.forward = function_for(context.forward);
    copy.rules.backward = function_for(context.backward);
    copy.rules.substitute = function_for(context.substitute);
    context_ = &context;
    copies_ = {};
    write_region(original.body(), copy.body());
  }

  void define(const Value* original, Value* copy) {
    copy->name = original->name;
    copies_.map(original, copy);
  }

  Value* copy_of(Value* original) {
    if (auto* constant = dyn_cast<Constant>(original)) return with_ids(constant);
    if (original->type()->is_memory()) {
      HandleFlow::Targets targets = flow_.targets(*context_, original);
      if (targets.size() == 1) return module_.i32(*targets.begin());
    }
    return copies_[original];
  }

  void write_region(Region& from, Region& to) {
    for (const Value* argument : from.arguments()) define(argument, to.add_argument(with_ids(argument->type())));
    for (const Instruction& original : from) {
      Values operands = original.operands();
      for (Value*& operand : operands) operand = copy_of(operand);
      Builder builder(to, original.location);
      Values results = write_instruction(builder, original, std::move(operands), 0);
      for (auto [result, copy] : llvm::zip(original.results(), results)) {
        if (copy->region() && copy->name.empty()) copy->name = result->name;
        copies_.map(result, copy);
      }
    }
  }

  /// The `operands` before `resolved` that name memory are globals by now, and the later ones are ids.
  Values write_instruction(Builder& builder, const Instruction& original, Values operands, size_t resolved) {
    for (size_t index = resolved; index < operands.size(); ++index) {
      if (names_memory(original, index)) return write_access(builder, original, operands, index);
    }
    // A handle has no derivative to drop, and the gradient of its buffer goes wherever it does.
    if (original.has(Derivative) && original.has(Pure) && holds_handles(original.type())) return operands;
    Instruction& copy =
        builder.create(original.op(), operands, with_ids(types_of(original.results())), original.attributes);
    if (original.has(Calls)) copy.attributes.callee = function_for(context_->callees.at(&original));
    for (Region* region : original.regions()) write_region(*region, copy.add_region());
    return copy.results();
  }

  Values write_access(Builder& builder, const Instruction& original, const Values& operands, size_t index) {
    TypeList types = with_ids(types_of(original.results()));
    auto access = [&](Builder& at, HandleFlow::Id id) {
      Values changed = operands, zeros;
      for (const Type* type : types) zeros.push_back(module_.zero(type));
      if (id == 0 && module_.has_checks) {
        add_check(at, module_.boolean(false), {.text = "this pointer, tensor or buffer is null"});
      }
      if (id == 0) return zeros;
      changed[index] = global(id);
      return write_instruction(at, original, std::move(changed), index + 1);
    };
    HandleFlow::Targets targets = flow_.targets(*context_, original.operand(index));
    if (targets.size() <= 1) return access(builder, targets.empty() ? 0 : *targets.begin());

    // The least id is the default, and comes last.
    Instruction& choice = builder.create(Op::Switch, {operands[index]}, types);
    for (HandleFlow::Id id : llvm::reverse(targets)) {
      if (id != *targets.begin()) {
        choice.attributes.literals.push_back(id);
        choice.attributes.literals.push_back(choice.regions().size());
      }
      Builder arm(choice.add_region(), original.location);
      arm.yield(access(arm, id));
    }
    return choice.results();
  }

  Module& module_;
  HandleFlow flow_;
  std::unordered_map<const Global*, Global*> retyped_;
  std::unordered_map<const Context*, Function*> functions_;
  std::vector<Context*> queue_;
  const Context* context_ = nullptr;
  Cloner copies_;
};

}  // namespace

bool resolve_memory(Module& module) {
  bool changed = has_handle_values(module);
  if (changed) MemoryResolver(module).run();
  module.form = Form::StaticMemory;
  return changed;
}

}  // namespace ombre
