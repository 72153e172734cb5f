#include "passes/split_values.h"

#include "analysis/ranges.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

using Predicate = llvm::function_ref<bool(const Value*)>;

/// The parts go to the end of the operands, and of the results and arguments below.
void split_operand(Instruction& user, size_t index) {
  Builder builder = Builder::before(user);
  for (Value* part : parts_of(builder, user.operand(index))) user.add_operand(part);
  user.remove_operand(index);
}

void rebuild_from_parts(Value* whole, Instruction& position, llvm::function_ref<Value*(const Type*)> add_part) {
  Values parts;
  for (size_t index = 0; index < whole->type()->length; ++index) {
    parts.push_back(add_part(whole->type()->element));
    if (!whole->name.empty()) parts.back()->name = whole->name + "_" + std::to_string(index);
  }
  redirect(whole, Builder::before(position).construct(whole->type(), parts));
}

void split_result(Instruction& instruction, size_t index) {
  auto add_result = [&](const Type* type) { return instruction.add_result(type); };
  rebuild_from_parts(instruction.result(index), *instruction.next(), add_result);
  instruction.remove_result(index);
}

void split_argument(Region& region, size_t index) {
  auto add_argument = [&](const Type* type) { return region.add_argument(type); };
  rebuild_from_parts(region.argument(index), region.front(), add_argument);
  region.remove_argument(index);
}

/// Calls `split` with the current position of each of `values` that is to be split, in order.
bool split_each(const Values& values, Predicate should_split, llvm::function_ref<void(size_t)> split) {
  Values chosen;
  llvm::copy_if(values, std::back_inserter(chosen), should_split);
  for (const Value* value : chosen) split(value->index());
  return !chosen.empty();
}

bool split_structured(Instruction& instruction, Predicate should_split) {
  return split_each(instruction.results(), should_split, [&](size_t index) {
    split_result(instruction, index);
    if (instruction.is(Op::Loop)) {
      split_operand(instruction, index);
      split_argument(instruction.region(), index);
    }
    for (Region* region : instruction.regions()) split_operand(region->terminator(), index);
  });
}

bool split_signature(Function& function, ArrayRef<Instruction*> calls, Predicate should_split) {
  bool changed = split_each(function.parameters(), should_split, [&](size_t index) {
    split_argument(function.body(), index);
    for (Instruction* call : calls) split_operand(*call, index);
  });
  changed |= split_each(calls.front()->results(), should_split, [&](size_t index) {
    for (Instruction* call : calls) split_result(*call, index);
    split_operand(function.body().terminator(), index);
  });
  function.result_types = types_of(function.body().terminator().operands());
  return changed;
}

}  // namespace

Values parts_of(Builder& builder, Value* whole) {
  Values parts;
  for (size_t index = 0; index < whole->type()->length; ++index) parts.push_back(builder.extract_at(whole, index));
  return parts;
}

bool split_passed_values(const CallGraph& graph, Predicate should_split) {
  bool changed = false;
  for (Function* function : graph.callees_first()) {
    function->body().walk([&](Instruction& instruction) {
      if (instruction.has(Structured)) changed |= split_structured(instruction, should_split);
    });
    if (!graph.is_pinned(*function)) changed |= split_signature(*function, graph.calls_to(*function), should_split);
  }
  return changed;
}

void index_among_parts(Instruction& access) {
  Builder builder = Builder::before(access);
  Module& module = builder.module();
  const Type* type = access.operand(0)->type();
  Values parts = parts_of(builder, access.operand(0));
  Values path = access.path();
  Value* index = path.front();
  ArrayRef<Value*> rest = ArrayRef<Value*>(path).drop_front();
  auto is_at = [&](int64_t position) -> Value* {
    if (std::optional<int64_t> known = constant_integer(index)) return module.boolean(*known == position);
    return builder.apply(Op::Eq, {index, module.integer(index->type(), position)});
  };
  if (access.is(Op::Extract)) {
    Value* chosen = is_in_bounds(type, index) ? parts.back() : module.zero(type->element);
    for (size_t position = parts.size(); position-- > 0;) {
      if (parts[position] != chosen) chosen = builder.select(is_at(position), parts[position], chosen);
    }
    replace(access, builder.extract(chosen, rest));
    return;
  }
  for (size_t position = 0; position < parts.size(); ++position) {
    Value* is_target = is_at(position);
    Value*& part = parts[position];
    if (!is_zero(is_target)) part = builder.select(is_target, builder.insert(part, access.operand(1), rest), part);
  }
  replace(access, builder.construct(type, parts));
}

}  // namespace ombre
