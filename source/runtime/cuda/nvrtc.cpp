#include "runtime/cuda/nvrtc.h"

#include <fmt/core.h>
#include <llvm/ADT/ScopeExit.h>

#include <algorithm>
#include <vector>

#include "runtime/cache/disk_cache.h"
#include "runtime/cuda/driver.h"
#include "runtime/environment.h"
#include "runtime/gpu/shared_library.h"
#include "runtime/program.h"

namespace ombre::runtime::cuda {
namespace {

using Unit = struct OpaqueProgram*;

/// The support header needs `__match_all_sync`.
constexpr int oldest_architecture = 70;

// clang-format off
#define OMBRE_NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion, int* major, int* minor) \
  X(nvrtcGetNumSupportedArchs, int* count) \
  X(nvrtcGetSupportedArchs, int* architectures) \
  X(nvrtcCreateProgram, Unit* unit, const char* source, const char* name, int header_count, \
    const char* const* headers, const char* const* header_names) \
  X(nvrtcDestroyProgram, Unit* unit) \
  X(nvrtcCompileProgram, Unit unit, int option_count, const char* const* options) \
  X(nvrtcGetProgramLogSize, Unit unit, size_t* bytes) \
  X(nvrtcGetProgramLog, Unit unit, char* log) \
  X(nvrtcGetCUBINSize, Unit unit, size_t* bytes) \
  X(nvrtcGetCUBIN, Unit unit, char* cubin) \
  X(nvrtcGetPTXSize, Unit unit, size_t* bytes) \
  X(nvrtcGetPTX, Unit unit, char* ptx)
// clang-format on

struct Nvrtc {
#define OMBRE_DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  OMBRE_NVRTC_FUNCTIONS(OMBRE_DECLARE)
#undef OMBRE_DECLARE
  int major = 0;
  int minor = 0;
  /// In rising order.
  std::vector<int> architectures;
};

/// A driver loads what its own major version compiles, and older ones. PyTorch's copy is found by name once imported.
std::vector<std::string> candidates() {
  int version = 0;
  check(driver().cuDriverGetVersion(&version), "tell its version");
  std::string toolkit = environment_variable("CUDA_HOME").value_or("/usr/local/cuda") + "/lib64/";
  std::vector<std::string> names;
  for (int major = std::max(version / 1000, 11); major >= 11; --major) {
    std::string name = major == 11 ? "libnvrtc.so.11.2" : fmt::format("libnvrtc.so.{}", major);
    names.insert(names.end(), {name, toolkit + name});
  }
  return names;
}

Nvrtc load_nvrtc() {
  SharedLibrary library(
      "OMBRE_NVRTC", candidates(),
      "The 'cuda' device needs NVRTC: install the CUDA toolkit, import a CUDA build of PyTorch first");
  Nvrtc nvrtc;
#define OMBRE_FIND(name, ...) library.find(#name, nvrtc.name);
  OMBRE_NVRTC_FUNCTIONS(OMBRE_FIND)
#undef OMBRE_FIND
  nvrtc.nvrtcVersion(&nvrtc.major, &nvrtc.minor);
  int count = 0;
  nvrtc.nvrtcGetNumSupportedArchs(&count);
  nvrtc.architectures.resize(count);
  nvrtc.nvrtcGetSupportedArchs(nvrtc.architectures.data());
  return nvrtc;
}

std::string output(Unit unit, int (*get_size)(Unit, size_t*), int (*get)(Unit, char*)) {
  size_t size = 0;
  get_size(unit, &size);
  std::string bytes(size, '\0');
  if (size != 0) get(unit, bytes.data());
  return bytes;
}

std::string compile(const Nvrtc& nvrtc, const std::string& source, const std::string& target, bool is_cubin) {
  Unit unit = nullptr;
  if (nvrtc.nvrtcCreateProgram(&unit, source.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0) {
    throw RunError("NVRTC could not start");
  }
  auto destroy = llvm::make_scope_exit([&] { nvrtc.nvrtcDestroyProgram(&unit); });
  const char* options[] = {target.c_str(), "--std=c++17"};
  if (nvrtc.nvrtcCompileProgram(unit, std::size(options), options) != 0) {
    std::string log = output(unit, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
    throw RunError(fmt::format("NVRTC could not compile the kernel:\n{}", log.c_str()));
  }
  return is_cubin ? output(unit, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
                  : output(unit, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
}

}  // namespace

std::string compile_for_device(const std::string& source, int architecture) {
  static const Nvrtc nvrtc = load_nvrtc();
  auto newer = std::upper_bound(nvrtc.architectures.begin(), nvrtc.architectures.end(), architecture);
  if (architecture < oldest_architecture || newer == nvrtc.architectures.begin()) {
    throw RunError(fmt::format("this GPU, of compute capability {}.{}, is too old for ombre with NVRTC {}.{}",
                               architecture / 10, architecture % 10, nvrtc.major, nvrtc.minor));
  }
  bool is_known = newer[-1] == architecture;
  std::string target = fmt::format("--gpu-architecture={}_{}", is_known ? "sm" : "compute", newer[-1]);
  std::string key = fmt::format("nvrtc {}.{} {}\n{}", nvrtc.major, nvrtc.minor, target, source);
  if (std::optional<std::string> cached = read_cache(key)) return *cached;
  std::string image = compile(nvrtc, source, target, is_known);
  write_cache(key, image);
  return image;
}

}  // namespace ombre::runtime::cuda
