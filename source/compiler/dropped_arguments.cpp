#include "compiler/dropped_arguments.h"

#include <map>
#include <set>

#include "analysis/value_flow.h"
#include "base/pointer_map.h"

namespace ombre {
namespace {

using namespace ir;

/// What has become of a derivative. `None` is only for how a function was entered.
enum class State : uint8_t { Intact, Bits, Dropped, None };

struct Trail {
  Value* value;
  State state;
  /// The state in which it came into its function, or `None` if by way of memory. It leaves only through the calls that
  /// were given such a value, so that a shared function does not pass one caller's loss to another.
  State entered;
  /// Where it was dropped; until then, the latest place in the user's code.
  Location place;
};

/// The trails that came into one function in one state.
struct Passage {
  struct Entry {
    Instruction* call;
    Trail trail;
  };
  struct Exit {
    size_t result;
    Trail trail;
  };
  std::vector<Entry> entries;
  std::vector<Exit> exits;
};

bool is_differentiated(const Instruction& request, size_t parameter) {
  if (request.is(Op::BackwardCall)) return request.result(parameter)->has_uses();
  return !is_zero(request.operand(request.operand_count() / 2 + parameter));
}

bool is_wanted(const Instruction& request, size_t result) {
  size_t count = request.attributes.callee->result_types.size();
  if (request.is(Op::ForwardCall)) return request.result(count + result)->has_uses();
  return !is_zero(request.operand(request.operand_count() - count + result));
}

/// Follows the arguments of all derivative calls of one mode, in about linear time.
class DropSearch {
 public:
  DropSearch(Op mode, std::vector<Location>& places) : mode_(mode), places_(places) {}

  void run(Module& module) {
    for (Function* function : module.functions()) {
      function->body().walk([&](Instruction& each) {
        if (each.is(mode_)) start_from(each);
      });
    }
    while (!pending_.empty()) {
      Trail trail = pending_.back();
      pending_.pop_back();
      for (const Use* use : trail.value->uses()) follow(trail, *use);
    }
  }

 private:
  bool is_reverse() const { return mode_ == Op::BackwardCall; }

  void start_from(Instruction& request) {
    Function& callee = differentiated_callee(request, is_reverse());
    if (has_rule(callee, is_reverse())) return;
    for (Value* parameter : callee.parameters()) {
      if (is_differentiated(request, parameter->index())) {
        enter(request, callee, {parameter, State::Intact, State::None, request.location});
      }
    }
    note_callers(request, callee);
  }

  /// What is read from memory may leave through any call, whatever that was given.
  void note_callers(Instruction& request, Function& root) {
    for (std::vector<std::pair<Instruction*, Function*>> calls = {{&request, &root}}; !calls.empty();) {
      auto [call, callee] = calls.back();
      calls.pop_back();
      std::vector<Passage::Entry>& entries = passages_[{callee, State::None}].entries;
      entries.push_back({call, {nullptr, State::None, State::None, call->location}});
      if (entries.size() > 1) continue;
      callee->body().walk([&](Instruction& inner) {
        if (!inner.is(Op::Call)) return;
        Function& next = differentiated_callee(inner, is_reverse());
        if (!has_rule(next, is_reverse())) calls.emplace_back(&inner, &next);
      });
    }
  }

  void reach(Trail trail) {
    if (!can_hold(*trail.value, trail.state == State::Bits)) return;
    if (isa<Global>(trail.value)) trail.entered = State::None;
    uint16_t& seen = seen_[trail.value];
    uint16_t bit = 1 << (4 * int(trail.state) + int(trail.entered));
    if (!(std::exchange(seen, seen | bit) & bit)) pending_.push_back(trail);
  }

  void follow(Trail trail, const Use& use) {
    Instruction& user = *use.user();
    if (user.location.is_in_user_code() && trail.state == State::Intact) trail.place = user.location;
    if (is_return(user)) return leave(user.parent()->function(), {use.index(), trail});
    if (user.is(Op::Call) && follow_into_callee(trail, user, use.index())) return;
    for_each_dependent(use, [&](Value* to) {
      State state = trail.state;
      if (reinterprets(user, *to, state == State::Bits)) {
        state = state == State::Bits ? State::Dropped : State::Bits;
      } else if (state == State::Intact && (user.is(Op::Untrack) || isa<Global>(to))) {
        state = State::Dropped;
      }
      reach({to, state, trail.entered, trail.place});
    });
  }

  /// Returns whether the callee's body decides the results. If a rule does, the body matters only for what it stores.
  bool follow_into_callee(Trail trail, Instruction& call, size_t position) {
    Function& callee = differentiated_callee(call, is_reverse());
    if (callee.rules.is_builtin) return false;
    trail.value = callee.parameters()[position];
    if (has_rule(callee, is_reverse())) {
      reach({trail.value, trail.state, trail.state, trail.place});
      return false;
    }
    enter(call, callee, trail);
    return true;
  }

  /// `trail` has the callee's parameter, and else is as in the caller.
  void enter(Instruction& call, Function& callee, const Trail& trail) {
    reach({trail.value, trail.state, trail.state, trail.place});
    if (!entered_.emplace(&call, trail.state, trail.entered).second) return;
    Passage& passage = passages_[{&callee, trail.state}];
    passage.entries.push_back({&call, trail});
    for (const Passage::Exit& exit : passage.exits) join(passage.entries.back(), exit);
  }

  void leave(const Function& function, const Passage::Exit& exit) {
    Passage& passage = passages_[{&function, exit.trail.entered}];
    passage.exits.push_back(exit);
    for (const Passage::Entry& entry : passage.entries) join(entry, exit);
  }

  void join(const Passage::Entry& entry, const Passage::Exit& exit) {
    const Trail &outer = entry.trail, &inner = exit.trail;
    bool was_dropped_inside = outer.state == State::Intact || outer.state == State::None;
    Location place = was_dropped_inside && inner.place.is_in_user_code() ? inner.place : outer.place;
    if (entry.call->is(Op::Call)) return reach({entry.call->result(exit.result), inner.state, outer.entered, place});
    if (inner.state == State::Dropped && is_wanted(*entry.call, exit.result)) places_.push_back(place);
  }

  Op mode_;
  std::vector<Location>& places_;
  std::vector<Trail> pending_;
  /// A bit for each pair of a state and the state of entry.
  PointerMap<uint16_t> seen_;
  std::set<std::tuple<const Instruction*, State, State>> entered_;
  std::map<std::pair<const Function*, State>, Passage> passages_;
};

}  // namespace

std::vector<Diagnostic> find_dropped_arguments(Module& module) {
  std::vector<Location> places;
  for (Op mode : {Op::ForwardCall, Op::BackwardCall}) DropSearch(mode, places).run(module);
  std::vector<Diagnostic> warnings;
  std::set<std::pair<const SourceFile*, uint32_t>> reported;
  for (Location place : places) {
    if (!reported.emplace(place.file, place.offset).second) continue;
    warnings
        .emplace_back(Severity::Warning, place, "lost-derivative",
                      "an argument's derivative is lost here, and a result depends on what is made from this value")
        .help("keep it out of memory, bits, and types and functions that are not differentiable; or write 'detach'");
  }
  return warnings;
}

}  // namespace ombre
