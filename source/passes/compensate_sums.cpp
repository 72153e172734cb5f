#include "passes/compensate_sums.h"

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_set>

#include "analysis/call_graph.h"
#include "analysis/cost.h"
#include "analysis/running_sums.h"
#include "analysis/updates.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

/// Between one and two units in the last place, as a part of a float.
constexpr double float_step = std::numeric_limits<float>::epsilon();
/// Each invocation clears its residues, so more storage than this shares a small table of them.
constexpr uint64_t most_scalars_with_own_residues = 1024;
constexpr uint32_t places_in_residue_table = 32;

/// Counts the trips of the reversed loops around an addition, in its callers too.
class TermCounter {
 public:
  /// With an `outermost` loop, only what lies inside that one counts.
  TermCounter(const CallGraph& graph, const Instruction* outermost) : graph_(graph), outermost_(outermost) {}

  bool is_long_sum(Instruction& addition, const Values& path) {
    return terms(addition, path) > most_terms_in_plain_sum;
  }

 private:
  double terms(Instruction& instruction, const Values& path) {
    double count = 1;
    for (Instruction* at = instruction.parent()->parent(); at; at = at->parent()->parent()) {
      if (at->attributes.is_reversed && !moves_with(path, Loop(*at))) count *= most_trips(Loop(*at));
      if (at == outermost_) return count;
    }
    return count * runs_of(instruction.parent()->function());
  }

  double runs_of(const Function& function) {
    if (auto known = runs_.find(&function); known != runs_.end()) return known->second;
    double most = outermost_ ? 0 : 1;
    for (Instruction* call : graph_.calls_to(function)) most = std::max(most, terms(*call, {}));
    return runs_[&function] = most;
  }

  const CallGraph& graph_;
  const Instruction* outermost_;
  std::map<const Function*, double> runs_;
};

/// An `add` or `sub` of a term, and which of its operands is the sum so far.
struct SumStep {
  Instruction* instruction;
  size_t running;
};

/// The steps that lead to what `store` stores from a `load` of the same place. None if it stores anything else.
std::vector<SumStep> steps_before(const Instruction& store, llvm::function_ref<bool(const Instruction&)> is_load) {
  std::unordered_set<const Instruction*> seen;
  std::vector<SumStep> steps;
  auto search = [&](auto& self, const Value* value) -> bool {
    Instruction* source = value->definition();
    if (!source || !seen.insert(source).second) return false;
    if (is_load(*source)) return source->path() == store.path();
    size_t candidates = source->is(Op::Add) ? 2 : source->is(Op::Sub) ? 1 : 0;
    for (size_t running = 0; running < candidates; ++running) {
      if (self(self, source->operand(running))) return steps.push_back({source, running}), true;
    }
    return false;
  };
  search(search, store.operand(1));
  return steps;
}

/// The values that an array becomes inside a loop that carries it, and the accesses to them.
class ArrayVersions {
 public:
  ArrayVersions(Loop loop, size_t number) : loop_(loop) { add(loop.carried(number)); }

  bool contains(const Value* value) const { return versions_.contains(value); }
  const std::vector<Instruction*>& inserts() const { return inserts_; }
  const std::vector<Instruction*>& extracts() const { return extracts_; }

  std::vector<SumStep> steps_to(const Instruction& insert) const {
    return steps_before(insert,
                        [&](const Instruction& load) { return load.is(Op::Extract) && contains(load.operand(0)); });
  }

 private:
  void add(const Value* array) {
    if (!versions_.insert(array).second) return;
    for (const Use* use : array->uses()) follow(*use->user(), use->index());
  }

  void follow(Instruction& user, size_t position) {
    if (user.is(Op::Insert) && position == 0) {
      inserts_.push_back(&user);
      add(user.result());
    } else if (user.is(Op::Extract)) {
      extracts_.push_back(&user);
    } else if (user.is(Op::Loop)) {
      add(user.region().argument(position));
      add(user.result(position));
    } else if (user.is(Op::Call)) {
      Function& callee = *user.attributes.callee;
      add(callee.parameters()[position]);
      for (const Value* result : user.results()) {
        if (contains(callee.body().terminator().operand(result->index()))) add(result);
      }
    } else if (Instruction* owner = user.parent()->parent(); user.is(Op::Yield) && owner) {
      if (owner != &loop_.instruction()) add(owner->result(position));
    }
  }

  Loop loop_;
  std::unordered_set<const Value*> versions_;
  std::vector<Instruction*> inserts_;
  std::vector<Instruction*> extracts_;
};

/// Where an invocation keeps the residue of one place.
struct Residue {
  Global* memory;
  Values path;
  /// In a table, whether the slot was last used for this place.
  Value* is_own = nullptr;

