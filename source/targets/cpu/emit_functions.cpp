#include "targets/cpu/emit_functions.h"

#include <fmt/format.h>

#include <map>
#include <unordered_map>

#include "analysis/cost.h"
#include "base/diagnostics.h"
#include "ir/loop.h"
#include "targets/cpu/emit_operation.h"
#include "targets/cpu/emit_prefetch.h"
#include "targets/cpu/order_instructions.h"
#include "targets/cpu/trip_batch.h"
#include "targets/names.h"

namespace ombre::cpu {

using namespace ir;

namespace {

constexpr const char* packet_mask = "lanes$";
constexpr size_t most_versions_of_a_function = 3;
/// Running this many instructions costs less than asking whether any lane needs them, and guessing wrong.
constexpr size_t longest_unguarded_arm = 16;
/// A loop up to this size gets a second version for full packets, if that spares it the masking of its sums.
constexpr uint64_t largest_versioned_loop = 64;

/// The C++ functions that have been written so far.
class Versions {
 public:
  explicit Versions(const KernelScope& scope) : scope_(scope) {}

  /// Writes the function if need be, and returns its name. It may make uniform parameters varying.
  std::string get(Function& function, std::vector<bool>& varying_parameters);
  /// Writes a batch's function, and returns its name.
  std::string get(const TripBatch& batch);
  const std::string& text() const { return text_; }

 private:
  const KernelScope& scope_;
  std::unordered_map<const Function*, std::map<std::vector<bool>, std::string>> names_;
  size_t count_ = 0;
  std::string text_;
};

bool results_vary(const Function& function, const std::vector<bool>& varying_parameters, const LaneModel& model) {
  return llvm::is_contained(varying_parameters, true) || model.varying_functions.contains(&function);
}

/// The host's compiler optimises an inlined function twice, which pays only if a packet has little to do.
bool is_small_entry_point(Function& function) {
  return &function == function.module().entry.function && Costs().of(function) < 200;
}

bool is_cheap(Region& arm, const Uniformity& uniformity) {
  return code_size(arm) <= longest_unguarded_arm && llvm::all_of(arm, [&](const Instruction& instruction) {
           if (instruction.is(Op::Read))
             return isa<Global>(instruction.operand(0)) && !uniformity.is_varying(instruction.result());
           if (instruction.is(Op::Yield) || instruction.is(Op::Extract)) return true;
           return is_elementwise(instruction.op()) && !instruction.has(Transcendental);
         });
}

/// Whether a loop is little but sums at uniform addresses, as for the weights of a layer.
bool is_mostly_sums(Loop loop, const Uniformity& uniformity) {
  auto is_uniform = [&](const Value* index) { return !uniformity.is_varying(index); };
  auto is_sum = [&](const Instruction& sum) { return sum.is(Op::Accumulate) && llvm::all_of(sum.path(), is_uniform); };
  auto is_simple = [](const Instruction& instruction) {
    return is_movable(instruction) || instruction.has(Terminator);
  };
  return !uniformity.is_divergent(loop.instruction()) && code_size(loop.body()) <= largest_versioned_loop &&
         llvm::any_of(loop.body(), is_sum) && llvm::all_of(loop.body(), is_simple);
}

class FunctionEmitter : FunctionScope {
 public:
  FunctionEmitter(const KernelScope& scope, Versions& versions, Function& function, const std::vector<bool>& varying)
      : FunctionScope(scope, function, varying),
        versions_(versions),
        function_(function),
        results_vary_(results_vary(function, varying, model)) {}

