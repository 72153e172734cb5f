#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/shader.h"
#include "ombre/ombre.h"

namespace ombre::library {

/// What one view of a call stands for: a leaf, in the terms of compiler/leaves.h.
struct Port {
  enum class Extent : uint8_t {
    PerElement,  ///< An item for each element, or for an input one that they share.
    One,         ///< A uniform or a constant buffer.
    Any,         ///< A buffer.
  };

  std::string name;
  Extent extent = Extent::PerElement;
  uint64_t item_bytes = 0;
  /// None for a struct in memory, and for a buffer of bytes.
  std::optional<ScalarKind> scalar;
  bool is_differentiable = false;
  bool may_be_written = false;
};

struct Ports {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

Ports ports_of(const LoweredFunction& lowered);

/// Throws `std::invalid_argument` unless there is a view for each port. `what` names them, as in "inputs".
void check_count(const std::vector<Port>& ports, const std::vector<View>& views, const char* what);

/// Throws `std::invalid_argument` unless `view` has the scalars of `port`, and is as long as one of `sizes`, in bytes.
/// With no sizes, any whole number of items will do.
void check_view(const Port& port, const View& view, const char* role, llvm::ArrayRef<uint64_t> sizes);

}  // namespace ombre::library
