#include "passes/update_in_place.h"

#include <unordered_map>

#include "analysis/call_graph.h"
#include "base/diagnostics.h"
#include "passes/in_place/array_access.h"
#include "passes/in_place/prepare.h"
#include "passes/in_place/storage_plan.h"

namespace ombre {

using namespace ir;
using namespace in_place;

namespace {

/// Carries out the plan for one function.
class Rewriter {
 public:
  Rewriter(Function& function, const StoragePlan& plan, const Signatures& signatures, ConstantTables& tables)
      : function_(function), module_(function.module()), plan_(plan), signatures_(signatures), tables_(tables) {}

  void run() {
    handles_.resize(plan_.storages.size());
    rewrite_signature();
    allocate();
    rewrite(function_.body());
    for (Instruction* instruction : replaced_) instruction->erase();
  }

 private:
  /// What is left of a move whose source is in memory.
  struct Transfer {
    Value* to;
    Address from;
  };

  const Type* local(const Type* array) { return module_.types.memory(Space::Local, array); }

  void rewrite_signature() {
    Region& body = function_.body();
    Values old = body.arguments();
    for (size_t index = old.size(); index-- > 0;) body.remove_argument(index);
    for (Value* parameter : old) {
      Value* replacement = body.add_argument(is_array(parameter) ? local(parameter->type()) : parameter->type());
      replacement->name = parameter->name;
      if (!is_array(parameter)) parameter->replace_all_uses_with(replacement);
    }
    for (auto [type, passing] : llvm::zip(function_.result_types, plan_.signature.results)) {
      if (passing.kind == Signature::Result::Kind::Separate) body.add_argument(local(type));
    }
    std::erase_if(function_.result_types, [](const Type* type) { return type->is_array_or_tape(); });
  }

  Value* allocate(Region& region, const Type* type) {
    return Builder::before(region.front()).value(Op::Allocate, local(type));
  }

  void allocate() {
    for (size_t index = plan_.storages.size(); index-- > 0;) {
      const StoragePlan::Storage& storage = plan_.storages[index];
      Value* handle =
          storage.parameter ? function_.parameters()[*storage.parameter] : allocate(*storage.home, storage.type);
      if (handle->name.empty()) handle->name = storage.name;
      handles_[index] = handle;
    }
  }

  Value* handle_of(const Value* stored) const { return handles_[plan_.stored.at(stored)]; }

  /// None for a recipe.
  std::optional<Address> place_of(const Value* array) const {
    if (plan_.stored.contains(array)) return Address{handle_of(array), {}};
    const Instruction* view = array->definition();
    if (!view || !(view->is(Op::Extract) || view->is(Op::Read))) return std::nullopt;
    return source_of(*view);
  }

  /// Of an `extract` or a `read`.
  Address source_of(const Instruction& access) const {
    return access.is(Op::Read) ? accessed_address(access) : *place_of(access.operand(0)) + access.path();
  }

  void rewrite(Region& region) {
    for (Instruction* instruction : region.instructions()) {
      Builder builder = Builder::before(*instruction);
      perform_moves(builder, *instruction);
      if (instruction->is(Op::Call)) {
        rewrite_call(*instruction);
      } else if (instruction->has(Structured | Terminator)) {
        for (Region* inner : instruction->regions()) rewrite(*inner);
        drop_arrays(*instruction);
      } else if (llvm::any_of(instruction->operands(), is_array) || llvm::any_of(instruction->results(), is_array)) {
        rewrite_array_op(builder, *instruction);
        replaced_.push_back(instruction);
      }
    }
  }

  static void drop_array_results(Instruction& instruction) {
    for (size_t index = instruction.results().size(); index-- > 0;) {
      if (!is_array(instruction.result(index))) continue;
      instruction.remove_result(index);
      if (instruction.is(Op::Loop)) instruction.region().remove_argument(index);
    }
  }

  static void drop_arrays(Instruction& instruction) {
    Values operands = instruction.operands();
    if (std::erase_if(operands, is_array) > 0) instruction.set_operands(operands);
    drop_array_results(instruction);
  }

  void rewrite_call(Instruction& call) {
    const Signature& callee = signatures_.at(call.attributes.callee);
    Values arguments = call.operands();
    for (size_t index = 0; index < arguments.size(); ++index) {
      if (is_array(arguments[index]) && !callee.overwrites[index]) arguments[index] = handle_of(arguments[index]);
    }
    for (const StoragePlan::Move& move : moves_of(call)) arguments[move.operand] = handles_[move.storage];
    for (auto [result, passing] : llvm::zip(call.results(), callee.results)) {
      if (passing.kind == Signature::Result::Kind::Separate) arguments.push_back(handle_of(result));
    }
    call.set_operands(arguments);
    drop_array_results(call);
  }

  void rewrite_array_op(Builder& builder, const Instruction& instruction) {
    if (instruction.has(Writes)) {
      store(builder, instruction.op(), accessed_address(instruction), instruction.operand(1));
      return;
    }
    Value* result = instruction.result();
    if (!is_array(result)) {
      Value* replacement = read_part(builder, instruction);
      replacement->name = result->name;
      result->replace_all_uses_with(replacement);
    } else if (instruction.is(Op::Insert)) {
      store(builder, Op::Write, {handle_of(result), instruction.path()}, instruction.operand(1));
    } else if (!plan_.stored.contains(result)) {
      return;
    } else if (instruction.has(Indexes)) {
      copy(builder, {handle_of(result), {}}, source_of(instruction));
    } else {
      follow_recipe(builder, Op::Write, {handle_of(result), {}}, instruction);
    }
  }