  std::string emit(const std::string& name) {
    mask = packet_mask;
    std::vector<std::string> parameters = {"Context* context", "u64 first", out.join("Mask lanes$", ", ")};
    for (const Value* parameter : function_.parameters()) parameters.push_back(declare_parameter(parameter));
    std::vector<Expression> results;
    for (const Type* type : function_.result_types) {
      results.push_back(fresh("result", type->scalar, results_vary_));
      std::string declaration = register_type(type->scalar, results_vary_) + "& " + results.back().text;
      parameters.push_back(results_vary_ ? out.join(declaration, ", ") : declaration);
    }
    // The optimiser has already inlined what pays.
    const char* linkage = is_small_entry_point(function_) ? "INLINE" : "static __attribute__((noinline))";
    out.open(fmt::format("{} void {}({})", linkage, name, fmt::join(parameters, ", ")));
    declare_globals();
    emit_arm(function_.body(), results);
    out.close();
    return out.text();
  }

 private:
  using Expressions = std::vector<Expression>;

  /// One way through divergent control flow.
  struct Arm {
    Region* region;
    std::string condition;
  };

  std::string declare_parameter(const Value* parameter) {
    const Type* type = parameter->type();
    bool is_varying = type->is_scalar() && uniformity.is_varying(parameter);
    Expression variable = fresh(parameter->name, type->scalar, is_varying);
    bind(parameter, {variable});
    if (type->is_memory()) return (type->element->is_unsized() ? "Tape& " : "char* ") + variable.text;
    ensure(type->is_scalar(), "scalarize leaves no vector parameter");
    std::string declaration = register_type(type->scalar, is_varying) + " " + variable.text;
    return is_varying ? out.join(declaration, ", ") : declaration;
  }

  void declare_globals() {
    function_.body().walk([&](Instruction& instruction) {
      for (const Value* operand : instruction.operands()) {
        const auto* global = dyn_cast<Global>(operand);
        if (!global || values.contains(global)) continue;
        storage.declare(*global, out);
        bind(global, {{storage.name_of(*global)}});
      }
    });
  }

  /// Returns what the region yields.
  Expressions emit_region(Region& region) {
    for (Instruction& instruction : region) {
      if (!is_movable(instruction)) make_room_in_queues();
      emit_instruction(instruction);
    }
    Expressions yielded;
    for (const Value* value : region.terminator().operands()) {
      ensure(value->type()->is_scalar(), "scalarize leaves no vector to yield");
      yielded.push_back(scalar(value));
    }
    return yielded;
  }

  void emit_arm(Region& region, const Expressions& results) {
    Expressions yielded = emit_region(region);
    for (size_t index = 0; index < results.size(); ++index) assign(results[index], yielded[index]);
  }

  void emit_instruction(Instruction& instruction) {
    if (options.has_debug_info && instruction.location) out.point_at(instruction.location);
    if (batched_.contains(&instruction)) return define_result(instruction, batched_.at(&instruction));
    switch (instruction.op()) {
      case Op::If: return emit_if(instruction);
      case Op::Switch: return emit_switch(instruction);
      case Op::Loop: return emit_loop(Loop(instruction));
      case Op::Call: return emit_call(instruction);
      case Op::Yield: return;
      default: return emit_operation(instruction, *this);
    }
  }

  void emit_call(Instruction& call) {
    Function& callee = *call.attributes.callee;
    std::vector<bool> varying;
    for (const Value* argument : call.operands()) varying.push_back(uniformity.is_varying(argument));
    std::string name = versions_.get(callee, varying);
    std::vector<std::string> arguments = {"context", "first", out.join(mask, ", ")};
    for (size_t index = 0; index < varying.size(); ++index) {
      Expression argument = scalar(call.operand(index));
      bool is_vector = varying[index] && call.operand(index)->type()->is_scalar();
      arguments.push_back(is_vector ? out.join(argument.lanes(), ", ") : argument.text);
    }
    for (const Expression& result : define_results(call)) {
      arguments.push_back(result.is_varying ? out.join(result.text, ", ") : result.text);
    }
    out.line("{}({});", name, fmt::join(arguments, ", "));
  }

