// A record of one run, scalar by scalar, from which runtime/diagnosis tells where a number came from.
#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "runtime/interpreter/datum.h"

namespace ombre::runtime::interpreter {

class Invocation;

/// Where a scalar lies in the host's memory.
struct HostAddress {
  uint32_t argument = 0;
  uint64_t offset = 0;

  auto operator<=>(const HostAddress&) const = default;
};

/// A chain of calls. Number zero is the entry point.
struct CallFrame {
  const ir::Instruction* call = nullptr;
  uint32_t caller = 0;
};

/// What was running when a scalar was computed.
struct Site {
  const ir::Instruction* source = nullptr;
  uint32_t frame = 0;
  uint32_t group = 0;
  uint32_t thread = 0;
};

/// One scalar. Its operands come before it in the trace; an input has none.
struct Node {
  Site site;
  ir::Op op = ir::Op::Read;
  uint8_t operand_count = 0;
  NodeId operands[3] = {};
  ir::Scalar values[3] = {};
  ir::Scalar result;

  bool is_input() const { return operand_count == 0; }
};

class Trace {
 public:
  static constexpr size_t max_nodes = 1 << 22;
  using Seeds = std::function<bool(HostAddress)>;

  /// Records all that is computed from the inputs that are `seeds`. With none, records only where an infinity or a NaN
  /// arises, and where an infinity turns into a NaN; later results name that same node.
  explicit Trace(Seeds seeds = {}) : seeds_(std::move(seeds)) {}

  /// Gives zero for a scalar that is not followed. Throws a `RunError` past `max_nodes`.
  NodeId record(const Node& node);
  uint32_t enter(uint32_t frame, const ir::Instruction& call);
  NodeId read(HostAddress address, ir::Scalar value);
  void write(HostAddress address, NodeId node);

  /// The first one is a placeholder.
  const std::vector<Node>& nodes() const { return nodes_; }
  const CallFrame& frame(uint32_t number) const { return frames_[number]; }
  const std::map<HostAddress, NodeId>& inputs() const { return inputs_; }
  const std::map<HostAddress, NodeId>& written() const { return written_; }

  /// Told of each call as it starts, when the callee has its arguments.
  std::function<void(const Invocation&, Site)> on_call;

 private:
  NodeId add(const Node& node);

  Seeds seeds_;
  std::vector<Node> nodes_ = {Node()};
  std::vector<CallFrame> frames_ = {CallFrame()};
  std::map<std::pair<uint32_t, const ir::Instruction*>, uint32_t> frame_numbers_;
  std::map<HostAddress, NodeId> inputs_;
  std::map<HostAddress, NodeId> written_;
};

}  // namespace ombre::runtime::interpreter
