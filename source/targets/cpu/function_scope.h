#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/uniformity.h"
#include "targets/cpu/durations.h"
#include "targets/cpu/emit_cpp.h"
#include "targets/cpu/expressions.h"
#include "targets/cpu/neighbours.h"
#include "targets/cpu/packet_writer.h"
#include "targets/cpu/storage.h"

namespace ombre::cpu {

/// What the functions of one kernel share.
struct KernelScope {
  const CppOptions& options;
  Kernel& kernel;
  Storage& storage;
  const LaneModel& model;
  Durations& durations;
};

/// What starts the message of an error at `instruction`.
inline std::string where(const ir::Instruction& instruction) {
  return instruction.location ? instruction.location.to_string() + ": " : "";
}

/// The state of writing one C++ function: its text so far, and the names of its values.
struct FunctionScope : KernelScope {
  FunctionScope(const KernelScope& shared, ir::Function& function, const std::vector<bool>& varying_parameters)
      : KernelScope(shared),
        uniformity(function, varying_parameters, model),
        neighbours(function, uniformity),
        out(options.parts) {}

  /// One expression for each component of a vector; for a local array, its variable.
  std::vector<Expression> components(const ir::Value* value) const;
  Expression scalar(const ir::Value* value) const { return components(value).front(); }
  void bind(const ir::Value* value, std::vector<Expression> components) { values[value] = std::move(components); }

  /// A name that is not declared yet.
  Expression fresh(std::string_view name, ScalarKind kind, bool is_varying);
  /// Declares a variable that starts as `initial`.
  Expression define(std::string_view name, const Expression& initial);
  /// Declares a variable that starts as zero.
  Expression define_zero(std::string_view name, ScalarKind kind, bool is_varying);
  void assign(const Expression& variable, const Expression& value);
  /// Binds the only result of `instruction` to a new variable.
  void define_result(const ir::Instruction& instruction, std::string text);
  /// Gives each result a variable, to be assigned later.
  std::vector<Expression> define_results(const ir::Instruction& instruction);

  /// The variable through which the next entry of a `SumQueue` is written.
  std::string writer_of(const std::string& queue);
  /// Notes an entry in a `SumQueue` that other accesses may share, and makes room if there may be none left.
  void note_entry(const std::string& queue, bool is_shared);
  /// Makes room in every queue that has had entries. It must precede any control flow.
  void make_room_in_queues();

  /// Returns the site's number.
  size_t add_site(Site site);

  Uniformity uniformity;
  Neighbours neighbours;
  PacketWriter out;
  std::unordered_map<const ir::Value*, std::vector<Expression>> values;
  /// For an index that a reversed loop reads from a tape: the address of the one for its next trip.
  std::unordered_map<const ir::Value*, std::string> next_on_tape;
  /// For each addition whose sums a gather at the same index has fetched, that gather.
  std::unordered_map<const ir::Instruction*, const ir::Instruction*> fetched_sums;
  /// The lanes that are on. Code with any effect runs only if one is, so uniform work needs no mask.
  std::string mask;
  /// The exception: a short arm, whose only effects are its bounds checks, runs without asking.
  bool may_have_no_lanes = false;

 private:
  struct QueueUse {
    std::string writer;
    size_t entries = 0;
    size_t room = 0;
  };
  std::map<std::string, QueueUse> used_queues_;
};

}  // namespace ombre::cpu
