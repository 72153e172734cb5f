// The function that the host starts: it gathers the arguments of the source's entry point, calls it, and scatters what
// it gives.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/diagnostics.h"
#include "lower/context.h"
#include "lower/kernels.h"
#include "lower/lower.h"
#include "lower/numeric.h"

namespace ombre::lower {
namespace {

using ir::Op;
using ir::Space;
using ir::Value;
using ir::Values;
using typed::TypeKind;

/// A parameter, the result, or a field of either.
struct Varying {
  std::string name;
  const typed::Type* type;
  Location location;
  const typed::Annotations* annotations;
};

/// What a struct hands down to its fields. Each leaf takes the next semantic index and location.
struct Inherited {
  std::string semantic;
  std::optional<ir::Binding> slot;
  ir::Interpolation interpolation = ir::Interpolation::Perspective;
};

std::string upper_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text;
}

/// "TEXCOORD3" and 2 give "TEXCOORD5".
std::string advance_semantic(const std::string& semantic, uint32_t count) {
  if (semantic.empty()) return {};
  const size_t digits = semantic.find_last_not_of("0123456789") + 1;
  return fmt::format("{}{}", semantic.substr(0, digits), std::strtoull(semantic.c_str() + digits, nullptr, 10) + count);
}

bool has_semantic(const typed::Annotations& annotations, const typed::Type& type) {
  return !annotations.semantic.empty() || llvm::any_of(type.fields, [](const typed::Field& field) {
    return has_semantic(field.annotations, *field.type);
  });
}

std::optional<ir::Interpolation> interpolation_of(const typed::Annotations& annotations) {
  if (annotations.find("nointerpolation")) return ir::Interpolation::Flat;
  if (annotations.find("noperspective")) return ir::Interpolation::NoPerspective;
  if (annotations.find("centroid")) return ir::Interpolation::Centroid;
  if (annotations.find("sample")) return ir::Interpolation::Sample;
  return std::nullopt;
}

class EntryPoint {
 public:
  EntryPoint(const typed::Program& program, ir::Stage stage, ir::Module& module)
      : root_(*program.root), context_(program, module), module_(module), builder_(add_entry_point(module, root_)) {
    module.entry.stage = stage;
    if (const typed::Attribute* size = root_.annotations.find("numthreads")) {
      for (size_t i = 0; i < std::min<size_t>(size->arguments.size(), 3); ++i)
        module.entry.group_size[i] = size->integer(i);
    }
  }

  void lower() {
    if (root_.error_type)
      fail(root_.location, "entry-point", "an entry point cannot throw", "catch the error inside it");
    context_.initialize_statics(builder_);
    Values arguments;
    for (const typed::Variable* parameter : root_.parameters) {
      if (is_input(*parameter)) arguments.push_back(argument(*parameter));
    }
    builder_.location = root_.location;
    const Values results = call_root(context_, builder_, root_, Op::Call, arguments);
    if (!is_compute()) write_outputs(results);
    builder_.yield();
    context_.finish();
    bind_parameter_blocks(module_, context_.uniforms.parameter_blocks());
  }

 private:
  bool is_compute() const { return module_.entry.stage == ir::Stage::Compute; }
  static Varying varying(const typed::Variable& each) {
    return {each.name, each.type, each.location, &each.annotations};
  }
  static Varying varying(const Varying& outer, const typed::Field& field) {
    return {outer.name + "_" + field.name, field.type, field.location, &field.annotations};
  }

  Value* argument(const typed::Variable& parameter) {
    builder_.location = parameter.location;
    const bool is_uniform =
        parameter.annotations.find("uniform") || (!has_semantic(parameter.annotations, *parameter.type) &&
                                                  (is_compute() || context_.types.holds_handles(*parameter.type)));
    const ir::Type* type = context_.types.value(*parameter.type);
    if (!is_uniform) return adjust_carriers(builder_, read_input(varying(parameter)), type);
    for (ir::Global* global : context_.uniforms.declare(parameter)) global->is_entry_point_parameter = true;
    return context_.uniforms.place(builder_, parameter).load(builder_, type);
  }

  static void override_with(const typed::Annotations& own, Inherited& inherited) {
    if (inherited.semantic.empty()) inherited.semantic = own.semantic;
    if (const auto slot = vulkan_slot(own, "vk_location")) inherited.slot = slot;
    inherited.interpolation = interpolation_of(own).value_or(inherited.interpolation);
  }

  static void advance(Inherited& inherited, uint32_t count) {
    inherited.semantic = advance_semantic(inherited.semantic, count);
    if (inherited.slot) inherited.slot->index += count;
  }

