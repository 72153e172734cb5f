#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "runtime/diagnosis/rule_check.h"

namespace ombre::runtime::diagnosis {
namespace {

/// The true derivatives along a trace, whatever the source says to drop.
class Sensitivities {
 public:
  Sensitivities(const Run& run, const Trace& trace) {
    const std::vector<Node>& nodes = trace.nodes();
    tangents.resize(nodes.size());
    adjoints.resize(nodes.size());
    for (NodeId id = 1; id < nodes.size(); ++id) {
      tangents[id] = nodes[id].is_input();
      for_each_slope(nodes[id], [&](NodeId operand, double slope) { tangents[id] += slope * tangents[operand]; });
    }
    // With equal weights, outputs that have a constant sum would hide each other.
    std::minstd_rand random;
    for (auto [address, id] : traced_outputs(run, trace)) adjoints[id] += 0.5 + random() % 1024 / 1024.0;
    for (NodeId id = nodes.size(); id-- > 1;) {
      for_each_slope(nodes[id], [&](NodeId operand, double slope) { adjoints[operand] += slope * adjoints[id]; });
    }
  }

  /// Of each node by the inputs, and of the outputs by each node.
  std::vector<double> tangents;
  std::vector<double> adjoints;

 private:
  static void for_each_slope(const Node& node, llvm::function_ref<void(NodeId, double)> visit) {
    for (size_t index = 0; index < node.operand_count; ++index) {
      double slope = node.operands[index] ? slope_in(node, index) : 0;
      if (std::isfinite(slope)) visit(node.operands[index], slope);
    }
  }
};

std::vector<Finding> find_drops(const Trace& trace, const Sensitivities& exact) {
  std::vector<Finding> drops;
  std::map<std::pair<const ir::Instruction*, uint32_t>, size_t> positions;
  for (NodeId id = 1; id < trace.nodes().size(); ++id) {
    const Node& node = trace.nodes()[id];
    bool rounds = !node.is_input() && casts_bits(node) && is_float(node.values[0].kind);
    std::string_view reason = rounds ? "bit cast" : reason_for_drop(node);
    if (reason.empty() || frame_under_rule(trace, node.site.frame)) continue;
    auto [entry, is_new] = positions.try_emplace({node.site.source, node.site.frame}, drops.size());
    if (is_new) drops.emplace_back(finding_at(trace, node, reason)).results.front().value = 0;
    drops[entry->second].results.front().value += exact.tangents[id] * exact.adjoints[id];
  }
  // Of drops that follow each other, and so drop the same, the first comes first.
  auto size = [](const Finding& drop) { return static_cast<float>(std::abs(drop.results.front().value)); };
  std::erase_if(drops, [&](const Finding& drop) { return drop.chain.empty() || !(size(drop) > 0); });
  llvm::stable_sort(drops, [&](const Finding& a, const Finding& b) { return size(a) > size(b); });
  return drops;
}

/// "kink", "jump" or "condition", if `node` takes another course somewhere within the step. Else empty.
std::string_view break_at(const Node& node, const std::vector<double>& tangents, double step) {
  if (node.is_input() || !is_float(node.values[0].kind)) return {};
  auto differs = [&](ir::Op op, ScalarKind kind, auto operands_from) {
    auto outcome = [&](double offset) {
      std::vector<ir::Scalar> moved(node.values, node.values + std::max<size_t>(node.operand_count, 2));
      moved[1].kind = moved[0].kind;
      for (size_t index = 0; index < node.operand_count; ++index)
        moved[index].real += offset * tangents[node.operands[index]];
      ir::Scalar result = evaluate(op, kind, operands_from(std::move(moved)), ir::Precision::Float64);
      return is_float(kind) ? result.real : static_cast<double>(result.integer);
    };
    return outcome(-step) != outcome(0) || outcome(0) != outcome(step);
  };
  auto same = [](std::vector<ir::Scalar> operands) { return operands; };
  auto quotient = [](std::vector<ir::Scalar> operands) {
    operands[0].real /= operands[1].real;
    return operands;
  };
  if (info(node.op).rule == ir::TypeRule::Compare) return differs(node.op, ScalarKind::Bool, same) ? "condition" : "";
  if (has(node.op, ir::Stepwise) || (node.op == ir::Op::Convert && !is_float(node.result.kind))) {
    return differs(node.op, node.result.kind, same) ? "jump" : "";
  }
  switch (node.op) {
    case ir::Op::Min:
    case ir::Op::Max:
    case ir::Op::Abs: return differs(ir::Op::Lt, ScalarKind::Bool, same) ? "kink" : "";
    case ir::Op::Rem: return differs(ir::Op::Trunc, node.result.kind, quotient) ? "jump" : "";
    case ir::Op::Sqrt:
    case ir::Op::Pow: return node.values[0].real == 0 ? "kink" : "";
    case ir::Op::Hypot: return node.result.real == 0 ? "kink" : "";
    case ir::Op::Atan2: return node.values[0].real == 0 && node.values[1].real <= 0 ? "jump" : "";
    default: return {};
  }
}

std::vector<Finding> find_breaks(const Trace& trace, const Sensitivities& exact, double step) {
  std::vector<Finding> breaks;
  for (NodeId id = 1; id < trace.nodes().size(); ++id) {
    const Node& node = trace.nodes()[id];
    std::string_view kind = break_at(node, exact.tangents, step);
    bool may_matter = exact.adjoints[id] != 0 || !is_float(node.result.kind) || kind == "jump";
    if (!kind.empty() && may_matter) add_if_new(breaks, finding_at(trace, node, kind));
  }
  return breaks;
}

}  // namespace

std::vector<Finding> find_faults(const Run& run, const Inputs& inputs, double step, double tolerance) {
  Trace trace(inputs);
  RuleCheck rules(trace, tolerance);
  trace.on_call = [&](const interpreter::Invocation& invocation, Site call) { rules.check(invocation, call); };
  run_traced(run, trace);
  Sensitivities exact(run, trace);
  std::vector<Finding> findings = rules.findings();
  llvm::append_range(findings, find_drops(trace, exact));
  llvm::append_range(findings, find_breaks(trace, exact, step));
  return findings;
}

}  // namespace ombre::runtime::diagnosis
