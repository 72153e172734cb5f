// The one analysis of what has a derivative. It follows derivatives forwards, through values, calls and memory, and
// finds each value inactive, active, or lost: dependent on what is varied, in a way that no derivative code can follow.
//
// `differentiate` runs it twice. Before the optimiser it looks for losses, and fails at one that reaches a result, so
// that the level of optimisation never changes what is accepted. Afterwards it tells `linearize` what is active.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "analysis/effects.h"
#include "autodiff/held.h"
#include "base/pointer_map.h"
#include "ir/loss.h"
#include "ir/module.h"

namespace ombre::autodiff {

enum class Purpose : uint8_t {
  Forward,  ///< For forward mode, which calls the user's forward rules.
  Reverse,  ///< To be transposed, so calls that have a backward rule stay opaque.
  /// The true derivative of the code, whatever `detach` and the user's rules say. A forward rule is linear in its
  /// tangents, so its true derivative in them is the rule again, with symbolic zeros and in a form that transposes.
  Exact,
  /// The body of a function whose rule is used in its place, to find what that rule cannot answer for.
  Bypassed,
  /// What such a body calls.
  InsideBypassed,
  /// A forward rule of the user's that is to be transposed, and all that it calls, to find where it is not linear.
  Linearity,
};

Purpose purpose_of(const ir::Instruction& derivative_call);

/// A function, and the way in which it is to be differentiated.
struct Request {
  ir::Function* function = nullptr;
  Dependences parameters;
  Purpose purpose = Purpose::Forward;
  bool through_memory = false;
  bool is_passive = false;
  /// What the callers have stored. The buffers that the host varies are active without being listed.
  HeldInMemory memory;
  /// In the search for losses: the mode of a derivative call that is expanded first, if the function lies inside one.
  std::optional<Purpose> inner_purpose;

  /// The backward sweep then works on the shadows of shared memory, and so has the barriers too.
  bool is_host_reverse() const { return through_memory && purpose == Purpose::Reverse; }
  bool is_bypassed() const { return purpose == Purpose::Bypassed || purpose == Purpose::InsideBypassed; }
  auto operator<=>(const Request&) const = default;
};

/// What a function leaves behind.
struct Outcome {
  Dependences results;
  HeldInMemory stored;
  /// A loss that counts whatever becomes of the results, such as one that a rule is given to store.
  Dependence escaped = inactive;
  /// Whether the derivative does more than compute tangents: runs a rule or a substitute, or writes a shadow.
  bool has_effects = false;
  /// The static and groupshared variables that need a shadow.
  std::set<const ir::Global*> variables;
  /// What the user's backward rules write.
  std::set<const ir::Global*> rule_writes;
  /// Memory that a backward rule will expect to find as it is now, and the loss if it is written later.
  std::vector<std::pair<const ir::Global*, Dependence>> watched;
};

struct Activity;

/// How one call is differentiated.
struct CallPlan : Outcome {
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
};

/// Which values of a function have a derivative.
struct Activity : Outcome {
  Dependence of(const ir::Value* value) const { return values.get(value); }
  Dependences of(ir::ArrayRef<ir::Value*> values) const;

  Request request;
  PointerMap<Dependence> values;
  std::unordered_map<const ir::Instruction*, CallPlan> calls;
  /// The accesses that are repeated on the shadow of their memory.
  PointerSet mirrored;
};

struct LostDerivative {
  ir::Loss reason;
  Location location;
  /// The names of the function and of the memory or operation that the reason speaks of.
  std::string function;
  std::string subject;
};

class DependenceAnalysis {
 public:
  /// `prepare` is given each function before it is looked at, to deal with the derivative calls in it.
  explicit DependenceAnalysis(std::function<void(ir::Function&)> prepare) : prepare_(std::move(prepare)) {}

  /// Plans `call`, which gives `request.function` what `request` describes.
  CallPlan plan_call(const ir::Instruction& call, Request request);

  /// Whether a derivative that the host asked for starts in `memory`.
  bool is_varied(const ir::Global& memory) const;
  /// Records a loss and gives its number; or `inactive`, if the analysis does not look for losses.
  Dependence lose(LostDerivative loss);
  const LostDerivative& loss(Dependence lost) const;

  bool writes(ir::Function& function, const ir::Global& memory) {
    return llvm::is_contained(effects_.of(function).writes, &memory);
  }

  bool finds_losses = false;
  /// Overrules for some buffers the default, in which those are varied that have a shadow.
  std::map<const ir::Global*, bool> varied;

 private:
  const Activity& analyze(const Request& request);
  /// Analyzes the body as seen from `call`, whose losses mean nothing to a result that other calls share.
  CallPlan enter(const ir::Instruction& call, Request request);
  const std::set<const ir::Global*>& memory_reached_by(ir::Function& function);

  CallPlan plan_rule(const ir::Instruction& call, const Request& request);
  CallPlan plan_linearized_rule(const ir::Instruction& call, const Request& request);
  void add_losses_around_rule(const ir::Instruction& call, const Request& request, CallPlan& plan);
  HeldInMemory memory_as_rule_sees_it(const ir::Instruction& call, const Request& request);
  void watch_what_rule_reads(const ir::Instruction& call, const Request& request, CallPlan& plan);
  /// Whether its first access to `memory` needs what was there; nothing if it has none.
  std::optional<bool> starts_by_reading(ir::Function& function, const ir::Global& memory);
  bool is_flat_where_rule_is_not(const ir::Instruction& call, const Request& request);
  void add_losses_of_inner_rule(const ir::Instruction& call, const Request& request, CallPlan& plan);

  std::function<void(ir::Function&)> prepare_;
  std::map<Request, std::unique_ptr<Activity>> known_;
  std::unordered_map<const ir::Function*, std::set<const ir::Global*>> reached_;
  std::vector<LostDerivative> losses_;
  Effects effects_;
};

/// Whether values of this type can have a derivative.
inline bool holds_floats(const ir::Type* type) { return type->innermost()->is_float(); }

/// A texture lookup is not one: it is a function of its coordinates, and has no derivative.
bool is_memory_access(const ir::Instruction& instruction);

/// Whether any function uses what it reads from `memory`.
bool is_read_back(const ir::Global& memory);

}  // namespace ombre::autodiff
