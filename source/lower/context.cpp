#include "lower/context.h"

#include <fmt/core.h>

#include <unordered_set>

#include "base/diagnostics.h"
#include "lower/body.h"
#include "lower/derivatives.h"

namespace ombre::lower {

using typed::Storage;

Context::Context(const typed::Program& program, ir::Module& module, Addressing addressing)
    : module(module), types(module.types, addressing), uniforms(module, types), pointers(module, types, user_location) {
  for (const typed::Variable* variable : program.globals) {
    if (is_bound(*variable)) {
      uniforms.declare(*variable);
    } else if (variable->storage != Storage::Constant) {
      declare_global(*variable);
    }
  }
  // Apart, since a specialization constant comes before the constants that its default reads.
  for (const typed::Variable* variable : program.globals) {
    if (variable->storage == Storage::Constant)
      constants_[variable] = initial_value(*variable, types.value(*variable->type));
  }
  for (const typed::Variable* variable : program.globals) {
    if (variable->storage != Storage::Specialization && variable->storage != Storage::Static) continue;
    ir::Global* global = storage_.at(variable);
    const auto [constant, function] = initial_value(*variable, global->contents());
    global->initializer = constant;
    if (function && variable->storage == Storage::Specialization) {
      fail(variable->location, "not-constant", fmt::format("the default of '{}' must be a constant", variable->name));
    }
    if (function) static_initializers_.emplace_back(global, function);
  }
}

void Context::declare_global(const typed::Variable& variable) {
  if (types.holds_handles(*variable.type)) {
    fail(variable.location, "unsupported", fmt::format("the variable '{}' holds a buffer or a texture", variable.name),
         "make it 'static const' or 'uniform', or pass it as a parameter");
  }
  const ir::Space space = variable.storage == Storage::Specialization ? ir::Space::Specialization
                          : variable.storage == Storage::GroupShared  ? ir::Space::Group
                                                                      : ir::Space::Private;
  ir::Global* global = module.add_global(variable.name, space, types.stored(*variable.type));
  global->location = variable.location;
  global->vulkan_binding = vulkan_slot(variable.annotations, "vk_constant_id");
  storage_[&variable] = global;
}

std::pair<ir::Constant*, ir::Function*> Context::initial_value(const typed::Variable& variable, const ir::Type* type) {
  if (!variable.initializer) return {module.zero(type), nullptr};
  ir::Function& function = thunk(variable.name, *variable.initializer, type);
  auto* constant = ir::dyn_cast<ir::Constant>(function.body().terminator().operand(0));
  if (!constant || &function.body().front() != &function.body().terminator()) return {nullptr, &function};
  folded_thunks_.push_back(&function);
  return {constant, nullptr};
}

ir::Function& Context::thunk(const std::string& name, const typed::Expr& expr, const ir::Type* type) {
  ir::Function& function = module.add_function(name, {}, {type});
  function.location = expr.location;
  Body(*this, function).lower_thunk(expr);
  return function;
}

Place Context::global(ir::Builder& builder, const typed::Variable& variable) {
  if (is_bound(variable)) return uniforms.place(builder, variable);
  if (variable.storage != Storage::Constant) {
    Place place = Place::of_memory(builder, storage_.at(&variable));
    place.is_detached = variable.tracking == typed::Tracking::Detached;
    return place;
  }
  const auto [constant, function] = constants_.at(&variable);
  return Place::of_value(constant ? constant : builder.call(*function, {}).result());
}

void Context::initialize_statics(ir::Builder& builder) {
  for (const auto& [global, function] : static_initializers_) {
    builder.write(global, builder.call(*function, {}).result());
  }
}

bool Context::needs_address(const typed::Variable& parameter) {
  return parameter.annotations.find("ref") || types.holds_atomics(*parameter.type);
}

ir::Function& Context::function(const typed::Function& source, Addresses addresses) {
  addresses.resize(source.parameters.size());
  ir::Function*& function = functions_[{&source, addresses}];
  if (function) return *function;

  ir::TypeList parameters;
  ir::TypeList results;
  if (returns_value(source)) results.push_back(types.value(*source.result));
  for (size_t i = 0; i < addresses.size(); ++i) {
    const typed::Variable& parameter = *source.parameters[i];
    const ir::Type* type = types.value(*parameter.type);
    if (addresses[i]) {
      parameters.push_back(module.types.pointer(addresses[i]->space ? types.stored(*parameter.type) : type));
      continue;
    }
    if (is_input(parameter)) parameters.push_back(type);
    if (is_output(parameter)) results.push_back(type);
  }
  if (source.error_type) results.insert(results.end(), {module.types.boolean(), types.value(*source.error_type)});

  function = &module.add_function(source.name, parameters, results);
  function->location = source.location;
  if (source.annotations.find("forceinline")) function->inlining = ir::Inlining::Always;
  if (source.annotations.find("noinline")) function->inlining = ir::Inlining::Never;
  if (source.annotations.find("preferrecompute")) function->checkpoint_hint = ir::CheckpointHint::Recompute;
  if (source.annotations.find("prefercheckpoint")) function->checkpoint_hint = ir::CheckpointHint::Store;
  pending_.push_back({&source, std::move(addresses), function, user_location});
  return *function;
}

void Context::define(const Pending& pending) {
  const typed::Function& source = *pending.source;
  ir::Function& function = *pending.function;
  user_location = pending.first_use;
  const bool is_derivative =
      source.kind == typed::FunctionKind::Forward || source.kind == typed::FunctionKind::Backward;
  if ((is_derivative || has_rules(source)) &&
      llvm::any_of(pending.addresses, [](auto& each) { return each.has_value(); })) {
    fail(source.location, "unsupported",
         fmt::format("'{}' takes a reference or an atomic, so it cannot have a derivative function", source.name),
         "pass the buffer and an index");
  }
  if (is_derivative) return lower_derivative_function(*this, source, function);
  lower_rules(*this, source, function);
  if (source.kind == typed::FunctionKind::Defined && !source.body) return define_by_rule(function);
  Body(*this, function).lower_function(source, pending.addresses);
}

void Context::finish() {
  for (; !pending_.empty(); pending_.pop_front()) define(pending_.front());
  const std::unordered_set<ir::Function*> folded(folded_thunks_.begin(), folded_thunks_.end());
  module.remove_functions_if([&](ir::Function& function) { return folded.contains(&function); });
  folded_thunks_.clear();
}

}  // namespace ombre::lower
