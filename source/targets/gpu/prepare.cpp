#include "targets/gpu/prepare.h"

#include <unordered_set>

#include "analysis/call_graph.h"
#include "base/diagnostics.h"
#include "passes/expand_copies.h"
#include "passes/remove_dead_code.h"
#include "passes/update_in_place.h"
#include "targets/gpu/bindings.h"
#include "targets/gpu/call_guarded_helpers.h"
#include "targets/gpu/check_indices.h"
#include "targets/gpu/check_support.h"
#include "targets/gpu/gather_sums.h"
#include "targets/gpu/legalize_arithmetic.h"
#include "targets/gpu/lower_accumulation.h"
#include "targets/gpu/lower_storage.h"
#include "targets/gpu/pass_lane_masks.h"
#include "targets/gpu/scratch.h"
#include "targets/gpu/set_sums_aside.h"
#include "targets/gpu/status.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

constexpr uint32_t mapped_group_size = 128;

void tidy(Module& module) {
  std::vector<Function*> reached = callees_first(module);
  std::unordered_set<const Function*> is_reached(reached.begin(), reached.end());
  module.remove_functions_if([&](Function& function) { return !is_reached.contains(&function); });
  Effects effects;
  for (Function* function : reached) remove_dead_code(*function, effects);
}

Value* compute_element_index(Builder& builder) {
  Module& module = builder.module();
  Value* thread = builder.value(Op::DispatchThreadId, module.types.vector(ScalarKind::U32, 3));
  Value* row_length = module.u32(Interface::mapped_groups_per_row * mapped_group_size);
  Value* row_start = builder.mul(builder.extract_at(thread, 1), row_length);
  Value* index = builder.add(row_start, builder.extract_at(thread, 0));
  index->name = "element";
  return index;
}

/// Makes a mapped kernel an ordinary one, in which the invocations past the last element do nothing. Returns the
/// values that hold the element's number.
Values spread_elements(Module& module) {
  module.entry.group_size = {mapped_group_size, 1, 1};
  Region& body = module.entry.function->body();
  std::vector<Instruction*> work = body.instructions();
  work.pop_back();
  Builder builder = Builder::before(body.terminator());
  Value* element = compute_element_index(builder);
  when(builder, builder.apply(Op::Lt, {element, builder.read(module.entry.element_count)}), [&](Builder& inside) {
    for (Instruction* instruction : work) {
      if (!instruction->is(Op::Allocate)) instruction->move_to_end(inside.region());
    }
  });
  Values elements = {element};
  for (Instruction* instruction : all_instructions(module)) {
    if (!instruction->is(Op::ElementIndex)) continue;
    Builder here = Builder::before(*instruction);
    bool is_in_entry = body.encloses(instruction->parent());
    instruction->replace_with({is_in_entry ? element : elements.emplace_back(compute_element_index(here))});
  }
  module.entry.element_count = nullptr;
  return elements;
}

/// Lets the host split a grid into several dispatches.
void place_in_grid(Module& module, std::vector<Parameter>& parameters) {
  const Type* type = module.types.vector(ScalarKind::U32, 3);
  Global* first_group = module.add_global("first_group", Space::Uniform, type);
  Global* group_count = module.add_global("group_count", Space::Uniform, type);
  parameters.push_back({.role = Parameter::Role::FirstGroup, .global = first_group});
  parameters.push_back({.role = Parameter::Role::GroupCount, .global = group_count});
  auto [x, y, z] = module.entry.group_size;
  Value* group_size = module.aggregate(type, {module.u32(x), module.u32(y), module.u32(z)});
  for (Instruction* instruction : all_instructions(module)) {
    Builder builder = Builder::before(*instruction);
    if (instruction->is(Op::GroupCount)) {
      instruction->replace_with({builder.read(group_count)});
    } else if (instruction->is(Op::GroupId) || instruction->is(Op::DispatchThreadId)) {
      Value* start = builder.read(first_group);
      if (instruction->is(Op::DispatchThreadId)) start = builder.mul(start, group_size);
      instruction->replace_with({builder.add(start, builder.value(instruction->op(), type))});
    }
  }
}

