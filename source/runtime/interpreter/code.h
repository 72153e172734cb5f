// The IR, flattened for running. Regions become jumps, so an invocation can stop at a barrier and go on later.
// Nothing is recursive, so each value has one slot for the whole program.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/interpreter/datum.h"
#include "runtime/interpreter/host_memory.h"

namespace ombre::runtime::interpreter {

using Slot = uint32_t;
/// For a result that nothing uses.
constexpr Slot no_slot = UINT32_MAX;

struct Operand {
  enum class Mode : uint8_t {
    Copy,
    Move,      ///< The slot is not read again.
    Constant,  ///< `index` is into `Code::constants`.
  };

  uint32_t index = 0;
  Mode mode = Mode::Copy;
  ScalarKind kind = ScalarKind::Bool;
};

enum class Action : uint8_t {
  Elementwise,  ///< Evaluates `source` in each lane.
  Compute,      ///< Any other instruction without regions.
  Move,         ///< Operands to results, all at once.
  Release,      ///< Nothing but its `releases`.
  Jump,         ///< To `target`.
  JumpUnless,   ///< To `target`, if the operand is false.
  Switch,       ///< Skips as many steps as the index of the chosen region. A jump to each follows.
  NextTrip,     ///< (count, again); results: trips, index. To `target`, if the loop is over.
  Call,         ///< To `target`, and back at the next Return.
  Return,
  Barrier,
  WaveOp,  ///< Or an atomic: the lanes of a wave take those in turn, as on the other devices.
};

struct Step {
  Action action;
  const ir::Instruction* source = nullptr;
  std::vector<Operand> operands;
  std::vector<Slot> results;
  /// Slots to clear afterwards.
  std::vector<Slot> releases;
  /// A step's position; of `variable` and `allocate`, a root's number.
  uint32_t target = 0;
  /// The NextTrip of the innermost loop around it in its function.
  std::optional<uint32_t> loop;
};

/// The storage that a handle or a pointer starts from.
struct Root {
  enum class Home : uint8_t {
    Nowhere,     ///< What a zeroed handle names.
    Host,        ///< `index` is among the arguments.
    Group,       ///< `index` is among the group's storage.
    Invocation,  ///< `index` is a slot.
  };

  Home home = Home::Nowhere;
  uint32_t index = 0;
  ir::Space space = ir::Space::Table;
  const ir::Type* contents = nullptr;
  std::string name;
  /// Whether each element of a mapped kernel touches only its own item.
  bool is_by_element = false;
  /// See `is_only_summed_into` and `is_summed_and_seen`.
  bool sets_sums_aside = false;
};

/// Where a function starts, and its slots.
struct Frame {
  std::vector<Slot> parameters;
  std::vector<Slot> results;
  uint32_t start = 0;
};

struct Code {
  /// The first function starts at step zero.
  std::vector<Step> steps;
  std::vector<Datum> constants;
  std::vector<Root> roots = {Root()};
  std::vector<HostShape> host_shapes;
  /// What each group's storage and each invocation's first slots start as.
  std::vector<Datum> group_storage;
  std::vector<Datum> private_storage;
  uint32_t slot_count = 0;
  std::unordered_map<const ir::Function*, Frame> frames;
  ir::Precision precision = ir::Precision::Declared;
};

/// Flattens `function` and all that it calls, with the user's rules of those. The code points into the module.
Code flatten(ir::Function& function, ir::Precision precision);

}  // namespace ombre::runtime::interpreter
