#pragma once

#include <string_view>

#include "ir/module.h"

namespace ombre {

/// A pass that can be run by name. To add one, add a row to `passes.def`.
struct Pass {
  std::string_view name;
  /// Returns whether the module changed.
  bool (*run)(ir::Module&);
  ir::Form earliest;
  ir::Form latest;

  bool accepts(ir::Form form) const { return earliest <= form && form <= latest; }
};

/// In the order of `passes.def`.
ir::ArrayRef<Pass> all_passes();

}  // namespace ombre