  void emit_if(Instruction& branch) {
    std::string condition = scalar(branch.operand(0)).text;
    if (uniformity.is_divergent(branch)) {
      return emit_divergent_arms(branch, {{&branch.region(0), condition}, {&branch.region(1), "~" + condition}});
    }
    Expressions results = define_results(branch);
    for (Region* arm : branch.regions()) {
      out.open(arm == &branch.region(0) ? fmt::format("if ({})", condition) : "else");
      emit_arm(*arm, results);
      out.close();
    }
  }

  void emit_switch(Instruction& branch) {
    Value* selector = branch.operand(0);
    bool is_divergent = uniformity.is_divergent(branch);
    std::vector<std::vector<std::string>> tests(branch.regions().size());
    const std::vector<int64_t>& cases = branch.attributes.literals;
    for (size_t at = 0; at < cases.size(); at += 2) {
      Expression value = scalar(branch.module().integer(selector->type(), cases[at]));
      tests[cases[at + 1]].push_back(fmt::format("mask({} == {})", scalar(selector).text, value.as(is_divergent)));
    }
    std::vector<Arm> arms;
    std::vector<std::string> taken = {is_divergent ? "Mask{}" : "false"};
    for (size_t index = 0; index + 1 < tests.size(); ++index) {
      if (tests[index].empty()) continue;
      Expression test{fmt::format("{}", fmt::join(tests[index], " | ")), ScalarKind::Bool, is_divergent};
      taken.push_back(define("is_case", test).text);
      arms.push_back({&branch.region(index), taken.back()});
    }
    arms.push_back({branch.regions().back(), fmt::format("{}({})", is_divergent ? '~' : '!', fmt::join(taken, " | "))});
    if (is_divergent) return emit_divergent_arms(branch, arms);
    Expressions results = define_results(branch);
    for (const Arm& arm : arms) {
      out.open(fmt::format("if ({})", arm.condition));
      emit_arm(*arm.region, results);
      out.close();
    }
  }

  std::string define_mask(std::string_view condition) {
    return define("lanes", {fmt::format("pinned({} & {})", mask, condition), ScalarKind::Bool, true}).text;
  }

  /// Assigns in the lanes that are on.
  void blend(const Expression& variable, const Expression& value, bool is_blended_already) {
    if (is_blended_already) return assign(variable, value);
    out.line("{0} = select({1}, {2}, {0});", variable.text, mask, value.lanes());
  }

  /// Whether `value` is known to equal `old` in the lanes that are off in `region`.
  bool is_blend_of(const Value* value, const Value* old, const Region& region) const {
    while (value != old && value->region() == &region && blended_into_.contains(value)) value = blended_into_.at(value);
    return value == old;
  }

  void emit_divergent_arms(Instruction& branch, std::vector<Arm> arms) {
    Expressions results = define_results(branch);
    // The first arm's values need no selection, which helps most if it always runs.
    auto is_shorter = [](const Arm& a, const Arm& b) { return code_size(*a.region) < code_size(*b.region); };
    std::iter_swap(arms.begin(), std::min_element(arms.begin(), arms.end(), is_shorter));
    Values defaults = arms.front().region->terminator().operands();
    bool has_defaults = arms.front().region->front().has(Terminator);
    std::string outer = mask;
    for (const Arm& arm : arms) {
      bool is_guarded = !is_cheap(*arm.region, uniformity);
      mask = is_guarded ? define_mask(arm.condition) : fmt::format("({} & {})", outer, arm.condition);
      if (is_guarded) out.open(fmt::format("if ({})", out.any(mask)));
      may_have_no_lanes = !is_guarded;
      Expressions yielded = emit_region(*arm.region);
      may_have_no_lanes = false;
      for (size_t index = 0; index < results.size(); ++index) {
        const Value* value = arm.region->terminator().operand(index);
        bool is_blended = has_defaults && arms.size() == 2 && is_blend_of(value, defaults[index], *arm.region);
        blend(results[index], yielded[index], is_blended || &arm == &arms.front());
        if (has_defaults) blended_into_[branch.result(index)] = defaults[index];
      }
      if (is_guarded) out.close();
      mask = outer;
    }
  }

