#include "runtime/vulkan/api.h"

#include <fmt/core.h>

#include "runtime/gpu/shared_library.h"
#include "runtime/program.h"

namespace ombre::runtime::vulkan {
namespace {

Api load() {
  SharedLibrary loader("OMBRE_VULKAN_LOADER", {"libvulkan.so.1", "libvulkan.so"},
                       "The 'vulkan' device needs the Vulkan loader: install libvulkan1");
  PFN_vkGetInstanceProcAddr find = nullptr;
  loader.find("vkGetInstanceProcAddr", find);
  VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "ombre", .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  Api api;
  check(reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"))(&info, nullptr, &api.instance),
        "start");
#define OMBRE_FIND(name)                                                     \
  api.name = reinterpret_cast<PFN_vk##name>(find(api.instance, "vk" #name)); \
  if (!api.name) throw RunError("the Vulkan loader is too old for ombre: it lacks vk" #name);
  OMBRE_VULKAN_FUNCTIONS(OMBRE_FIND)
#undef OMBRE_FIND
  return api;
}

std::string describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
    case VK_ERROR_DEVICE_LOST: return "the device was lost, perhaps because a kernel ran for too long";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "there is no driver. Install your GPU's, or mesa-vulkan-drivers";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a layer that the environment names is not installed";
    default: return fmt::format("error {}", static_cast<int>(result));
  }
}

}  // namespace

const Api& vk() {
  static const Api api = load();
  return api;
}

void check(VkResult result, const char* what) {
  if (result < 0) throw RunError(fmt::format("Vulkan could not {}: {}", what, describe(result)));
}

}  // namespace ombre::runtime::vulkan
