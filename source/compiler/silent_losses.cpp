#include "compiler/silent_losses.h"

#include <fmt/core.h>

#include <array>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "analysis/effects.h"
#include "analysis/memory_use.h"
#include "compiler/active_globals.h"

namespace ombre {
namespace {

using namespace ir;

/// How far a gradient has gone on its way to being lost.
enum class Decay : uint8_t { Intact, Bits, Remade };

enum class Origin : uint8_t { Buffer, Argument, StoredArgument };

/// What a value, or the contents of a global, may hold.
struct Trail {
  Value* value;
  Decay decay;
  /// Where it turned into bits, or where the argument was stored.
  Location cast;
  Origin origin = Origin::Buffer;
};

/// A custom derivative answers for all that its function does.
bool is_followed_inside(const Instruction& call) {
  return call.is(Op::Call) ? !call.attributes.callee->rules.any() : call.attributes.through_memory;
}

bool has_custom_derivative(const Instruction& call) {
  if (!call.is(Op::Call) || call.attributes.is_passive) return false;
  const DerivativeRules& rules = call.attributes.callee->rules;
  return !rules.is_builtin && (rules.forward || rules.backward);
}

bool is_writable_buffer(const Global* memory) {
  return is_supplied_by_host(memory->space()) && is_writable(memory->space());
}

/// `call` is a derivative call.
bool is_differentiated(const Instruction& call, size_t parameter) {
  if (call.is(Op::BackwardCall)) return call.result(parameter)->has_uses();
  return !is_zero(call.operand(call.operand_count() / 2 + parameter));
}

class LossTracker {
 public:
  std::vector<Diagnostic> follow_buffers(Module& module) {
    for (Global* global : module.globals()) {
      if (global->shadow) reach({global, Decay::Intact, {}});
    }
    if (!pending_.empty()) find_calls(*module.entry.function);
    run();
    for (const Instruction* call : custom_calls_) check_custom_call(*call, Origin::Buffer);
    return std::move(warnings_);
  }

  std::vector<Diagnostic> follow_arguments(Function& entry) {
    find_calls(entry);
    entry.body().walk([&](Instruction& call) {
      if (call.attributes.through_memory && !call.attributes.callee->rules.any()) start_from_arguments(call);
    });
    run();
    return std::move(warnings_);
  }

  /// Under every derivative call, the source's own too. The code is optimised, so that sums and constants show.
  std::vector<Diagnostic> follow_arguments_to_custom_calls(Module& module) {
    for (Function* function : module.functions()) {
      function->body().walk([&](Instruction& call) {
        if (!call.has(Calls) || call.is(Op::Call) || call.attributes.callee->rules.any()) return;
        find_calls(*call.attributes.callee);
        start_from_arguments(call);
      });
    }
    if (custom_calls_.empty()) return {};
    run();
    warnings_.clear();  // The checker and `follow_arguments` give these.
    reported_.clear();
    for (const Instruction* call : custom_calls_) check_custom_call(*call, Origin::Argument);
    return std::move(warnings_);
  }

 private:
  void start_from_arguments(const Instruction& call) {
    for (Value* parameter : call.attributes.callee->parameters()) {
      if (is_differentiated(call, parameter->index())) reach({parameter, Decay::Intact, {}, Origin::Argument});
    }
  }

  void run() {
    while (!pending_.empty()) {
      Trail trail = pending_.back();
      pending_.pop_back();
      for (const Use* use : trail.value->uses()) {
        if (calls_.contains(&use->user()->parent()->function())) follow(trail, *use->user(), use->index());
      }
    }
  }

  void find_calls(Function& entry) {
    if (!calls_.try_emplace(&entry).second) return;
    for (std::vector<Function*> functions = {&entry}; !functions.empty();) {
      Function* function = functions.back();
      functions.pop_back();
      function->body().walk([&](Instruction& call) {
        if (has_custom_derivative(call)) custom_calls_.push_back(&call);
        if (!call.has(Calls) || !is_followed_inside(call)) return;
        if (!calls_.contains(call.attributes.callee)) functions.push_back(call.attributes.callee);
        calls_[call.attributes.callee].push_back(&call);
      });
    }
  }

  void reach(Trail trail) {
    if (!trail.value->type()->is_memory()) {
      ScalarKind kind = trail.value->type()->innermost()->scalar;
      if (!(trail.decay == Decay::Bits ? is_integer(kind) : is_float(kind))) return;
    }
    if (seen_.emplace(trail.value, trail.decay, trail.origin).second) pending_.push_back(trail);
  }

  void pass(const Trail& trail, Value* to) { reach({to, trail.decay, trail.cast, trail.origin}); }

  /// A number turns into bits, or bits into a number.
  void recast(Trail trail, const Instruction& cast, Value* to) {
    if (trail.decay == Decay::Intact && trail.origin == Origin::Buffer) trail.cast = cast.location;
    trail.decay = trail.decay == Decay::Bits ? Decay::Remade : Decay::Bits;
    pass(trail, to);
  }

