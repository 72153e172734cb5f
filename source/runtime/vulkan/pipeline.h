#pragma once

#include <span>

#include "runtime/vulkan/device.h"

namespace ombre::runtime::vulkan {

/// A compute shader whose entry point is "main", with storage buffers at the first bindings of set zero.
class Pipeline {
 public:
  Pipeline(const Device& device, const std::string& spirv, uint32_t binding_count);

  /// Sets a buffer for each binding. No commands that use the pipeline may be running.
  void set_buffers(std::span<const VkDescriptorBufferInfo> buffers);
  void bind(VkCommandBuffer commands) const;

 private:
  void make_descriptor_set(uint32_t binding_count);

  VkDevice device_;
  std::optional<Owned<VkDescriptorSetLayout>> set_layout_;
  std::optional<Owned<VkDescriptorPool>> pool_;
  std::optional<Owned<VkPipelineLayout>> layout_;
  std::optional<Owned<VkPipeline>> pipeline_;
  VkDescriptorSet set_ = VK_NULL_HANDLE;
};

}  // namespace ombre::runtime::vulkan