  /// Serves `extract` and `length`.
  Value* read_part(Builder& builder, const Instruction& access) {
    if (access.is(Op::Length)) return builder.value(Op::Length, access.type(), {place_of(access.operand(0))->root});
    Address source = source_of(access);
    return builder.read(source.root, source.path);
  }

  static void copy(Builder& builder, const Address& to, const Address& from) {
    builder.create(Op::Copy, concat({to.root, from.root}, concat(to.path, from.path)), {},
                   {.literals = {static_cast<int64_t>(to.path.size())}});
  }

  /// Writes or accumulates any value, as `op` says.
  void store(Builder& builder, Op op, const Address& to, Value* value) {
    if (op == Op::Accumulate && is_zero(value)) return;
    if (!is_array(value)) {
      builder.create(op, concat({to.root, value}, to.path));
    } else if (std::optional<Address> from = place_of(value)) {
      store(builder, op, to, *from);
    } else if (auto* constant = dyn_cast<Constant>(value)) {
      store_constant(builder, op, to, constant);
    } else {
      follow_recipe(builder, op, to, *value->definition());
    }
  }

  static void store(Builder& builder, Op op, const Address& to, const Address& from) {
    if (op == Op::Write) {
      copy(builder, to, from);
    } else {
      transfer_elements(builder, op, to, from);
    }
  }

  void store_constant(Builder& builder, Op op, const Address& to, Constant* array) {
    constexpr size_t max_direct_stores = 16;
    const Type* element = array->type()->element;
    if (array->is_zero()) {
      fill(builder, op, to, module_.zero(element));
    } else if (element->is_primitive() && array->parts().size() <= max_direct_stores) {
      store_parts(builder, op, to, Values(array->parts().begin(), array->parts().end()));
    } else {
      store(builder, op, to, Address{tables_[array], {}});
    }
  }

  void follow_recipe(Builder& builder, Op op, const Address& to, const Instruction& recipe) {
    if (recipe.is(Op::Splat)) {
      fill(builder, op, to, recipe.operand(0));
    } else if (recipe.is(Op::Construct)) {
      store_parts(builder, op, to, recipe.operands());
    } else {
      ensure(recipe.is(Op::Undefined), "this op cannot give an array");
    }
  }

  void fill(Builder& builder, Op op, const Address& to, Value* part) {
    if (defined_by(part, Op::Undefined)) return;
    for_each_index(builder, to, [&](Builder& inside, Value* index) { store(inside, op, to + index, part); });
  }

  void store_parts(Builder& builder, Op op, const Address& to, const Values& parts) {
    for (size_t index = 0; index < parts.size(); ++index) store(builder, op, to + module_.i32(index), parts[index]);
  }

  ArrayRef<StoragePlan::Move> moves_of(const Instruction& instruction) const {
    auto found = plan_.moves.find(&instruction);
    if (found == plan_.moves.end()) return {};
    return found->second;
  }

  /// Recipes read no storage, so they go last.
  void perform_moves(Builder& builder, const Instruction& instruction) {
    std::vector<Transfer> transfers;
    for (const StoragePlan::Move& move : moves_of(instruction)) {
      std::optional<Address> from = place_of(move.source);
      if (from && from->root != handles_[move.storage]) transfers.push_back({handles_[move.storage], *from});
    }
    while (!transfers.empty()) perform_one(builder, transfers);
    for (const StoragePlan::Move& move : moves_of(instruction)) {
      if (!place_of(move.source)) store(builder, Op::Write, {handles_[move.storage], {}}, move.source);
    }
  }

  /// Performs a transfer whose destination no other still reads. If there is none, as in a swap, sets one aside first.
  void perform_one(Builder& builder, std::vector<Transfer>& transfers) {
    auto ready = llvm::find_if(transfers, [&](const Transfer& transfer) {
      return llvm::none_of(transfers, [&](const Transfer& other) { return other.from.root == transfer.to; });
    });
    if (ready == transfers.end()) {
      ready = transfers.begin();
      Value*& spare = spares_[ready->to->type()];
      if (!spare) spare = allocate(function_.body(), ready->to->type()->element);
      copy(builder, {spare, {}}, {ready->to, {}});
      for (Transfer& transfer : transfers) {
        if (transfer.from.root == ready->to) transfer.from.root = spare;
      }
    }
    copy(builder, {ready->to, {}}, ready->from);
    transfers.erase(ready);
  }

  Function& function_;
  Module& module_;
  const StoragePlan& plan_;
  const Signatures& signatures_;
  ConstantTables& tables_;
  /// Of each of the plan's storages.
  Values handles_;
  std::unordered_map<const Type*, Value*> spares_;
  /// They stay to the end, because views and recipes are looked up through their operands.
  std::vector<Instruction*> replaced_;
};

bool has_arrays(Function& function) {
  bool found = llvm::any_of(function.parameters(), is_array);
  function.body().walk([&](Instruction& instruction) {
    found = found || llvm::any_of(instruction.results(), is_array) || llvm::any_of(instruction.operands(), is_array);
  });
  return found;
}

}  // namespace

bool update_in_place(Module& module, const InPlaceOptions& options) {
  Effects effects;
  Signatures signatures;
  ConstantTables tables(module);
  bool changed = false;
  for (Function* function : callees_first(module.functions())) {
    changed |= has_arrays(*function);
    prepare(*function, signatures, tables);
    StoragePlan plan = plan_storage(*function, signatures, effects, options);
    Rewriter(*function, plan, signatures, tables).run();
    signatures[function] = std::move(plan.signature);
  }
  module.form = Form::InPlace;
  return changed;
}

bool update_in_place(Module& module) { return update_in_place(module, {}); }

}  // namespace ombre
