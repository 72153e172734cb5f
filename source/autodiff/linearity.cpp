#include "autodiff/linearity.h"

namespace ombre::autodiff {

using namespace ir;

Linearity::Linearity(Function& function, const TangentSignatures& signatures) {
  for (const Global* global : function.module().globals()) {
    if (global->shadow) shadows_.insert(global->shadow);
  }
  const TangentPositions& own = signatures.at(&function);
  mark(ArrayRef<Value*>(function.parameters()).drop_front(own.first_parameter));
  function.body().walk([&](Instruction& instruction) { seed(instruction, signatures, own.mirrors_barriers); });
  while (!pending_.empty()) {
    const Value* value = pending_.back();
    pending_.pop_back();
    for (const Use* use : value->uses()) follow(*use);
  }
}

void Linearity::seed(Instruction& instruction, const TangentSignatures& signatures, bool mirrors_barriers) {
  ArrayRef<Value*> results = instruction.results();
  if (instruction.is(Op::ForwardCall)) {
    mark(results.drop_front(results.size() / 2));
  } else if (instruction.is(Op::Call) && signatures.contains(instruction.attributes.callee)) {
    mark(results.drop_front(signatures.at(instruction.attributes.callee).first_result));
  } else if (instruction.has(Reads | Writes) && shadows_.contains(instruction.operand(0))) {
    mark(results);
  } else if (!instruction.is(Op::Barrier) || !mirrors_barriers) {
    return;
  }
  mark(&instruction);
}

void Linearity::mark(ArrayRef<Value*> values) {
  for (Value* value : values) {
    if (values_.insert(value)) pending_.push_back(value);
  }
}

void Linearity::mark(const Instruction* instruction) {
  while (instruction && instructions_.insert(instruction)) instruction = instruction->parent()->parent();
}

void Linearity::follow(const Use& use) {
  Instruction* user = use.user()->is(Op::Yield) ? use.user()->parent()->parent() : use.user();
  if (!user || user->has(Calls)) return;
  mark(user);
  if (!user->has(Structured)) return mark(user->results());
  mark(user->result(use.index()));
  if (user->is(Op::Loop)) mark(user->region().argument(use.index()));
}

}  // namespace ombre::autodiff
