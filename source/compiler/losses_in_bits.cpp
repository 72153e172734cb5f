#include "compiler/losses_in_bits.h"

#include <set>
#include <unordered_map>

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

/// A custom derivative answers for all that its function does.
bool is_followed_inside(const Instruction& call) {
  return call.is(Op::Call) ? !call.attributes.callee->rules.any() : call.attributes.through_memory;
}

class BitsSearch {
 public:
  std::vector<Diagnostic> run(Module& module) {
    for (Global* global : module.globals()) {
      if (global->shadow) reach({global, Decay::Intact, {}});
    }
    if (!pending_.empty()) find_calls(*module.entry.function);
    while (!pending_.empty()) {
      Trail trail = pending_.back();
      pending_.pop_back();
      for (const Use* use : trail.value->uses()) {
        if (calls_.contains(&use->user()->parent()->function())) follow(trail, *use->user(), use->index());
      }
    }
    return std::move(warnings_);
  }

 private:
  void find_calls(Function& entry) {
    calls_.try_emplace(&entry);
    for (std::vector<Function*> functions = {&entry}; !functions.empty();) {
      Function* function = functions.back();
      functions.pop_back();
      function->body().walk([&](Instruction& call) {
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
    if (seen_.emplace(trail.value, trail.decay).second) pending_.push_back(trail);
  }

  void pass(const Trail& trail, Value* to) { reach({to, trail.decay, trail.cast}); }

  void follow(const Trail& trail, Instruction& user, size_t position) {
    if (user.is(Op::Yield)) return follow_out(trail, user, position);
    if (user.has(Calls) && is_followed_inside(user)) return pass(trail, user.attributes.callee->parameters()[position]);
    if (user.is(Op::Loop) && position != 0) return follow_round(trail, user, position);
    if (user.has(Structured | Stepwise) || user.is(Op::Detach) || user.is(Op::Length)) return;
    if (user.has(Indexes) && position >= user.path_start()) return;
    if (user.has(Writes) && position != 0) {
      if (llvm::cast<Global>(user.operand(0))->shadow) report(trail, user);
      return pass(trail, user.operand(0));
    }
    if (user.is(Op::Bitcast) || user.is(Op::PackHalf) || user.is(Op::UnpackHalf)) {
      Location cast = trail.decay == Decay::Intact ? user.location : trail.cast;
      reach({user.result(), trail.decay == Decay::Bits ? Decay::Remade : Decay::Bits, cast});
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
    if (trail.decay != Decay::Remade || !reported_.insert(place.to_string()).second) return;
    warnings_
        .emplace_back(Severity::Warning, place, "lost-derivative",
                      "a buffer's gradient is lost here: the value turns into bits, and a number made from those is a "
                      "constant")
        .help("keep it in a float or a half, and not in a byte-address buffer; or write 'detach'");
  }

  /// The functions that are followed, and the calls to each.
  std::unordered_map<const Function*, std::vector<Instruction*>> calls_;
  std::set<std::pair<const Value*, Decay>> seen_;
  std::set<std::string> reported_;
  std::vector<Trail> pending_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace

std::vector<Diagnostic> find_losses_in_bits(Module& module) {
  return module.entry.function ? BitsSearch().run(module) : std::vector<Diagnostic>();
}

}  // namespace ombre
