// The entry points that `ombre.slangtorch` runs. Each takes the scalars of its arguments as uniforms, in order. Those
// of a tensor are a position, five strides in scalars, five sizes and the number of axes.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "check/typed_tree.h"
#include "ir/module.h"

namespace ombre::lower {

/// What a kernel is compiled for. No size of a tensor is a part of it.
struct LaunchShape {
  struct Tensor {
    /// Tensors that overlap share a buffer. They are numbered as they first appear; a tensor that is absent has none.
    std::optional<uint32_t> buffer;
    /// The axis, if any, whose stride is known to be one.
    std::optional<uint32_t> unit_axis;
    uint32_t axis_count = 0;
  };

  /// `call`, `forward_call` or `backward_call`.
  ir::Op call = ir::Op::Call;
  std::array<uint32_t, 3> block_size = {1, 1, 1};
  std::vector<Tensor> tensors;
};

/// The globals that the host supplies, each kind in its order.
struct TorchGlobals {
  std::vector<ir::Global*> buffers;
  std::vector<ir::Global*> scalars;
};

/// Makes `kernel`, which is one of the program's functions, the entry point of the empty `module`. The position of a
/// tensor is the index of its first scalar in its buffer.
TorchGlobals lower_launch(const typed::Program& program, const typed::Function& kernel, const LaunchShape& shape,
                          ir::Module& module);

/// One place where a `[TorchEntryPoint]` function asks something of its host.
struct HostCommand {
  /// "launch", "return", or what the prelude gave to `__commandHost`.
  std::string what;
  std::vector<const typed::Type*> operands;
  const typed::Function* kernel = nullptr;
};

/// Makes the program's root, a `[TorchEntryPoint]`, the entry point of the empty `module`. The position of a tensor is
/// a number that names it.
///
/// Its one buffer, of u64, gets a list: the count of words that follow, then for each command that ran its position in
/// `commands`, and the bits of each scalar of its operands.
TorchGlobals lower_torch_entry_point(const typed::Program& program, std::vector<HostCommand>& commands,
                                     ir::Module& module);

}  // namespace ombre::lower
