#include "runtime/vulkan/features.h"

#include <cstring>
#include <spirv/unified1/spirv.hpp11>

namespace ombre::runtime::vulkan {
namespace {

/// A module's capabilities are its first instructions, of two words each.
std::vector<spv::Capability> capabilities_of(std::string_view spirv) {
  constexpr size_t header_bytes = 20;
  std::vector<spv::Capability> capabilities;
  uint32_t words[2];
  for (size_t at = header_bytes; at + sizeof(words) <= spirv.size(); at += sizeof(words)) {
    std::memcpy(words, spirv.data() + at, sizeof(words));
    if (spv::Op(words[0] & spv::OpCodeMask) != spv::Op::OpCapability) break;
    capabilities.push_back(spv::Capability(words[1]));
  }
  return capabilities;
}

}  // namespace

Features::Features(VkPhysicalDevice device) {
  core_.pNext = &version_1_1_;
  version_1_1_.pNext = &version_1_2_;
  for (const auto& extension :
       enumerate<VkExtensionProperties>(vk().EnumerateDeviceExtensionProperties, device, nullptr)) {
    if (std::string_view(extension.extensionName) != VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME) continue;
    extensions_.push_back(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME);
    version_1_2_.pNext = &atomics_;
  }
  vk().GetPhysicalDeviceFeatures2(device, &core_);

  // Some features cost time when they are on, robust buffer access above all, so only these are kept.
  core_.features = {.shaderFloat64 = core_.features.shaderFloat64,
                    .shaderInt64 = core_.features.shaderInt64,
                    .shaderInt16 = core_.features.shaderInt16};
  version_1_1_ = {.sType = version_1_1_.sType,
                  .pNext = version_1_1_.pNext,
                  .storageBuffer16BitAccess = version_1_1_.storageBuffer16BitAccess,
                  .uniformAndStorageBuffer16BitAccess = version_1_1_.uniformAndStorageBuffer16BitAccess};
  version_1_2_ = {.sType = version_1_2_.sType,
                  .pNext = version_1_2_.pNext,
                  .storageBuffer8BitAccess = version_1_2_.storageBuffer8BitAccess,
                  .shaderBufferInt64Atomics = version_1_2_.shaderBufferInt64Atomics,
                  .shaderSharedInt64Atomics = version_1_2_.shaderSharedInt64Atomics,
                  .shaderFloat16 = version_1_2_.shaderFloat16,
                  .shaderInt8 = version_1_2_.shaderInt8,
                  .shaderSubgroupExtendedTypes = version_1_2_.shaderSubgroupExtendedTypes,
                  .bufferDeviceAddress = version_1_2_.bufferDeviceAddress};

  VkPhysicalDeviceSubgroupProperties waves = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &waves};
  vk().GetPhysicalDeviceProperties2(device, &properties);
  if (waves.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) wave_operations_ = waves.supportedOperations;
}

void Features::enable_in(VkDeviceCreateInfo& info) const {
  info.pNext = &core_;
  info.enabledExtensionCount = extensions_.size();
  info.ppEnabledExtensionNames = extensions_.data();
}

bool Features::has_float_atomics() const {
  return atomics_.shaderBufferFloat32Atomics && atomics_.shaderBufferFloat32AtomicAdd &&
         atomics_.shaderSharedFloat32Atomics && atomics_.shaderSharedFloat32AtomicAdd;
}

bool Features::has_double_atomics() const {
  return atomics_.shaderBufferFloat64Atomics && atomics_.shaderBufferFloat64AtomicAdd &&
         atomics_.shaderSharedFloat64Atomics && atomics_.shaderSharedFloat64AtomicAdd;
}

bool Features::has_wave_sums() const {
  return has_waves(VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT | VK_SUBGROUP_FEATURE_ARITHMETIC_BIT);
}

std::optional<std::string_view> Features::first_missing_for(std::string_view spirv) const {
  struct Need {
    spv::Capability capability;
    std::string_view feature;
    VkBool32 is_met;
  };
  using enum spv::Capability;
  const Need needs[] = {
      {Float64, "shaderFloat64", core_.features.shaderFloat64},
      {Int64, "shaderInt64", core_.features.shaderInt64},
      {Int16, "shaderInt16", core_.features.shaderInt16},
      {Float16, "shaderFloat16", version_1_2_.shaderFloat16},
      {Int8, "shaderInt8", version_1_2_.shaderInt8},
      {Int64Atomics, "shaderBufferInt64Atomics", version_1_2_.shaderBufferInt64Atomics},
      {StorageBuffer16BitAccess, "storageBuffer16BitAccess", version_1_1_.storageBuffer16BitAccess},
      {StorageBuffer8BitAccess, "storageBuffer8BitAccess", version_1_2_.storageBuffer8BitAccess},
      {GroupNonUniformVote, "VK_SUBGROUP_FEATURE_VOTE_BIT", has_waves(VK_SUBGROUP_FEATURE_VOTE_BIT)},
      {GroupNonUniformArithmetic, "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT", has_waves(VK_SUBGROUP_FEATURE_ARITHMETIC_BIT)},
      {GroupNonUniformBallot, "VK_SUBGROUP_FEATURE_BALLOT_BIT", has_waves(VK_SUBGROUP_FEATURE_BALLOT_BIT)},
      {GroupNonUniformShuffle, "VK_SUBGROUP_FEATURE_SHUFFLE_BIT", has_waves(VK_SUBGROUP_FEATURE_SHUFFLE_BIT)},
  };
  for (spv::Capability capability : capabilities_of(spirv)) {
    for (const Need& need : needs) {
      if (need.capability == capability && !need.is_met) return need.feature;
    }
  }
  return std::nullopt;
}

}  // namespace ombre::runtime::vulkan
