#include "runtime/vulkan/vulkan_program.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstring>

#include "base/half.h"
#include "runtime/environment.h"

#include "runtime/gpu/launch.h"
#include "runtime/vulkan/pipeline.h"
#include "targets/hlsl/emit_hlsl.h"
#include "targets/spirv/emit_spirv.h"

namespace ombre::runtime {
namespace {

using namespace hosted;
using namespace vulkan;

/// Suits every device's `minStorageBufferOffsetAlignment`.
constexpr VkDeviceSize alignment = 256;

/// Where a launch's memory lies in the device's buffer. The host's buffer mirrors the first `staged_bytes`.
struct Arena {
  explicit Arena(const std::vector<Transfer>& transfers) : offsets(transfers.size()) {
    table_bytes = bytes = staged_bytes = padded(transfers.size() * sizeof(VkDeviceAddress));
    // What needs more room than the host fills goes last, so that the host needs no room for it.
    for (bool is_larger : {false, true}) {
      for (size_t index = 0; index < transfers.size(); ++index) {
        const Transfer& transfer = transfers[index];
        if ((transfer.capacity > transfer.bytes) != is_larger) continue;
        offsets[index] = bytes;
        staged_bytes = bytes + padded(transfer.bytes);
        bytes += padded(transfer.capacity);
      }
    }
  }

  static VkDeviceSize padded(size_t size) { return ir::round_up(std::max<size_t>(size, 1), alignment); }

  std::vector<VkDeviceSize> offsets;
  /// The table of buffer addresses comes first.
  VkDeviceSize table_bytes;
  VkDeviceSize staged_bytes;
  VkDeviceSize bytes;
};

/// Makes all that came before visible to all that follows, the host included.
void wait_for_all(VkCommandBuffer commands) {
  VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                             VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
  vk().CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                          VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, nullptr,
                          0, nullptr);
}

/// Whatever in `sums` is not a float is zero in `aside`.
void add_sums_aside(const Transfer& sums, const void* aside) {
  for (size_t at = 0; at < sums.bytes / sizeof(float); ++at) {
    if (float part = static_cast<const float*>(aside)[at]; part != 0) static_cast<float*>(sums.data)[at] += part;
  }
}

void add_pairs_to_halves(const Transfer& sums, const void* aside) {
  const auto* pairs = static_cast<const float*>(aside);
  auto* halves = static_cast<uint16_t*>(sums.data);
  for (size_t at = 0; at < sums.bytes / sizeof(uint16_t); ++at) {
    float sum = pairs[2 * at] + pairs[2 * at + 1];
    if (sum != 0) halves[at] = double_to_half(half_to_double(halves[at]) + sum);
  }
}

class VulkanProgram : public Program {
 public:
  VulkanProgram(Device& device, HostedInterface interface, const std::string& spirv, bool uses_addresses)
      : device_(device),
        interface_(std::move(interface)),
        uses_addresses_(uses_addresses),
        pipeline_(device, spirv, uses_addresses ? 1 : interface_.resources.size()) {}

  void run(std::span<const Argument> arguments, Groups groups) override {
    Launch launch(interface_, arguments, groups, scratch_size_);
    const uint32_t* most = limits().maxComputeWorkGroupCount;
    std::vector<Tile> tiles = launch.tiles({most[0], most[1], most[2]});
    if (tiles.empty()) return;
    std::scoped_lock lock(device_.mutex());
    do {
      execute(launch, tiles);
      take_back(launch, false);
    } while (launch.must_retry(uses_addresses_ ? device_.most_bytes() / 2 : limits().maxStorageBufferRange));
    launch.finish();
    take_back(launch, true);
  }

 private:
  const VkPhysicalDeviceLimits& limits() const { return device_.properties().limits; }

  void execute(const Launch& launch, const std::vector<Tile>& tiles) {
    const std::vector<Transfer>& transfers = launch.transfers();
    Arena arena(transfers);
    Buffer& memory = device_.buffer(arena.bytes, false);
    Buffer& staging = device_.buffer(arena.staged_bytes, true);
    std::vector<VkBufferCopy> results;
    for (size_t index = 0; index < transfers.size(); ++index) {
      const Transfer& transfer = transfers[index];
      VkDeviceSize offset = arena.offsets[index];
      VkDeviceAddress address = memory.address() + offset;
      std::memcpy(staging.mapped() + index * sizeof(address), &address, sizeof(address));
      if (transfer.bytes == 0) continue;
      if (transfer.is_added_to) {
        std::memset(staging.mapped() + offset, 0, transfer.bytes);
      } else {
        std::memcpy(staging.mapped() + offset, transfer.data, transfer.bytes);
      }
      if (transfer.is_written) results.push_back({offset, offset, transfer.bytes});
    }
    set_buffers(memory, arena, transfers);

    device_.submit([&](VkCommandBuffer commands) {
      VkBufferCopy all = {0, 0, arena.staged_bytes};
      vk().CmdCopyBuffer(commands, staging.get(), memory.get(), 1, &all);
      wait_for_all(commands);
      pipeline_.bind(commands);
      for (const Tile& tile : tiles) {
        if (auto place = launch.first_group_place(); place && tile.first != Groups{}) {
          vk().CmdUpdateBuffer(commands, memory.get(), arena.offsets[place->resource] + place->offset,
                               sizeof(tile.first), tile.first.data());
          wait_for_all(commands);
        }
        vk().CmdDispatch(commands, tile.size[0], tile.size[1], tile.size[2]);
        wait_for_all(commands);
      }
      if (!results.empty()) vk().CmdCopyBuffer(commands, memory.get(), staging.get(), results.size(), results.data());
      wait_for_all(commands);
    });
  }

