#include "runtime/diagnosis/graph.h"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace ombre::runtime::diagnosis {
namespace {

using ir::Op;

double number_in(ir::Scalar scalar) {
  return evaluate(Op::Convert, ScalarKind::F64, {scalar}, ir::Precision::Float64).real;
}

double slope_by_differences(const Node& node, size_t operand) {
  double at = node.values[operand].real;
  double step = 1e-5 * std::max(std::abs(at), 1e-30);
  if (std::abs(at) < 1e-3 && std::abs(node.result.real) > 1e-3 && node.op != Op::Log && node.op != Op::Log2)
    step = 1e-8;
  auto moved_by = [&](double offset) {
    std::vector<ir::Scalar> values(node.values, node.values + node.operand_count);
    values[operand].real += offset;
    return evaluate(node.op, node.result.kind, values, ir::Precision::Float64).real;
  };
  return (moved_by(step) - moved_by(-step)) / (2 * step);
}

bool has_word(std::string_view text, std::string_view word) {
  auto is_letter = [&](size_t at) { return at < text.size() && (std::isalnum(uint8_t(text[at])) || text[at] == '_'); };
  for (size_t at = text.find(word); at != text.npos; at = text.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

/// Passes join the names of a struct and its field with '_', which those may hold too. Only the source tells which.
std::string with_dots(std::string_view name, std::string_view source) {
  for (size_t end = name.size(); end != 0 && end != name.npos; end = name.rfind('_', end - 1)) {
    std::string head(name.substr(0, end));
    if (head != "this" && !has_word(source, head)) continue;
    if (end == name.size()) return head;
    std::string_view rest = name.substr(end + 1);
    std::string fields = with_dots(rest, source);
    return head + "." + (fields.empty() ? std::string(rest) : fields);
  }
  return {};
}

/// The compiler's own wrappers make their calls at a declaration: the function's, or that of the type whose method
/// meets an interface's requirement.
bool is_wrappers_call(const ir::Instruction& at) {
  if (!at.is(Op::Call)) return false;
  return at.location == at.parent()->function().location ||
         at.attributes.callee->name.starts_with(std::string(at.location.text()) + ".") ||
         at.attributes.callee->name.starts_with(std::string(at.location.text()) + "<");
}

}  // namespace

void run_traced(const Run& run, Trace& trace) { trace_run(run.module, run.arguments, run.launch, run.options, trace); }

std::vector<std::pair<HostAddress, NodeId>> traced_outputs(const Run& run, const Trace& trace) {
  std::vector<std::pair<HostAddress, NodeId>> outputs;
  for (auto [address, node] : trace.written()) {
    if (node && llvm::is_contained(run.outputs, address.argument)) outputs.emplace_back(address, node);
  }
  return outputs;
}

bool casts_bits(const Node& node) {
  return info(node.op).rule == ir::TypeRule::Bitcast || node.op == Op::PackHalf || node.op == Op::UnpackHalf;
}

double slope_in(const Node& node, size_t operand) {
  ScalarKind from = node.values[operand].kind;
  if (from == ScalarKind::Bool || node.result.kind == ScalarKind::Bool || has(node.op, ir::Stepwise)) return 0;
  if (node.op == Op::Select) return (operand == 1) == (node.values[0].integer != 0);
  if (casts_bits(node) || has(node.op, ir::Derivative)) return 1;
  if (is_float(from) != is_float(node.result.kind)) return 0;
  if (!is_float(from)) return 1;
  double own = node.values[operand].real;
  double other = node.values[operand == 0].real;
  double result = node.result.real;
  switch (node.op) {
    case Op::Add:
    case Op::Convert: return 1;
    case Op::Sub: return operand == 0 ? 1 : -1;
    case Op::Mul:
    case Op::StrongMul: return other;
    case Op::Fma: return operand == 2 ? 1 : other;
    case Op::Div:
    case Op::StrongDiv: return operand == 0 ? 1 / other : -result / own;
    case Op::Min:
    case Op::Max: return own != result ? 0 : own == other ? 0.5 : 1;
    // These two saturate where their slopes are too small for their type.
    case Op::Exp: return result;
    case Op::Tanh: return ir::make_real(node.result.kind, std::pow(std::cosh(own), -2)).real;
    default: return slope_by_differences(node, operand);
  }
}

std::string_view reason_for_drop(const Node& node) {
  if (node.is_input() || node.op != Op::Detach) return {};
  return node.site.source->location.text().starts_with("detach") ? "detach" : "no_diff";
}

const ir::Function* users_rule_of(const ir::Function& function) {
  for (const ir::Function* rule : {function.rules.backward, function.rules.forward, function.rules.substitute}) {
    if (rule && (rule->location.is_in_user_code() || function.location.is_in_user_code())) return rule;
  }
  return nullptr;
}

uint32_t frame_under_rule(const Trace& trace, uint32_t frame) {
  while (frame && !users_rule_of(*trace.frame(frame).call->attributes.callee)) frame = trace.frame(frame).caller;
  return frame;
}

std::string source_name(const ir::Function& function) {
  std::string_view declared = function.location.text();
  if (function.name.starts_with(declared)) return std::string(declared.empty() ? function.name : declared);
  size_t member = function.name.find("." + std::string(declared));
  return member == std::string::npos ? std::string(declared) : function.name.substr(0, member + 1 + declared.size());
}

std::string source_name(const ir::Value& value, const ir::Function& function) {
  if (!value.region()) return {};
  if (!function.location) return value.name;
  std::string_view source = function.location.file->text();
  std::string name = with_dots(value.name, source);
  bool is_tangent = name.starts_with("d.") && source.find(name) == source.npos;  // autodiff's "d_x"
  return is_tangent ? "" : name;
}

Finding finding_at(const Trace& trace, Site site, std::string_view kind) {
  Finding finding = {.kind = std::string(kind), .group = site.group, .thread = site.thread};
  uint32_t frame = site.frame;
  for (const ir::Instruction* at = site.source; at; at = trace.frame(frame).call, frame = trace.frame(frame).caller) {
    const ir::Function& function = at->parent()->function();
    if (at->location.is_in_user_code() && function.location.is_in_user_code() && !is_wrappers_call(*at)) {
      finding.chain.push_back({source_name(function), at->location});
    } else if (finding.chain.empty() && !function.location.is_in_user_code()) {
      finding.library_function = function.location ? std::string(function.location.text()) : function.name;
    }
  }
  return finding;
}

Finding finding_at(const Trace& trace, const Node& node, std::string_view kind) {
  Finding finding = finding_at(trace, node.site, kind);
  finding.op = info(node.op).name;
  finding.results = {{"", number_in(node.result)}};
  for (size_t index = 0; index < node.operand_count; ++index) {
    const ir::Instruction& source = *node.site.source;
    bool has_name = source.is(node.op) && source.location.is_in_user_code();
    std::string name = has_name ? source_name(*source.operand(index), source.parent()->function()) : "";
    finding.operands.push_back({name, number_in(node.values[index])});
  }
  return finding;
}

void add_if_new(std::vector<Finding>& findings, Finding finding) {
  constexpr size_t most = 32;
  auto is_same = [&](const Finding& other) {
    return other.kind == finding.kind && other.chain.front().location == finding.chain.front().location;
  };
  if (!finding.chain.empty() && findings.size() < most && llvm::none_of(findings, is_same)) {
    findings.push_back(std::move(finding));
  }
}

}  // namespace ombre::runtime::diagnosis
