#include "runtime/diagnosis/rule_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "analysis/effects.h"
#include "runtime/interpreter/invocation.h"

namespace ombre::runtime::diagnosis {
namespace {

using interpreter::Datum;
using Data = std::vector<Datum>;

constexpr uint32_t most_calls_of_a_function = 2048;
constexpr size_t most_scalars = 256;
/// Tangents and cotangents to try. Not 1, which would hide a rule that forgets to scale by them.
constexpr double usual_seeds[] = {0.75, -0.75};
/// These show a rule that clips its seed, or skips a small one.
constexpr double extreme_seeds[] = {1e3, -1e3, 1e12, -1e12, 1e-12, -1e-12};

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

/// A central difference, and how far from it a right slope may be.
struct Slope {
  double value;
  double slack;

  double relative_slack() const { return slack / std::abs(value); }
  bool is_off(double slope) const { return !(std::abs(slope - value) <= slack); }
};

/// The results of a function a step to each side of an input, and half a step.
struct Neighbours {
  double step;
  Data below;
  Data above;
  Data half_below;
  Data half_above;

  double difference(const Component& output) const { return (output.get(above) - output.get(below)) / (2 * step); }

  Slope slope(const Component& output, double value, double tolerance) const {
    double expected = difference(output);
    // At a kink or a jump of the function, no slope is wrong.
    double bend = std::abs(output.get(above) - 2 * value + output.get(below)) / step;
    double drift = std::abs((output.get(half_above) - output.get(half_below)) / step - expected);
    double rounding = 1e-14 * std::abs(value) / step + (expected == 0 ? 1e-12 : 0);
    return {expected, tolerance * std::abs(expected) + rounding + 5 * (bend + drift)};
  }
};

/// One call of a function that has rules.
class CallProbe {
 public:
  CallProbe(const interpreter::Invocation& invocation, ir::Function& function, double tolerance)
      : invocation_(invocation),
        function_(function),
        tolerance_(tolerance),
        arguments_(invocation.arguments_of(function)) {
    for (const ir::Value* parameter : function.parameters()) {
      std::string name = source_name(*parameter, function);
      if (name.empty()) name = "an operand";
      add_components({parameter->index(), parameter->type(), {}, name}, parameter->type(), inputs_);
    }
    const ir::TypeList& results = function.result_types;
    for (size_t at = 0; at < results.size(); ++at) {
      add_components({at, results[at], {}, "its result"}, results[at], outputs_);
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

  std::optional<Finding> find_fault(ir::ArrayRef<double> seeds) {
    for (const Component& input : followed_) {
      for (double seed : seeds) {
        if (std::optional<Finding> fault = check_slopes(input, seed)) return fault;
      }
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

  Neighbours neighbours(const ir::Function& function, const Component& input, double step) const {
    double at = input.get(arguments_);
    auto moved = [&](double by) { return call(function, input.set(arguments_, at + by)); };
    return {step, moved(-step), moved(step), moved(-step / 2), moved(step / 2)};
  }

  /// Of each output. Where the usual step misses a fast change, a closer one counts.
  const std::vector<Slope>& slopes_in(const Component& input) {
    auto [entry, is_new] = slopes_.try_emplace(&input);
    if (!is_new) return entry->second;
    double size = std::abs(input.get(arguments_));
    Neighbours wide = neighbours(function_, input, step_for(input));
    Neighbours close = size > 0 ? neighbours(function_, input, 1e-10 * size) : wide;
    for (const Component& output : outputs_) {
      double value = output.get(results());
      Slope first = wide.slope(output, value, tolerance_), second = close.slope(output, value, tolerance_);
      bool is_sharper = second.relative_slack() < 1e-2 && !(first.relative_slack() < 1e-2);
      entry->second.push_back(is_sharper ? second : first);
    }
    return entry->second;
  }

  double step_for(const Component& input) const { return 1e-6 * std::max(std::abs(input.get(arguments_)), 1e-3); }

  const Data& results() {
    if (results_.empty()) results_ = call(function_, arguments_);
    return results_;
  }

  /// The fields of a result and the `out` parameters have no names here, so their values tell them apart.
  std::string name_of(const Component& output) {
    if (function_.result_types.size() == 1) return output.name;
    return fmt::format("its output of value {:.6g}", output.get(results()));
  }

  std::optional<Finding> check_slopes(const Component& input, double seed) {
    const ir::DerivativeRules& rules = function_.rules;
    size_t count = arguments_.size();
    Data forward = rules.forward ? call(*rules.forward, input.set(padded(count), seed, count)) : Data();
    std::optional<Neighbours> substitute;
    if (rules.substitute && !rules.forward) substitute = neighbours(*rules.substitute, input, step_for(input));

    for (auto [output, right] : llvm::zip(outputs_, slopes_in(input))) {
      if (!std::isfinite(right.slack)) continue;
      auto wrong_slope = [&, &output = output, &right = right](const char* kind, const ir::Function* rule,
                                                               double slope) {
        std::string what = fmt::format("the slope of {} in {}", name_of(output), input.name);
        return fault(kind, *rule, {what, slope}, right.value, seed);
      };
      if (rules.backward) {
        double slope = input.get(gradients_of(output, seed)) / seed;
        if (right.is_off(slope)) return wrong_slope("backward derivative", rules.backward, slope);
      }
      if (rules.forward) {
        double slope = output.get(forward, results().size()) / seed;
        if (right.is_off(slope)) return wrong_slope("forward derivative", rules.forward, slope);
        if (std::optional<Finding> fault = check_value(output, forward, seed)) return fault;
      }
      if (substitute && right.is_off(substitute->difference(output))) {
        return wrong_slope("primal substitute", rules.substitute, substitute->difference(output));
      }
    }
    return std::nullopt;
  }

  std::optional<Finding> check_value(const Component& output, const Data& forward, double seed) {
    double given = output.get(forward), right = output.get(results());
    if (!(std::abs(given - right) > tolerance_ * std::abs(right) + 1e-12)) return std::nullopt;
    std::string name_of_value = function_.result_types.size() == 1 ? "the value of " + output.name : "an output";
    return fault("forward derivative", *function_.rules.forward, {name_of_value, given}, right, seed);
  }

  /// The arguments, then `count` zeros.
  Data padded(size_t count) const {
    Data data = arguments_;
    data.resize(data.size() + count);
    return data;
  }

  const Data& gradients_of(const Component& output, double seed) {
    auto [entry, is_new] = gradients_.try_emplace({&output, seed});
    if (is_new) {
      Data arguments = output.set(padded(function_.result_types.size()), seed, arguments_.size());
      entry->second = call(*function_.rules.backward, arguments);
    }
    return entry->second;
  }

  Finding fault(const char* kind, const ir::Function& rule, const NamedNumber& given, double right, double seed) const {
    Finding fault = finding(kind, rule);
    fault.results = {given, {given.name, right}, {"seed", seed}};
    return fault;
  }

  const interpreter::Invocation& invocation_;
  ir::Function& function_;
  double tolerance_;
  Data arguments_;
  std::vector<Component> inputs_;
  std::vector<Component> followed_;
  std::vector<Component> outputs_;
  Data results_;
  std::unordered_map<const Component*, std::vector<Slope>> slopes_;
  std::map<std::pair<const Component*, double>, Data> gradients_;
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
  if (std::optional<Finding> fault = may_run ? probe.find_fault(usual_seeds) : std::nullopt) {
    wrong_.insert(&function);
    return add(std::move(*fault), call);
  }
  if ((!may_run || probe.is_partial()) && unchecked_.insert(&function).second) {
    add(probe.finding("unchecked rule", *users_rule_of(function)), call);
  }
  if (!may_run || nonlinear_.contains(&function)) return;
  if (std::optional<Finding> fault = probe.find_fault(extreme_seeds)) {
    nonlinear_.insert(&function);
    fault->kind = "nonlinear " + fault->kind;
    add(std::move(*fault), call);
  }
}

void RuleCheck::add(Finding finding, Site call) {
  finding.group = call.group;
  finding.thread = call.thread;
  llvm::append_range(finding.chain, finding_at(trace_, call, "").chain);
  findings_.push_back(std::move(finding));
}

std::vector<Finding> RuleCheck::findings() const {
  std::vector<Finding> sorted = findings_;
  llvm::stable_sort(sorted, [](const Finding& a, const Finding& b) { return a.chain.size() > b.chain.size(); });
  return sorted;
}

}  // namespace ombre::runtime::diagnosis
