#pragma once

#include <map>
#include <string>
#include <vector>

#include "check/typed_tree.h"
#include "ir/builder.h"
#include "lower/parameter_blocks.h"
#include "lower/place.h"
#include "lower/type_map.h"

namespace ombre::lower {

/// The IR globals of the variables that the host supplies.
///
/// No memory holds a handle. So a struct with buffers inside becomes one global for its plain fields and one for each
/// buffer, and is put together again wherever it is used.
class Uniforms {
 public:
  Uniforms(ir::Module& module, TypeMap& types) : module_(module), types_(types) {}

  /// Returns the globals that it made.
  std::vector<ir::Global*> declare(const typed::Variable& variable);
  Place place(ir::Builder& builder, const typed::Variable& variable);
  /// Those of the variables declared so far, each before the blocks inside it.
  const std::vector<ParameterBlock>& parameter_blocks() const { return parameter_blocks_; }

 private:
  /// The globals of a variable, in the order in which a walk over its type meets them.
  using Globals = std::vector<ir::Global*>;
  using Cursor = ir::ArrayRef<ir::Global*>;

  const ir::Type* plain_part(const typed::Type& type);
  ir::Global& add_global(const std::string& name, ir::Space space, const ir::Type* contents, Globals& globals);
  void declare_block(const typed::Type& type, const std::string& name, ir::Space space, Globals& globals,
                     std::optional<ir::MatrixLayout> layout = {});
  void declare_handles(const typed::Type& type, const std::string& name, Globals& globals);
  void declare_parts(const typed::Type& type, const std::string& name, Globals& globals);
  ir::Value* assemble_block(ir::Builder& builder, const typed::Type& type, Cursor& globals);
  ir::Value* assemble(ir::Builder& builder, const typed::Type& type, const Place& plain, Cursor& globals);

  ir::Module& module_;
  TypeMap& types_;
  std::map<const typed::Variable*, Globals> declared_;
  std::vector<ParameterBlock> parameter_blocks_;
  /// The position of the one whose members are being declared.
  std::optional<size_t> open_block_;
  Location location_;
};

/// The slot that `[[vk::binding(index, set)]]`, `[[vk::location(index)]]` or the like names.
std::optional<ir::Binding> vulkan_slot(const typed::Annotations& annotations, std::string_view attribute);

}  // namespace ombre::lower
