#include "lower/cuda_function.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "lower/context.h"
#include "lower/kernels.h"
#include "lower/numeric.h"

namespace ombre::lower {
namespace {

using ir::Builder;
using ir::Op;
using ir::Value;
using ir::Values;
using typed::TypeKind;
using Form = CudaTypes::Form;

/// A value of the host's, or a part of one.
struct HostPart {
  const typed::Type* type;
  /// Its C++, in which `$0`, `$1`... stand for `indices`.
  std::string text;
  Values indices;
  /// Where it is in the IR value.
  Values path;

  HostPart inner(const typed::Type* part, const std::string& suffix, const Values& steps) const {
    return {part, text + suffix, indices, ir::concat(path, steps)};
  }
};

class CudaRoot {
 public:
  CudaRoot(const typed::Program& program, CudaTypes& names, ir::Module& module)
      : program_(program),
        root_(*program.root),
        names_(names),
        context_(program, module, Addressing::Native),
        module_(module),
        builder_(add_entry_point(module, root_)),
        is_kernel_(is_cuda_kernel(root_)),
        form_(is_kernel_ ? Form::Packed : Form::Value) {}

  CudaSignature lower(Op call) {
    if (is_kernel_) require_launchable(root_);
    if (root_.error_type) fail(root_.location, "unsupported", "a function that throws cannot be exported");
    require_native(*root_.result, root_.location);
    CudaSignature signature{.is_kernel = is_kernel_, .globals = read_globals()};
    context_.initialize_statics(builder_);

    Values arguments;
    std::vector<HostPart> outputs;
    if (returns_value(root_)) outputs.push_back({root_.result, "(*_result)"});
    for (const typed::Variable* parameter : root_.parameters) {
      require_native(*parameter->type, parameter->location);
      if (context_.needs_address(*parameter))
        fail(parameter->location, "unsupported", "the host cannot pass this by reference", "take a pointer");
      const bool is_written = is_output(*parameter);
      const std::string name = fmt::format("_{}", signature.parameters.size());
      const HostPart whole{parameter->type, is_written ? "(*" + name + ")" : name};
      signature.parameters.push_back(names_.name(*parameter->type, form_) + (is_written ? "*" : ""));
      if (is_written) outputs.push_back(whole);
      if (is_input(*parameter))
        arguments.push_back(
            adjust_carriers(builder_, read(whole, form_, is_written), context_.types.value(*whole.type)));
    }
    signature.result = names_.name(*root_.result, form_);

    const Values results = call_root(context_, builder_, root_, call, arguments);
    for (size_t i = 0; i < outputs.size(); ++i) write(outputs[i], results[i]);
    builder_.yield();
    context_.finish();
    return signature;
  }

 private:
  using Visitor = llvm::function_ref<void(Builder&, const HostPart& scalar)>;

  void require_native(const typed::Type& type, Location location) {
    if (!context_.types.holds_handles(type)) return;
    fail(location, "unsupported", fmt::format("a CUDA host cannot pass a '{}'", type.name),
         "pass a pointer, a TensorView or a structured buffer");
  }

  /// slangc gathers the uniform globals in one struct in constant memory.
  std::string read_globals() {
    typed::Type all{.kind = TypeKind::Struct, .name = "GlobalParams"};
    std::vector<const typed::Variable*> uniforms;
    for (const typed::Variable* global : program_.globals) {
      if (global->storage != typed::Storage::Uniform) continue;
      require_native(*global->type, global->location);
      all.fields.push_back({global->name, global->type});
      uniforms.push_back(global);
    }
    for (uint32_t i = 0; i < uniforms.size(); ++i) {
      const HostPart field{uniforms[i]->type, "SLANG_globalParams" + names_.member(all, Form::Value, i)};
      context_.global(builder_, *uniforms[i]).store(builder_, read(field, Form::Value, false));
    }
    return uniforms.empty() ? "" : names_.name(all, Form::Value);
  }

  void for_each_scalar(Builder& builder, const HostPart& part, Form form, Visitor visit) {
    const typed::Type& type = *part.type;
    if (type.kind == TypeKind::Array) {
      if (type.length == 0) return;
      builder.repeat(module_.i32(type.length), {}, [&](Builder& inside, Value* index, const Values&) {
        HostPart element = part.inner(type.element, fmt::format("[${}]", part.indices.size()), {index});
        element.indices.push_back(index);
        for_each_scalar(inside, element, form, visit);
        return Values();
      });
    } else if (type.kind == TypeKind::Struct) {
      for (uint32_t i = 0; i < type.fields.size(); ++i)
        for_each_scalar(builder, part.inner(type.fields[i].type, names_.member(type, form, i), {module_.i32(i)}), form,
                        visit);
    } else if (type.kind == TypeKind::Vector || type.kind == TypeKind::Matrix) {
      const ir::Type* stored = context_.types.stored(type);
      for (uint32_t i = 0; i < type.component_count(); ++i)
        visit(builder, part.inner(&type, names_.member(type, form, i), component_path(module_, stored, i)));
    } else if (is_structured_buffer(type)) {
      visit(builder, part.inner(&type, ".data", {module_.i32(0)}));
      visit(builder, part.inner(&type, ".count", {module_.i32(1)}));
    } else {
      visit(builder, part);
    }
  }

  /// What may change is read in its turn. The rest is read where it is needed, if at all.
  Value* read(const HostPart& whole, Form form, bool may_change) {
    const Place copy{.root = builder_.variable(context_.types.stored(*whole.type))};
    for_each_scalar(builder_, whole, form, [&](Builder& at, const HostPart& scalar) {
      const ir::Type* type = ir::type_at(copy.root->type()->element, scalar.path);
      const ir::Type* crossing = module_.types.scalar(crossing_kind(type->scalar));
      std::string text = fmt::format("({}){}", c_scalar_name(crossing->scalar), scalar.text);
      if (may_change) text = fmt::format("${} = {};", scalar.indices.size(), text);
      Value* value =
          at.create(may_change ? Op::Foreign : Op::ForeignValue, scalar.indices, {crossing}, {.text = text}).result();
      Place{.root = copy.root, .path = scalar.path}.store(at, at.convert(value, type->scalar));
    });
    return builder_.load(copy.root);
  }

  void write(const HostPart& whole, Value* value) {
    for_each_scalar(builder_, whole, form_, [&](Builder& at, const HostPart& scalar) {
      Value* part = at.extract(value, scalar.path);
      part = at.convert(part, crossing_kind(part->type()->scalar));
      const std::string text = fmt::format("give({}, ${});", scalar.text, scalar.indices.size());
      at.create(Op::Foreign, ir::concat(scalar.indices, {part}), {}, {.text = text});
    });
  }

  const typed::Program& program_;
  const typed::Function& root_;
  CudaTypes& names_;
  Context context_;
  ir::Module& module_;
  Builder builder_;
  bool is_kernel_;
  Form form_;
};

}  // namespace

CudaSignature lower_cuda_function(const typed::Program& program, Op call, CudaTypes& types, ir::Module& module) {
  return CudaRoot(program, types, module).lower(call);
}

}  // namespace ombre::lower
