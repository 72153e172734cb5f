#include "ir/checks.h"

#include <array>

namespace ombre::ir {
namespace {

Values check_operands(Builder& builder, Value* holds, ArrayRef<Value*> words) {
  Values operands = {holds};
  for (Value* word : words) operands.push_back(builder.convert(word, ScalarKind::U32));
  operands.resize(3, builder.module().u32(0));
  return operands;
}

Attributes attributes_of(const Fault& fault) {
  return {.literals = {static_cast<int64_t>(fault.kind)}, .text = fault.text};
}

}  // namespace

Fault Fault::of_index(const std::string& name) {
  return {Kind::Index, "index $0 is out of range: the length" + (name.empty() ? "" : " in '" + name + "'") + " is $1"};
}

std::string Fault::describe(uint32_t first, uint32_t second) const {
  const std::array<int64_t, 3> numbers = {static_cast<int32_t>(first), second,
                                          static_cast<int64_t>(uint64_t{second} << 32 | first)};
  std::string filled;
  for (size_t at = 0; at < text.size(); ++at) {
    bool is_number = text[at] == '$' && text[at + 1] >= '0' && text[at + 1] <= '2';
    filled += is_number ? std::to_string(numbers[text[++at] - '0']) : std::string(1, text[at]);
  }
  return filled;
}

void add_check(Builder& builder, Value* holds, const Fault& fault, ArrayRef<Value*> words) {
  if (constant_integer(holds) == 1) return;
  builder.create(Op::Check, check_operands(builder, holds, words), {}, attributes_of(fault));
}

Value* add_checked(Builder& builder, Value* value, Value* holds, const Fault& fault, ArrayRef<Value*> words) {
  if (constant_integer(holds) == 1) return value;
  Values operands = concat({value}, check_operands(builder, holds, words));
  return builder.create(Op::Checked, operands, {value->type()}, attributes_of(fault)).result();
}

void add_index_check(Builder& builder, Value* index, uint32_t length, const std::string& name) {
  if (std::optional<int64_t> known = constant_integer(index); known && *known >= 0 && *known < length) return;
  Value* bound = builder.module().u32(length);
  Value* is_inside = builder.apply(Op::Lt, {builder.convert(index, ScalarKind::U32), bound});
  add_check(builder, is_inside, Fault::of_index(name), {index, bound});
}

}  // namespace ombre::ir
