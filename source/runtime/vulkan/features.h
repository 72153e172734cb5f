#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/vulkan/api.h"

namespace ombre::runtime::vulkan {

/// What a device can do, of all that a kernel may need. Programs share a device, so it is made with all of these.
class Features {
 public:
  explicit Features(VkPhysicalDevice device);
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  /// Points `info` at the features and extensions to enable.
  void enable_in(VkDeviceCreateInfo& info) const;

  /// Vulkan's name for the first feature that a SPIR-V module needs and the device lacks.
  std::optional<std::string_view> first_missing_for(std::string_view spirv) const;

  bool has_buffer_addresses() const { return version_1_2_.bufferDeviceAddress; }
  bool has_float_atomics() const;
  bool has_double_atomics() const;
  /// Whether it can sum gradients across a wave.
  bool has_wave_sums() const;

 private:
  bool has_waves(VkSubgroupFeatureFlags operations) const { return (wave_operations_ & operations) == operations; }

  VkPhysicalDeviceFeatures2 core_ = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features version_1_1_ = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features version_1_2_ = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomics_ = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkSubgroupFeatureFlags wave_operations_ = 0;
  std::vector<const char*> extensions_;
};

}  // namespace ombre::runtime::vulkan
