#include "targets/gpu/check_support.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

bool has_bytes(const Type* type) {
  if (type->is_primitive()) return byte_size(type->scalar) == 1;
  if (type->element) return has_bytes(type->element);
  return llvm::any_of(type->fields, [](const Field& field) { return has_bytes(field.type); });
}

void check_types(const Instruction& instruction, Target target) {
  if (target != Target::Hlsl) return;
  for (const Value* value : concat(instruction.operands(), instruction.results())) {
    if (has_bytes(value->type())) {
      fail_unsupported(instruction.location, target, "8-bit integers", "use a 16-bit or a 32-bit type");
    }
  }
}

void check_stage(const Instruction& instruction, Stage stage) {
  auto require = [&](Stage needed, std::string_view name) {
    if (stage == needed) return;
    fail(instruction.location, "wrong-stage",
         fmt::format("'{}' can be used only in a {} shader", info(instruction.op()).name, name));
  };
  bool needs_neighbours = info(instruction.op()).rule == TypeRule::Texture && instruction.has(Convergent);
  if (needs_neighbours || instruction.is(Op::Ddx) || instruction.is(Op::Ddy) || instruction.is(Op::Discard)) {
    require(Stage::Fragment, "fragment");
  }
  if (instruction.is(Op::Barrier) || info(instruction.op()).rule == TypeRule::ThreadId) {
    require(Stage::Compute, "compute");
  }
  if (instruction.is(Op::Fence) && stage != Stage::Compute) {
    fail(instruction.location, "unsupported", "a memory barrier is supported only in a compute shader");
  }
}

void check_texture_constants(const Instruction& instruction) {
  if (info(instruction.op()).rule != TypeRule::Texture) return;
  bool has_offset = instruction.operand_count() > info(instruction.op()).min_operands;
  if (has_offset && !isa<Constant>(instruction.operands().back())) {
    fail(instruction.location, "not-constant", "the offset of a texture sample must be a constant");
  }
  if (instruction.is(Op::Gather) && uint64_t(constant_integer(instruction.operand(3)).value_or(-1)) > 3) {
    fail(instruction.location, "not-constant", "the channel to gather must be a constant from 0 to 3");
  }
}

/// CUDA and ombre's own runtimes have only compute kernels on buffers.
void check_buffers_only(const Module& module, Target target) {
  auto refuse = [&](Location location, const char* what) {
    if (target == Target::Cuda) fail_unsupported(location, target, what);
    fail(location, "unsupported", fmt::format("{} can be compiled, but running them is not supported", what));
  };
  if (module.entry.stage != Stage::Compute) {
    refuse(module.entry.function->location, "vertex and fragment shaders");
  }
  for (const Global* global : module.globals()) {
    if (global->has_uses() && (is_texture(global->space()) || is_sampler(global->space()))) {
      refuse(global->location, "textures and samplers");
    }
  }
}

}  // namespace

void check_support(Module& module, Target target, const Options& options) {
  if (target == Target::Cuda || options.is_hosted) check_buffers_only(module, target);
  for (const Instruction* instruction : all_instructions(module)) {
    check_types(*instruction, target);
    check_stage(*instruction, module.entry.stage);
    check_texture_constants(*instruction);
    if (target == Target::Hlsl && instruction->is(Op::GroupCount) && !options.is_hosted) {
      fail_unsupported(instruction->location, target, "asking for the number of groups", "pass it as a uniform");
    }
  }
}

}  // namespace ombre::gpu
