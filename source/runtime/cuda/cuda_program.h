#pragma once

#include <memory>

#include "ir/module.h"
#include "runtime/program.h"
#include "runtime/slow_notice.h"

namespace ombre::runtime {

/// `run` takes arguments in host memory, and uses the default stream.
class CudaProgram : public Program {
 public:
  /// Runs on `stream`, a `CUstream`, in the device's primary context. An argument for which `is_on_device` is set is
  /// used where it lies, and must be a buffer; the others are copied.
  ///
  /// It returns without waiting for the kernel, unless the host needs something back: an argument in host memory that
  /// the kernel writes, its output, or word of an index out of range under `Bounds::Error`. It also waits if an
  /// argument is in pinned host memory. While `stream` is captured in a graph, needing something back is an error.
  virtual void run_on_stream(std::span<const Argument> arguments, std::span<const bool> is_on_device,
                             std::array<uint32_t, 3> groups, uintptr_t stream) = 0;
};

/// For the module's entry point, on CUDA device number `ordinal`. Its first run builds it with NVRTC, or takes it from
/// the disk cache, and reports a long wait through `notice`. The program does not refer to the module afterwards.
///
/// Requires: Form::Differentiated, optimised. The module is rewritten.
std::unique_ptr<CudaProgram> make_cuda_program(ir::Module& module, Bounds bounds, int ordinal = 0,
                                               std::shared_ptr<SlowNotice> notice = {});

}  // namespace ombre::runtime
