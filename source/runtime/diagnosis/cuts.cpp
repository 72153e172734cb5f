#include <cmath>

#include "runtime/diagnosis/graph.h"

namespace ombre::runtime::diagnosis {
namespace {

/// Why no derivative passes from an operand to `node`: one of `reason_for_drop`, or "condition", "cast", "stepwise",
/// "saturated", "not chosen", "zero factor" or "stationary". Empty if one does.
std::string_view reason_for_cut(const Node& node, size_t operand) {
  if (std::string_view drop = reason_for_drop(node); !drop.empty()) return drop;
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
    case ir::Op::StrongMul:
    case ir::Op::Fma: return node.operands[0] == node.operands[1] ? "stationary" : "zero factor";
    case ir::Op::Div:
    case ir::Op::StrongDiv: return std::isinf(node.values[1].real) ? "saturated" : "zero factor";
    default: return "stationary";
  }
}

class CutSearch {
 public:
  CutSearch(const Run& run, const Inputs& inputs) : trace_(inputs) {
    run_traced(run, trace_);
    for (auto* flags : {&is_live_, &matters_, &carries_, &steers_}) flags->resize(nodes_.size());
    for (NodeId id = 1; id < nodes_.size(); ++id) is_live_[id] = is_live(nodes_[id]);
    for (auto [address, id] : traced_outputs(run, trace_)) {
      matters_[id] = true;
      carries_[id] = is_live_[id];
      reaches_output_ |= is_live_[id];
    }
    for (NodeId id = nodes_.size(); id-- > 1;) mark_operands(id);
  }

  std::vector<Finding> findings() const { return reaches_output_ ? rules_on_the_way() : cuts(); }

 private:
  void mark_operands(NodeId id) {
    const Node& node = nodes_[id];
    if (!is_float(node.result.kind)) steers_[id] = true;
    for (size_t index = 0; index < node.operand_count; ++index) {
      NodeId operand = node.operands[index];
      if (matters_[id]) matters_[operand] = true;
      if (steers_[id]) steers_[operand] = true;
      if (carries_[id] && passes(node, index)) carries_[operand] = true;
    }
  }

  /// A rule stands in for all that its function's body does.
  bool passes(const Node& node, size_t operand) const {
    return is_live_[node.operands[operand]] &&
           (reason_for_cut(node, operand).empty() || frame_under_rule(trace_, node.site.frame));
  }

  bool is_live(const Node& node) const {
    for (size_t index = 0; index < node.operand_count; ++index) {
      if (passes(node, index)) return true;
    }
    return node.is_input();
  }

  std::vector<Finding> rules_on_the_way() const {
    std::vector<Finding> found;
    for (NodeId id = 1; id < nodes_.size(); ++id) {
      if (carries_[id]) add_rule(nodes_[id], found);
    }
    // The trace follows a value through all bits, and autodiff only while they still hold a float.
    for (NodeId id = 1; id < nodes_.size() && found.empty(); ++id) {
      if (carries_[id] && casts_bits(nodes_[id])) add_if_new(found, finding_at(trace_, nodes_[id], "bit cast"));
    }
    if (found.empty()) found.push_back({.kind = "stationary"});
    return found;
  }

  std::vector<Finding> cuts() const {
    std::vector<Finding> found;
    for (const std::vector<bool>* counts : {&matters_, &steers_}) {
      for (NodeId id = 1; id < nodes_.size(); ++id) {
        if ((*counts)[id] && !is_live_[id]) add_cut(nodes_[id], found);
      }
    }
    // All that is left of a use is a condition or an index that the function of a rule gives.
    for (NodeId id = 1; id < nodes_.size() && found.empty(); ++id) {
      if (is_live_[id] && !is_float(nodes_[id].result.kind)) add_cut(nodes_[id], found);
    }
    return found;
  }

  void add_rule(const Node& node, std::vector<Finding>& found) const {
    uint32_t frame = frame_under_rule(trace_, node.site.frame);
    if (!frame) return;
    while (uint32_t outer = frame_under_rule(trace_, trace_.frame(frame).caller)) frame = outer;
    auto [call, caller] = trace_.frame(frame);
    Finding finding = finding_at(trace_, Site{call, caller, node.site.group, node.site.thread}, "custom derivative");
    const ir::Function& callee = *call->attributes.callee;
    if (finding.chain.empty()) finding.chain = {{source_name(callee), callee.location}};
    finding.op = source_name(callee);
    add_if_new(found, std::move(finding));
  }

  void add_cut(const Node& node, std::vector<Finding>& found) const {
    for (size_t index = 0; index < node.operand_count; ++index) {
      std::string_view reason = is_live_[node.operands[index]] ? reason_for_cut(node, index) : "";
      if (!reason.empty()) return add_if_new(found, finding_at(trace_, node, reason));
    }
  }

  Trace trace_;
  const std::vector<Node>& nodes_ = trace_.nodes();
  /// Whether a derivative gets as far as the node, and whether an output is computed from it.
  std::vector<bool> is_live_;
  std::vector<bool> matters_;
  /// Whether a derivative passes through it all the way to an output.
  std::vector<bool> carries_;
  /// Whether a condition or an index is computed from it. Those act on the outputs in ways that the trace does not
  /// hold.
  std::vector<bool> steers_;
  bool reaches_output_ = false;
};

}  // namespace

std::vector<Finding> find_cuts(const Run& run, const Inputs& inputs) { return CutSearch(run, inputs).findings(); }

}  // namespace ombre::runtime::diagnosis