  /// Zero if it is too large to be a rounding error of `sum`, or no number.
  Value* read_for(Builder& builder, Value* sum) const {
    Value* zero = builder.module().zero(sum->type());
    Value* residue = builder.read(memory, path);
    if (is_own) residue = builder.select(is_own, residue, zero);
    return builder.select(builder.apply(Op::Lt, {builder.apply(Op::Abs, {residue}), steps_of(builder, sum, 2)}),
                          residue, zero);
  }

  static Value* steps_of(Builder& builder, Value* sum, double count) {
    return builder.mul(builder.apply(Op::Abs, {sum}), builder.module().real(sum->type(), count * float_step));
  }
};

/// `term - (sum - old)`. A driver that reassociates would make that zero, but it cannot see through a `max`.
Value* rounding_error(Builder& builder, Value* old, Value* term, Value* sum) {
  Value* lowest = builder.module().real(sum->type(), std::numeric_limits<float>::lowest());
  auto opaque = [&](Value* value) { return builder.apply(Op::Max, {value, lowest}); };
  return builder.sub(term, opaque(builder.sub(opaque(sum), old)));
}

class Compensator {
 public:
  explicit Compensator(Module& module) : module_(module), graph_(module) {}

  bool run() {
    for (Function* function : graph_.callees_first()) {
      std::vector<Loop> loops = loops_inside_out(*function);
      for (Loop loop : llvm::reverse(loops)) {
        if (!loop.instruction().attributes.is_reversed) continue;
        for (size_t number = 0; number < loop.carried_count(); ++number) find_in_array(loop, number);
      }
    }
    TermCounter counter(graph_, nullptr);
    for (Function* function : graph_.callees_first()) {
      function->body().walk([&](Instruction& instruction) { find_in_memory(instruction, counter); });
    }
    for (const Site& site : sites_)
      site.step.instruction->is(Op::AtomicAdd) ? rewrite_atomic(site) : rewrite_step(site);
    return !sites_.empty();
  }

 private:
  struct Site {
    SumStep step;
    /// A global, or an array that a loop carries.
    Value* storage;
    /// The instruction that has the path.
    Instruction* access;
  };

  static bool is_of_floats(const Value* value) {
    return value->type()->is_primitive() && value->type()->scalar == ScalarKind::F32;
  }

  void add_sites(const std::vector<SumStep>& steps, Value* storage, Instruction& access) {
    for (SumStep step : steps) {
      if (found_.insert(step.instruction).second) sites_.push_back({step, storage, &access});
    }
  }

  void find_in_memory(Instruction& access, TermCounter& counter) {
    bool is_static_sum = access.is(Op::Write) && access.attributes == gradient_sum_attributes();
    bool is_shared_sum = access.is(Op::AtomicAdd) && !is_update(access) && !access.has_uses();
    if (!is_static_sum && !is_shared_sum) return;
    Value* memory = access.operand(0);
    if (!is_of_floats(access.operand(1)) || !counter.is_long_sum(access, access.path())) return;
    auto is_read = [&](const Instruction& load) { return load.is(Op::Read) && load.operand(0) == memory; };
    if (is_static_sum) add_sites(steps_before(access, is_read), memory, access);
    if (is_shared_sum && !is_only_summed_into(*memory)) add_sites({{&access, 0}}, memory, access);
  }

  void find_in_array(Loop loop, size_t number) {
    Value* array = loop.carried(number);
    if (!array->type()->is_array() || array->type()->innermost()->scalar != ScalarKind::F32) return;
    ArrayVersions versions(loop, number);
    if (!versions.contains(loop.next(number)) || find_array_sum(loop, number, most_terms_in_plain_sum)) return;
    if (is_updated_all_over(versions, loop)) return;
    TermCounter counter(graph_, &loop.instruction());
    for (Instruction* insert : versions.inserts()) {
      if (!is_of_floats(insert->operand(1)) || !counter.is_long_sum(*insert, insert->path())) continue;
      std::vector<SumStep> steps = versions.steps_to(*insert);
      std::erase_if(steps, adds_to_cleared_element);
      add_sites(steps, array, *insert);
    }
  }

  /// That is exact. It is the reverse of the source's own `+=`, which takes the gradient and puts it back.
  static bool adds_to_cleared_element(SumStep step) {
    const Instruction* load = defined_by(step.instruction->operand(step.running), Op::Extract);
    const Instruction* store = load ? defined_by(load->operand(0), Op::Insert) : nullptr;
    return store && store->path() == load->path() && is_zero(store->operand(1));
  }

