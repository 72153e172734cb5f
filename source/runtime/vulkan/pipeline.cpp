#include "runtime/vulkan/pipeline.h"

#include <algorithm>
#include <cstring>

namespace ombre::runtime::vulkan {

Pipeline::Pipeline(const Device& device, const std::string& spirv, uint32_t binding_count) : device_(device.get()) {
  make_descriptor_set(binding_count);
  VkPipelineLayoutCreateInfo layout = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set_layout_->get()};
  layout_.emplace(device_, vk().CreatePipelineLayout, vk().DestroyPipelineLayout, layout, "make a pipeline's layout");

  std::vector<uint32_t> words(spirv.size() / sizeof(uint32_t));
  size_t bytes = words.size() * sizeof(uint32_t);
  std::memcpy(words.data(), spirv.data(), bytes);
  VkShaderModuleCreateInfo code = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = bytes, .pCode = words.data()};
  Owned<VkShaderModule> shader(device_, vk().CreateShaderModule, vk().DestroyShaderModule, code, "load a kernel");

  VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                .module = shader.get(),
                                                .pName = "main"},
                                      .layout = layout_->get()};
  auto create = [](VkDevice device, const auto* info, const VkAllocationCallbacks* allocator, VkPipeline* pipeline) {
    return vk().CreateComputePipelines(device, VK_NULL_HANDLE, 1, info, allocator, pipeline);
  };
  pipeline_.emplace(device_, create, vk().DestroyPipeline, info, "compile a kernel");
}

void Pipeline::make_descriptor_set(uint32_t binding_count) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t binding = 0; binding < binding_count; ++binding) {
    bindings.push_back({binding, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  VkDescriptorSetLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                            .bindingCount = binding_count,
                                            .pBindings = bindings.data()};
  set_layout_.emplace(device_, vk().CreateDescriptorSetLayout, vk().DestroyDescriptorSetLayout, layout,
                      "lay out bindings");

  VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, std::max(binding_count, 1u)};
  VkDescriptorPoolCreateInfo pool = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size};
  pool_.emplace(device_, vk().CreateDescriptorPool, vk().DestroyDescriptorPool, pool, "make a descriptor pool");

  VkDescriptorSetAllocateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                     .descriptorPool = pool_->get(),
                                     .descriptorSetCount = 1,
                                     .pSetLayouts = &set_layout_->get()};
  check(vk().AllocateDescriptorSets(device_, &set, &set_), "make a descriptor set");
}

void Pipeline::set_buffers(std::span<const VkDescriptorBufferInfo> buffers) {
  std::vector<VkWriteDescriptorSet> writes;
  for (const VkDescriptorBufferInfo& buffer : buffers) {
    writes.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                      .dstSet = set_,
                      .dstBinding = uint32_t(writes.size()),
                      .descriptorCount = 1,
                      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                      .pBufferInfo = &buffer});
  }
  vk().UpdateDescriptorSets(device_, writes.size(), writes.data(), 0, nullptr);
}

void Pipeline::bind(VkCommandBuffer commands) const {
  vk().CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_->get());
  vk().CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_->get(), 0, 1, &set_, 0, nullptr);
}

}  // namespace ombre::runtime::vulkan
