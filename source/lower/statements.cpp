#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/diagnostics.h"
#include "ir/checks.h"
#include "lower/body.h"
#include "lower/derivatives.h"
#include "lower/intrinsics.h"

namespace ombre::lower {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;
using typed::Stmt;
using typed::StmtKind;
using typed::Tracking;

/// The `return` that ends `stmt`, if there is one and no `break` can skip it.
const Stmt* find_final_return(const Stmt& stmt, const Usage& usage) {
  if (stmt.kind == StmtKind::Return) return &stmt;
  if (stmt.kind != StmtKind::Block || stmt.children.empty() || usage.left.contains(&stmt)) return nullptr;
  return find_final_return(*stmt.children.back(), usage);
}

ir::Attributes loop_attributes(const typed::Annotations& annotations) {
  const auto count = [](const typed::Attribute& attribute) {
    const int64_t given = attribute.arguments.empty() ? 0 : attribute.integer(0);
    return static_cast<uint32_t>(std::clamp<int64_t>(given, 0, INT32_MAX));
  };
  ir::Attributes attributes;
  if (const auto* bound = annotations.find("maxiters")) attributes.max_trips = count(*bound);
  if (const auto* unroll = annotations.find("unroll")) {
    attributes.unroll = count(*unroll) == 0 ? ir::Attributes::unroll_fully : count(*unroll);
  }
  if (const auto* unroll = annotations.find("forceunroll")) {
    attributes.unroll = ir::Attributes::unroll_fully;
    if (attributes.max_trips == 0) attributes.max_trips = count(*unroll);
  }
  if (annotations.find("loop")) attributes.unroll = ir::Attributes::unroll_never;
  return attributes;
}

}  // namespace

// Functions

void Body::lower_thunk(const typed::Expr& expr) {
  usage_.add(context_, expr);
  builder_.yield({adjust_carriers(builder_, value(expr), function_.result_types[0])});
}

void Body::lower_function(const typed::Function& source, const Addresses& addresses) {
  source_ = &source;
  if (source.body) usage_.add(context_, *source.body);
  bind_parameters(addresses);

  Value* returned = nullptr;
  if (source.kind == typed::FunctionKind::Intrinsic) {
    std::vector<Place> operands;
    for (const typed::Variable* parameter : source.parameters) operands.push_back(variables_.at(parameter));
    returned = lower_intrinsic(context_, builder_, source, operands).load(builder_, type_of(source.result));
  } else {
    returned = lower_statements();
  }

  Values results;
  if (returns_value(source)) results.push_back(cross_boundary(returned, *source.result, source.result_tracking, {}));
  for (size_t i = 0; i < addresses.size(); ++i) {
    const typed::Variable& parameter = *source.parameters[i];
    if (addresses[i] || !is_output(parameter)) continue;
    Value* output = variables_.at(&parameter).load(builder_, type_of(parameter.type));
    results.push_back(cross_boundary(output, *parameter.type, parameter.tracking, parameter.name));
  }
  if (source.error_type) {
    results.push_back(builder_.load(has_thrown_));
    results.push_back(cross_boundary(builder_.load(error_), *source.error_type, Tracking::Value, {}));
  }
  builder_.yield(results);
}

void Body::bind_parameters(const Addresses& addresses) {
  size_t next = 0;
  for (size_t i = 0; i < addresses.size(); ++i) {
    const typed::Variable& parameter = *source_->parameters[i];
    Value* argument = addresses[i] || is_input(parameter) ? function_.parameters()[next++] : nullptr;
    if (argument) argument->name = parameter.name;
    if (addresses[i]) {
      Place& referred = variables_[&parameter] = {.root = argument, .space = addresses[i]->space};
      referred.is_detached = parameter.tracking == Tracking::Detached;
      continue;
    }
    if (is_output(parameter)) usage_.stored.insert(&parameter);
    declare(parameter,
            argument ? cross_boundary(argument, *parameter.type, parameter.tracking, parameter.name) : nullptr);
  }
}

/// What is left of a value's derivative as it enters or leaves the function. A result has no `name`.
Value* Body::cross_boundary(Value* value, const typed::Type& type, Tracking tracking, std::string_view name) {
  const bool is_constant = source_->is_treated_as_constant && !has_rules(*source_);
  if (tracking == Tracking::Detached || is_constant) return detach(builder_, value);
  if (function_.rules.is_builtin || !(function_.rules.forward || function_.rules.backward)) return value;
  return mark_uncovered(builder_, type, tracking, value, name.empty() ? "its result" : fmt::format("'{}'", name));
}

/// Returns the function's return value.
Value* Body::lower_statements() {
  if (source_->error_type) {
    has_thrown_ = builder_.variable(module_.types.boolean(), "has_thrown");
    error_ = builder_.variable(type_of(source_->error_type), "error");
  }
  if (usage_.exit_count == 1) final_return_ = find_final_return(*source_->body, usage_);
  const bool has_early_exit = usage_.exit_count != 0 && !final_return_;
  if (has_early_exit && returns_value(*source_)) result_ = builder_.variable(type_of(source_->result), "result");
  in_scope(has_early_exit, {nullptr, Jump::Leave}, [&] {
    sequence({source_->body});
    check_end_is_unreached();
  });
  if (result_) return builder_.load(result_);
  return returned_ ? returned_ : zero(source_->result);
}

