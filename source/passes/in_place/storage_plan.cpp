#include "passes/in_place/storage_plan.h"

#include <algorithm>
#include <unordered_set>

#include "analysis/cost.h"
#include "passes/in_place/array_access.h"
#include "passes/in_place/lifetime.h"

namespace ombre::in_place {

using namespace ir;

namespace {

using Passing = Signature::Result::Kind;

/// Smaller arrays keep their own storage, where a target's compiler is likely to turn them into registers.
constexpr uint64_t min_shared_scalars = 17;
/// Keeps the search linear where thousands of arrays are needed at once.
constexpr size_t max_sharing_attempts = 64;

bool depends_on_element_index(Values pending) {
  std::unordered_set<const Instruction*> seen;
  while (!pending.empty()) {
    const Instruction* definition = pending.back()->definition();
    pending.pop_back();
    if (!definition || !seen.insert(definition).second) continue;
    if (definition->is(Op::ElementIndex)) return true;
    if (definition->has(Pure)) llvm::append_range(pending, definition->operands());
  }
  return false;
}

Region* common_region(Region* first, const Region* second) {
  while (!first->encloses(second)) first = first->outer();
  return first;
}

class Planner {
 public:
  Planner(Function& function, const Signatures& signatures, Effects& effects, const InPlaceOptions& options)
      : function_(function), signatures_(signatures), effects_(effects), options_(options), liveness_(function) {}

  StoragePlan run() {
    for (Value* parameter : function_.parameters()) {
      if (is_array(parameter)) nodes_[add_stored(parameter)].parameter = parameter->index();
    }
    visit(function_.body(), 0);
    add_results();
    std::stable_sort(edges_.begin(), edges_.end(), [](const Edge& a, const Edge& b) { return a.depth > b.depth; });
    for (const Edge& edge : edges_) {
      coalesce(edge);
      if (!node_of_.contains(edge.source)) edges_of_views_[edge.source].push_back(edge);
    }
    for (Value* view : candidate_views_) place_view(view);
    finish_signature();
    share_disjoint_storage();
    return finish();
  }

 private:
  /// A stored array or a slot. Nodes that share storage form a tree, whose root holds the facts about them all.
  struct Node {
    const Type* type;
    std::string name;
    Region* home;
    size_t parent;
    Lifetime lifetime;
    std::optional<size_t> parameter;
    bool is_shared = false;
  };

  struct Edge {
    const Instruction* user;
    size_t operand;
    Value* source;
    size_t slot;
    /// The number of loops around the move.
    size_t depth;
  };

  size_t add_node(const Value* like, Region* home) {
    nodes_.push_back({like->type(), like->name, home, nodes_.size()});
    return nodes_.size() - 1;
  }

  size_t add_stored(Value* value) {
    size_t node = node_of_[value] = add_node(value, value->region());
    auto end_of = [&](const Use& use) {
      return is_lent(use, signatures_) ? liveness_.exit(*use.user()) + 1 : liveness_.enter(*use.user());
    };
    for (Interval interval : liveness_.live_range(value, end_of)) nodes_[node].lifetime.add(interval, node);
    return node;
  }

  /// The slot is in use from the move until just after `last`.
  void add_edge(const Instruction& user, size_t operand, size_t slot, Position last, size_t depth) {
    nodes_[slot].lifetime.add({liveness_.enter(user), last + 1}, slot);
    edges_.push_back({&user, operand, user.operand(operand), slot, depth});
  }

  void add_edge(const Instruction& user, size_t operand, size_t slot, size_t depth) {
    add_edge(user, operand, slot, liveness_.enter(user), depth);
  }

  void visit(Region& region, size_t depth) {
    for (const Instruction& instruction : region) {
      if (instruction.has(Structured)) {
        visit_structured(instruction, depth);
      } else if (instruction.is(Op::Call)) {
        visit_call(instruction, depth);
      } else if (!instruction.results().empty() && is_array(instruction.result())) {
        visit_array(instruction, depth);
      }
    }
  }

