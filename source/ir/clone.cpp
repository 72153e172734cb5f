#include "ir/clone.h"

#include "base/diagnostics.h"

namespace ombre::ir {
namespace {

void copy_region(Cloner& cloner, Region& from, Region& to, Location location) {
  for (const Value* argument : from.arguments()) to.add_argument(argument->type())->name = argument->name;
  Builder builder(to, location);
  builder.yield(cloner.clone_body(builder, from, to.arguments()));
}

void make_passive(Instruction& instruction) {
  if (instruction.has(Calls)) instruction.attributes.is_passive = true;
  for (Region* region : instruction.regions()) {
    for (Instruction& inner : *region) make_passive(inner);
  }
}

}  // namespace

void Cloner::map(ArrayRef<Value*> originals, ArrayRef<Value*> copies) {
  ensure(originals.size() == copies.size(), "values are mapped to the wrong number of copies");
  for (size_t index = 0; index < originals.size(); ++index) map(originals[index], copies[index]);
}

Values Cloner::operator[](const Values& originals) const {
  Values copies;
  copies.reserve(originals.size());
  for (Value* original : originals) copies.push_back((*this)[original]);
  return copies;
}

Instruction& Cloner::clone(Builder& builder, const Instruction& original) {
  Instruction& copy = builder.create(original.op(), (*this)[original.operands()], {}, original.attributes);
  if (original.location.is_in_user_code() || !builder.location) copy.location = original.location;
  for (Region* region : original.regions()) copy_region(*this, *region, copy.add_region(), copy.location);
  for (const Value* result : original.results()) {
    Value* twin = copy.add_result(result->type());
    twin->name = result->name;
    map(result, twin);
  }
  return copy;
}

Values Cloner::clone_body(Builder& builder, Region& region, ArrayRef<Value*> arguments) {
  map(region.arguments(), arguments);
  for (const Instruction& instruction : region) {
    if (!instruction.is(Op::Yield)) clone(builder, instruction);
  }
  return (*this)[region.terminator().operands()];
}

Function& clone_function(Function& original, std::string name) {
  Function& copy = original.module().add_function(std::move(name), {}, original.result_types);
  copy.location = original.location;
  copy.inlining = original.inlining;
  copy.rules = original.rules;
  copy.checkpoint_hint = original.checkpoint_hint;
  Cloner cloner;
  copy_region(cloner, original.body(), copy.body(), original.location);
  return copy;
}

void inline_call(Instruction& call) {
  Builder builder = Builder::before(call);
  const Instruction* last_old = call.previous();
  Values results = Cloner().clone_body(builder, call.attributes.callee->body(), call.operands());
  if (call.attributes.is_passive) {
    for (Instruction* added = call.previous(); added != last_old; added = added->previous()) make_passive(*added);
  }
  call.replace_with(results);
}

}  // namespace ombre::ir
