#include "runtime/cuda/cuda_program.h"

#include <fmt/core.h>

#include <list>
#include <mutex>
#include <utility>

#include "runtime/cuda/add_floats.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/kernel_variants.h"
#include "runtime/gpu/launch.h"
#include "targets/cuda/emit_cuda.h"
#include "targets/gpu/assumptions.h"

namespace ombre::runtime {
namespace {

using namespace hosted;
using namespace cuda;
using Kind = gpu::Resource::Kind;

/// Device memory that is freed, in the stream's order, when the run is over.
class Allocations {
 public:
  Allocations(Pool pool, Stream stream) : pool_(pool), stream_(stream) {}
  Allocations(const Allocations&) = delete;
  Allocations& operator=(const Allocations&) = delete;
  ~Allocations() {
    for (Address address : addresses_) driver().cuMemFreeAsync(address, stream_);
  }

  Address add(size_t bytes) {
    Address address = 0;
    check(driver().cuMemAllocFromPoolAsync(&address, std::max<size_t>(bytes, 1), pool_, stream_), "allocate memory");
    return addresses_.emplace_back(address);
  }

 private:
  Pool pool_;
  Stream stream_;
  std::vector<Address> addresses_;
};

/// A graph reads the host's memory each time that it is replayed, and nothing tells us when it has been destroyed.
const void* copy_for_graph(const Transfer& transfer) {
  static std::mutex mutex;
  static std::list<std::string> copies;
  std::scoped_lock lock(mutex);
  return copies.emplace_back(static_cast<const char*>(transfer.data), transfer.bytes).data();
}

/// One launch, with its memory on the device.
class Run {
 public:
  Run(const HostedInterface& interface, Launch& launch, std::span<const bool> is_on_device, Pool pool, Stream stream)
      : interface_(interface),
        launch_(launch),
        is_on_device_(is_on_device),
        stream_(stream),
        is_captured_(is_capturing(stream)),
        memory_(pool, stream),
        addresses_(launch.transfers().size()),
        originals_(launch.transfers().size()) {
    if (is_captured_) check_host_needs_nothing();
  }

  /// Whether it goes into a graph, to run later.
  bool is_captured() const { return is_captured_; }

  /// Of the caller's memory; ours always is.
  bool is_aligned() const {
    return llvm::all_of(launch_.transfers(), [&](const Transfer& transfer) {
      return !is_in_place(transfer) || reinterpret_cast<Address>(transfer.data) % gpu::assumed_alignment == 0;
    });
  }

  /// Puts each resource in the state in which the kernel starts.
  void upload() {
    for (size_t index = 0; index < addresses_.size(); ++index) {
      const Transfer& transfer = launch_.transfers()[index];
      if (transfer.is_added_to) {
        if (!addresses_[index]) addresses_[index] = memory_.add(transfer.capacity);
        check(driver().cuMemsetD8Async(addresses_[index], 0, transfer.bytes, stream_), "clear memory");
      }
      if (interface_.resources[index].kind == Kind::Value || (!transfer.argument && !transfer.data)) continue;
      if (is_in_place(transfer)) {
        addresses_[index] = reinterpret_cast<Address>(transfer.data);
        if (transfer.is_written && transfer.bytes != 0 && interface_.scratch_words != 0) save_or_restore(index);
        continue;
      }
      if (!addresses_[index] || !transfer.argument) addresses_[index] = memory_.add(transfer.capacity);
      if (transfer.bytes != 0) copy_to_device(transfer, addresses_[index]);
    }
  }

  void start(Function function, Tile tile) {
    std::vector<void*> parameters;
    for (size_t index = 0; index < addresses_.size(); ++index) {
      bool is_value = interface_.resources[index].kind == Kind::Value;
      parameters.push_back(is_value ? launch_.transfers()[index].data : &addresses_[index]);
    }
    if (auto place = launch_.first_group_place()) parameters[place->resource] = tile.first.data();
    const Groups& block = interface_.group_size;
    check(driver().cuLaunchKernel(function, tile.size[0], tile.size[1], tile.size[2], block[0], block[1], block[2], 0,
                                  stream_, parameters.data(), nullptr),
          "start a kernel");
  }

  void add_sums_aside(const Device& device) {
    for (auto [transfer, address] : llvm::zip(launch_.transfers(), addresses_)) {
      if (!transfer.is_added_to) continue;
      auto add = transfer.is_for_halves ? add_pairs_to_halves : add_floats;
      add(device, addresses_[*transfer.is_added_to], address, transfer.bytes / sizeof(float), stream_);
    }
  }

  /// Copies either the host's arguments that the kernel wrote, or its reports, and waits if host memory is in use.
  void take_back(bool wants_arguments) {
    for (auto [transfer, address] : llvm::zip(launch_.transfers(), addresses_)) {
      if (!transfer.is_taken_back() || is_in_place(transfer)) continue;
      if (transfer.argument.has_value() != wants_arguments) continue;
      check(driver().cuMemcpyDtoHAsync_v2(transfer.data, address, transfer.bytes, stream_), "copy from the device");
      uses_host_memory_ = true;
    }
    if (std::exchange(uses_host_memory_, false)) check(driver().cuStreamSynchronize(stream_), "finish a kernel");
  }

 private:
  bool is_in_place(const Transfer& transfer) const {
    return transfer.argument && !is_on_device_.empty() && is_on_device_[*transfer.argument];
  }