  uint32_t slot_count(const typed::Type& type) const {
    uint32_t count = type.kind == TypeKind::Struct ? 0 : type.kind == TypeKind::Matrix ? type.length : 1;
    for (const typed::Field& field : type.fields) count += slot_count(*field.type);
    return type.kind == TypeKind::Array ? type.length * slot_count(*type.element) : count;
  }

  /// Calls `visit` for each leaf, in order, with its path.
  using Visitor = llvm::function_ref<void(const Varying& leaf, const Inherited&, const Values& path)>;
  void for_each_leaf(const Varying& item, Inherited inherited, const Values& path, Visitor visit) {
    override_with(*item.annotations, inherited);
    if (item.type->kind != TypeKind::Struct) return visit(item, inherited, path);
    for (size_t i = 0; i < item.type->fields.size(); ++i) {
      const typed::Field& field = item.type->fields[i];
      for_each_leaf(varying(item, field), inherited, ir::concat(path, {module_.i32(i)}), visit);
      advance(inherited, slot_count(*field.type));
    }
  }

  Value* read_input(const Varying& item) {
    Value* value = module_.zero(context_.types.stored(*item.type));
    for_each_leaf(item, {}, {}, [&](const Varying& leaf, const Inherited& inherited, const Values& path) {
      Value* part = is_compute() ? system_value(leaf, inherited.semantic)
                                 : builder_.read(add_global(leaf, inherited, Space::Input));
      value = builder_.insert(value, part, path);
    });
    return value;
  }

  void write_output(const Varying& item, Value* value) {
    value = adjust_carriers(builder_, value, context_.types.stored(*item.type));
    for_each_leaf(item, {}, {}, [&](const Varying& leaf, const Inherited& inherited, const Values& path) {
      builder_.write(add_global(leaf, inherited, Space::Output), builder_.extract(value, path));
    });
  }

  void write_outputs(const Values& results) {
    size_t next = 0;
    if (returns_value(root_))
      write_output({"result", root_.result, root_.location, &root_.annotations}, results[next++]);
    for (const typed::Variable* parameter : root_.parameters) {
      if (is_output(*parameter)) write_output(varying(*parameter), results[next++]);
    }
  }

  ir::Global* add_global(const Varying& leaf, const Inherited& inherited, Space space) {
    const ir::Type* type = context_.types.stored(*leaf.type);
    if (!type->innermost()->is_primitive()) {
      fail(leaf.location, "unsupported", fmt::format("a '{}' cannot pass between stages", leaf.type->name));
    }
    ir::Global* global = module_.add_global(leaf.name, space, type);
    global->location = leaf.location;
    global->semantic = inherited.semantic;
    global->vulkan_binding = inherited.slot;
    global->interpolation = inherited.interpolation;
    return global;
  }

  Value* thread_id(Op op) { return builder_.value(op, module_.types.vector(ScalarKind::U32, 3)); }

  Value* index_in_group() {
    Value* id = thread_id(Op::GroupThreadId);
    Value* index = builder_.extract_at(id, 2);
    for (const size_t axis : {1, 0}) {
      Value* outer = builder_.mul(index, module_.u32(module_.entry.group_size[axis]));
      index = builder_.add(outer, builder_.extract_at(id, axis));
    }
    return index;
  }

  Value* system_value(const Varying& leaf, const std::string& semantic) {
    const std::string name = upper_case(semantic);
    Value* value = name == "SV_DISPATCHTHREADID" ? thread_id(Op::DispatchThreadId)
                   : name == "SV_GROUPTHREADID"  ? thread_id(Op::GroupThreadId)
                   : name == "SV_GROUPID"        ? thread_id(Op::GroupId)
                   : name == "SV_GROUPINDEX"     ? index_in_group()
                                                 : nullptr;
    if (!value) {
      fail(leaf.location, "wrong-semantic", fmt::format("a compute shader is given no value for '{}'", leaf.name),
           "use SV_DispatchThreadID, SV_GroupThreadID, SV_GroupID or SV_GroupIndex, or make it 'uniform'");
    }
    const ir::Type* type = context_.types.stored(*leaf.type);
    if (!type->is_primitive() || type->width() > value->type()->width()) {
      fail(leaf.location, "wrong-semantic", fmt::format("'{}' cannot have the type '{}'", semantic, leaf.type->name));
    }
    constexpr int64_t axes[] = {0, 1, 2};
    if (type->width() < value->type()->width())
      value = builder_.swizzle(value, ir::ArrayRef<int64_t>(axes, type->width()));
    return convert(builder_, value, type);
  }

  const typed::Function& root_;
  Context context_;
  ir::Module& module_;
  ir::Builder builder_;
};

}  // namespace
}  // namespace ombre::lower

namespace ombre {

void lower_entry_point(const typed::Program& program, ir::Stage stage, ir::Module& module) {
  lower::EntryPoint(program, stage, module).lower();
}

}  // namespace ombre
