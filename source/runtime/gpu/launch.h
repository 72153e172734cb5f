#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "runtime/program.h"
#include "targets/gpu/kernel.h"

// What running a kernel means on any GPU: which bytes go to which resource, how the grid is split, and what the kernel
// reported. The devices only move the bytes and start the dispatches.

namespace ombre::runtime::hosted {

using Groups = std::array<uint32_t, 3>;

/// The options with which every hosted kernel is emitted.
gpu::Options hosted_options(Bounds bounds);

/// A kernel's interface, copied out of its module so that it may outlive it.
struct HostedInterface {
  struct Member {
    gpu::Parameter::Role role;
    size_t argument;
    size_t offset;
    /// Zero for a buffer whose length the host chooses.
    size_t bytes;
    /// Of a length: the stride of its buffer.
    size_t stride;
    std::string name;
  };

  struct Resource {
    gpu::Resource::Kind kind;
    /// Of a block, or of one value.
    size_t bytes;
    bool is_block;
    std::vector<Member> members;
  };

  struct Access {
    std::string place;
    ir::Fault fault;
    std::optional<size_t> assumption;
  };

  struct Assumption : gpu::LengthAssumption {
    size_t stride;
  };

  HostedInterface(const ir::Module& module, const gpu::Interface& interface);

  /// Throws a `RunError` if the kernel needs more of `what` than `device` has.
  void require(std::string_view device, uint64_t needed, uint64_t limit, std::string_view what) const;
  void check_fits(std::string_view device, uint64_t most_group_threads, uint64_t most_group_memory) const;

  std::string name;
  Groups group_size;
  std::vector<Resource> resources;
  std::vector<Access> checked_accesses;
  std::vector<Assumption> assumptions;
  std::vector<gpu::LoggedPrint> prints;
  uint32_t scratch_words;
  uint64_t group_memory_bytes;
  std::optional<size_t> element_count_argument;
};

/// The memory behind one resource.
struct Transfer {
  void* data = nullptr;
  /// What the kernel starts with, and, if it `is_written`, what the host takes back.
  size_t bytes = 0;
  /// The room that the kernel needs: at least `bytes`.
  size_t capacity = 0;
  bool is_written = false;
  /// The argument that `data` is, if it is the caller's memory rather than the launch's own.
  std::optional<size_t> argument;
  /// For sums that were set aside, which have no `data` and start as zeros: the earlier transfer whose floats they
  /// must be added to when the kernel has ended.
  std::optional<size_t> is_added_to;
  /// Whether that one has halves instead, and this one a pair of floats for each.
  bool is_for_halves = false;

  bool is_taken_back() const { return is_written && bytes != 0 && !is_added_to; }
};

/// A part of the grid that fits one dispatch.
struct Tile {
  Groups first;
  Groups size;
};

/// The scratch that a program's next launch tries first. It grows to what a launch needed, so that a training loop runs
/// the kernel twice only in its first step.
struct ScratchSize {
  std::atomic<uint64_t> bytes = 16 << 20;
};

/// One run of a kernel. A device uploads the transfers, dispatches the tiles, takes back its own written transfers, and
/// does all that again while `must_retry`. Then it calls `finish`, and takes back the arguments.
class Launch {
 public:
  /// Where the kernel reads `Tile::first`.
  struct Place {
    size_t resource;
    size_t offset;
  };

  Launch(const HostedInterface& interface, std::span<const Argument> arguments, Groups groups,
         ScratchSize& scratch_size);

  /// One for each resource.
  const std::vector<Transfer>& transfers() const { return transfers_; }
  std::vector<Tile> tiles(Groups most_groups) const;
  std::optional<Place> first_group_place() const { return first_group_place_; }
  /// Whether each of the interface's assumptions holds for these arguments.
  const std::vector<bool>& assumptions() const { return assumptions_; }

  /// Whether the kernel ran out of scratch, which is then made larger, up to `most_bytes`.
  bool must_retry(uint64_t most_bytes);
  /// Prints what the kernel logged, and throws for a fault that it reported.
  void finish() const;

 private:
  bool may_report() const;
  void lay_out();
  Transfer transfer_for(size_t resource);
  void fill(const HostedInterface::Member& member, size_t resource, std::byte* destination);
  uint64_t scratch_bytes() const;
  void print_log(const gpu::Status& status) const;

  const HostedInterface& interface_;
  std::span<const Argument> arguments_;
  Groups groups_;
  ScratchSize& scratch_size_;
  gpu::Scratch scratch_;
  std::vector<uint32_t> status_;
  std::vector<std::vector<std::byte>> blocks_;
  std::vector<Transfer> transfers_;
  std::optional<Place> first_group_place_;
  std::vector<bool> assumptions_;
};

}  // namespace ombre::runtime::hosted