void keep_loops_rolled(Module& module) {
  for (Instruction* instruction : all_instructions(module)) {
    if (instruction->is(Op::Loop)) instruction->attributes.unroll = Attributes::unroll_never;
  }
}

uint64_t group_memory_bytes(const Module& module) {
  uint64_t bytes = 0;
  for (const Global* global : module.globals()) {
    if (global->space() == Space::Group && global->has_uses()) bytes += Layout().size(global->contents());
  }
  return bytes;
}

std::vector<Parameter> declared_parameters(const Module& module) {
  std::vector<Parameter> parameters;
  for (const Global* global : module.globals()) {
    if (is_supplied_by_host(global->space())) parameters.push_back({.argument = parameters.size(), .global = global});
  }
  return parameters;
}

/// Replaces each `length` with the value of a new uniform.
void pass_lengths(Module& module, std::vector<Parameter>& parameters) {
  for (const Parameter& buffer : std::vector(parameters)) {
    if (buffer.role != Parameter::Role::Argument) continue;
    Global* length = nullptr;
    for (Use* use : buffer.global->uses()) {
      if (!use->user()->is(Op::Length)) continue;
      if (!length) length = module.add_global(buffer.global->name + "_length", Space::Uniform, module.types.u32());
      use->user()->replace_with({Builder::before(*use->user()).read(length)});
    }
    if (length) parameters.push_back({Parameter::Role::Length, buffer.argument, length});
  }
}

}  // namespace

Prepared prepare(Module& module, Target target, const Options& options) {
  ensure(module.entry.function != nullptr, "a module with no entry point is emitted for a GPU");
  Prepared prepared;
  Interface& interface = prepared.interface;
  std::vector<Parameter> parameters = declared_parameters(module);
  for (const Parameter& parameter : parameters) {
    if (parameter.global == module.entry.element_count) interface.element_count_argument = parameter.argument;
  }

  if (module.form != Form::InPlace) update_in_place(module, {.copies_mapped_arrays = false});
  expand_copies(module);
  tidy(module);
  check_support(module, target, options);
  interface.group_memory_bytes = group_memory_bytes(module);
  Global* scratch = move_tapes_to_scratch(module, interface.scratch_words);
  if (scratch) parameters.push_back({.role = Parameter::Role::Scratch, .global = scratch});
  Values elements;
  if (module.entry.element_count) {
    elements = spread_elements(module);
  } else if (options.is_hosted) {
    place_in_grid(module, parameters);
  }

  StatusBuffer status(module);
  LengthAssumptions assumptions(parameters, std::move(elements));
  interface.checked_accesses = check_indices(module, status,
                                             {.checks = options.index_checks,
                                              .trusted = scratch,
                                              .assumptions = options.makes_assumptions ? &assumptions : nullptr,
                                              .skips_zero_sums = target == Target::Cuda});
  interface.assumptions = assumptions.all();
  if (options.is_hosted) interface.prints = status.log_prints();
  if (options.detects_cut_loops) status.detect_cut_loops();
  if (options.is_hosted || target == Target::Cuda) pass_lengths(module, parameters);
  if (status.global()) parameters.push_back({.role = Parameter::Role::Status, .global = status.global()});

  if (options.keeps_loops_rolled) keep_loops_rolled(module);
  if (options.is_hosted) {
    tidy(module);  // so that a guarded atomic whose result is unused is seen as such
    set_sums_aside(module, parameters);
  }
  lower_accumulation(module, target, options);
  prepared.memories = assign_bindings(module, parameters, target, options, interface);
  lower_storage(module, target, options, prepared);
  if (target == Target::Cuda) pass_lane_masks(module);
  call_guarded_helpers(module, target);
  legalize_arithmetic(module, target);
  tidy(module);
  if (target == Target::Cuda) {
    prepared.sum_runs = gather_sums(module, options.c_layout ? LayoutRules::C : LayoutRules::Cuda);
  }

  interface.stage = module.entry.stage;
  interface.group_size = module.entry.group_size;
  interface.matrix_layout = module.matrix_layout;
  prepared.functions = callees_first(module);
  return prepared;
}

}  // namespace ombre::gpu
