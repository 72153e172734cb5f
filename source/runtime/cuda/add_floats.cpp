#include "runtime/cuda/add_floats.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "runtime/cuda/kernel_variants.h"

namespace ombre::runtime::cuda {
namespace {

constexpr unsigned adding_threads = 256;
constexpr size_t most_adding_blocks = 4096;

constexpr const char* adding_source = R"(namespace ombre {
extern "C" __global__ void __launch_bounds__(256) ombre_add_floats(float* to, const float* from,
                                                                   unsigned long long count) {
  for (unsigned long long at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += gridDim.x * blockDim.x) {
    if (from[at] != 0) to[at] += from[at];
  }
}
}
)";

/// It stays loaded until the process ends, since a graph may launch it.
Function adding_kernel(const Device& device) {
  static std::mutex mutex;
  static auto* kernels = new std::map<const Device*, KernelVariants>;
  std::scoped_lock lock(mutex);
  auto entry = kernels->try_emplace(&device, device, KernelSource{adding_source, "ombre_add_floats", nullptr}).first;
  return entry->second.find({}, false);
}

}  // namespace

void add_floats(const Device& device, Address to, Address from, size_t count, Stream stream) {
  if (count == 0) return;
  unsigned long long length = count;
  void* parameters[] = {&to, &from, &length};
  unsigned blocks = std::min((count + adding_threads - 1) / adding_threads, most_adding_blocks);
  check(driver().cuLaunchKernel(adding_kernel(device), blocks, 1, 1, adding_threads, 1, 1, 0, stream, parameters,
                                nullptr),
        "start a kernel");
}

}  // namespace ombre::runtime::cuda