  /// Such an array is the state of a simulation, whose time goes into those updates, so it is left alone. In reverse
  /// they overwrite its gradient, or pass that on to another.
  static bool is_updated_all_over(const ArrayVersions& versions, Loop loop) {
    std::unordered_set<const Instruction*> of_sums;
    for (const Instruction* insert : versions.inserts()) {
      std::vector<SumStep> steps = versions.steps_to(*insert);
      if (steps.empty() && sweeps(*insert, loop)) return true;
      of_sums.insert(insert);
      for (SumStep step : steps) of_sums.insert(step.instruction);
    }
    auto is_passed_on = [&](const Value* element) {
      return llvm::any_of(element->uses(), [&](const Use* use) { return !of_sums.contains(use->user()); });
    };
    auto passes_all_on = [&](const Instruction* access) {
      return sweeps(*access, loop) && is_passed_on(access->is(Op::Insert) ? access->operand(1) : access->result());
    };
    return llvm::any_of(versions.inserts(), passes_all_on) || llvm::any_of(versions.extracts(), passes_all_on);
  }

  /// Whether a loop inside `outer` takes `access` along the whole array.
  static bool sweeps(const Instruction& access, Loop outer) {
    if (access.path().empty()) return false;
    for (Instruction* at = access.parent()->parent(); at && at != &outer.instruction(); at = at->parent()->parent()) {
      if (at->is(Op::Loop) && moves_with({access.path().front()}, Loop(*at)))
        return most_trips(Loop(*at)) >= access.operand(0)->type()->length;
    }
    return false;
  }

  Global* private_for(const Value* storage, const char* name, const Type* contents) {
    Global*& global = privates_[{storage, contents}];
    if (!global) global = module_.add_global(name, Space::Private, contents);
    return global;
  }

  Residue residue_of(Builder& builder, const Site& site) {
    const auto* global = dyn_cast<Global>(site.storage);
    const Type* contents = global ? global->contents() : site.storage->type();
    bool is_local = !global || global->space() == Space::Private;
    if (is_local && scalar_count(contents) <= most_scalars_with_own_residues) {
      return {private_for(site.storage, "residues", contents), site.access->path()};
    }
    // An odd factor above 4 gives the components of neighbouring vectors slots of their own.
    Value* key = module_.u32(0);
    for (Value* index : site.access->path()) {
      key = builder.add(builder.mul(key, module_.u32(0x10005)), builder.convert(index, ScalarKind::U32));
    }
    Values slot = {builder.apply(Op::And, {key, module_.u32(places_in_residue_table - 1)})};
    auto table = [&](const char* name, const Type* entry) {
      return private_for(site.storage, name, module_.types.array(entry, places_in_residue_table));
    };
    Global* keys = table("residue_places", key->type());
    Value* is_own = builder.apply(Op::Eq, {builder.read(keys, slot), key});
    builder.write(keys, key, slot);
    return {table("residues", site.access->operand(1)->type()), slot, is_own};
  }

  void rewrite_step(const Site& site) {
    Instruction& step = *site.step.instruction;
    Builder builder = Builder::before(step);
    Residue residue = residue_of(builder, site);
    Value* old = step.operand(site.step.running);
    Value* term = step.operand(1 - site.step.running);
    term = builder.apply(step.op(), {residue.read_for(builder, old), term});
    Value* sum = builder.add(old, term);
    builder.write(residue.memory, rounding_error(builder, old, term, sum), residue.path);
    step.replace_with({sum});
  }

  /// The sum is not known until the term has been added, so the residue gets an atomic of its own, once it is large
  /// enough to show.
  void rewrite_atomic(const Site& site) {
    Instruction& atomic = *site.step.instruction;
    Builder builder = Builder::before(*atomic.next());
    Residue residue = residue_of(builder, site);
    Value* sum = builder.add(atomic.result(), atomic.operand(1));
    Value* lost = rounding_error(builder, atomic.result(), atomic.operand(1), sum);
    lost = builder.add(lost, residue.read_for(builder, atomic.result()));
    Value* step = Residue::steps_of(builder, sum, 1);
    Instruction& branch = builder.branch(builder.apply(Op::Lt, {step, builder.apply(Op::Abs, {lost})}), {lost->type()});
    Builder inside(branch.region(0), builder.location);
    Value* old = inside.value(Op::AtomicAdd, lost->type(), concat({atomic.operand(0), lost}, atomic.path()));
    inside.yield({rounding_error(inside, old, lost, inside.add(old, lost))});
    Builder(branch.region(1), builder.location).yield({lost});
    builder.write(residue.memory, branch.result(), residue.path);
  }

  Module& module_;
  CallGraph graph_;
  std::vector<Site> sites_;
  std::unordered_set<const Instruction*> found_;
  std::map<std::pair<const Value*, const Type*>, Global*> privates_;
};

}  // namespace

bool compensate_sums(Module& module) { return Compensator(module).run(); }

}  // namespace ombre
