#include "runtime/vulkan/device.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "runtime/program.h"

namespace ombre::runtime::vulkan {
namespace {

constexpr VkDeviceSize smallest_buffer = 1 << 20;

std::string lowered(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

int preference(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return 3;
  return type == VK_PHYSICAL_DEVICE_TYPE_CPU ? 1 : 2;
}

VkPhysicalDevice choose(const std::string& name) {
  std::vector<VkPhysicalDevice> devices = enumerate<VkPhysicalDevice>(vk().EnumeratePhysicalDevices, vk().instance);
  bool is_number = !name.empty() && name.find_first_not_of("0123456789") == std::string::npos;
  VkPhysicalDevice best = VK_NULL_HANDLE;
  int best_preference = 0;
  std::string seen;
  for (size_t number = 0; number < devices.size(); ++number) {
    VkPhysicalDeviceProperties properties;
    vk().GetPhysicalDeviceProperties(devices[number], &properties);
    bool is_usable = properties.apiVersion >= VK_API_VERSION_1_2;
    seen +=
        fmt::format("\n  vulkan:{}  {}{}", number, properties.deviceName, is_usable ? "" : " (older than Vulkan 1.2)");
    bool is_named = is_number ? name == std::to_string(number)
                              : lowered(properties.deviceName).find(lowered(name)) != std::string::npos;
    if (!is_usable || !is_named || preference(properties.deviceType) <= best_preference) continue;
    best = devices[number];
    best_preference = preference(properties.deviceType);
  }
  if (best) return best;
  if (seen.empty()) throw RunError("there is no Vulkan device. Install your GPU's driver, or mesa-vulkan-drivers");
  throw RunError(
      fmt::format("there is no usable Vulkan device{}; found:{}", name.empty() ? "" : " named '" + name + "'", seen));
}

uint32_t compute_family(VkPhysicalDevice physical) {
  auto families = enumerate<VkQueueFamilyProperties>(vk().GetPhysicalDeviceQueueFamilyProperties, physical);
  auto found = llvm::find_if(families, [](const auto& family) { return family.queueFlags & VK_QUEUE_COMPUTE_BIT; });
  if (found == families.end()) throw RunError("this Vulkan device cannot run compute shaders");
  return found - families.begin();
}

VkBufferCreateInfo buffer_info(const Device& device, VkDeviceSize size, bool is_for_host) {
  VkBufferUsageFlags usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  if (!is_for_host) usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
  if (!is_for_host && device.features().has_buffer_addresses()) usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  return {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = usage};
}

}  // namespace

Buffer::Buffer(const Device& device, VkDeviceSize size, bool is_for_host)
    : size_(size),
      buffer_(device.get(), vk().CreateBuffer, vk().DestroyBuffer, buffer_info(device, size, is_for_host),
              "make a buffer") {
  VkMemoryRequirements needs;
  vk().GetBufferMemoryRequirements(device.get(), get(), &needs);
  bool has_address = !is_for_host && device.features().has_buffer_addresses();
  VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                     VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  constexpr VkMemoryPropertyFlags reachable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  uint32_t type = is_for_host ? device.memory_type(needs.memoryTypeBits, reachable, VK_MEMORY_PROPERTY_HOST_CACHED_BIT)
                              : device.memory_type(needs.memoryTypeBits, 0, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, has_address ? &flags : nullptr, needs.size,
                               type};
  memory_.emplace(device.get(), vk().AllocateMemory, vk().FreeMemory, info, "allocate memory");
  check(vk().BindBufferMemory(device.get(), get(), memory_->get(), 0), "bind memory");
  if (is_for_host) check(vk().MapMemory(device.get(), memory_->get(), 0, VK_WHOLE_SIZE, 0, &mapped_), "map memory");
  VkBufferDeviceAddressInfo question = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, get()};
  if (has_address) address_ = vk().GetBufferDeviceAddress(device.get(), &question);
}

Device& Device::find(const std::string& name) {
  static std::mutex mutex;
  // Never destroyed: by the time the process exits, the driver may be gone.
  static auto& devices = *new std::map<VkPhysicalDevice, Device*>;
  std::scoped_lock lock(mutex);
  VkPhysicalDevice physical = choose(name);
  Device*& device = devices[physical];
  if (!device) device = new Device(physical);
  return *device;
}

Device::Device(VkPhysicalDevice physical) : features_(physical) {
  VkPhysicalDeviceMaintenance3Properties allocation = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &allocation};
  vk().GetPhysicalDeviceProperties2(physical, &properties);
  properties_ = properties.properties;
  most_bytes_ = allocation.maxMemoryAllocationSize;
  vk().GetPhysicalDeviceMemoryProperties(physical, &memory_);

  uint32_t family = compute_family(physical);
  float priority = 1;
  VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueFamilyIndex = family,
                                   .queueCount = 1,
                                   .pQueuePriorities = &priority};
  VkDeviceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
  features_.enable_in(info);
  check(vk().CreateDevice(physical, &info, nullptr, &device_), "open the device");
  vk().GetDeviceQueue(device_, family, 0, &queue_);

  VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family};
  check(vk().CreateCommandPool(device_, &pool, nullptr, &pool_), "make a command pool");
  VkCommandBufferAllocateInfo commands = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_, .commandBufferCount = 1};
  check(vk().AllocateCommandBuffers(device_, &commands, &commands_), "make a command buffer");
}

uint32_t Device::memory_type(uint32_t allowed, VkMemoryPropertyFlags needed, VkMemoryPropertyFlags preferred) const {
  for (VkMemoryPropertyFlags wanted : {needed | preferred, needed}) {
    for (uint32_t type = 0; type < memory_.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) && (memory_.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
    }
  }
  throw RunError("this Vulkan device has no memory that suits a buffer");
}

Buffer& Device::buffer(VkDeviceSize size, bool is_for_host) {
  if (size > most_bytes_) {
    throw RunError(fmt::format("the call needs {} MiB, and {} allocates at most {} MiB at once", size >> 20,
                               properties_.deviceName, most_bytes_ >> 20));
  }
  std::optional<Buffer>& kept = buffers_[is_for_host];
  if (!kept || kept->size() < size) kept.emplace(*this, std::max(size, smallest_buffer), is_for_host);
  return *kept;
}

void Device::submit(llvm::function_ref<void(VkCommandBuffer)> record) {
  check(vk().ResetCommandPool(device_, pool_, 0), "reuse a command buffer");
  VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                    .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(vk().BeginCommandBuffer(commands_, &begin), "record commands");
  record(commands_);
  check(vk().EndCommandBuffer(commands_), "record commands");
  VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands_};
  check(vk().QueueSubmit(queue_, 1, &work, VK_NULL_HANDLE), "start a kernel");
  check(vk().QueueWaitIdle(queue_), "finish a kernel");
}

}  // namespace ombre::runtime::vulkan
