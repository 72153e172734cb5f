#include "targets/spirv/emit_spirv.h"

#include "targets/gpu/semantics.h"
#include "targets/spirv/function_emitter.h"

namespace ombre {
namespace {

using namespace spirv;
using spv::ExecutionMode;

void add_entry_point(Writer& writer, Id function, const gpu::Interface& interface, const Words& stage_variables) {
  constexpr spv::ExecutionModel models[] = {spv::ExecutionModel::GLCompute, spv::ExecutionModel::Vertex,
                                            spv::ExecutionModel::Fragment};
  Words operands = with_string({word(models[word(interface.stage)]), function}, interface.entry_name);
  operands.insert(operands.end(), stage_variables.begin(), stage_variables.end());
  append(writer.entry, spv::Op::OpEntryPoint, operands);

  auto add_mode = [&](ExecutionMode mode) { append(writer.entry, spv::Op::OpExecutionMode, {function, word(mode)}); };
  if (interface.stage == ir::Stage::Compute) {
    auto [x, y, z] = interface.group_size;
    append(writer.entry, spv::Op::OpExecutionMode, {function, word(ExecutionMode::LocalSize), x, y, z});
  }
  if (interface.stage == ir::Stage::Fragment) add_mode(ExecutionMode::OriginUpperLeft);
  for (const gpu::Numbered& output : interface.outputs) {
    std::optional<gpu::SystemValue> value = gpu::system_value(*output.global);
    if (value >= gpu::SystemValue::Depth) add_mode(ExecutionMode::DepthReplacing);
    if (value == gpu::SystemValue::DepthAtLeast) add_mode(ExecutionMode::DepthGreater);
    if (value == gpu::SystemValue::DepthAtMost) add_mode(ExecutionMode::DepthLess);
  }
}

}  // namespace

gpu::Kernel emit_spirv(ir::Module& module, const gpu::Options& options) {
  gpu::Prepared prepared = gpu::prepare(module, gpu::Target::Spirv, options);
  prepared.interface.entry_name = options.entry_name.empty() ? "main" : options.entry_name;
  Writer writer(module);
  Variables variables(writer, module, prepared, options);
  FunctionEmitter emitter(writer, variables, module, options.has_debug_info);
  Id last = 0;
  for (ir::Function* function : prepared.functions) last = emitter.emit_function(*function);
  add_entry_point(writer, last, prepared.interface, variables.stage_variables());
  return {writer.finish(), std::move(prepared.interface)};
}

}  // namespace ombre
