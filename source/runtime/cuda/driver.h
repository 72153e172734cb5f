#pragma once

#include <cstddef>

namespace ombre::runtime::cuda {

// The part of the CUDA driver's interface that ombre calls, declared here so that building needs no toolkit.

using Result = int;
using Address = unsigned long long;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Stream = struct OpaqueStream*;
using Pool = struct OpaquePool*;

/// `CUmemPoolProps`, for ordinary memory of one device.
struct PoolProperties {
  int allocation_type = 1;
  int handle_types = 0;
  int location_type = 1;
  int ordinal = 0;
  void* rest[9] = {};
};

enum class Attribute : int {
  MaxThreadsPerBlock = 1,
  MaxBlockZ = 4,
  MaxGridX = 5,
  MaxGridY = 6,
  MaxGridZ = 7,
  MaxSharedMemoryPerBlock = 8,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
};

// clang-format off
#define OMBRE_CUDA_FUNCTIONS(X) \
  X(cuInit, unsigned flags) \
  X(cuDriverGetVersion, int* version) \
  X(cuGetErrorString, Result result, const char** text) \
  X(cuDeviceGetCount, int* count) \
  X(cuDeviceGet, int* device, int ordinal) \
  X(cuDeviceGetAttribute, int* value, Attribute attribute, int device) \
  X(cuDeviceTotalMem_v2, size_t* bytes, int device) \
  X(cuDevicePrimaryCtxRetain, Context* context, int device) \
  X(cuCtxPushCurrent_v2, Context context) \
  X(cuCtxPopCurrent_v2, Context* context) \
  X(cuCtxSynchronize, void) \
  X(cuModuleLoadData, Module* module, const void* image) \
  X(cuModuleUnload, Module module) \
  X(cuModuleGetFunction, Function* function, Module module, const char* name) \
  X(cuLaunchKernel, Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
    unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream stream, void** parameters, void** extra) \
  X(cuMemPoolCreate, Pool* pool, const PoolProperties* properties) \
  X(cuMemPoolSetAttribute, Pool pool, int attribute, void* value) \
  X(cuMemAllocFromPoolAsync, Address* address, size_t bytes, Pool pool, Stream stream) \
  X(cuMemFreeAsync, Address address, Stream stream) \
  X(cuMemcpyHtoDAsync_v2, Address to, const void* from, size_t bytes, Stream stream) \
  X(cuMemcpyDtoHAsync_v2, void* to, Address from, size_t bytes, Stream stream) \
  X(cuMemcpyDtoDAsync_v2, Address to, Address from, size_t bytes, Stream stream) \
  X(cuMemsetD8Async, Address to, unsigned char value, size_t bytes, Stream stream) \
  X(cuPointerGetAttribute, void* value, int attribute, Address address) \
  X(cuStreamIsCapturing, Stream stream, int* status) \
  X(cuStreamSynchronize, Stream stream)
// clang-format on

struct Driver {
#define OMBRE_DECLARE(name, ...) Result (*name)(__VA_ARGS__) = nullptr;
  OMBRE_CUDA_FUNCTIONS(OMBRE_DECLARE)
#undef OMBRE_DECLARE
};

/// Opens and starts the driver on first use. Throws a `RunError` that says what to install if it cannot.
const Driver& driver();

/// Throws a `RunError` that says that CUDA could not do `what`, unless `result` is a success.
void check(Result result, const char* what);

/// Whether the device reads this host memory directly. Needs a current context.
bool is_pinned(const void* memory);

/// Whether work on `stream` is being recorded in a graph, and not run. Needs a current context.
bool is_capturing(Stream stream);

/// One device and its primary context, which it shares with PyTorch and other libraries.
class Device {
 public:
  /// Opens it on first use, for as long as the process lasts.
  static const Device& find(int ordinal);

  int attribute(Attribute attribute) const;
  size_t memory_bytes() const;
  Context context() const { return context_; }
  /// For memory that lasts one launch.
  Pool pool() const { return pool_; }

 private:
  explicit Device(int ordinal);
  int device_ = 0;
  Context context_ = nullptr;
  Pool pool_ = nullptr;
};

/// Makes a device's context the thread's own, and puts the caller's back afterwards.
class CurrentContext {
 public:
  explicit CurrentContext(const Device& device);
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext();
};

}  // namespace ombre::runtime::cuda
