#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "runtime/program.h"

// Runs kernels for code that XLA compiled, on XLA's threads and without Python. That code knows a launch only by a key.

namespace ombre::python {

/// One of the arrays of XLA's call.
struct XlaArray {
  /// Among the results, then the operands.
  size_t index;
  size_t item_bytes;
  /// A kernel takes its uniforms from the host, wherever XLA keeps them.
  bool is_uniform;
};

struct XlaLaunch {
  /// By CUDA device, or under -1 for arrays on the host. They must never be destroyed.
  std::map<int32_t, runtime::Program*> programs;
  /// For each argument of the program, an array or the bytes of a constant.
  std::vector<std::variant<XlaArray, std::string>> arguments;
  std::array<uint32_t, 3> groups;
};

/// Keeps `launch` until the process ends: XLA runs code after the call that started it has returned, and does not say
/// when it is done with it. `key` must determine all that it does. Returns false, and does nothing, if `key` is known.
bool add_xla_launch(const std::string& key, XlaLaunch launch);

/// The XLA_FFI_Handler for `platform`, "cpu" or "cuda". The first call builds prelude/targets/xla_handler.h with the
/// host's compiler, or takes it from the disk cache; `ffi_header` is the text of XLA's c_api.h.
void* xla_handler(const std::string& ffi_header, const std::string& platform);

}  // namespace ombre::python
