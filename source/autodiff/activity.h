#pragma once

#include <functional>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/pointer_map.h"
#include "ir/module.h"

namespace ombre::autodiff {

/// Where a value's derivative comes from, as bits. A value with none is inactive: its tangent is known to be zero.
using Sources = uint8_t;
constexpr Sources from_arguments = 1;
constexpr Sources from_memory = 2;
/// A user's rule that has no active argument. It may still take a derivative from a buffer, or give one to it.
constexpr Sources from_rule = 4;

enum class Purpose : uint8_t {
  Forward,  ///< For forward mode, which calls the user's forward rules.
  Reverse,  ///< To be transposed, so calls that have a backward rule stay opaque.
  /// The true derivative of the code, whatever `detach` and the user's rules say. A forward rule is linear in its
  /// tangents, so its true derivative in them is the rule again, with symbolic zeros and in a form that transposes.
  Exact,
};

/// A function, and the way in which it is to be differentiated.
struct Request {
  ir::Function* function = nullptr;
  std::vector<Sources> parameters;
  Purpose purpose = Purpose::Forward;
  bool through_memory = false;
  bool is_passive = false;

  /// The backward sweep then works on the shadows of shared memory, and so has the barriers too.
  bool is_host_reverse() const { return through_memory && purpose == Purpose::Reverse; }
  auto operator<=>(const Request&) const = default;
};

struct Activity;

/// How one call is differentiated.
struct CallPlan {
  enum class Kind : uint8_t {
    Primal,          ///< Not at all.
    Body,            ///< By linearizing `callee`, as `activity` says.
    ForwardRule,     ///< By calling the forward rule of `callee`.
    LinearizedRule,  ///< By the exact derivative of that rule in its tangents, as `activity` says.
    BackwardRule,    ///< By the backward rule of `callee`, once transposed.
  };

  Kind kind = Kind::Primal;
  /// The call's own callee, or its substitute.
  ir::Function* callee = nullptr;
  const Activity* activity = nullptr;
  std::vector<Sources> results;
};

/// Which values of a function have a derivative.
struct Activity {
  Sources of(const ir::Value* value) const { return values.get(value); }
  std::vector<Sources> of(ir::ArrayRef<ir::Value*> values) const;
  /// The shadow of the memory that `access` names, if derivatives flow through it.
  ir::Global* shadow_of(const ir::Instruction& access) const;

  Request request;
  std::vector<Sources> results;
  PointerMap<Sources> values;
  std::unordered_map<const ir::Instruction*, CallPlan> calls;
  /// Whether the derivative does more than compute tangents: runs a rule or a substitute, or writes a shadow.
  bool has_effects = false;
};

/// Finds the activity of functions, each request once.
class ActivityAnalysis {
 public:
  /// `prepare` is given each function before it is looked at, to remove the derivative calls in it.
  explicit ActivityAnalysis(std::function<void(ir::Function&)> prepare) : prepare_(std::move(prepare)) {}

  const Activity& analyze(const Request& request);
  /// Plans a call to `request.function` with arguments as active as `request.parameters`.
  CallPlan plan_call(Request request);

  /// Whether the code is itself a derivative through memory, in which the user's atomics have been checked.
  bool is_over_derivative = false;

 private:
  CallPlan plan_rule(const Request& request);

  std::function<void(ir::Function&)> prepare_;
  std::map<Request, std::unique_ptr<Activity>> known_;
};

/// Whether values of this type can have a derivative.
inline bool holds_floats(const ir::Type* type) { return type->innermost()->is_float(); }

/// A texture lookup is not one: it is a function of its coordinates, and has no derivative.
bool is_memory_access(const ir::Instruction& instruction);

/// Whether any function uses what it reads from `memory`.
bool is_read_back(const ir::Global& memory);

Sources combined(const std::vector<Sources>& sources);

}  // namespace ombre::autodiff
