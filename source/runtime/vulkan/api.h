#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <vector>

namespace ombre::runtime::vulkan {

// clang-format off
#define OMBRE_VULKAN_FUNCTIONS(X) \
  X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties) X(GetPhysicalDeviceProperties) \
  X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties) \
  X(GetPhysicalDeviceQueueFamilyProperties) X(CreateDevice) X(GetDeviceQueue) X(QueueSubmit) X(QueueWaitIdle) \
  X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(GetBufferDeviceAddress) X(AllocateMemory) \
  X(FreeMemory) X(BindBufferMemory) X(MapMemory) X(CreateShaderModule) X(DestroyShaderModule) \
  X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) X(CreateDescriptorPool) X(DestroyDescriptorPool) \
  X(AllocateDescriptorSets) X(UpdateDescriptorSets) X(CreatePipelineLayout) X(DestroyPipelineLayout) \
  X(CreateComputePipelines) X(DestroyPipeline) X(CreateCommandPool) X(ResetCommandPool) X(AllocateCommandBuffers) \
  X(BeginCommandBuffer) X(EndCommandBuffer) X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdDispatch) \
  X(CmdCopyBuffer) X(CmdUpdateBuffer) X(CmdPipelineBarrier)
// clang-format on

/// The process's Vulkan instance, and the functions that ombre calls.
struct Api {
  VkInstance instance = VK_NULL_HANDLE;
#define OMBRE_DECLARE(name) PFN_vk##name name = nullptr;
  OMBRE_VULKAN_FUNCTIONS(OMBRE_DECLARE)
#undef OMBRE_DECLARE
};

/// Opens the system's loader on first use. Throws a `RunError` that says what to install if it cannot.
const Api& vk();

/// Throws a `RunError` that says that Vulkan could not do `what`, unless `result` is a success.
void check(VkResult result, const char* what);

/// Calls a function that first gives a count and then fills an array.
template <typename T, typename Function, typename... Arguments>
std::vector<T> enumerate(Function function, Arguments... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<T> items(count);
  function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

}  // namespace ombre::runtime::vulkan
