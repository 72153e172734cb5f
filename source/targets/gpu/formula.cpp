#include "targets/gpu/formula.h"

#include "base/diagnostics.h"

namespace ombre::gpu {

using namespace ir;

struct Formula::Node {
  /// A plain number has none yet.
  std::optional<ScalarKind> kind;
  /// A constant has none.
  std::optional<Op> op = {};
  std::vector<Formula> operands = {};
  Function* callee = nullptr;
  double number = 0;
  uint64_t bits = 0;
  Value* written = nullptr;
};

Formula::Formula(Node node) : node_(std::make_shared<Node>(std::move(node))) {}
Formula::Formula(Value* value) : Formula(Node{.kind = value->type()->scalar, .written = value}) {}
Formula::Formula(double number) : Formula(Node{.kind = std::nullopt, .number = number}) {}

Formula::Formula(Op op, std::vector<Formula> operands) {
  auto typed = std::find_if(operands.begin() + (op == Op::Select), operands.end(),
                            [](const Formula& operand) { return operand.node_->kind.has_value(); });
  ensure(typed != operands.end(), "a formula has only plain numbers");
  Formula model = *typed;
  for (Formula& operand : operands) {
    if (!operand.node_->kind) operand = model.like(operand.node_->number);
  }
  ScalarKind kind = info(op).rule == TypeRule::Compare ? ScalarKind::Bool : model.kind();
  node_ = std::make_shared<Node>(Node{kind, op, std::move(operands)});
}

Formula::Formula(Function& callee, std::vector<Formula> arguments)
    : Formula(Node{callee.result_types.front()->scalar, Op::Call, std::move(arguments), &callee}) {}

Formula Formula::integer(ScalarKind kind, uint64_t bits) { return Formula(Node{.kind = kind, .bits = bits}); }

ScalarKind Formula::kind() const { return node_->kind.value(); }
Formula Formula::to(ScalarKind to) const { return to == kind() ? *this : Formula(Node{to, Op::Convert, {*this}}); }
Formula Formula::bits_as(ScalarKind to) const { return Formula(Node{to, Op::Bitcast, {*this}}); }

Formula Formula::like(double number) const {
  return is_float(kind()) ? Formula(Node{.kind = kind(), .number = number}) : integer(kind(), int64_t(number));
}

Value* Formula::write(Builder& builder) const {
  Node& node = *node_;
  if (node.written) return node.written;
  const Type* type = builder.types().scalar(kind());
  if (!node.op) {
    return type->is_float() ? builder.module().real(type, node.number) : builder.module().integer(type, node.bits);
  }
  Values operands;
  for (const Formula& operand : node.operands) operands.push_back(operand.write(builder));
  node.written = node.callee ? builder.call(*node.callee, operands).result() : builder.value(*node.op, type, operands);
  return node.written;
}

}  // namespace ombre::gpu
