#include <cmath>

#include "runtime/diagnosis/graph.h"

namespace ombre::runtime::diagnosis {
namespace {

/// Why no derivative passes from an operand to `node`: one of `reason_for_drop`, or "condition", "cast", "stepwise",
/// "saturated", "not chosen", "zero factor" or "stationary". Empty if one does.
std::string_view reason_for_cut(const Node& node, size_t operand, const Inputs& inputs) {
  if (std::string_view drop = reason_for_drop(node, inputs); !drop.empty()) return drop;
  if (slope_in(node, operand) != 0) return {};
  if (has(node.op, ir::Stepwise)) return "stepwise";
  if (node.op == ir::Op::Convert) return "cast";
  if (node.result.kind == ScalarKind::Bool) return "condition";
  switch (node.op) {
    case ir::Op::Select: return "not chosen";
    case ir::Op::Min:
    case ir::Op::Max:
    case ir::Op::Tanh:
    case ir::Op::Exp: return "saturated";
    case ir::Op::Mul:
    case ir::Op::Fma: return node.operands[0] == node.operands[1] ? "stationary" : "zero factor";
    case ir::Op::Div: return std::isinf(node.values[1].real) ? "saturated" : "zero factor";
    default: return "stationary";
  }
}

class CutSearch {
 public:
  CutSearch(const Run& run, const Inputs& inputs) : inputs_(inputs), trace_(inputs) {
    run_traced(run, trace_);
    is_live_.resize(nodes_.size());
    matters_.resize(nodes_.size());
    for (NodeId id = 1; id < nodes_.size(); ++id) is_live_[id] = is_live(nodes_[id]);
    for (auto [address, id] : traced_outputs(run, trace_)) {
      matters_[id] = true;
      reaches_output_ |= is_live_[id];
    }
    for (NodeId id = nodes_.size(); id-- > 1;) {
      for (NodeId operand : nodes_[id].operands) matters_[operand] = matters_[operand] || matters_[id];
    }
  }

  std::vector<Finding> findings() const {
    std::vector<Finding> found;
    // A condition or an index acts on the outputs in ways that the trace does not hold.
    for (bool on_data_path : {true, false}) {
      for (NodeId id = 1; id < nodes_.size(); ++id) {
        bool counts = on_data_path ? matters_[id] : !matters_[id] && !is_float(nodes_[id].result.kind);
        if (counts) add_cut(id, found);
      }
    }
    if (found.empty() && reaches_output_) found.push_back({.kind = "stationary"});
    return found;
  }

 private:
  /// A rule stands in for all that its function's body does.
  bool is_live(const Node& node) const {
    for (size_t index = 0; index < node.operand_count; ++index) {
      if (!is_live_[node.operands[index]]) continue;
      if (reason_for_cut(node, index, inputs_).empty() || frame_under_rule(trace_, node.site.frame)) return true;
    }
    return node.is_input();
  }

  void add_cut(NodeId id, std::vector<Finding>& found) const {
    const Node& node = nodes_[id];
    if (is_live_[id]) {
      uint32_t frame = frame_under_rule(trace_, node.site.frame);
      if (!frame) return;
      while (uint32_t outer = frame_under_rule(trace_, trace_.frame(frame).caller)) frame = outer;
      auto [call, caller] = trace_.frame(frame);
      Finding finding = finding_at(trace_, Site{call, caller, node.site.group, node.site.thread}, "custom derivative");
      const ir::Function& callee = *call->attributes.callee;
      if (finding.chain.empty()) finding.chain = {{source_name(callee), callee.location}};
      finding.op = source_name(callee);
      return add_if_new(found, std::move(finding));
    }
    for (size_t index = 0; index < node.operand_count && !reaches_output_; ++index) {
      if (!is_live_[node.operands[index]]) continue;
      return add_if_new(found, finding_at(trace_, node, reason_for_cut(node, index, inputs_)));
    }
  }

  const Inputs& inputs_;
  Trace trace_;
  const std::vector<Node>& nodes_ = trace_.nodes();
  /// Whether a derivative gets as far as the node, and whether an output is computed from it.
  std::vector<bool> is_live_;
  std::vector<bool> matters_;
  bool reaches_output_ = false;
};

}  // namespace

std::vector<Finding> find_cuts(const Run& run, const Inputs& inputs) { return CutSearch(run, inputs).findings(); }

}  // namespace ombre::runtime::diagnosis