  void visit_structured(const Instruction& instruction, size_t depth) {
    bool is_loop = instruction.is(Op::Loop);
    std::vector<std::pair<size_t, size_t>> carried_and_results;
    for (Value* result : instruction.results()) {
      if (!is_array(result)) continue;
      size_t slot = add_stored(result);
      if (!is_loop) continue;
      add_edge(instruction, result->index(), slot, depth);
      carried_and_results.emplace_back(add_stored(instruction.region().argument(result->index())), slot);
    }
    for (Region* region : instruction.regions()) {
      visit(*region, depth + is_loop);
      for (const Value* result : instruction.results()) {
        if (is_array(result)) add_edge(region->terminator(), result->index(), node_of_.at(result), depth + is_loop);
      }
    }
    for (auto [carried, result] : carried_and_results) join(result, carried);
  }

  void visit_call(const Instruction& call, size_t depth) {
    const Signature& callee = signatures_.at(call.attributes.callee);
    std::unordered_map<size_t, size_t> updated;
    for (auto [result, passing] : llvm::zip(call.results(), callee.results)) {
      if (passing.kind == Passing::Updated) updated[passing.parameter] = add_stored(result);
      if (passing.kind == Passing::Separate) add_stored(result);
    }
    for (size_t index = 0; index < call.operand_count(); ++index) {
      if (!callee.overwrites[index]) continue;
      size_t slot = updated.contains(index) ? updated[index] : add_node(call.operand(index), call.parent());
      add_edge(call, index, slot, liveness_.exit(call), depth);
    }
  }

  void visit_array(const Instruction& instruction, size_t depth) {
    Value* array = instruction.result();
    if (instruction.is(Op::Insert)) {
      add_edge(instruction, 0, add_stored(array), depth);
    } else if (llvm::any_of(array->uses(), [&](const Use* use) { return is_lent(*use, signatures_); })) {
      add_stored(array);
    } else if (instruction.is(Op::Extract)) {
      candidate_views_.push_back(array);
    } else if (instruction.is(Op::Read) ? !can_read_in_place(instruction) : !is_recipe(instruction)) {
      add_stored(array);
    }
  }

  bool can_read_in_place(const Instruction& read) {
    if (effects_.is_written(*cast<Global>(read.operand(0)))) return false;
    if (!options_.copies_mapped_arrays || !is_indexed(read.result())) return true;
    return !depends_on_element_index(read.path());
  }

  static bool is_indexed(const Value* array) {
    return llvm::any_of(array->uses(),
                        [](const Use* use) { return use->user()->is(Op::Extract) || use->user()->is(Op::Length); });
  }

  bool is_recipe(const Instruction& instruction) {
    auto needs_no_storage = [&](const Value* part) {
      return !is_array(part) || isa<Constant>(part) || recipes_.contains(part);
    };
    if (is_indexed(instruction.result()) || !llvm::all_of(instruction.operands(), needs_no_storage)) return false;
    // Writing it out for each use must not multiply the code.
    bool is_long = instruction.is(Op::Construct) || (instruction.is(Op::Splat) && is_array(instruction.operand(0)));
    if (is_long && !instruction.result()->has_one_use()) return false;
    recipes_.insert(instruction.result());
    return true;
  }

  void add_results() {
    const Instruction& yield = function_.body().terminator();
    plan_.signature.results.resize(yield.operand_count());
    for (size_t index = 0; index < yield.operand_count(); ++index) {
      const Value* result = yield.operand(index);
      if (!is_array(result)) continue;
      if (result->is_argument()) {
        plan_.signature.results[index] = {Passing::Unchanged, result->index()};
      } else {
        result_slots_.emplace_back(index, add_node(result, &function_.body()));
        add_edge(yield, index, result_slots_.back().second, 0);
      }
    }
  }

  size_t root_of(size_t node) {
    while (nodes_[node].parent != node) node = nodes_[node].parent = nodes_[nodes_[node].parent].parent;
    return node;
  }

  /// Both must be roots.
  void join(size_t kept, size_t absorbed) {
    Node &root = nodes_[kept], &child = nodes_[absorbed];
    child.parent = kept;
    root.lifetime.absorb(child.lifetime);
    root.is_shared = true;
    if (child.parameter) root.parameter = child.parameter;
    if (root.name.empty()) root.name = child.name;
    root.home = common_region(root.home, child.home);
  }

  bool try_join(size_t kept, size_t absorbed) {
    if (nodes_[kept].lifetime.overlaps(nodes_[absorbed].lifetime)) return false;
    join(kept, absorbed);
    return true;
  }

