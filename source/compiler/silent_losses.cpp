#include "compiler/silent_losses.h"

#include <fmt/core.h>

#include <array>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "analysis/effects.h"
#include "analysis/memory_use.h"
#include "analysis/value_flow.h"
#include "compiler/active_globals.h"

namespace ombre {
namespace {

using namespace ir;

/// How far a gradient has gone on its way to being lost.
enum class Decay : uint8_t { Intact, Bits, Remade };

/// What a value, or the contents of a global, may hold.
struct Trail {
  Value* value;
  Decay decay;
  /// Where it turned into bits.
  Location cast;
};

/// This search serves both modes, and takes either rule to stand in for a body, as reverse mode does.
Function& callee_of(const Instruction& call) { return differentiated_callee(call, true); }
bool calls_rule(const Instruction& call) { return has_rule(callee_of(call), true); }

/// A custom derivative answers for all that its function does.
bool is_followed_inside(const Instruction& call) {
  return call.is(Op::Call) ? !calls_rule(call) : call.attributes.through_memory;
}

bool has_custom_derivative(const Instruction& call) {
  return call.is(Op::Call) && !call.attributes.is_passive && calls_rule(call) && !callee_of(call).rules.is_builtin;
}

class LossTracker {
 public:
  std::vector<Diagnostic> follow_buffers(Module& module) {
    for (Global* global : module.globals()) {
      if (global->shadow) reach({global, Decay::Intact, {}});
    }
    if (!pending_.empty()) find_calls(*module.entry.function);
    while (!pending_.empty()) {
      Trail trail = pending_.back();
      pending_.pop_back();
      for (const Use* use : trail.value->uses()) {
        if (calls_.contains(&use->user()->parent()->function())) follow(trail, *use);
      }
    }
    for (const Instruction* call : custom_calls_) check_custom_call(*call);
    return std::move(warnings_);
  }

 private:
  void find_calls(Function& entry) {
    calls_.try_emplace(&entry);
    for (std::vector<Function*> functions = {&entry}; !functions.empty();) {
      Function* function = functions.back();
      functions.pop_back();
      function->body().walk([&](Instruction& call) {
        if (has_custom_derivative(call)) custom_calls_.push_back(&call);
        if (!call.has(Calls) || !is_followed_inside(call)) return;
        if (!calls_.contains(&callee_of(call))) functions.push_back(&callee_of(call));
        calls_[&callee_of(call)].push_back(&call);
      });
    }
  }

  void reach(Trail trail) {
    if (can_hold(*trail.value, trail.decay == Decay::Bits) && seen_.emplace(trail.value, trail.decay).second) {
      pending_.push_back(trail);
    }
  }

  void pass(const Trail& trail, Value* to) { reach({to, trail.decay, trail.cast}); }

  void follow(const Trail& trail, const Use& use) {
    Instruction& user = *use.user();
    if (is_return(user)) return follow_out(trail, user.parent()->function(), use.index());
    if (user.has(Calls) && is_followed_inside(user)) return pass(trail, callee_of(user).parameters()[use.index()]);
    for_each_dependent(use, [&](Value* to) {
      if (auto* memory = dyn_cast<Global>(to)) {
        if (trail.decay == Decay::Intact) given_gradient_.insert(memory);
        if (memory->shadow) report(trail, user);
      }
      if (!reinterprets(user, *to, trail.decay == Decay::Bits)) return pass(trail, to);
      reach({to, trail.decay == Decay::Bits ? Decay::Remade : Decay::Bits,
             trail.decay == Decay::Intact ? user.location : trail.cast});
    });
  }

  void follow_out(const Trail& trail, const Function& function, size_t position) {
    for (Instruction* call : calls_.at(&function)) {
      call->is(Op::Call) ? pass(trail, call->result(position)) : report(trail, *call);
    }
  }

  void report(const Trail& trail, const Instruction& result) {
    Location place = trail.cast.is_in_user_code() ? trail.cast : result.location;
    if (trail.decay != Decay::Remade || !reported_.insert(place.to_string()).second) return;
    warnings_
        .emplace_back(Severity::Warning, place, "lost-derivative",
                      "a buffer's gradient is lost here: the value turns into bits, and a number made from those is a "
                      "constant")
        .help("keep it in a float or a half, and not in a byte-address buffer; or write 'detach'");
  }

  bool is_read_in_followed_code(const Global& memory) const {
    return llvm::any_of(memory.uses(), [&](const Use* use) {
      const Instruction& user = *use->user();
      return user.has(Reads) && user.has_uses() && calls_.contains(&user.parent()->function());
    });
  }

  bool has_gradient(const Value* value) const { return seen_.contains({value, Decay::Intact}); }

  /// The shadow of what the callee writes stays as it was. That is right only where it adds what has no gradient.
  void check_custom_call(const Instruction& call) {
    Function& callee = callee_of(call);
    const MemoryUse& use = memory_uses_.try_emplace(&callee, callee).first->second;
    for (const auto& [written, write] : use.writes) {
      bool is_read = is_read_in_followed_code(*written);
      if (!can_have_derivative(*written) || !(is_read || written->shadow)) continue;
      bool holds_one = given_gradient_.contains(written) || (written->shadow && is_read);
      // A rule may fetch the gradient of a stored argument from a buffer of the user's own.
      bool heeds_arguments = is_read || !rule_reads_memory(callee);
      bool stores_one = llvm::any_of(write.sources, [&, written = written](const Value* source) {
        if (isa<Global>(source)) return has_gradient(source) && (source != written || is_read);
        return heeds_arguments && has_gradient(call.operand(source->index()));
      });
      if (stores_one || (holds_one && write.overwrites)) return report_custom_call(call, *written);
    }
  }

  bool rule_reads_memory(const Function& function) {
    return llvm::any_of(std::array{function.rules.forward, function.rules.backward},
                        [&](Function* rule) { return rule && !effects_.of(*rule).reads.empty(); });
  }

  void report_custom_call(const Instruction& call, const Global& written) {
    if (!reported_.insert(call.location.to_string()).second) return;
    warnings_
        .emplace_back(Severity::Warning, call.location, "lost-derivative",
                      fmt::format("a buffer's gradient may be wrong here: '{}' writes '{}', and its custom derivative "
                                  "cannot follow that gradient through memory",
                                  call.attributes.callee->name, written.name))
        .help("return the value, and write it in the caller");
  }

  /// The functions that are followed, and the calls to each.
  std::unordered_map<const Function*, std::vector<Instruction*>> calls_;
  std::vector<const Instruction*> custom_calls_;
  /// The memory in which followed code stores a value that has a gradient.
  std::unordered_set<const Global*> given_gradient_;
  std::unordered_map<const Function*, MemoryUse> memory_uses_;
  Effects effects_;
  std::set<std::pair<const Value*, Decay>> seen_;
  std::set<std::string> reported_;
  std::vector<Trail> pending_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace

std::vector<Diagnostic> find_buffer_losses(Module& module) {
  return module.entry.function ? LossTracker().follow_buffers(module) : std::vector<Diagnostic>();
}

}  // namespace ombre