  /// A copy of `value`, made varying if `like` is.
  Expression define_like(const Value* like, const Expression& value) {
    bool is_varying = uniformity.is_varying(like);
    return define(like->name, {value.as(is_varying), value.kind, is_varying});
  }

  void emit_loop(Loop loop) {
    Expressions carried, results;
    for (size_t number = 0; number < loop.carried_count(); ++number) {
      Expression initial = scalar(loop.initial(number));
      carried.push_back(define_like(loop.carried(number), initial));
      // Lanes that leave at different times each keep their own last value of what is uniform inside.
      bool is_shared = uniformity.is_varying(loop.result(number)) == carried.back().is_varying;
      results.push_back(is_shared ? carried.back() : define_like(loop.result(number), initial));
      bind(loop.carried(number), {carried.back()});
      bind(loop.result(number), {results.back()});
    }
    bind(loop.trips(), {define_zero("trips", ScalarKind::I32, uniformity.is_divergent(loop.instruction()))});
    if (mask != packet_mask || !is_mostly_sums(loop, uniformity)) return emit_trips(loop, carried, results);
    for (bool is_full : {true, false}) {
      out.open(is_full ? fmt::format("if (LIKELY(all({})))", out.join(packet_mask, " & ")) : "else");
      mask = is_full ? "splat(true)" : packet_mask;
      emit_trips(loop, carried, results);
      out.close();
    }
  }

  void emit_trips(Loop loop, const Expressions& carried, const Expressions& results) {
    bool is_divergent = uniformity.is_divergent(loop.instruction());
    Expression count = scalar(loop.count());
    Expression index = fresh(loop.index()->name.empty() ? "i" : loop.index()->name, ScalarKind::I32, false);
    bind(loop.index(), {index});
    std::string outer = mask;
    std::optional<TripBatch> batch = make_trip_batch(loop, uniformity);
    std::string held = batch ? out.fresh("batch") : "";
    if (batch) out.line("TripBatch<{}, {}> {};", batch->function->result_types.size(), options.parts, held);
    open_loop(loop, index.text, count);
    emit_check_in(loop, index.text);
    if (batch) emit_batch(*batch, held, index.text);
    Expressions next = emit_region(loop.body());
    // A yield may pass one carried value on as another, so all are read before any is assigned.
    for (Expression& value : next) value = define("next", value);
    for (size_t number = 0; number < carried.size(); ++number) {
      bool is_kept = is_divergent && (loop.result(number)->has_uses() || loop.instruction().attributes.is_reversed);
      if (is_kept) {
        bool is_blended =
            carried[number].is_varying && is_blend_of(loop.next(number), loop.carried(number), loop.body());
        blend(results[number], next[number + 1], is_blended);
        blended_into_[loop.result(number)] = loop.initial(number);
      }
      if (!is_kept || !carried[number].is_varying) assign(carried[number], next[number + 1]);
    }
    out.line("{} -= {};", scalar(loop.trips()).text, is_divergent ? mask : "-1");
    close_loop(loop, index.text, count, next.front());
    mask = outer;
  }

  void open_loop(Loop loop, const std::string& index, const Expression& count) {
    bool is_divergent = uniformity.is_divergent(loop.instruction());
    if (loop.instruction().attributes.is_reversed) {
      std::string start = is_divergent
                              ? fmt::format("largest({})", out.join("only(" + mask + ", " + count.lanes() + ")", ", "))
                              : count.text;
      out.open(fmt::format("for (i32 {0} = greater({1}, 0) - 1; {0} >= 0; {0}--)", index, start));
      if (is_divergent) mask = define_mask(fmt::format("({} < {})", index, count.text));
    } else if (is_divergent) {
      mask = define_mask(fmt::format("(0 < {})", count.lanes()));
      out.open(fmt::format("for (i32 {0} = 0; {1}; {0}++)", index, out.any(mask)));
    } else {
      out.open(fmt::format("for (i32 {0} = 0; {0} < {1}; {0}++)", index, count.text));
    }
  }

