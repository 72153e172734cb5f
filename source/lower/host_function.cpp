#include <fmt/core.h>

#include "base/diagnostics.h"
#include "lower/context.h"
#include "lower/lower.h"

namespace ombre {
namespace {

using lower::Context;

/// The function as the host sees it: with no carriers, and with its static variables set.
ir::Function& expose(Context& context, const typed::Function& root) {
  ir::TypeList parameters;
  ir::TypeList results;
  if (lower::returns_value(root)) results.push_back(context.types.stored(*root.result));
  for (const typed::Variable* parameter : root.parameters) {
    if (lower::is_input(*parameter)) parameters.push_back(context.types.stored(*parameter->type));
    if (lower::is_output(*parameter)) results.push_back(context.types.stored(*parameter->type));
  }
  ir::Function& inner = context.function(root);
  if (parameters == ir::types_of(inner.parameters()) && results == inner.result_types &&
      !context.has_static_initializers()) {
    return inner;
  }

  ir::Function& outer = context.module.add_function(root.name, parameters, results);
  outer.location = root.location;
  ir::Builder builder(outer.body(), root.location);
  context.initialize_statics(builder);
  ir::Values values;
  for (const typed::Variable* parameter : root.parameters) {
    if (!lower::is_input(*parameter)) continue;
    ir::Value* given = outer.parameters()[values.size()];
    given->name = parameter->name;
    values.push_back(lower::adjust_carriers(builder, given, context.types.value(*parameter->type)));
  }
  values = builder.call(inner, values).results();
  for (size_t i = 0; i < values.size(); ++i) values[i] = lower::adjust_carriers(builder, values[i], results[i]);
  builder.yield(values);
  return outer;
}

bool holds_pointers(const typed::Type& type) {
  if (type.kind == typed::TypeKind::Array) return holds_pointers(*type.element);
  return lower::is_pointer(type) ||
         llvm::any_of(type.fields, [](const typed::Field& field) { return holds_pointers(*field.type); });
}

HostFunction::Parameter describe(Context& context, const typed::Variable& parameter) {
  if (holds_pointers(*parameter.type)) lower::refuse_pointer_parameter(parameter.location);
  if (context.needs_address(parameter)) {
    fail(parameter.location, "unsupported", fmt::format("the host cannot pass '{}' by reference", parameter.name),
         "take a buffer, or make it 'inout'");
  }
  const ir::Type* type = context.types.stored(*parameter.type);
  const bool is_differentiable = parameter.tracking != typed::Tracking::Detached;
  ir::Function* default_value =
      parameter.initializer ? &context.thunk("default_" + parameter.name, *parameter.initializer, type) : nullptr;
  return {parameter.name, parameter.type->name, type, parameter.direction, is_differentiable, default_value};
}

}  // namespace

HostFunction lower_function(const typed::Program& program, ir::Module& module) {
  const typed::Function& root = *program.root;
  if (root.error_type) {
    fail(root.location, "unsupported", fmt::format("'{}' throws, so the host cannot call it", root.name),
         "call a function that catches the error");
  }
  Context context(program, module);
  HostFunction result{.has_return_value = lower::returns_value(root),
                      .is_return_value_differentiable = root.result_tracking != typed::Tracking::Detached};
  for (const typed::Variable* parameter : root.parameters) result.parameters.push_back(describe(context, *parameter));
  result.function = &expose(context, root);
  context.finish();

  for (ir::Global* global : std::vector(module.globals())) {
    if (!global->has_uses()) module.remove_global(*global);
  }
  return result;
}

}  // namespace ombre
