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

constexpr const char* adding_to_halves_source = R"(namespace ombre {
#ifndef OMBRE_EMULATED_DEVICE
__device__ unsigned short pack_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
__device__ float unpack_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
#endif
extern "C" __global__ void __launch_bounds__(256) ombre_add_to_halves(unsigned short* to, const float* from,
                                                                      unsigned long long count) {
  for (unsigned long long at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += gridDim.x * blockDim.x) {
    float sum = from[2 * at] + from[2 * at + 1];
    if (sum != 0) to[at] = pack_half(unpack_half(to[at]) + sum);
  }
}
}
)";

/// It stays loaded until the process ends, since a graph may launch it.
Function adding_kernel(const Device& device, const char* source, const char* name) {
  static std::mutex mutex;
  static auto* kernels = new std::map<std::pair<const Device*, const char*>, KernelVariants>;
  std::scoped_lock lock(mutex);
  auto entry = kernels->try_emplace({&device, source}, device, KernelSource{source, name, nullptr}).first;
  return entry->second.find({}, false);
}

void start_adding(Function kernel, Address to, Address from, size_t count, Stream stream) {
  unsigned long long length = count;
  void* parameters[] = {&to, &from, &length};
  unsigned blocks = std::min((count + adding_threads - 1) / adding_threads, most_adding_blocks);
  check(driver().cuLaunchKernel(kernel, blocks, 1, 1, adding_threads, 1, 1, 0, stream, parameters, nullptr),
        "start a kernel");
}

}  // namespace

void add_floats(const Device& device, Address to, Address from, size_t count, Stream stream) {
  if (count != 0) start_adding(adding_kernel(device, adding_source, "ombre_add_floats"), to, from, count, stream);
}

void add_pairs_to_halves(const Device& device, Address to, Address from, size_t count, Stream stream) {
  if (count == 0) return;
  start_adding(adding_kernel(device, adding_to_halves_source, "ombre_add_to_halves"), to, from, count / 2, stream);
}

}  // namespace ombre::runtime::cuda
