#include "runtime/cuda/driver.h"

#include <fmt/core.h>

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

Device::Device(int ordinal) {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count its devices");
  if (ordinal < 0 || ordinal >= count) {
    throw RunError(fmt::format("there is no device cuda:{}; this machine has {}", ordinal, count));
  }
  check(driver().cuDeviceGet(&device_, ordinal), "find the device");
  // Never released: making the context again would take a second.
  check(driver().cuDevicePrimaryCtxRetain(&context_, device_), "open the device");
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
