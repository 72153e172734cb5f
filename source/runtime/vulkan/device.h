#pragma once

#include <llvm/ADT/STLExtras.h>

#include <mutex>
#include <optional>
#include <string>

#include "runtime/vulkan/features.h"

namespace ombre::runtime::vulkan {

/// Owns one object of a device.
template <typename Handle>
class Owned {
 public:
  using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  template <typename Info, typename Create>
  Owned(VkDevice device, Create create, Destroy destroy, const Info& info, const char* what)
      : device_(device), destroy_(destroy) {
    check(create(device, &info, nullptr, &handle_), what);
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { destroy_(device_, handle_, nullptr); }

  const Handle& get() const { return handle_; }

 private:
  VkDevice device_;
  Destroy destroy_;
  Handle handle_ = VK_NULL_HANDLE;
};

class Device;

/// A buffer with memory of its own: on the device, or where the host can reach it.
class Buffer {
 public:
  Buffer(const Device& device, VkDeviceSize size, bool is_for_host);

  VkBuffer get() const { return buffer_.get(); }
  VkDeviceSize size() const { return size_; }
  std::byte* mapped() const { return static_cast<std::byte*>(mapped_); }
  VkDeviceAddress address() const { return address_; }

 private:
  VkDeviceSize size_;
  Owned<VkBuffer> buffer_;
  std::optional<Owned<VkDeviceMemory>> memory_;
  void* mapped_ = nullptr;
  VkDeviceAddress address_ = 0;
};

/// A logical device with one compute queue. Each is made once, and lasts as long as the process.
class Device {
 public:
  /// See `make_vulkan_program` for the name.
  static Device& find(const std::string& name);

  VkDevice get() const { return device_; }
  const VkPhysicalDeviceProperties& properties() const { return properties_; }
  const Features& features() const { return features_; }
  /// The size of the largest buffer.
  VkDeviceSize most_bytes() const { return most_bytes_; }
  /// The type among `allowed` that has all of `needed`, and `preferred` if one does.
  uint32_t memory_type(uint32_t allowed, VkMemoryPropertyFlags needed, VkMemoryPropertyFlags preferred) const;

  /// Runs take turns, and hold this while they use what follows.
  std::mutex& mutex() { return mutex_; }
  /// A buffer of at least `size` bytes, which later runs reuse.
  Buffer& buffer(VkDeviceSize size, bool is_for_host);
  /// Runs the commands that `record` gives, and waits for them.
  void submit(llvm::function_ref<void(VkCommandBuffer)> record);

 private:
  explicit Device(VkPhysicalDevice physical);

  VkPhysicalDeviceProperties properties_;
  VkPhysicalDeviceMemoryProperties memory_;
  VkDeviceSize most_bytes_;
  Features features_;
  VkDevice device_ = VK_NULL_HANDLE;
  VkQueue queue_ = VK_NULL_HANDLE;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  std::mutex mutex_;
  std::optional<Buffer> buffers_[2];
};

}  // namespace ombre::runtime::vulkan
