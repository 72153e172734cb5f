#include "runtime/gpu/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>

#include "runtime/faults.h"
#include "runtime/print.h"

namespace ombre::runtime::hosted {
namespace {

using Role = gpu::Parameter::Role;
using Kind = gpu::Resource::Kind;

constexpr size_t status_words = sizeof(gpu::Status) / sizeof(uint32_t);

uint32_t divide_up(uint64_t value, uint32_t divisor) { return (value + divisor - 1) / divisor; }

size_t length_of(const Argument& buffer, size_t stride) { return stride ? buffer.bytes / stride : 0; }

Groups groups_for_elements(uint32_t count, uint32_t group_size) {
  constexpr uint32_t row = gpu::Interface::mapped_groups_per_row;
  uint32_t groups = divide_up(count, group_size);
  return {std::min(groups, row), divide_up(groups, row), 1};
}

/// As a real, since it may not fit 64 bits.
double invocation_count(Groups groups, Groups size) {
  return double(groups[0]) * groups[1] * groups[2] * size[0] * size[1] * size[2];
}

ir::Scalar logged_value(ScalarKind kind, const uint32_t*& words) {
  uint64_t bits = *words++;
  if (byte_size(kind) == 8) bits |= uint64_t(*words++) << 32;
  if (!is_float(kind)) return ir::make_integer(kind, bits);
  return ir::make_real(kind,
                       kind == ScalarKind::F64 ? std::bit_cast<double>(bits) : std::bit_cast<float>(uint32_t(bits)));
}

}  // namespace

gpu::Options hosted_options(Bounds bounds) {
  return {.c_layout = true,
          .index_checks = bounds == Bounds::Error ? gpu::IndexChecks::Report : gpu::IndexChecks::Zero,
          .is_hosted = true};
}

HostedInterface::HostedInterface(const ir::Module& module, const gpu::Interface& interface)
    : name(module.entry.function->name),
      group_size(interface.group_size),
      prints(interface.prints),
      scratch_words(interface.scratch_words),
      group_memory_bytes(interface.group_memory_bytes),
      element_count_argument(interface.element_count_argument) {
  std::vector<const ir::Global*> arguments;
  llvm::copy_if(module.globals(), std::back_inserter(arguments),
                [](const ir::Global* global) { return is_supplied_by_host(global->space()); });
  ir::Layout layout(ir::LayoutRules::C, interface.matrix_layout);
  for (const gpu::Resource& resource : interface.resources) {
    Resource& copy =
        resources.emplace_back(Resource{resource.kind, layout.size(resource.contents), resource.is_block, {}});
    for (const gpu::Parameter& parameter : resource.parameters) {
      bool is_length = parameter.role == Role::Length;
      const ir::Global* named = is_length ? arguments[parameter.argument] : parameter.global;
      copy.members.push_back({parameter.role, parameter.argument, parameter.offset,
                              layout.size(parameter.global->contents()),
                              is_length ? layout.stride(named->contents()) : 0, named->name});
    }
  }
  for (const gpu::CheckedAccess& access : interface.checked_accesses) {
    checked_accesses.push_back({access.location.to_string(), access.fault, access.assumption});
  }
  for (const gpu::LengthAssumption& assumption : interface.assumptions) {
    assumptions.push_back({assumption, layout.stride(arguments[assumption.argument]->contents())});
  }
}

void HostedInterface::require(std::string_view device, uint64_t needed, uint64_t limit, std::string_view what) const {
  if (needed > limit) throw RunError(fmt::format("'{}' needs {} {}, and {} has {}", name, needed, what, device, limit));
}

void HostedInterface::check_fits(std::string_view device, uint64_t most_group_threads,
                                 uint64_t most_group_memory) const {
  require(device, uint64_t(group_size[0]) * group_size[1] * group_size[2], most_group_threads, "threads in a group");
  require(device, group_memory_bytes, most_group_memory, "bytes of groupshared memory");
}

Launch::Launch(const HostedInterface& interface, std::span<const Argument> arguments, Groups groups,
               ScratchSize& scratch_size)
    : interface_(interface), arguments_(arguments), groups_(groups), scratch_size_(scratch_size) {
  uint32_t count = 0;
  if (interface.element_count_argument) {
    std::memcpy(&count, arguments[*interface.element_count_argument].data, sizeof(count));
    groups_ = groups_for_elements(count, interface.group_size[0]);
  }
  for (const HostedInterface::Assumption& assumption : interface.assumptions) {
    size_t length = length_of(arguments[assumption.argument], assumption.stride);
    assumptions_.push_back(length >= assumption.least_length.value_or(count));
  }
  double lanes = std::max(invocation_count(groups_, interface.group_size), 1.0);
  if (interface.scratch_words != 0) {
    if (lanes > UINT32_MAX)
      throw RunError(fmt::format("'{}' has too many invocations for its scratch memory", interface.name));
    scratch_.lanes = lanes;
    scratch_.rows = scratch_size.bytes / sizeof(uint32_t) / interface.scratch_words / scratch_.lanes;
  }
  lay_out();
}

uint64_t Launch::scratch_bytes() const {
  double words = double(scratch_.lanes) * scratch_.rows * interface_.scratch_words;
  return sizeof(gpu::Scratch) + uint64_t(std::min(words * sizeof(uint32_t), 0x1p62));
}

bool Launch::may_report() const {
  auto may_fail = [&](const auto& access) { return !access.assumption || !assumptions_[*access.assumption]; };
  return assumptions_.empty() || !interface_.prints.empty() || llvm::any_of(interface_.checked_accesses, may_fail);
}

void Launch::lay_out() {
  blocks_.assign(interface_.resources.size(), {});
  transfers_.clear();
  for (size_t resource = 0; resource < interface_.resources.size(); ++resource) {
    Transfer& transfer = transfers_.emplace_back(transfer_for(resource));
    transfer.capacity = std::max(transfer.capacity, transfer.bytes);
    transfer.is_written = interface_.resources[resource].kind == Kind::RWBuffer;
  }
}

Transfer Launch::transfer_for(size_t index) {
  const HostedInterface::Resource& resource = interface_.resources[index];
  for (const HostedInterface::Member& member : resource.members) {
    if (member.role == Role::Argument && arguments_[member.argument].bytes < member.bytes) {
      throw RunError(
          fmt::format("'{}' expects {} bytes, got {}", member.name, member.bytes, arguments_[member.argument].bytes));
    }
  }
  if (resource.is_block || resource.kind == Kind::Value) {
    std::vector<std::byte>& block = blocks_[index];
    block.resize(resource.bytes);
    for (const HostedInterface::Member& member : resource.members) fill(member, index, block.data() + member.offset);
    return {block.data(), block.size()};
  }
  const HostedInterface::Member& only = resource.members.front();
  if (only.role == Role::Scratch) return {&scratch_, sizeof(scratch_), scratch_bytes()};
  if (only.role == Role::SumsAside || only.role == Role::HalfSums) {
    auto sums = llvm::find_if(transfers_, [&](const Transfer& earlier) { return earlier.argument == only.argument; });
    bool is_for_halves = only.role == Role::HalfSums;
    size_t bytes = is_for_halves ? sums->bytes / sizeof(uint16_t) * 2 * sizeof(float) : sums->bytes;
    return {.bytes = bytes, .is_added_to = sums - transfers_.begin(), .is_for_halves = is_for_halves};
  }
  if (only.role == Role::Status) {
    if (!may_report()) return {};
    gpu::Status fresh;
    status_.assign(status_words + (interface_.prints.empty() ? 0 : gpu::Status::log_capacity), UINT32_MAX);
    std::memcpy(status_.data(), &fresh, sizeof(fresh));
    return {status_.data(), status_.size() * sizeof(uint32_t)};
  }
  return {.data = arguments_[only.argument].data, .bytes = arguments_[only.argument].bytes, .argument = only.argument};
}

void Launch::fill(const HostedInterface::Member& member, size_t resource, std::byte* destination) {
  if (member.role == Role::FirstGroup) {
    first_group_place_ = {resource, member.offset};
  } else if (member.role == Role::GroupCount) {
    std::memcpy(destination, groups_.data(), sizeof(groups_));
  } else if (member.role == Role::Length) {
    size_t length = length_of(arguments_[member.argument], member.stride);
    if (length > UINT32_MAX) throw RunError(fmt::format("'{}' has more than {} elements", member.name, UINT32_MAX));
    uint32_t as_word = length;
    std::memcpy(destination, &as_word, sizeof(as_word));
  } else if (member.bytes != 0) {
    std::memcpy(destination, arguments_[member.argument].data, member.bytes);
  }
}

std::vector<Tile> Launch::tiles(Groups most) const {
  std::vector<Tile> tiles;
  auto extent = [&](int axis, uint64_t first) {
    return uint32_t(std::min<uint64_t>(most[axis], groups_[axis] - first));
  };
  for (uint64_t z = 0; z < groups_[2]; z += most[2]) {
    for (uint64_t y = 0; y < groups_[1]; y += most[1]) {
      for (uint64_t x = 0; x < groups_[0]; x += most[0]) {
        tiles.push_back({{uint32_t(x), uint32_t(y), uint32_t(z)}, {extent(0, x), extent(1, y), extent(2, z)}});
        if (tiles.size() > UINT16_MAX) throw RunError(fmt::format("'{}' is given too many groups", interface_.name));
      }
    }
  }
  return tiles;
}

bool Launch::must_retry(uint64_t most_bytes) {
  if (scratch_.needed_rows == 0) return false;
  scratch_ = {.lanes = scratch_.lanes, .rows = scratch_.needed_rows};
  // The kernel counts the scratch's words in 32 bits.
  most_bytes = std::min(most_bytes, uint64_t(UINT32_MAX) * sizeof(uint32_t));
  if (scratch_bytes() > most_bytes) {
    throw RunError(
        fmt::format("the backward pass of '{}' needs {} MiB of scratch memory, for a loop that overwrites the memory "
                    "that it reads; "
                    "the limit on this device is {} MiB. Run fewer invocations at a time",
                    interface_.name, scratch_bytes() >> 20, most_bytes >> 20));
  }
  scratch_size_.bytes = scratch_bytes() - sizeof(gpu::Scratch);
  lay_out();
  return true;
}

void Launch::print_log(const gpu::Status& status) const {
  const uint32_t* words = status_.data() + status_words;
  const uint32_t* end = words + std::min(status.log_words, gpu::Status::log_capacity);
  // An entry that did not fit was never started, so its first word is still the host's.
  while (words < end && *words < interface_.prints.size()) {
    const gpu::LoggedPrint& print = interface_.prints[*words++];
    std::vector<ir::Scalar> values;
    for (ScalarKind kind : print.kinds) values.push_back(logged_value(kind, words));
    std::fputs(format_print(print.format, values).c_str(), stdout);
  }
  if (status.log_words > gpu::Status::log_capacity)
    std::fputs("[the rest of the kernel's output was dropped]\n", stdout);
  std::fflush(stdout);
}

void Launch::finish() const {
  if (status_.empty()) return;
  gpu::Status status;
  std::memcpy(static_cast<void*>(&status), status_.data(), sizeof(status));
  if (status.log_words != 0) print_log(status);
  if (status.loop_was_cut) {
    throw RunError(fmt::format(
        "this Vulkan driver stopped the loops of '{}' early, so the results would be wrong: it allows an invocation "
        "65,535 trips in all. Use a newer Mesa, or another device",
        interface_.name));
  }
  if (status.failed_access == 0) return;
  const HostedInterface::Access& access = interface_.checked_accesses.at(status.failed_access - 1);
  throw_fault(access.place + ": ", access.fault, status.index, status.bound);
}

}  // namespace ombre::runtime::hosted
