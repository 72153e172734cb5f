#include "runtime/diagnosis/rule_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "analysis/effects.h"
#include "runtime/interpreter/invocation.h"

namespace ombre::runtime::diagnosis {
namespace {

using interpreter::Datum;
using Data = std::vector<Datum>;

constexpr uint32_t most_calls_of_a_function = 2048;
constexpr size_t most_scalars = 256;
/// Not 1, which would hide a rule that forgets to scale by its tangent or its cotangent.
constexpr double probe_size = 0.75;

/// One real number among the parameters or the results of a function.
struct Component {
  size_t position;
  const ir::Type* type;
  std::vector<uint32_t> path;
  std::string name;

  Datum in(const Data& data, size_t first = 0) const {
    Datum scalar;
    read_part(data[first + position], type, path, scalar);
    return scalar;
  }
  double get(const Data& data, size_t first = 0) const { return in(data, first).scalar(ScalarKind::F64).real; }
  Data set(Data data, double value, size_t first = 0) const {
    write_part(data[first + position], type, path, {.lanes = {ir::make_real(ScalarKind::F64, value).integer}});
    return data;
  }
};

void add_components(const Component& whole, const ir::Type* type, std::vector<Component>& all) {
  if (type->is_scalar() && type->is_float()) all.push_back(whole);
  if (!type->innermost()->is_float()) return;
  for (uint32_t index = 0; index < type->part_count() && all.size() < most_scalars; ++index) {
    Component part = whole;
    part.path.push_back(index);
    part.name += fmt::format("[{}]", index);
    add_components(part, type->part(index), all);
  }
}

/// One call of a function that has rules.
class CallProbe {
 public:
  CallProbe(const interpreter::Invocation& invocation, ir::Function& function, double tolerance)
      : invocation_(invocation),
        function_(function),
        tolerance_(tolerance),
        arguments_(invocation.arguments_of(function)) {
    for (const ir::Value* parameter : function.parameters()) {
      add_components({parameter->index(), parameter->type(), {}, parameter->name}, parameter->type(), inputs_);
    }
    const ir::TypeList& results = function.result_types;
    for (size_t at = 0; at < results.size(); ++at) {
      std::string name = results.size() == 1 ? "its result" : fmt::format("its output {}", at);
      add_components({at, results[at], {}, name}, results[at], outputs_);
    }
  }

  /// Chooses the inputs that the trace follows. Returns whether there may be any.
  bool follow(const Trace& trace) {
    llvm::copy_if(inputs_, std::back_inserter(followed_), [&](const Component& input) {
      NodeId node = input.in(arguments_).nodes[0];
      return node && trace.nodes()[node].op != ir::Op::Detach;
    });
    return !followed_.empty() || is_partial();
  }

  bool is_partial() const { return std::max(inputs_.size(), outputs_.size()) >= most_scalars; }

  std::optional<Finding> find_fault() {
    for (const Component& input : followed_) {
      if (std::optional<Finding> fault = check_slopes(input)) return fault;
    }
    return std::nullopt;
  }

  Finding finding(const char* kind, const ir::Function& rule) const {
    Finding finding = {.kind = kind, .op = source_name(function_)};
    finding.chain = {{source_name(rule), rule.location.is_in_user_code() ? rule.location : function_.location}};
    for (const Component& input : inputs_) finding.operands.push_back({input.name, input.get(arguments_)});
    return finding;
  }

 private:
  Data call(const ir::Function& function, const Data& arguments) const {
    return invocation_.call_aside(function, arguments);
  }