  void set_buffers(const Buffer& memory, const Arena& arena, const std::vector<Transfer>& transfers) {
    std::vector<VkDescriptorBufferInfo> buffers;
    if (uses_addresses_) buffers.push_back({memory.get(), 0, arena.table_bytes});
    for (size_t index = 0; !uses_addresses_ && index < transfers.size(); ++index) {
      VkDeviceSize range = Arena::padded(transfers[index].capacity);
      if (range > limits().maxStorageBufferRange) {
        throw RunError(fmt::format("'{}' has {} MiB, and a buffer of {} has at most {} MiB",
                                   interface_.resources[index].members.front().name, range >> 20,
                                   device_.properties().deviceName, limits().maxStorageBufferRange >> 20));
      }
      buffers.push_back({memory.get(), arena.offsets[index], range});
    }
    pipeline_.set_buffers(buffers);
  }

  /// Copies either the arguments that the kernel wrote, or its reports.
  void take_back(const Launch& launch, bool wants_arguments) {
    Arena arena(launch.transfers());
    const Buffer& staging = device_.buffer(arena.staged_bytes, true);
    for (auto [transfer, offset] : llvm::zip(launch.transfers(), arena.offsets)) {
      if (transfer.is_added_to && wants_arguments) {
        auto add = transfer.is_for_halves ? add_pairs_to_halves : add_sums_aside;
        add(launch.transfers()[*transfer.is_added_to], staging.mapped() + offset);
      }
      if (!transfer.is_taken_back() || transfer.argument.has_value() != wants_arguments) continue;
      std::memcpy(transfer.data, staging.mapped() + offset, transfer.bytes);
    }
  }

  Device& device_;
  HostedInterface interface_;
  ScratchSize scratch_size_;
  bool uses_addresses_;
  Pipeline pipeline_;
};

/// Names a program that reads HLSL and writes SPIR-V. If it is set, the device runs the HLSL target's output, which is
/// how that target is tested.
constexpr const char* hlsl_compiler_variable = "OMBRE_VULKAN_HLSL_COMPILER";

std::string compile_hlsl(const std::string& hlsl) {
  std::unique_ptr<FILE, int (*)(FILE*)> input(std::tmpfile(), std::fclose);
  bool is_ready = input && std::fputs(hlsl.c_str(), input.get()) >= 0 && std::fflush(input.get()) == 0;
  // The shell expands the variable itself, so that no path is part of the command.
  FILE* compiler =
      is_ready ? popen(fmt::format("\"${}\" < /dev/fd/{}", hlsl_compiler_variable, fileno(input.get())).c_str(), "r")
               : nullptr;
  std::string spirv;
  for (int byte; compiler && (byte = std::fgetc(compiler)) != EOF;) spirv += static_cast<char>(byte);
  if (!compiler || pclose(compiler) != 0 || spirv.empty()) {
    throw RunError(fmt::format("the program that {} names did not compile the kernel", hlsl_compiler_variable));
  }
  return spirv;
}

void check_fits(const Device& device, const HostedInterface& kernel, const std::string& spirv, bool uses_addresses) {
  const VkPhysicalDeviceLimits& limits = device.properties().limits;
  std::string_view name = device.properties().deviceName;
  kernel.check_fits(name, limits.maxComputeWorkGroupInvocations, limits.maxComputeSharedMemorySize);
  for (int axis = 0; axis < 3; ++axis) {
    kernel.require(name, kernel.group_size[axis], limits.maxComputeWorkGroupSize[axis],
                   "threads on one axis of a group");
  }
  if (!uses_addresses)
    kernel.require(name, kernel.resources.size(), limits.maxPerStageDescriptorStorageBuffers, "buffers");
  if (std::optional<std::string_view> missing = device.features().first_missing_for(spirv)) {
    throw RunError(fmt::format("'{}' needs the Vulkan feature {}, which {} lacks", kernel.name, *missing, name));
  }
}

}  // namespace

std::unique_ptr<Program> make_vulkan_program(ir::Module& module, Bounds bounds, const std::string& device_name) {
  Device& device = Device::find(device_name);
  bool runs_hlsl = environment_variable(hlsl_compiler_variable).has_value();
  gpu::Options options = hosted_options(bounds);
  options.entry_name = "main";
  options.uses_buffer_addresses = device.features().has_buffer_addresses() && !runs_hlsl;
  options.has_float_atomics = device.features().has_float_atomics();
  options.has_double_atomics = device.features().has_double_atomics();
  options.has_wave_operations = device.features().has_wave_sums();
  bool is_software = device.properties().deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  options.detects_cut_loops = is_software;
  // Lavapipe would unroll a 32 by 32 layer of a network, and then compile it for many minutes.
  options.keeps_loops_rolled = is_software;

  gpu::Kernel kernel = runs_hlsl ? emit_hlsl(module, options) : emit_spirv(module, options);
  if (runs_hlsl) kernel.code = compile_hlsl(kernel.code);
  HostedInterface interface(module, kernel.interface);
  check_fits(device, interface, kernel.code, options.uses_buffer_addresses);
  return std::make_unique<VulkanProgram>(device, std::move(interface), kernel.code, options.uses_buffer_addresses);
}

}  // namespace ombre::runtime
