#include "compiler/custom_sums.h"

#include <llvm/Support/SaveAndRestore.h>

#include <array>

#include "base/diagnostics.h"
#include "compiler/pipeline.h"
#include "ir/builder.h"
#include "lower/lower.h"

namespace ombre {
namespace {

using namespace ir;

/// Of both signs, small and large, and with sums that a half holds exactly.
constexpr std::array<std::pair<double, double>, 3> sample_addends = {{{1.25, -3.5}, {-0.75, 0.125}, {1024, 8192}}};

Value* filled_with(Builder& builder, const Type* type, double number) {
  if (!type->innermost()->is_float()) return builder.module().zero(type);
  if (type->is_primitive()) return builder.module().real(type, number);
  return builder.splat(type, filled_with(builder, type->element, number));
}

void append_first_and_last(Builder& builder, Value* value, Values& scalars) {
  const Type* type = value->type();
  if (type->is_scalar()) return scalars.push_back(value);
  for (uint32_t index : {0U, type->length - 1})
    append_first_and_last(builder, builder.extract_at(value, index), scalars);
}

/// Adds a function that gives scalars of what `sum` gives for the samples, and returns what those should be.
std::vector<double> add_trial(Function& sum) {
  Function& trial = sum.module().add_function("trial");
  Builder builder(trial.body(), sum.location);
  size_t leaf_count = sum.result_types.size();
  Values scalars;
  std::vector<double> wanted;
  for (auto [first, second] : sample_addends) {
    // Neighbouring fields get different numbers, in case they are mixed up.
    auto scale = [](size_t leaf) { return 1.0 + static_cast<double>(leaf % 3); };
    Values arguments;
    for (const Value* parameter : sum.parameters()) {
      double number = (parameter->index() < leaf_count ? first : second) * scale(parameter->index() % leaf_count);
      arguments.push_back(filled_with(builder, parameter->type(), number));
    }
    for (Value* leaf : builder.call(sum, arguments).results()) {
      if (leaf->type()->innermost()->is_float()) append_first_and_last(builder, leaf, scalars);
      wanted.resize(scalars.size(), (first + second) * scale(leaf->index()));
    }
  }
  builder.yield(scalars);
  trial.result_types = types_of(scalars);
  return wanted;
}

/// Only a result that the optimiser can work out counts against it.
bool fails_to_add(const typed::Program& program) {
  Module module;
  Function& sum = *lower_function(program, module).function;
  reach_static_memory(module, {});
  if (sum.result_types.empty()) return false;
  std::vector<double> wanted = add_trial(sum);
  Function& trial = *module.functions().back();
  for (Function* function : module.functions()) {
    function->inlining = Inlining::Always;
    function->body().walk([](Instruction& loop) {
      if (loop.is(Op::Loop)) loop.attributes.unroll = Attributes::unroll_fully;
    });
  }
  run_pipeline(module, {});
  for (auto [result, number] : llvm::zip(trial.body().terminator().operands(), wanted)) {
    if (auto* constant = dyn_cast<Constant>(result); constant && constant->as_real() != number) return true;
  }
  return false;
}

}  // namespace

void forget_plain_sums(typed::Program& program) {
  for (typed::Type& type : program.types) {
    const typed::Function* sum = std::exchange(type.custom_sum, nullptr);
    if (!sum) continue;
    llvm::SaveAndRestore<const typed::Function*> root(program.root, sum);
    try {
      if (fails_to_add(program)) type.custom_sum = sum;
    } catch (const CompileError&) {
      // Its loops are too long to unroll, or it needs a native host: there is no telling.
    }
  }
}

}  // namespace ombre