void Body::check_end_is_unreached() {
  if (!module_.has_checks || !returns_value(*source_) || !source_->location.is_in_user_code()) return;
  if (!is_reachable_ || always_jumps(*source_->body, usage_)) return;
  const ir::Fault fault{.text = fmt::format("'{}' ended without returning a value", source_->name)};
  ir::add_check(builder_, module_.boolean(false), fault);
}

// Variables, regions and jumps

void Body::allocate(const typed::Variable& variable) {
  variables_[&variable] = {.root = builder_.variable(type_of(variable.type), variable.name)};
}

/// A null `value` is zero.
void Body::declare(const typed::Variable& variable, Value* value) {
  if (usage_.stored.contains(&variable)) {
    allocate(variable);
    if (value) variables_[&variable].store(builder_, value);
    return;
  }
  if (value && value->definition() && value->name.empty()) value->name = variable.name;
  variables_[&variable] = Place::of_value(value ? value : zero(variable.type));
}

void Body::fill(ir::Region& region, llvm::function_ref<Values()> contents) {
  const ir::Builder outer = std::exchange(builder_, ir::Builder(region, builder_.location));
  const Values yielded = contents();
  builder_.yield(yielded);
  builder_ = outer;
  is_reachable_ = true;
}

void Body::fill_with(ir::Region& region, Action contents) {
  fill(region, [&] {
    contents();
    return Values();
  });
}

void Body::when(Value* condition, Action contents) {
  ir::Instruction& choice = builder_.branch(condition);
  fill_with(choice.region(0), contents);
  fill_with(choice.region(1), [] {});
}

void Body::in_scope(bool is_needed, ExitKey key, Action contents) {
  if (!is_needed) return contents();
  ir::Region& region = builder_.create(Op::Scope, {}).add_region();
  exits_[key] = {region.add_argument(module_.types.label()), deferred_.size()};
  fill_with(region, contents);
}

void Body::jump(ExitKey key) {
  const Exit exit = exits_.at(key);
  const std::vector<const Stmt*> all_deferred = deferred_;
  run_deferred(exit.deferred_count);
  deferred_ = all_deferred;
  if (is_reachable_) builder_.create(Op::Leave, {exit.label});
  is_reachable_ = false;
}

/// Runs and forgets the deferred statements, the latest first, until `outer_count` are left.
void Body::run_deferred(size_t outer_count) {
  while (deferred_.size() > outer_count) {
    const Stmt* latest = deferred_.back();
    deferred_.pop_back();
    constexpr size_t max_copies = 1 << 15;
    if (++deferred_copies_ > max_copies) {
      fail(builder_.location, "limit",
           fmt::format("the exits of this function run more than {} deferred statements in all", max_copies),
           "split the function, or give it fewer exits");
    }
    sequence({latest});
  }
}

// Statements

void Body::sequence(ir::ArrayRef<const Stmt*> statements) {
  const size_t outer_count = deferred_.size();
  for (const Stmt* stmt : statements) {
    if (stmt && is_reachable_) statement(*stmt);
  }
  run_deferred(outer_count);
}

void Body::statement(const Stmt& stmt) {
  const At at(*this, stmt.location);
  const auto leavable = [&](Action contents) { in_scope(usage_.left.contains(&stmt), {&stmt, Jump::Leave}, contents); };
  switch (stmt.kind) {
    case StmtKind::Block: return leavable([&] { sequence(stmt.children); });
    case StmtKind::Switch: return leavable([&] { switch_on(stmt); });
    case StmtKind::Case: return sequence(stmt.children);
    case StmtKind::If: return branch(stmt);
    case StmtKind::Loop: return loop(stmt);
    case StmtKind::Break: return jump({stmt.target, Jump::Leave});
    case StmtKind::Continue: return jump({stmt.target, Jump::Continue});
    case StmtKind::Return: return return_from(stmt);
    case StmtKind::Defer: return deferred_.push_back(stmt.body);
    case StmtKind::Throw: return throw_to(stmt.target, value(*stmt.value));
    case StmtKind::Catch: return catch_errors(stmt);
    case StmtKind::Evaluate: place(*stmt.value); return;
    case StmtKind::Discard: builder_.create(Op::Discard, {}); return;
    case StmtKind::Declare: {
      Value* initial = stmt.value ? value(*stmt.value) : nullptr;
      if (!usage_.shared_by_cases.contains(stmt.variable)) return declare(*stmt.variable, initial);
      return variables_.at(stmt.variable).store(builder_, initial ? initial : zero(stmt.variable->type));
    }
  }
}

