#include "python/describe.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "compiler/dtype_name.h"
#include "compiler/host_interface.h"
#include "compiler/leaves.h"
#include "ir/laid_out.h"
#include "ir/spelling.h"
#include "ir/texture.h"
#include "runtime/diagnosis/graph.h"

namespace ombre::python {
namespace {

using Json = nlohmann::json;
using ir::MatrixLayout;

/// The source need not be valid UTF-8.
std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// Where a value lies: only in memory can a matrix be column-major.
struct Placement {
  bool is_in_memory = false;
  MatrixLayout order = MatrixLayout::RowMajor;
};

Json describe_type(const ir::Module& module, const ir::Type* type, Placement placement = {}) {
  Json json = {{"shape", Json::array()}, {"fields", Json::array()}};
  if (type->is_memory()) {
    json["space"] = ir::spelling::of(ir::spelling::spaces, type->space);
    json["is_unsized"] = type->element->is_unsized() || is_texture(type->space);
    if (is_texture(type->space)) {
      ir::TextureShape shape = ir::texture_shape(type->space);
      json["texture"] = {shape.name, shape.axes + shape.is_array};
    }
    type = type->element->is_unsized() ? type->element->element : type->element;
    placement = {true, module.matrix_layout};
    if (const ir::Field* field = ir::laid_out_field(type)) {
      type = field->type;
      placement.order = *field->matrix_layout;
    }
  }
  for (; type->is_array() && !type->is_matrix; type = type->element) json["shape"].push_back(type->length);

  if (type->is_struct()) {
    json["struct_name"] = type->name;
    for (const ir::Field& field : type->fields) {
      placement.order = field.matrix_layout.value_or(module.matrix_layout);
      json["fields"].push_back({field.name, describe_type(module, field.type, placement), field.is_differentiable});
    }
    return json;
  }
  json["numeric_axes"] = type->is_matrix ? 2 : type->is_vector() ? 1 : 0;
  json["is_column_major"] = type->is_matrix && placement.is_in_memory && placement.order == MatrixLayout::ColumnMajor;
  if (!type->is_scalar()) json["shape"].push_back(type->length);
  if (type->is_matrix) json["shape"].push_back(type->element->width());
  json["scalar"] = dtype_name(type->innermost()->scalar);
  return json;
}

Json describe_value(const ir::Module& module, const std::string& name, const ir::Type* type, bool is_differentiable) {
  return {{"name", name}, {"type", describe_type(module, type)}, {"is_differentiable", is_differentiable}};
}

Json describe_globals(const ir::Module& module) {
  Json globals = Json::array();
  for (const ir::Global* global : host_globals(module)) {
    bool is_differentiable = global->is_differentiable || is_texture(global->space());
    globals.push_back(describe_value(module, global->name, global->type(), is_differentiable));
  }
  return globals;
}

Json describe_place(Location location) {
  if (!location) return {"", 0};
  return {location.file->path(), location.file->position(location.offset).line};
}

/// The lines above a declaration, nearest first, as far back as any comment on it could reach.
Json describe_lines_above(Location location) {
  constexpr size_t most_lines = 200;
  Json lines = Json::array();
  if (!location.is_in_user_code()) return lines;
  for (uint32_t line = location.file->position(location.offset).line; --line > 0 && lines.size() < most_lines;) {
    if (location.file->line(line).empty()) break;
    lines.push_back(location.file->line(line));
  }
  return lines;
}

Json describe_custom_rules(const ir::Module& module) {
  Json list = Json::array();
  for (const ir::Function* function : module.functions()) {
    const ir::Function* rule = runtime::diagnosis::users_rule_of(*function);
    if (!rule) continue;
    const char* kind = rule == function->rules.substitute ? "primal substitute" : "custom derivative";
    list.push_back(describe_place(rule->location));
    list.back().push_back(fmt::format("the {} of '{}'", kind, function->name));
  }
  return list;
}

/// As if `function` took and gave nothing, like an entry point.
Json describe_root(ir::Function& function) {
  return {{"name", function.name},
          {"place", describe_place(function.location)},
          {"lines_above", describe_lines_above(function.location)},
          {"parameters", Json::array()},
          {"globals", describe_globals(function.module())},
          {"results", Json::array()},
          {"custom_rules", describe_custom_rules(function.module())}};
}

}  // namespace

std::string describe_diagnostics(const std::vector<Diagnostic>& diagnostics) {
  Json list = Json::array();
  for (const Diagnostic& each : diagnostics) {
    list.push_back({severity_name(each.severity), each.file, each.position.line, each.position.column, each.message,
                    each.code, each.to_string()});
  }
  return dump(list);
}

std::string describe_function(const LoweredFunction& lowered) {
  ir::Module& module = *lowered.module;
  const HostFunction& host = lowered.host;
  ir::Function& function = *host.function;
  for (const ir::Type* type : ir::types_of(function.parameters())) leaf_types(module.types, type, function.location);
  for (const ir::Type* type : function.result_types) leaf_types(module.types, type, function.location);

  Json parameters = Json::array();
  Json results = Json::array();
  if (host.has_return_value) {
    results.push_back(describe_value(module, "result", function.result_types[0], host.is_return_value_differentiable));
  }
  for (const HostFunction::Parameter& parameter : host.parameters) {
    Json json = describe_value(module, parameter.name, parameter.type, parameter.is_differentiable);
    json["has_default"] = parameter.default_value != nullptr;
    if (parameter.direction != typed::Direction::Out) parameters.push_back(json);
    if (parameter.direction != typed::Direction::In) results.push_back(json);
  }
  Json json = describe_root(function);
  json.update({{"parameters", parameters}, {"results", results}});
  return dump(json);
}

std::string describe_entry_point(ir::Module& module) {
  Json json = describe_root(*module.entry.function);
  json["group_size"] = module.entry.group_size;
  return dump(json);
}

std::vector<std::string> result_names(const HostFunction& function) {
  std::vector<std::string> names(function.has_return_value, "result");
  for (const HostFunction::Parameter& parameter : function.parameters) {
    if (parameter.direction != typed::Direction::In) names.push_back(parameter.name + "_out");
  }
  return names;
}

}  // namespace ombre::python
