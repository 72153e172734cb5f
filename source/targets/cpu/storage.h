#pragma once

#include <string>
#include <unordered_map>

#include "ir/layout.h"
#include "ir/module.h"
#include "targets/cpu/emit_cpp.h"
#include "targets/cpu/kernel.h"
#include "targets/cpu/packet_writer.h"

namespace ombre::cpu {

/// Decides where globals, local arrays and gradient sums live, and records that in the kernel's description.
///
/// Memory that lanes share is in C layout. Memory that each lane has for itself is in C layout too, but with each
/// scalar widened to one for every lane, so that a uniform index finds whole vectors.
class Storage {
 public:
  Storage(ir::Module& module, const CppOptions& options, Kernel& kernel);

  const ir::Layout& layout_of(const ir::Value* memory) const;
  /// The variable that points at a global. `name + "_length"` and `name + "_sums"` go with a host's buffer.
  const std::string& name_of(const ir::Global& global) const { return globals_.at(&global).name; }
  size_t number_of(const ir::Global& global) const { return globals_.at(&global).number; }
  Parameter& parameter_of(const ir::Global& global) { return kernel_.parameters[number_of(global)]; }

  /// Declares the variables of a global, at the top of a function that uses it.
  void declare(const ir::Global& global, PacketWriter& out) const;
  /// Declares a local array or tape.
  void allocate(const ir::Instruction& allocation, const std::string& name, bool is_varying, PacketWriter& out);

  /// Makes room for lane-wide sums of the first `bytes` of a gradient, if the budget allows. They are then at
  /// `name + "_lane_sums"`, a vector for each granule.
  bool reserve_lane_sums(const ir::Global& global, uint64_t bytes);

  /// How often one invocation may call `function`.
  double most_calls(const ir::Function& function) const { return most_calls_.at(&function); }

  /// An expression for each part's `SumQueue`, whose entries have a row of `count` scalars at each of `distances`.
  std::string queue_of(const ir::Global& global, ScalarKind kind, size_t count, ir::ArrayRef<uint64_t> distances);

  /// The text that precedes the functions. Call it after they are written.
  std::string definitions();
  /// Gives static variables their first values, at the start of a packet.
  void initialize_statics(PacketWriter& out) const;
  /// The bodies of `ombre_flush` and `ombre_merge`.
  void write_flush(PacketWriter& out) const;
  void write_merge(PacketWriter& out) const;

 private:
  struct Placement {
    std::string name;
    /// Among the host's parameters.
    size_t number = 0;
    /// In the frame or the group's memory.
    uint64_t offset = 0;
    uint64_t lane_sum_count = 0;
  };

  void add_parameter(const ir::Global& global, Placement& placement);
  uint64_t reserve_in_frame(uint64_t bytes, Location location);
  std::string queue_at(size_t number) const;
  std::string table_definition(const ir::Global& table) const;

  ir::Module& module_;
  const CppOptions& options_;
  Kernel& kernel_;
  ir::Layout host_layout_;
  ir::Layout own_layout_;
  std::unordered_map<const ir::Global*, Placement> globals_;
  std::unordered_map<const ir::Function*, double> most_calls_;
  /// The C++ type of each queue.
  std::vector<std::string> queues_;
  uint64_t stack_bytes_ = 0;
  uint64_t lane_sum_count_ = 0;
};

}  // namespace ombre::cpu
