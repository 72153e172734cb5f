#include "lower/torch_roots.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "lower/kernels.h"

namespace ombre::lower {
namespace {

using ir::Value;
using ir::Values;
using typed::TypeKind;

/// CUDA gives a kernel 4 KiB of parameters, so no shader for slangtorch has more.
constexpr size_t max_argument_scalars = 4096;

class TorchRoot {
 public:
  TorchRoot(Context& context, const typed::Function& root, const LaunchShape* shape)
      : context_(context),
        module_(context.module),
        root_(root),
        shape_(shape),
        builder_(add_entry_point(module_, root)) {}

  TorchGlobals lower() {
    const std::vector<ir::Global*> declared = module_.globals();
    context_.initialize_statics(builder_);
    Values arguments;
    for (const typed::Variable* parameter : root_.parameters) {
      builder_.location = parameter->location;
      if (is_output(*parameter))
        fail(parameter->location, "unsupported", "Python cannot pass an 'out' or 'inout' parameter");
      Value* stored = argument(*parameter->type, parameter->name);
      arguments.push_back(adjust_carriers(builder_, stored, context_.types.value(*parameter->type)));
    }
    builder_.location = root_.location;
    const Values results = call_root(context_, builder_, root_, shape_ ? shape_->call : ir::Op::Call, arguments);
    if (!shape_ && returns_value(root_))
      context_.commands->add(builder_, {"return", {root_.result}}, {results.front()});
    builder_.yield();
    context_.finish();
    drop_shader_parameters(declared);
    return globals_;
  }

 private:
  void drop_shader_parameters(const std::vector<ir::Global*>& declared) {
    for (ir::Global* global : declared) {
      if (!ir::is_supplied_by_host(global->space())) continue;
      if (global->has_uses()) {
        fail(global->location, "unsupported", fmt::format("slangtorch cannot set the global '{}'", global->name),
             "make it 'static const', or a parameter of the kernel");
      }
      module_.remove_global(*global);
    }
  }

  Value* scalars(const ir::Type* type, const std::string& name) {
    if (!type->is_scalar()) {
      Values parts;
      for (uint32_t i = 0; i < type->part_count(); ++i) parts.push_back(scalars(type->part(i), name));
      return builder_.construct(type, parts);
    }
    if (globals_.scalars.size() == max_argument_scalars)
      fail(builder_.location, "limit", fmt::format("the parameters may hold at most {} scalars", max_argument_scalars));
    return builder_.read(globals_.scalars.emplace_back(module_.add_global(name, ir::Space::Uniform, type)));
  }

  Value* argument(const typed::Type& type, const std::string& name) {
    const ir::Type* stored = context_.types.stored(type);
    if (shape_ && is_tensor_view(type)) return tensor(stored, name);
    if (type.kind == TypeKind::Opaque && type.intrinsic != "tensor_data") {
      fail(builder_.location, "unsupported", fmt::format("slangtorch cannot pass a '{}'", type.name),
           "take a TensorView");
    }
    if (type.kind != TypeKind::Struct && type.kind != TypeKind::Array) return scalars(stored, name);
    Values parts;
    for (const typed::Field& field : type.fields) parts.push_back(argument(*field.type, name + "." + field.name));
    for (uint32_t i = 0; i < type.length; ++i) parts.push_back(argument(*type.element, fmt::format("{}[{}]", name, i)));
    return builder_.construct(stored, parts);
  }

  Value* tensor(const ir::Type* view, const std::string& name) {
    const LaunchShape::Tensor& known = shape_->tensors.at(tensor_count_++);
    const ir::Type* data = view->part(TensorData);
    const ir::Type* handle = data->part(0);
    if (known.buffer == globals_.buffers.size())
      globals_.buffers.push_back(module_.add_global(name, handle->space, handle->element));
    Value* buffer = known.buffer ? static_cast<Value*>(globals_.buffers.at(*known.buffer)) : module_.zero(handle);
    Value* position = scalars(module_.types.u32(), name + "_start");
    Value* strides = scalars(view->part(TensorStrides), name + "_stride");
    if (known.unit_axis) strides = builder_.insert(strides, module_.u32(1), {module_.i32(*known.unit_axis)});
    Value* start = builder_.construct(data, {buffer, position, module_.boolean(known.buffer.has_value())});
    Value* sizes = scalars(view->part(TensorSizes), name + "_size");
    // The host passes the number of axes to every entry point, though a kernel is built for one.
    scalars(view->part(TensorDims), name + "_dims");
    return builder_.construct(view, {start, strides, sizes, module_.u32(known.axis_count)});
  }

  Context& context_;
  ir::Module& module_;
  const typed::Function& root_;
  /// Null for a `[TorchEntryPoint]`.
  const LaunchShape* shape_;
  ir::Builder builder_;
  TorchGlobals globals_;
  size_t tensor_count_ = 0;
};

}  // namespace

TorchGlobals lower_launch(const typed::Program& program, const typed::Function& kernel, const LaunchShape& shape,
                          ir::Module& module) {
  require_launchable(kernel);
  module.entry.group_size = shape.block_size;
  Context context(program, module);
  return TorchRoot(context, kernel, &shape).lower();
}

TorchGlobals lower_torch_entry_point(const typed::Program& program, std::vector<HostCommand>& commands,
                                     ir::Module& module) {
  Context context(program, module, Addressing::Numbered);
  context.commands.emplace(commands);
  TorchGlobals globals = TorchRoot(context, *program.root, nullptr).lower();
  globals.buffers = {context.commands->list(module)};
  return globals;
}

}  // namespace ombre::lower
