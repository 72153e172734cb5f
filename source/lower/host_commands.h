#pragma once

#include <vector>

#include "ir/builder.h"
#include "lower/torch_roots.h"

namespace ombre::lower {

/// Writes the list that `lower_torch_entry_point` describes.
class HostCommands {
 public:
  explicit HostCommands(std::vector<HostCommand>& commands) : commands_(commands) {}

  /// Adds the code that puts `command` on the list.
  void add(ir::Builder& builder, HostCommand command, const ir::Values& operands);
  /// The buffer, which is made when it is first needed.
  ir::Global* list(ir::Module& module);

 private:
  std::vector<HostCommand>& commands_;
  ir::Global* list_ = nullptr;
};

}  // namespace ombre::lower