void Body::branch(const Stmt& stmt) {
  Value* condition = value(*stmt.value);
  // An arm that cannot run may hold what the target lacks, as the other cases of a `__target_switch` do.
  const std::optional<int64_t> known = ir::constant_integer(condition);
  ir::Instruction& choice = builder_.branch(condition);
  fill_with(choice.region(0), [&] { sequence({known == 0 ? nullptr : stmt.body}); });
  fill_with(choice.region(1), [&] { sequence({known == 1 ? nullptr : stmt.otherwise}); });
}

void Body::loop(const Stmt& stmt) {
  in_scope(true, {&stmt, Jump::Leave}, [&] {
    const ir::Loop made = builder_.loop(module_.i32(ir::Loop::no_count));
    made.instruction().attributes = loop_attributes(stmt.annotations);
    fill(made.body(), [&] {
      loop_trip(stmt);
      return Values{module_.boolean(true)};
    });
  });
}

void Body::loop_trip(const Stmt& stmt) {
  const auto test = [&] {
    if (!stmt.value || !is_reachable_) return;
    Value* goes_on = value(*stmt.value);
    if (ir::constant_integer(goes_on) == 1) return;
    ir::Instruction& choice = builder_.branch(goes_on);
    fill_with(choice.region(0), [] {});
    fill_with(choice.region(1), [&] { jump({&stmt, Jump::Leave}); });
  };
  if (!stmt.tests_after_body) test();
  in_scope(usage_.continued.contains(&stmt), {&stmt, Jump::Continue}, [&] { sequence({stmt.body}); });
  if (stmt.step && is_reachable_) place(*stmt.step);
  if (stmt.tests_after_body) test();
}

/// Each run of cases that fall into one another becomes one region.
void Body::switch_on(const Stmt& stmt) {
  Value* selector = value(*stmt.value);
  std::vector<std::vector<const Stmt*>> runs;
  bool falls_in = false;
  for (const Stmt* each : stmt.children) {
    if (!falls_in) runs.emplace_back();
    runs.back().push_back(each);
    falls_in = !always_jumps(*each, usage_);
    for (const typed::Variable* variable : declared_directly_in(*each)) allocate(*variable);
  }
  const auto has_default = [](const std::vector<const Stmt*>& run) {
    return llvm::any_of(run, [](const Stmt* each) { return each->is_default; });
  };
  if (const auto found = llvm::find_if(runs, has_default); found != runs.end()) {
    std::rotate(found, found + 1, runs.end());
  } else {
    runs.emplace_back();
  }

  ir::Instruction& choice = builder_.create(Op::Switch, {selector});
  for (size_t i = 0; i < runs.size(); ++i) {
    for (const Stmt* each : runs[i]) {
      for (const int64_t label : each->labels) {
        const int64_t wrapped = module_.integer(selector->type(), label)->as_integer();
        choice.attributes.literals.insert(choice.attributes.literals.end(), {wrapped, static_cast<int64_t>(i)});
      }
    }
    fill_with(choice.add_region(), [&] { fall_through(selector, runs[i]); });
  }
}

/// Each case but the last runs only if the switch entered at it or before it.
void Body::fall_through(Value* selector, ir::ArrayRef<const Stmt*> cases) {
  if (cases.empty()) return;
  const auto matches = [&](Value* so_far, ir::ArrayRef<const Stmt*> some) {
    for (const Stmt* each : some) {
      for (const int64_t label : each->labels) {
        Value* is_equal = builder_.apply(Op::Eq, {selector, module_.integer(selector->type(), label)});
        so_far = ir::is_zero(so_far) ? is_equal : builder_.apply(Op::Or, {so_far, is_equal});
      }
    }
    return so_far;
  };
  Value* has_entered = module_.boolean(false);
  for (size_t i = 0; i + 1 < cases.size(); ++i) {
    has_entered = cases[i]->is_default
                      ? builder_.apply(Op::Not, {matches(module_.boolean(false), cases.drop_front(i + 1))})
                      : matches(has_entered, {cases[i]});
    when(has_entered, [&] { statement(*cases[i]); });
  }
  statement(*cases.back());
}

void Body::return_from(const Stmt& stmt) {
  Value* result = stmt.value ? value(*stmt.value) : nullptr;
  if (&stmt == final_return_) {
    returned_ = result;
    return;
  }
  if (result_ && result) builder_.store(result_, result);
  jump({nullptr, Jump::Leave});
}

void Body::throw_to(const Stmt* handler, Value* error) {
  if (!handler) {
    builder_.store(has_thrown_, module_.boolean(true));
    builder_.store(error_, error);
  } else if (handler->variable) {
    variables_.at(handler->variable).store(builder_, error);
  }
  jump({handler, Jump::Leave});
}

/// scope (handled) { scope (thrown) { body; leave handled }; handler }
void Body::catch_errors(const Stmt& stmt) {
  if (!usage_.left.contains(&stmt)) return sequence({stmt.body});
  if (stmt.variable) allocate(*stmt.variable);
  in_scope(true, {&stmt, Jump::Handled}, [&] {
    in_scope(true, {&stmt, Jump::Leave}, [&] {
      sequence({stmt.body});
      if (is_reachable_) jump({&stmt, Jump::Handled});
    });
    sequence({stmt.otherwise});
  });
}

}  // namespace ombre::lower
