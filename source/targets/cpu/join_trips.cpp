#include "targets/cpu/join_trips.h"

#include <unordered_map>

#include "analysis/cost.h"
#include "ir/clone.h"
#include "passes/rewrite.h"
#include "targets/cpu/order_instructions.h"

namespace ombre::cpu {

using namespace ir;

namespace {

constexpr uint64_t largest_inner_body = 16;
constexpr uint64_t largest_outer_body = 48;

bool has_fixed_trips(Loop loop) { return isa<Constant>(loop.count()) && loop.is_counted() && !loop.may_exit_early(); }

/// The one loop in the body of `outer`, if all else there is arithmetic and plain accesses.
Instruction* only_inner_loop(Loop outer) {
  std::vector<Instruction*> others;
  outer.body().walk([&](Instruction& instruction) {
    if (!is_movable(instruction) && !instruction.has(Terminator)) others.push_back(&instruction);
  });
  return others.size() == 1 && others.front()->is(Op::Loop) ? others.front() : nullptr;
}

/// Whether each element of memory would meet its reads and writes in the same order, and the trips would share some.
bool can_share_accesses(Loop outer, Loop inner) {
  std::unordered_map<const Value*, std::vector<const Instruction*>> accesses;
  outer.body().walk([&](Instruction& access) {
    if (access.is(Op::Read) || access.is(Op::Write)) accesses[access.operand(0)].push_back(&access);
  });
  bool shares = false;
  for (const auto& [memory, list] : accesses) {
    auto all_use = [&list = list](const Value* index) {
      return llvm::all_of(list, [&](const Instruction* access) {
        return access->operand_count() > access->path_start() && access->path().front() == index;
      });
    };
    bool is_local_array = memory->type()->space == Space::Local && memory->type()->element->is_array();
    bool is_written = llvm::any_of(list, [](const Instruction* access) { return access->is(Op::Write); });
    if (is_written && !(is_local_array && (all_use(outer.index()) || all_use(inner.index())))) return false;
    shares |= is_local_array && all_use(inner.index());
  }
  return shares;
}

void join_inner_loops(Builder& builder, Loop inner, std::vector<Cloner>& trips) {
  Values initial, next = {builder.module().boolean(true)};
  for (const Cloner& trip : trips) llvm::append_range(initial, trip[inner.instruction().operands(1)]);
  Loop joined = builder.loop(inner.count(), initial);
  joined.instruction().attributes = inner.instruction().attributes;
  Builder inside(joined.body(), builder.location);
  size_t first = 1, carried = inner.carried_count();
  for (Cloner& trip : trips) {
    Values arguments = concat({joined.index()}, ArrayRef(joined.body().arguments()).slice(first, carried));
    Values yielded = trip.clone_body(inside, inner.body(), arguments);
    next.insert(next.end(), yielded.begin() + 1, yielded.end());
    trip.map(inner.instruction().results(),
             concat({joined.trips()}, ArrayRef(joined.instruction().results()).slice(first, carried)));
    first += carried;
  }
  inside.yield(next);
}

void join_outer_trips(Loop outer, Loop inner, uint32_t count) {
  Builder builder = Builder::before(outer.instruction());
  Module& module = builder.module();
  Loop joined = builder.loop(module.i32(*constant_integer(outer.count()) / count));
  joined.instruction().attributes = outer.instruction().attributes;
  Builder inside(joined.body(), builder.location);
  Value* first = inside.mul(joined.index(), module.i32(count));
  std::vector<Cloner> trips(count);
  for (uint32_t number = 0; number < count; ++number) {
    uint32_t offset = outer.instruction().attributes.is_reversed ? count - 1 - number : number;
    trips[number].map(outer.index(), inside.add(first, module.i32(offset)));
  }
  for (Instruction& instruction : outer.body()) {
    if (&instruction == &inner.instruction()) {
      join_inner_loops(inside, inner, trips);
    } else if (!instruction.has(Terminator)) {
      for (Cloner& trip : trips) trip.clone(inside, instruction);
    }
  }
  inside.yield({module.boolean(true)});
  outer.instruction().replace_with({outer.count()});
}

}  // namespace

void join_trips(Function& function, uint32_t count) {
  for (Loop outer : loops_inside_out(function)) {
    if (!has_fixed_trips(outer) || outer.carried_count() != 0 || code_size(outer.body()) > largest_outer_body) continue;
    Instruction* inner = only_inner_loop(outer);
    int64_t trips = *constant_integer(outer.count());
    if (!inner || !has_fixed_trips(Loop(*inner)) || trips < count || trips % count != 0) continue;
    if (code_size(inner->region()) <= largest_inner_body && can_share_accesses(outer, Loop(*inner))) {
      join_outer_trips(outer, Loop(*inner), count);
    }
  }
}

}  // namespace ombre::cpu