  void copy_to_device(const Transfer& transfer, Address address) {
    const void* data = is_captured_ ? copy_for_graph(transfer) : transfer.data;
    check(driver().cuMemcpyHtoDAsync_v2(address, data, transfer.bytes, stream_), "copy to the device");
    // Other memory has been staged by now, but this is read later, when the caller may have changed or freed it.
    uses_host_memory_ |= transfer.argument && is_pinned(data);
  }

  void check_host_needs_nothing() const {
    for (auto [transfer, resource] : llvm::zip(launch_.transfers(), interface_.resources)) {
      if (!transfer.is_taken_back() || is_in_place(transfer)) continue;
      const HostedInterface::Member& member = resource.members.front();
      std::string reason = fmt::format("it writes '{}', which is on the host", member.name);
      if (member.role == gpu::Parameter::Role::Scratch) reason = "the host must size its scratch memory";
      if (member.role == gpu::Parameter::Role::Status) {
        reason = interface_.prints.empty() ? "it reports a bad index; load it with bounds=\"zero\"" : "it prints";
      }
      throw RunError(fmt::format("'{}' cannot be captured in a CUDA graph, since {}", interface_.name, reason));
    }
  }

  /// A kernel that runs out of scratch is run again, so what it writes in place must be kept as it was.
  void save_or_restore(size_t index) {
    size_t bytes = launch_.transfers()[index].bytes;
    bool is_saved = originals_[index] != 0;
    if (!is_saved) originals_[index] = memory_.add(bytes);
    Address from = is_saved ? originals_[index] : addresses_[index];
    Address to = is_saved ? addresses_[index] : originals_[index];
    check(driver().cuMemcpyDtoDAsync_v2(to, from, bytes, stream_), "copy on the device");
  }

  const HostedInterface& interface_;
  Launch& launch_;
  std::span<const bool> is_on_device_;
  Stream stream_;
  bool is_captured_;
  Allocations memory_;
  std::vector<Address> addresses_;
  std::vector<Address> originals_;
  /// Whether a copy that is still in the stream reads or writes the host's memory.
  bool uses_host_memory_ = false;
};

class LoadedProgram : public CudaProgram {
 public:
  LoadedProgram(const Device& device, HostedInterface interface, KernelSource source)
      : device_(device),
        interface_(std::move(interface)),
        variants_(device, std::move(source)),
        most_groups_{uint32_t(device.attribute(Attribute::MaxGridX)), uint32_t(device.attribute(Attribute::MaxGridY)),
                     uint32_t(device.attribute(Attribute::MaxGridZ))},
        most_scratch_(device.memory_bytes() / 4) {}

  void run(std::span<const Argument> arguments, Groups groups) override { run_on_stream(arguments, {}, groups, 0); }

  void run_on_stream(std::span<const Argument> arguments, std::span<const bool> is_on_device, Groups groups,
                     uintptr_t stream) override {
    check_values_are_on_host(is_on_device);
    Launch launch(interface_, arguments, groups, scratch_size_);
    std::vector<Tile> tiles = launch.tiles(most_groups_);
    if (tiles.empty()) return;
    CurrentContext current(device_);
    Run run(interface_, launch, is_on_device, device_.pool(), reinterpret_cast<Stream>(stream));
    Function function = variants_.find(launch.assumptions(), run.is_aligned());
    if (run.is_captured()) variants_.keep_loaded();
    do {
      run.upload();
      for (const Tile& tile : tiles) run.start(function, tile);
      run.take_back(false);
    } while (launch.must_retry(most_scratch_));
    run.add_sums_aside(device_);
    launch.finish();
    run.take_back(true);
  }

 private:
  void check_values_are_on_host(std::span<const bool> is_on_device) const {
    for (const HostedInterface::Resource& resource : interface_.resources) {
      const HostedInterface::Member& member = resource.members.front();
      if (resource.kind != Kind::Value || member.role != gpu::Parameter::Role::Argument) continue;
      if (!is_on_device.empty() && is_on_device[member.argument]) {
        throw RunError(fmt::format("the uniform '{}' must be in host memory", member.name));
      }
    }
  }

  const Device& device_;
  HostedInterface interface_;
  KernelVariants variants_;
  ScratchSize scratch_size_;
  Groups most_groups_;
  uint64_t most_scratch_;
};

}  // namespace

std::unique_ptr<CudaProgram> make_cuda_program(ir::Module& module, Bounds bounds, int ordinal,
                                               std::shared_ptr<SlowNotice> notice) {
  const Device& device = Device::find(ordinal);
  gpu::Options options = hosted_options(bounds);
  // The user's own name might be that of a function of C's library.
  options.entry_name = "ombre_" + module.entry.function->name;
  options.makes_assumptions = true;
  gpu::Kernel kernel = emit_cuda(module, options);
  HostedInterface interface(module, kernel.interface);
  std::string name = fmt::format("cuda:{}", ordinal);
  interface.require(name, interface.group_size[2], device.attribute(Attribute::MaxBlockZ),
                    "threads on the z axis of a group");
  interface.check_fits(name, device.attribute(Attribute::MaxThreadsPerBlock),
                       device.attribute(Attribute::MaxSharedMemoryPerBlock));
  return std::make_unique<LoadedProgram>(
      device, std::move(interface),
      KernelSource{std::move(kernel.code), kernel.interface.entry_name, std::move(notice)});
}

}  // namespace ombre::runtime
