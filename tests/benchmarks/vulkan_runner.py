"""Runs any compiler's SPIR-V compute shader, with no part of ombre's runtime, so that two compilers meet one driver."""

import time
from collections.abc import Sequence

import numpy as np
import vulkan as vk

HOST_MEMORY = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT


class Device:
    """The first device, with float atomics. What is made on it lasts as long as the process."""

    def __init__(self) -> None:
        application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 2, 0))
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
        physical = vk.vkEnumeratePhysicalDevices(instance)[0]
        self.name = vk.vkGetPhysicalDeviceProperties(physical).deviceName
        memory = vk.vkGetPhysicalDeviceMemoryProperties(physical)
        flags = [memory.memoryTypes[index].propertyFlags for index in range(memory.memoryTypeCount)]
        self._memory_type = next(index for index, each in enumerate(flags) if each & HOST_MEMORY == HOST_MEMORY)
        atomics = vk.VkPhysicalDeviceShaderAtomicFloatFeaturesEXT(shaderBufferFloat32AtomicAdd=True)
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
        wishes = vk.VkDeviceCreateInfo(
            pNext=atomics, pQueueCreateInfos=[queue], ppEnabledExtensionNames=["VK_EXT_shader_atomic_float"]
        )
        self.handle = vk.vkCreateDevice(physical, wishes, None)
        self.queue = vk.vkGetDeviceQueue(self.handle, 0, 0)

    def upload(self, array: np.ndarray) -> tuple[object, np.ndarray]:
        """A buffer that holds a copy of `array`, and that copy."""
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
        buffer = vk.vkCreateBuffer(self.handle, vk.VkBufferCreateInfo(size=max(array.nbytes, 16), usage=usage), None)
        size = vk.vkGetBufferMemoryRequirements(self.handle, buffer).size
        wishes = vk.VkMemoryAllocateInfo(allocationSize=size, memoryTypeIndex=self._memory_type)
        memory = vk.vkAllocateMemory(self.handle, wishes, None)
        vk.vkBindBufferMemory(self.handle, buffer, memory, 0)
        copy = np.frombuffer(vk.vkMapMemory(self.handle, memory, 0, size, 0), array.dtype, array.size)
        copy[:] = array.ravel()
        return buffer, copy


class Dispatch:
    """A shader with its arrays bound in order: the first as a uniform buffer, and the rest as storage buffers."""

    def __init__(self, device: Device, spirv: bytes, arrays: Sequence[np.ndarray], groups: int) -> None:
        self._device = device.handle
        self._queue = device.queue
        buffers, copies = zip(*map(device.upload, arrays), strict=True)
        #: The device's memory.
        self.arrays = list(copies)
        set_layout, bound = self._bind(buffers)
        layout = vk.vkCreatePipelineLayout(self._device, vk.VkPipelineLayoutCreateInfo(pSetLayouts=[set_layout]), None)
        self._commands = self._record(self._pipeline(spirv, layout), layout, bound, groups)

    def run(self) -> float:
        """Returns the seconds that it took."""
        work = vk.VkSubmitInfo(pCommandBuffers=[self._commands])
        start = time.perf_counter()
        vk.vkQueueSubmit(self._queue, 1, work, vk.VK_NULL_HANDLE)
        vk.vkQueueWaitIdle(self._queue)
        return time.perf_counter() - start

    def _bind(self, buffers: Sequence[object]) -> tuple[object, object]:
        kinds = [vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER] + [vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER] * (len(buffers) - 1)
        slots = [
            vk.VkDescriptorSetLayoutBinding(at, kind, 1, vk.VK_SHADER_STAGE_COMPUTE_BIT)
            for at, kind in enumerate(kinds)
        ]
        layout = vk.vkCreateDescriptorSetLayout(self._device, vk.VkDescriptorSetLayoutCreateInfo(pBindings=slots), None)
        sizes = [vk.VkDescriptorPoolSize(kind, 1) for kind in kinds]
        pool = vk.vkCreateDescriptorPool(self._device, vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes), None)
        wishes = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
        bound = vk.vkAllocateDescriptorSets(self._device, wishes)[0]
        for at, (kind, buffer) in enumerate(zip(kinds, buffers, strict=True)):
            whole = [vk.VkDescriptorBufferInfo(buffer, 0, 2**64 - 1)]
            write = vk.VkWriteDescriptorSet(
                dstSet=bound, dstBinding=at, descriptorCount=1, descriptorType=kind, pBufferInfo=whole
            )
            vk.vkUpdateDescriptorSets(self._device, 1, [write], 0, None)
        return layout, bound

    def _pipeline(self, spirv: bytes, layout: object) -> object:
        shader = vk.vkCreateShaderModule(
            self._device, vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv), None
        )
        stage = vk.VkPipelineShaderStageCreateInfo(stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=shader, pName="main")
        wishes = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        return vk.vkCreateComputePipelines(self._device, vk.VK_NULL_HANDLE, 1, [wishes], None)[0]

    def _record(self, pipeline: object, layout: object, bound: object, groups: int) -> object:
        pool = vk.vkCreateCommandPool(self._device, vk.VkCommandPoolCreateInfo(queueFamilyIndex=0), None)
        wishes = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self._device, wishes)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        vk.vkCmdBindPipeline(commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline)
        vk.vkCmdBindDescriptorSets(commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, [bound], 0, None)
        vk.vkCmdDispatch(commands, groups, 1, 1)
        vk.vkEndCommandBuffer(commands)
        return commands
