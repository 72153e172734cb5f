#include "runtime/interpreter/trace.h"

#include <fmt/core.h>

#include <cmath>

#include "runtime/program.h"

namespace ombre::runtime::interpreter {
namespace {

bool is_finite(ir::Scalar scalar) { return !is_float(scalar.kind) || std::isfinite(scalar.real); }

}  // namespace

NodeId Trace::record(const Node& node) {
  if (seeds_) return llvm::any_of(node.operands, [](NodeId operand) { return operand != 0; }) ? add(node) : 0;
  if (is_finite(node.result)) return 0;
  if (node.op == ir::Op::Select) {
    if (NodeId chosen = node.operands[node.values[0].integer ? 1 : 2]) return chosen;
    return add(node);
  }
  for (size_t index = 0; index < node.operand_count; ++index) {
    NodeId operand = node.operands[index];
    if (operand && std::isnan(node.values[index].real) == std::isnan(node.result.real)) return operand;
  }
  return add(node);
}

uint32_t Trace::enter(uint32_t frame, const ir::Instruction& call) {
  auto [entry, is_new] = frame_numbers_.try_emplace({frame, &call}, frames_.size());
  if (is_new) frames_.push_back({&call, frame});
  return entry->second;
}

NodeId Trace::read(HostAddress address, ir::Scalar value) {
  if (auto found = written_.find(address); found != written_.end()) return found->second;
  if (!is_float(value.kind) || !(seeds_ ? seeds_(address) : !is_finite(value))) return 0;
  NodeId& input = inputs_[address];
  if (input) return input;
  Node node;
  node.result = value;
  return input = add(node);
}

void Trace::write(HostAddress address, NodeId node) {
  if (node || seeds_) {
    written_[address] = node;
  } else {
    written_.erase(address);
  }
}

NodeId Trace::add(const Node& node) {
  if (nodes_.size() > max_nodes) {
    throw RunError(
        fmt::format("this run is too long to trace, at over {} operations; use smaller arguments", max_nodes));
  }
  nodes_.push_back(node);
  return nodes_.size() - 1;
}

}  // namespace ombre::runtime::interpreter
