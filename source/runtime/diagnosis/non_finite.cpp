#include <algorithm>

#include "runtime/diagnosis/graph.h"

namespace ombre::runtime::diagnosis {
namespace {

/// The infinity that `node` made a NaN of, or the node itself.
NodeId origin_of(const Trace& trace, NodeId id) {
  const Node& node = trace.nodes()[id];
  const auto* infinity = llvm::find_if(node.operands, [](NodeId operand) { return operand != 0; });
  return node.op == ir::Op::Select || infinity == std::end(node.operands) ? id : *infinity;
}

}  // namespace

std::vector<Finding> find_non_finite(const Run& run) {
  Trace trace;
  run_traced(run, trace);
  auto outputs = traced_outputs(run, trace);
  if (outputs.empty()) return {};
  auto [address, last] = *std::min_element(outputs.begin(), outputs.end(), [&](const auto& a, const auto& b) {
    return origin_of(trace, a.second) < origin_of(trace, b.second);
  });
  NodeId first = origin_of(trace, last);
  std::vector findings = {
      finding_at(trace, trace.nodes()[first], trace.nodes()[first].is_input() ? "input" : "origin")};
  for (auto [input, node] : trace.inputs()) {
    if (node == first) findings.front().address = input;
  }
  if (last != first) findings.push_back(finding_at(trace, trace.nodes()[last], "turns"));
  findings.push_back({.kind = "output", .results = {{"", trace.nodes()[last].result.real}}, .address = address});
  return findings;
}

}  // namespace ombre::runtime::diagnosis