  std::optional<Finding> check_slopes(const Component& input) {
    const ir::DerivativeRules& rules = function_.rules;
    double at = input.get(arguments_);
    double step = 1e-6 * std::max(std::abs(at), 1e-3);
    auto moved = [&](const ir::Function* function, double by) {
      return function ? call(*function, input.set(arguments_, at + by)) : Data();
    };
    Data below = moved(&function_, -step), here = moved(&function_, 0), above = moved(&function_, step);
    Data substitute_below = moved(rules.substitute, -step), substitute_above = moved(rules.substitute, step);
    Data forward = rules.forward
                       ? call(*rules.forward, input.set(padded(arguments_.size()), probe_size, arguments_.size()))
                       : Data();

    for (const Component& output : outputs_) {
      double value = output.get(here);
      double left = (value - output.get(below)) / step, right = (output.get(above) - value) / step;
      double expected = (left + right) / 2;
      // At a kink or a jump of the function, no slope is wrong.
      double slack =
          tolerance_ * std::abs(expected) + 1e-14 * std::abs(value) / step + 5 * std::abs(right - left) + 1e-12;
      if (!std::isfinite(slack)) continue;
      auto is_off = [&](double slope) { return !(std::abs(slope - expected) <= slack); };
      std::string what = fmt::format("the slope of {} in {}", output.name, input.name);
      if (rules.backward) {
        double slope = input.get(gradients_of(output)) / probe_size;
        if (is_off(slope)) return fault("backward derivative", *rules.backward, what, slope, expected);
      }
      if (rules.forward) {
        double slope = output.get(forward, here.size()) / probe_size;
        if (is_off(slope)) return fault("forward derivative", *rules.forward, what, slope, expected);
        if (std::abs(output.get(forward) - value) > tolerance_ * std::abs(value) + 1e-12) {
          return fault("forward derivative", *rules.forward, "the value of " + output.name, output.get(forward), value);
        }
      } else if (rules.substitute) {
        double slope = (output.get(substitute_above) - output.get(substitute_below)) / (2 * step);
        if (is_off(slope)) return fault("primal substitute", *rules.substitute, what, slope, expected);
      }
    }
    return std::nullopt;
  }

  /// The arguments, then `count` zeros.
  Data padded(size_t count) const {
    Data data = arguments_;
    data.resize(data.size() + count);
    return data;
  }

  const Data& gradients_of(const Component& output) {
    auto [entry, is_new] = gradients_.try_emplace(&output);
    if (is_new) {
      Data arguments = output.set(padded(function_.result_types.size()), probe_size, arguments_.size());
      entry->second = call(*function_.rules.backward, arguments);
    }
    return entry->second;
  }

  Finding fault(const char* kind, const ir::Function& rule, const std::string& what, double given, double right) const {
    Finding fault = finding(kind, rule);
    fault.results = {{what, given}, {what, right}};
    return fault;
  }

  const interpreter::Invocation& invocation_;
  ir::Function& function_;
  double tolerance_;
  Data arguments_;
  std::vector<Component> inputs_;
  std::vector<Component> followed_;
  std::vector<Component> outputs_;
  std::unordered_map<const Component*, Data> gradients_;
};

/// Only the invocation's own variables are put back after a call on the side.
bool can_call_aside(ir::Function& function) {
  EffectSummary effects = Effects().of(function);
  return !effects.is_convergent && !effects.is_observable &&
         llvm::all_of(effects.writes, [](const ir::Global* global) { return global->space() == ir::Space::Private; });
}

}  // namespace

void RuleCheck::check(const interpreter::Invocation& invocation, Site call) {
  ir::Function& function = *call.source->attributes.callee;
  if (!users_rule_of(function) || wrong_.contains(&function)) return;
  // What the body of a function calls cannot matter while the function's own rule is right.
  uint32_t outer = frame_under_rule(trace_, call.frame);
  if (outer && !wrong_.contains(trace_.frame(outer).call->attributes.callee)) return;
  auto [count, is_new] = checked_calls_.try_emplace(&function);
  if (is_new && !can_call_aside(function)) count->second = most_calls_of_a_function;
  if (count->second >= most_calls_of_a_function && unchecked_.contains(&function)) return;

  CallProbe probe(invocation, function, tolerance_);
  if (!probe.follow(trace_)) return;
  bool may_run = count->second++ < most_calls_of_a_function;
  std::optional<Finding> finding = may_run ? probe.find_fault() : std::nullopt;
  if (finding) {
    wrong_.insert(&function);
  } else if ((!may_run || probe.is_partial()) && unchecked_.insert(&function).second) {
    finding = probe.finding("unchecked rule", *users_rule_of(function));
  } else {
    return;
  }
  finding->group = call.group;
  finding->thread = call.thread;
  llvm::append_range(finding->chain, finding_at(trace_, call, "").chain);
  findings_.push_back(std::move(*finding));
}

std::vector<Finding> RuleCheck::findings() const {
  std::vector<Finding> sorted = findings_;
  llvm::stable_sort(sorted, [](const Finding& a, const Finding& b) { return a.chain.size() > b.chain.size(); });
  return sorted;
}

}  // namespace ombre::runtime::diagnosis
