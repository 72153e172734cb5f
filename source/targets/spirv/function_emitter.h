#pragma once

#include <unordered_map>

#include "base/pointer_map.h"
#include "targets/spirv/variables.h"

namespace ombre::spirv {

/// Writes functions, each after its callees. control_flow.cpp has their structure, operations.cpp the arithmetic and
/// memory, and textures.cpp the images.
class FunctionEmitter {
 public:
  FunctionEmitter(Writer& writer, Variables& variables, ir::Module& module, bool has_debug_info)
      : writer_(writer), variables_(variables), module_(module), has_debug_info_(has_debug_info) {}

  Id emit_function(ir::Function& function);

 private:
  /// An instruction with a result.
  Id emit(spv::Op op, Id type, Words operands);
  Id emit(spv::Op op, const ir::Type* type, Words operands) {
    return emit(op, writer_.type(type), std::move(operands));
  }
  void emit_effect(spv::Op op, const Words& operands = {}) { append(writer_.code, op, operands); }
  Id emit_extended(uint32_t glsl_instruction, const ir::Type* type, Words operands);
  Id id(const ir::Value* value);
  Words ids(ir::ArrayRef<ir::Value*> values);
  void define(const ir::Value* value, Id id);

  void start_block(Id label);
  Id result_type(const ir::Function& function);
  void emit_prologue(ir::Function& function);
  void emit_region(ir::Region& region);
  void emit_arms(const ir::Instruction& instruction, const Words& labels, Id merge);
  void emit_if(const ir::Instruction& instruction);
  void emit_switch(const ir::Instruction& instruction);
  void emit_loop(ir::Instruction& instruction);
  void emit_call(const ir::Instruction& instruction);
  void emit_discard();

  /// Returns the result, or zero if there is none.
  Id emit_operation(const ir::Instruction& instruction);
  Id emit_elementwise(const ir::Instruction& instruction);
  Id convert(Id value, const ir::Type* from, const ir::Type* to);
  Variable variable(const ir::Value* memory);
  Id load_built_in(spv::BuiltIn built_in, const ir::Type* type);
  void copy_addresses();
  Id load_address(const Variable& buffer);
  Words aligned(Words operands, const ir::Instruction& access, const ir::Type* type);
  Id pointer(const ir::Instruction& access);
  Id emit_read(const ir::Instruction& instruction);
  Id emit_atomic(const ir::Instruction& instruction);
  Id emit_wave_operation(const ir::Instruction& instruction);
  void emit_print(const ir::Instruction& instruction);

  Id emit_texture_operation(const ir::Instruction& instruction);
  Id emit_sample(const ir::Instruction& instruction, Id image);
  Id to_texel(Id four, const ir::Value* texture, const ir::Type* type);
  const ir::Type* four_sampled(const ir::Value* texture) { return module_.types.vector(sampled_kind(texture), 4); }

  Writer& writer_;
  Variables& variables_;
  ir::Module& module_;
  bool has_debug_info_;
  PointerMap<Id> values_;
  std::unordered_map<const ir::Function*, Id> functions_;
  Id block_ = 0;
};

}  // namespace ombre::spirv
