#include "autodiff/tapes.h"

#include <cmath>

namespace ombre::autodiff {

using namespace ir;

namespace {

/// Recording a value at once ends its life early, which spares a copy if it is an array that is about to change.
Builder just_after(Value* value) {
  return Builder::before(value->is_argument() ? value->region()->front() : *value->definition()->next());
}

Value* copy_elements(Builder& builder, Value* to, Value* to_start, Value* from, Value* from_start, Value* count) {
  return builder.repeat(count, {to}, [&](Builder& inside, Value* index, const Values& carried) -> Values {
    Value* element = inside.extract(from, {inside.add(from_start, index)});
    return {inside.insert(carried[0], element, {inside.add(to_start, index)})};
  })[0];
}

}  // namespace

Value* placeholder(Builder& builder, const Type* type) {
  return type->is_primitive() ? builder.module().zero(type) : builder.value(Op::Undefined, type);
}

Value* map_elements(Builder& builder, const Values& values,
                    llvm::function_ref<Value*(Builder&, const Values&)> combine) {
  const Type* type = values.front()->type();
  if (type->is_primitive()) return combine(builder, values);
  auto update = [&](Builder& inside, Value* index, const Values& carried) -> Values {
    Values elements{inside.extract(carried[0], {index})};
    for (Value* other : llvm::drop_begin(values)) elements.push_back(inside.extract(other, {index}));
    return {inside.insert(carried[0], map_elements(inside, elements, combine), {index})};
  };
  return builder.repeat(builder.module().i32(type->length), {values.front()}, update)[0];
}

Value* Tapes::position(Builder& builder, Loop loop) const {
  return may_overrun_ ? builder.apply(Op::Min, {loop.index(), builder.module().i32(*capacity_ - 1)}) : loop.index();
}

size_t Tapes::add_tape(const Type* element, const std::string& name) {
  Builder before = Builder::before(recorder_.instruction());
  const Type* type = capacity_ ? before.types().array(element, *capacity_) : before.types().unsized(element);
  size_t number = recorder_.add_carried(before.value(Op::Undefined, type));
  recorder_.initial(number)->name = recorder_.result(number)->name = name.empty() ? "tape" : name + "_tape";
  recorded_.push_back(recorder_.result(number));
  return number;
}

Value* Tapes::carry(Builder& in_reader, Value* value) {
  if (value->type()->is_unsized()) return carry_tape(in_reader, value);
  size_t number = add_tape(value->type(), value->name);
  Builder record = just_after(value);
  recorder_.set_next(number, record.insert(recorder_.carried(number), value, {position(record, recorder_)}));
  Value* restored = in_reader.extract(recorder_.result(number), {position(in_reader, reader_)});
  restored->name = value->name;
  return restored;
}

// There are no tapes of tapes: the inner ones lie end to end on one, and each trip records where its own is.
Value* Tapes::carry_tape(Builder& in_reader, Value* inner) {
  Module& module = in_reader.module();
  Value* zero = module.i32(0);
  size_t joined = recorder_.add_carried(Builder::before(recorder_.instruction()).value(Op::Undefined, inner->type()));
  size_t start = recorder_.add_carried(zero);

  Builder record = just_after(inner);
  Value* length = record.convert(record.value(Op::Length, module.types.u32(), {inner}), ScalarKind::I32);
  recorder_.set_next(joined,
                     copy_elements(record, recorder_.carried(joined), recorder_.carried(start), inner, zero, length));
  recorder_.set_next(start, record.add(recorder_.carried(start), length));

  Value* restored_start = carry(in_reader, recorder_.carried(start));
  Value* restored_length = carry(in_reader, length);
  Value* empty = in_reader.value(Op::Undefined, inner->type());
  return copy_elements(in_reader, empty, zero, recorder_.result(joined), restored_start, restored_length);
}

void Tapes::poison_on_overrun() {
  Builder before = Builder::before(reader_.instruction());
  Module& module = before.module();
  Value* overran = before.apply(Op::Gt, {reader_.count(), module.i32(*capacity_)});
  Builder at_end = Builder::before(reader_.body().terminator());
  for (size_t number = 0; number < reader_.carried_count(); ++number) {
    Value* next = reader_.next(number);
    Instruction& choice = at_end.branch(overran, {next->type()});
    Builder poisoning(choice.region(0), at_end.location);
    poisoning.yield({map_elements(poisoning, {next}, [&](Builder& builder, const Values& element) {
      return builder.mul(element[0], module.real(element[0]->type(), NAN));
    })});
    Builder(choice.region(1), at_end.location).yield({next});
    reader_.set_next(number, choice.result());
  }
}

}  // namespace ombre::autodiff
