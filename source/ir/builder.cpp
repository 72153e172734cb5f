#include "ir/builder.h"

namespace ombre::ir {

Values concat(ArrayRef<Value*> first, ArrayRef<Value*> rest) {
  Values values(first.begin(), first.end());
  values.insert(values.end(), rest.begin(), rest.end());
  return values;
}

Builder Builder::before(Instruction& position) {
  Builder builder(*position.parent(), position.location);
  builder.position_ = &position;
  return builder;
}

Instruction& Builder::create(Op op, ArrayRef<Value*> operands, ArrayRef<const Type*> results, Attributes attributes) {
  Instruction& instruction = module().make_instruction(op, location);
  instruction.set_operands(operands);
  for (const Type* type : results) instruction.add_result(type);
  instruction.attributes = std::move(attributes);
  if (position_) {
    instruction.move_before(*position_);
  } else {
    instruction.move_to_end(*region_);
  }
  return instruction;
}

Value* Builder::value(Op op, const Type* type, ArrayRef<Value*> operands) {
  return create(op, operands, {type}).result();
}

Value* Builder::apply(Op op, ArrayRef<Value*> operands) {
  const Type* type = operands.back()->type();
  if (info(op).rule == TypeRule::Compare) type = types().vector(ScalarKind::Bool, type->width());
  return value(op, type, operands);
}

Value* Builder::select(Value* condition, Value* a, Value* b) {
  if (std::optional<int64_t> known = constant_integer(condition)) return *known ? a : b;
  if (a == b) return a;
  if (a->type()->is_primitive()) {
    return apply(Op::Select, {splat(types().vector(ScalarKind::Bool, a->type()->width()), condition), a, b});
  }
  Instruction& choice = branch(condition, {a->type()});
  Builder(choice.region(0), location).yield({a});
  Builder(choice.region(1), location).yield({b});
  return choice.result();
}

Value* Builder::convert(Value* from, ScalarKind to) {
  if (from->type()->scalar == to) return from;
  const Type* type = types().vector(to, from->type()->width());
  if (std::optional<int64_t> known = constant_integer(from); known && !is_float(to)) {
    return module().integer(type, *known);
  }
  return value(Op::Convert, type, {from});
}

Value* Builder::construct(const Type* type, ArrayRef<Value*> parts) {
  if (type->is_scalar()) return parts.front();
  std::vector<Constant*> constants;
  for (Value* part : parts) {
    if (!isa<Constant>(part)) return value(Op::Construct, type, parts);
    constants.push_back(cast<Constant>(part));
  }
  return module().aggregate(type, std::move(constants));
}

Value* Builder::splat(const Type* type, Value* part) {
  if (part->type() == type) return part;
  if (is_zero(part)) return module().zero(type);
  if (isa<Constant>(part) && type->is_vector()) return construct(type, Values(type->length, part));
  return value(Op::Splat, type, {part});
}

Value* Builder::sum(Value* vector) {
  return vector->type()->is_scalar() ? vector : value(Op::Sum, vector->type()->element, {vector});
}

Value* Builder::swizzle(Value* vector, ArrayRef<int64_t> components) {
  const Type* type = types().vector(vector->type()->scalar, components.size());
  if (vector->type()->is_scalar()) return splat(type, vector);
  if (components.size() == 1) return extract_at(vector, components.front());
  return create(Op::Swizzle, {vector}, {type}, {.literals = components.vec()}).result();
}

Value* Builder::extract(Value* aggregate, ArrayRef<Value*> path) {
  if (path.empty()) return aggregate;
  std::optional<int64_t> index = constant_integer(path.front());
  if (index && *index >= 0 && *index < aggregate->type()->part_count()) {
    if (auto* constant = dyn_cast<Constant>(aggregate)) return extract(module().part(constant, *index), path.slice(1));
    if (Instruction* parts = defined_by(aggregate, Op::Construct))
      return extract(parts->operand(*index), path.slice(1));
  }
  return value(Op::Extract, type_at(aggregate->type(), path), concat({aggregate}, path));
}

Value* Builder::insert(Value* aggregate, Value* part, ArrayRef<Value*> path) {
  return path.empty() ? part : value(Op::Insert, aggregate->type(), concat({aggregate, part}, path));
}

Value* Builder::variable(const Type* type, std::string name) {
  Value* pointer = value(Op::Variable, types().pointer(type));
  pointer->name = std::move(name);
  return pointer;
}

Value* Builder::address(Value* memory) {
  return value(Op::Address, types().pointer(memory->type()->element), {memory});
}

Value* Builder::element(Value* pointer, Value* index) {
  return value(Op::Element, types().pointer(type_at(pointer->type()->element, {index})), {pointer, index});
}

Value* Builder::read(Value* memory, ArrayRef<Value*> path) {
  return value(Op::Read, type_at(memory->type()->element, path), concat({memory}, path));
}

void Builder::write(Value* memory, Value* value, ArrayRef<Value*> path) {
  create(Op::Write, concat({memory, value}, path));
}

void Builder::accumulate(Value* memory, Value* value, ArrayRef<Value*> path) {
  create(Op::Accumulate, concat({memory, value}, path));
}

Instruction& Builder::call(Function& callee, ArrayRef<Value*> arguments) {
  return create(Op::Call, arguments, callee.result_types, {.callee = &callee});
}

Instruction& Builder::branch(Value* condition, ArrayRef<const Type*> results) {
  Instruction& instruction = create(Op::If, {condition}, results);
  instruction.add_region();
  instruction.add_region();
  return instruction;
}

Loop Builder::loop(Value* count, ArrayRef<Value*> initial) {
  Values operands = concat({count}, initial);
  Instruction& instruction = create(Op::Loop, operands, types_of(operands));
  Region& body = instruction.add_region();
  for (const Value* operand : operands) body.add_argument(operand->type());
  return Loop(instruction);
}

Values Builder::repeat(Value* count, ArrayRef<Value*> initial,
                       llvm::function_ref<Values(Builder&, Value*, const Values&)> body) {
  Loop made = loop(count, initial);
  Builder inside(made.body(), location);
  Values next = body(inside, made.index(), ArrayRef<Value*>(made.body().arguments()).drop_front().vec());
  inside.yield(concat({module().boolean(true)}, next));
  return ArrayRef<Value*>(made.instruction().results()).drop_front().vec();
}

}  // namespace ombre::ir
