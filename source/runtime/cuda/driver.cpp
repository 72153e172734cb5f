#include "runtime/cuda/driver.h"

#include <fmt/core.h>

#include <cstdint>
#include <map>
#include <mutex>

#include "runtime/gpu/shared_library.h"
#include "runtime/program.h"

namespace ombre::runtime::cuda {
namespace {

void check_with(const Driver& driver, Result result, const char* what) {
  if (result == 0) return;
  const char* text = nullptr;
  driver.cuGetErrorString(result, &text);
  throw RunError(fmt::format("CUDA could not {}: {} (error {})", what, text ? text : "no reason given", result));
}

Driver load() {
  SharedLibrary library("OMBRE_CUDA_DRIVER", {"libcuda.so.1"}, "The 'cuda' device needs NVIDIA's driver: install it");
  Driver driver;
#define OMBRE_FIND(name, ...) library.find(#name, driver.name);
  OMBRE_CUDA_FUNCTIONS(OMBRE_FIND)
#undef OMBRE_FIND
  check_with(driver, driver.cuInit(0), "start");
  return driver;
}

/// The device's default pool frees all that it holds at each wait, and mapping that again costs more than most kernels.
Pool make_pool(int ordinal) {
  constexpr int release_threshold_attribute = 4;
  uint64_t kept_bytes = 256 << 20;
  PoolProperties properties = {.ordinal = ordinal};
  Pool pool = nullptr;
  check(driver().cuMemPoolCreate(&pool, &properties), "make a memory pool");
  check(driver().cuMemPoolSetAttribute(pool, release_threshold_attribute, &kept_bytes), "make a memory pool");
  return pool;
}

}  // namespace

const Driver& driver() {
  static const Driver loaded = load();
  return loaded;
}

void check(Result result, const char* what) { check_with(driver(), result, what); }

bool is_pinned(const void* memory) {
  constexpr int memory_type_attribute = 2;
  unsigned type = 0;
  // It fails for memory that the driver does not know.
  return driver().cuPointerGetAttribute(&type, memory_type_attribute, reinterpret_cast<Address>(memory)) == 0;
}

bool is_capturing(Stream stream) {
  int status = 0;
  check(driver().cuStreamIsCapturing(stream, &status), "use the stream");
  return status != 0;
}

const Device& Device::find(int ordinal) {
  static std::mutex mutex;
  static auto& devices = *new std::map<int, Device>;  // Programs may outlive the statics.
  std::scoped_lock lock(mutex);
  auto found = devices.find(ordinal);
  return found != devices.end() ? found->second : devices.emplace(ordinal, Device(ordinal)).first->second;
}

Device::Device(int ordinal) {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count its devices");
  if (ordinal < 0 || ordinal >= count) {
    throw RunError(fmt::format("there is no device cuda:{}; this machine has {}", ordinal, count));
  }
  check(driver().cuDeviceGet(&device_, ordinal), "find the device");

  check(driver().cuDevicePrimaryCtxRetain(&context_, device_), "open the device");
  CurrentContext current(*this);
  pool_ = make_pool(ordinal);
}

int Device::attribute(Attribute attribute) const {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, attribute, device_), "describe the device");
  return value;
}

size_t Device::memory_bytes() const {
  size_t bytes = 0;
  check(driver().cuDeviceTotalMem_v2(&bytes, device_), "describe the device");
  return bytes;
}

CurrentContext::CurrentContext(const Device& device) {
  check(driver().cuCtxPushCurrent_v2(device.context()), "use the device");
}

CurrentContext::~CurrentContext() {
  Context ours = nullptr;
  driver().cuCtxPopCurrent_v2(&ours);
}

}  // namespace ombre::runtime::cuda