  void emit_batch(const TripBatch& batch, const std::string& held, const std::string& index) {
    std::vector<std::string> arguments = {"context", "first", out.join("splat(true)", ", "),
                                          out.join(held + ".trips(#)", ", ")};
    for (const Value* input : batch.inputs) arguments.push_back(scalar(input).text);
    size_t count = batch.function->result_types.size();
    auto result = [&](size_t number) { return fmt::format("{}.results[{}][#]", held, number); };
    for (size_t number = 0; number < count; ++number) arguments.push_back(out.join(result(number), ", "));
    out.open(fmt::format("if ({}.moves_to({}))", held, index));
    out.line("{}({});", versions_.get(batch), fmt::join(arguments, ", "));
    size_t number = 0;
    for (const Instruction* instruction : batch.replaced) {
      batched_[instruction] = fmt::format("{}.at({}, {})", held, number++, index);
    }
    for (auto [buffer, element] : batch.prefetched) emit_prefetch(*buffer, result(number++), *this);
    out.close();
  }

  void emit_check_in(Loop loop, const std::string& index) {
    if (!durations.is_long(loop.instruction())) return;
    out.line("check_in_now_and_then(context{});", durations.is_brief(loop.body()) ? ", " + index : "");
  }

  void close_loop(Loop loop, const std::string& index, const Expression& count, const Expression& again) {
    if (!uniformity.is_divergent(loop.instruction())) {
      if (loop.may_exit_early()) out.line("if (!{}) break;", again.text);
    } else if (!loop.instruction().attributes.is_reversed) {
      if (!count.is_varying) out.line("if ({} + 1 >= {}) break;", index, count.text);
      std::string has_more = count.is_varying ? fmt::format(" & ({} + 1 < {})", index, count.text) : "";
      out.line("{0} = pinned({0} & {1}{2});", mask, again.lanes(), has_more);
    }
    out.close();
  }

  Versions& versions_;
  Function& function_;
  bool results_vary_;
  /// The text for each result that a `TripBatch` holds.
  std::unordered_map<const Instruction*, std::string> batched_;
  /// For a result of divergent control flow, the value that it has in the lanes that were off around that.
  std::unordered_map<const Value*, const Value*> blended_into_;
};

std::string Versions::get(Function& function, std::vector<bool>& varying_parameters) {
  auto& names = names_[&function];
  bool is_one_too_many = !names.contains(varying_parameters) && names.size() >= most_versions_of_a_function;
  if (is_one_too_many && results_vary(function, varying_parameters, scope_.model)) {
    varying_parameters.assign(varying_parameters.size(), true);
  }
  std::string& name = names[varying_parameters];
  if (!name.empty()) return name;
  name = count_ == 0 ? entry_function_name : fmt::format("{}_f{}", to_identifier(function.name), count_);
  ++count_;
  std::string definition = FunctionEmitter(scope_, *this, function, varying_parameters).emit(name);
  text_ += "\n" + definition;
  return name;
}

std::string Versions::get(const TripBatch& batch) {
  CppOptions forgiving = scope_.options;
  forgiving.reports_bad_indices = false;
  KernelScope scope{forgiving, scope_.kernel, scope_.storage, scope_.model, scope_.durations};
  std::vector<bool> varying(batch.function->parameters().size());
  varying.front() = true;
  std::string name = fmt::format("{}_f{}", batch.function->name, count_++);
  text_ += "\n" + FunctionEmitter(scope, *this, *batch.function, varying).emit(name);
  return name;
}

}  // namespace

std::string emit_functions(Function& entry, const KernelScope& scope) {
  Versions versions(scope);
  std::vector<bool> no_parameters;
  versions.get(entry, no_parameters);
  return versions.text();
}

}  // namespace ombre::cpu
