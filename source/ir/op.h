#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ombre::ir {

enum class Op : uint8_t {
#define OMBRE_OP(Name, ...) Name,
#include "ir/ops.def"
};

/// What passes ask about an op, in place of listing opcodes.
enum Trait : uint32_t {
  Pure = 1 << 0,             ///< The result depends on the operands alone, and nothing else happens.
  Reads = 1 << 1,            ///< Reads the memory that it is given.
  Writes = 1 << 2,           ///< Writes the memory that its first operand names.
  Observable = 1 << 3,       ///< Has some other effect, so it is never dropped, merged, moved or repeated.
  Allocates = 1 << 4,        ///< Gives new storage each time: dropped if unused, never merged.
  Calls = 1 << 5,            ///< Has the effects of its callee.
  Structured = 1 << 6,       ///< Has regions, and their effects.
  Terminator = 1 << 7,       ///< Ends a region.
  Convergent = 1 << 8,       ///< Involves other invocations, so it stays under the control flow that it is in.
  Indexes = 1 << 9,          ///< Has a path, which may be out of range: not safe to speculate unless that is ruled out.
  Varies = 1 << 10,          ///< Differs between invocations even when its operands do not.
  Commutative = 1 << 11,     ///< Its two operands may change places.
  Stepwise = 1 << 12,        ///< Piecewise constant, so its derivative is zero.
  Slow = 1 << 13,            ///< Costs a few additions.
  Transcendental = 1 << 14,  ///< Costs a few dozen additions.
  EarlyExit = 1 << 15,       ///< Gone from Form::SingleExit on.
  Addressed = 1 << 16,       ///< Gone from Form::Values on.
  Derivative = 1 << 17,      ///< Gone from Form::Differentiated on.
  InPlace = 1 << 18,         ///< Only in Form::InPlace.
  GpuOnly = 1 << 19,         ///< The CPU and the interpreter lack it.
  Checks = 1 << 20,          ///< May stop the run, so it never runs where the program would skip it.
};

/// How an op's operand and result types relate. The rules up to `Bitcast` are elementwise.
// clang-format off
enum class TypeRule : uint8_t {
  SameNumeric, SameFloat, SameInteger, SameBits, Compare, Select, Convert, Bitcast,
  Construct, Splat, Sum, Swizzle, Extract, Insert, Any, Identity,
  Variable, Address, Element, Load, Store,
  Read, Write, Length, Allocate, Copy, Atomic, AtomicCompare,
  ThreadId, Index, NoResult, Check, Vote, Ballot, Texture,
  If, Switch, Loop, Yield, Scope, Leave, Call, ForwardCall, BackwardCall,
};
// clang-format on

struct OpInfo {
  std::string_view name;
  uint32_t min_operands;
  uint32_t max_operands;
  TypeRule rule;
  uint32_t traits;
};

const OpInfo& info(Op op);
std::optional<Op> find_op(std::string_view name);

/// Whether `op` has any of `traits`.
inline bool has(Op op, uint32_t traits) { return (info(op).traits & traits) != 0; }
inline bool is_elementwise(Op op) { return info(op).rule <= TypeRule::Bitcast; }

}  // namespace ombre::ir