  void follow_into_memory(Trail trail, Instruction& write) {
    auto* memory = dyn_cast<Global>(write.operand(0));
    if (!memory) return;
    if (trail.decay == Decay::Intact) given_gradient_.insert(memory);
    if (memory->shadow && trail.origin == Origin::Buffer) report(trail, write);
    if (trail.origin == Origin::Argument && is_writable_buffer(memory)) trail.origin = Origin::StoredArgument;
    bool adds_to_bits = memory->space() == Space::RWBytes && trail.decay != Decay::Bits;
    adds_to_bits ? recast(trail, write, memory) : pass(trail, memory);
  }

  void follow(Trail trail, Instruction& user, size_t position) {
    if (trail.origin == Origin::Argument && user.location.is_in_user_code()) trail.cast = user.location;
    if (user.is(Op::Yield)) return follow_out(trail, user, position);
    if (user.has(Calls) && is_followed_inside(user)) return pass(trail, user.attributes.callee->parameters()[position]);
    if (user.is(Op::Loop) && position != 0) return follow_round(trail, user, position);
    if (user.has(Structured | Stepwise) || user.is(Op::Detach) || user.is(Op::Length)) return;
    if (user.has(Indexes) && position >= user.path_start()) return;
    if (user.has(Writes) && position != 0) return follow_into_memory(trail, user);
    bool gives_float_of_bits = user.is(Op::AtomicAdd) && trail.decay == Decay::Bits;
    if (user.is(Op::Bitcast) || user.is(Op::PackHalf) || user.is(Op::UnpackHalf) || gives_float_of_bits) {
      recast(trail, user, user.result());
    }
    for (Value* result : user.results()) pass(trail, result);
  }

  void follow_round(const Trail& trail, Instruction& loop, size_t position) {
    pass(trail, loop.region().argument(position));
    pass(trail, loop.result(position));
  }

  void follow_out(const Trail& trail, Instruction& yield, size_t position) {
    if (Instruction* control = yield.parent()->parent()) {
      return control->is(Op::Loop) ? follow_round(trail, *control, position) : pass(trail, control->result(position));
    }
    for (Instruction* call : calls_.at(&yield.parent()->function())) {
      call->is(Op::Call) ? pass(trail, call->result(position)) : report(trail, *call);
    }
  }

  void report(const Trail& trail, const Instruction& result) {
    Location place = trail.cast.is_in_user_code() ? trail.cast : result.location;
    // The checker warns of an argument that only turns into bits.
    bool is_lost = trail.origin == Origin::StoredArgument
                       ? trail.decay != Decay::Bits
                       : trail.origin == Origin::Buffer && trail.decay == Decay::Remade;
    if (!is_lost || !reported_.insert(place.to_string()).second) return;
    if (trail.origin == Origin::StoredArgument) {
      warnings_
          .emplace_back(Severity::Warning, place, "lost-derivative",
                        "an argument's derivative is lost here: it is stored in a buffer, and the result depends on "
                        "what is read from there")
          .help("keep the value in a variable too, or store 'detach(...)' of it");
      return;
    }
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

  /// The shadow of what the callee writes stays as it was. That is right only where it adds what has no gradient.
  void check_custom_call(const Instruction& call, Origin origin) {
    Function& callee = *call.attributes.callee;
    const MemoryUse& use = memory_uses_.try_emplace(&callee, callee).first->second;
    auto has_gradient = [&](const Value* value) { return seen_.contains({value, Decay::Intact, origin}); };
    bool is_given_one = llvm::any_of(
        call.operands(), [&](const Value* each) { return !each->type()->is_memory() && has_gradient(each); });
    for (const auto& [written, write] : use.writes) {
      bool is_read = is_read_in_followed_code(*written);
      if (!can_have_derivative(*written) || !(is_read || (written->shadow && origin == Origin::Buffer))) continue;
      bool holds_one = origin == Origin::Buffer && (given_gradient_.contains(written) || (written->shadow && is_read));
      // A rule may fetch the gradient of what was stored from a buffer of the user's own.
      bool stores_argument = is_given_one && (is_read || !rule_reads_memory(callee));
      bool stores_one = write.varies && (stores_argument || llvm::any_of(use.reads, has_gradient));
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
                      fmt::format("a gradient may be wrong here: '{}' writes '{}', and its custom derivative cannot "
                                  "follow a gradient through memory",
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
  std::set<std::tuple<const Value*, Decay, Origin>> seen_;
  std::set<std::string> reported_;
  std::vector<Trail> pending_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace

std::vector<Diagnostic> find_buffer_losses(Module& module) {
  if (!module.entry.function) return {};
  std::vector<Diagnostic> warnings = LossTracker().follow_buffers(module);
  for (Diagnostic& warning : LossTracker().follow_arguments_to_custom_calls(module)) {
    auto is_same = [&](const Diagnostic& other) { return other.to_string() == warning.to_string(); };
    if (llvm::none_of(warnings, is_same)) warnings.push_back(std::move(warning));
  }
  return warnings;
}

std::vector<Diagnostic> find_stored_arguments(Module& module) {
  auto is_read_and_written = [](const Global* memory) {
    auto reads = [](const Use* use) { return use->user()->has(Reads); };
    return is_writable_buffer(memory) && llvm::any_of(memory->uses(), reads);
  };
  if (!module.entry.function || llvm::none_of(module.globals(), is_read_and_written)) return {};
  return LossTracker().follow_arguments(*module.entry.function);
}

}  // namespace ombre
