#pragma once

#include <unordered_map>

#include "targets/gpu/prepare.h"
#include "targets/spirv/spirv_writer.h"

namespace ombre::spirv {

/// Storage that instructions reach by a path.
struct Variable {
  Id id = 0;
  spv::StorageClass storage = spv::StorageClass::Function;
  /// Whether the contents are the one member of a block.
  bool is_in_block = false;
  /// Whether `id` is the value itself, as for a specialization constant.
  bool is_value = false;
  /// For a vertex's or an instance's index, the built-in that Vulkan includes in it and the language does not.
  std::optional<spv::BuiltIn> base;
  /// For a buffer that is reached by its address: the pointer's type. `id` is then a variable that holds the address.
  Id address_type = 0;
};

/// The buffer in which the host lists the others' addresses.
struct AddressTable {
  Id id = 0;
  /// For each entry, the variable that the entry point copies it to.
  Words copies;
};

/// Declares the module's globals, and the built-in inputs that its code asks for.
class Variables {
 public:
  Variables(Writer& writer, ir::Module& module, const gpu::Prepared& prepared, const gpu::Options& options);

  const Variable& of(const ir::Value* global) const { return variables_.at(global); }
  Id built_in(spv::BuiltIn built_in, const ir::Type* type);
  Id image_type(const ir::Value* texture);
  const AddressTable& address_table() const { return address_table_; }
  /// The inputs and outputs, which the entry point must list.
  const Words& stage_variables() const { return stage_variables_; }

 private:
  Id declare(spv::StorageClass storage, Id type, const ir::Global* global, const ir::Constant* initial = nullptr);
  void declare_resource(const ir::Global& memory, const gpu::Resource& resource);
  void declare_address_table(const gpu::Prepared& prepared);
  Id block_type(const ir::Type* contents, const gpu::Resource& resource);
  void bind(Id id, ir::Binding slot);
  void require_narrow_storage(const ir::Type* type, spv::StorageClass storage);
  void declare_stage_variable(const gpu::Numbered& variable, spv::StorageClass storage);
  void declare_specialization_constant(const gpu::Numbered& constant);

  Writer& writer_;
  ir::Module& module_;
  bool orders_memory_;
  std::unordered_map<const ir::Value*, Variable> variables_;
  std::map<spv::BuiltIn, Id> built_ins_;
  Words stage_variables_;
  AddressTable address_table_;
};

/// The kind of the values that instructions on a texture give. Vulkan's are always 32 bits wide.
ScalarKind sampled_kind(const ir::Value* texture);

}  // namespace ombre::spirv