  void coalesce(const Edge& edge) {
    auto source = node_of_.find(edge.source);
    if (source == node_of_.end()) return;
    size_t from = root_of(source->second), to = root_of(edge.slot);
    if (from != to) try_join(from, to);
  }

  /// A part stays a view if nothing overwrites the whole while it is needed, and then keeps others from doing so.
  void place_view(Value* view) {
    const Value* source = view->definition()->operand(0);
    if (auto outer = viewed_.find(source); outer != viewed_.end()) source = outer->second;
    auto whole = node_of_.find(source);
    if (whole == node_of_.end()) return;  // It lies in a global that nothing writes.

    size_t owner = whole->second;
    Lifetime& lifetime = nodes_[root_of(owner)].lifetime;
    auto range = liveness_.live_range(view, [&](const Use& use) { return liveness_.enter(*use.user()) + 1; });
    if (llvm::none_of(range, [&](Interval interval) { return lifetime.is_used_by_others(interval, owner); })) {
      for (Interval interval : range) lifetime.add(interval, owner);
      viewed_[view] = source;
      return;
    }
    add_stored(view);
    for (const Edge& edge : edges_of_views_[view]) coalesce(edge);
  }

  void finish_signature() {
    Signature& signature = plan_.signature;
    for (const Value* parameter : function_.parameters()) {
      signature.overwrites.push_back(is_array(parameter) && nodes_[root_of(node_of_.at(parameter))].is_shared);
    }
    size_t next_parameter = function_.parameters().size();
    for (auto [index, slot] : result_slots_) {
      Node& node = nodes_[root_of(slot)];
      Passing passing = node.parameter ? Passing::Updated : Passing::Separate;
      if (!node.parameter) node.parameter = next_parameter++;
      signature.results[index] = {passing, *node.parameter};
    }
  }

  /// Tapes are left alone: a target does best with one that is written in a single place.
  void share_disjoint_storage() {
    std::unordered_map<const Type*, std::vector<size_t>> pools;
    std::vector<size_t> locals;
    for (size_t index = 0; index < nodes_.size(); ++index) {
      const Node& node = nodes_[index];
      if (node.parent != index || node.type->is_unsized() || scalar_count(node.type) < min_shared_scalars) continue;
      if (!node.parameter) {
        locals.push_back(index);
      } else if (*node.parameter >= function_.parameters().size() || plan_.signature.overwrites[*node.parameter]) {
        pools[node.type].push_back(index);
      }
    }
    for (size_t local : locals) {
      std::vector<size_t>& pool = pools[nodes_[local].type];
      ArrayRef<size_t> candidates = ArrayRef<size_t>(pool).take_back(max_sharing_attempts);
      if (llvm::none_of(candidates, [&](size_t storage) { return try_join(storage, local); })) pool.push_back(local);
    }
  }

  StoragePlan finish() {
    std::vector<size_t> numbers(nodes_.size());
    for (size_t index = 0; index < nodes_.size(); ++index) {
      const Node& node = nodes_[index];
      if (node.parent != index) continue;
      numbers[index] = plan_.storages.size();
      Region* home = node.type->is_unsized() ? node.home : &function_.body();
      plan_.storages.push_back({node.type, node.name, node.parameter, home});
    }
    for (auto [value, node] : node_of_) plan_.stored[value] = numbers[root_of(node)];
    for (const Edge& edge : edges_)
      plan_.moves[edge.user].push_back({edge.source, numbers[root_of(edge.slot)], edge.operand});
    return std::move(plan_);
  }

  Function& function_;
  const Signatures& signatures_;
  Effects& effects_;
  const InPlaceOptions& options_;
  Liveness liveness_;

  std::vector<Node> nodes_;
  std::unordered_map<const Value*, size_t> node_of_;
  std::vector<Edge> edges_;
  std::unordered_set<const Value*> recipes_;
  Values candidate_views_;
  std::unordered_map<const Value*, std::vector<Edge>> edges_of_views_;
  /// The stored array that each view lies in.
  std::unordered_map<const Value*, const Value*> viewed_;
  /// Pairs of a result's number and its slot.
  std::vector<std::pair<size_t, size_t>> result_slots_;
  StoragePlan plan_;
};

}  // namespace

StoragePlan plan_storage(Function& function, const Signatures& signatures, Effects& effects,
                         const InPlaceOptions& options) {
  return Planner(function, signatures, effects, options).run();
}

}  // namespace ombre::in_place
