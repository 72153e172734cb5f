#include "targets/cpu/order_instructions.h"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "analysis/cost.h"
#include "analysis/effects.h"

namespace ombre::cpu {

using namespace ir;

namespace {

// The weights of a choice, in reloads. They come from a search on a model of a processor with 16 registers.
constexpr double weight_of_new_value = 1.5;
constexpr double weight_of_freed_register = 1.6;
constexpr double weight_of_freed_spill = 0.5;
constexpr double weight_of_waited_cycle = 0.06;
constexpr double weight_of_distance = 0.003;

constexpr double cycles_to_issue = 0.27;
/// Waiting this long costs nothing, and past the second the processor stands still.
constexpr double free_wait = 8;
constexpr double longest_wait = 80;
/// A value that has not been touched for this many steps has probably been spilled.
constexpr double steps_in_a_register = 13;
constexpr size_t most_candidates = 64;

/// Instructions that stay together, such as a product and the sum that it will fuse with.
struct Step {
  std::vector<Instruction*> instructions;
  /// The values in vector registers that it takes from other steps and gives to them, by number.
  std::vector<size_t> inputs, outputs;
  std::vector<size_t> followers;
  size_t leaders_left = 0;
  double latency = 0;
  /// For how long it keeps the divider busy.
  double division_time = 0;
};

struct Register {
  size_t users_left = 0;
  double last_touched = -1e9;
  double ready_at = 0;
};

bool is_plain_access(const Instruction& instruction) {
  return (instruction.is(Op::Read) || instruction.is(Op::Write) || instruction.is(Op::Accumulate)) &&
         (isa<Global>(instruction.operand(0)) || defined_by(instruction.operand(0), Op::Allocate));
}

/// For each value, a user that was outside an earlier run. It spares each run a search of all uses of a common value.
using FarUsers = std::unordered_map<const Value*, const Instruction*>;

/// Orders one run of movable instructions.
class Scheduler {
 public:
  Scheduler(ArrayRef<Instruction*> run, const Uniformity& uniformity, uint32_t parts, FarUsers& far_users)
      : uniformity_(uniformity), far_users_(far_users), parts_(parts) {
    form_steps(run);
    for (size_t number = 0; number < steps_.size(); ++number) link_values(number);
    link_accesses(run);
    link_checks(run);
  }

  void move_before(Instruction& end) {
    for (size_t number = 0; number < steps_.size(); ++number) {
      if (steps_[number].leaders_left == 0) ready_.insert(number);
    }
    while (!ready_.empty()) {
      size_t number = choose();
      for (Instruction* instruction : steps_[number].instructions) instruction->move_before(end);
      issue(number);
    }
  }

 private:
  /// Whether it is best computed just before its first user.
  bool joins_user(const Instruction& instruction, const Instruction& user) const {
    bool is_fixed_data = instruction.is(Op::Read) && !is_writable(instruction.operand(0)->type()->space);
    if (!is_pure(instruction) && !is_fixed_data) return false;
    if (!uniformity_.is_varying(instruction.result())) return !instruction.has(Slow | Transcendental);
    if (instruction.is(Op::Construct) || instruction.is(Op::Neg)) return true;
    bool is_product = instruction.is(Op::Mul) || instruction.is(Op::StrongMul);
    return is_product && instruction.result()->has_one_use() && (user.is(Op::Add) || user.is(Op::Sub));
  }

  /// The components of a vector that is read arrive together.
  bool joins_maker(const Instruction& instruction) const {
    return instruction.is(Op::Extract) && uniformity_.is_varying(instruction.result()) &&
           defined_by(instruction.operand(0), Op::Read) && isa<Constant>(instruction.operand(1));
  }

  void form_steps(ArrayRef<Instruction*> run) {
    std::unordered_map<const Instruction*, size_t> position, home;
    for (const Instruction* instruction : run) position.emplace(instruction, position.size());
    for (const Instruction* instruction : llvm::reverse(run)) {
      size_t& own = home[instruction] = position.at(instruction);
      const Instruction* first = nullptr;
      for (const Use* use : instruction->results().empty() ? std::vector<Use*>{} : instruction->result()->uses()) {
        if (position.contains(use->user()) && (!first || home.at(use->user()) < home.at(first))) first = use->user();
      }
      if (first && joins_user(*instruction, *first)) own = home.at(first);
    }
    std::vector<Step> by_position(run.size());
    for (Instruction* instruction : run) {
      auto maker = joins_maker(*instruction) ? home.find(instruction->operand(0)->definition()) : home.end();
      by_position[maker == home.end() ? home.at(instruction) : maker->second].instructions.push_back(instruction);
    }
    for (Step& step : by_position) {
      for (const Instruction* instruction : step.instructions) step_of_[instruction] = steps_.size();
      if (!step.instructions.empty()) steps_.push_back(std::move(step));
    }
  }

  void link(size_t leader, size_t follower) {
    if (leader == follower) return;
    steps_[leader].followers.push_back(follower);
    ++steps_[follower].leaders_left;
  }

  void link_values(size_t number) {
    Step& step = steps_[number];
    for (const Instruction* instruction : step.instructions) {
      step.latency = std::max(step.latency, latency_of(*instruction));
      if (instruction->has(Slow)) step.division_time += latency_of(*instruction) * 0.45 * parts_;
      for (const Value* operand : instruction->operands()) {
        auto maker = step_of_.find(operand->definition());
        if (maker != step_of_.end()) link(maker->second, number);
        if (maker == step_of_.end() || maker->second != number) add_register(operand, step.inputs, 1);
      }
      auto is_elsewhere = [&](const Use* use) {
        return !step_of_.contains(use->user()) || step_of_.at(use->user()) != number;
      };
      for (const Value* result : instruction->results()) {
        if (llvm::any_of(result->uses(), is_elsewhere)) add_register(result, step.outputs, 0);
      }
    }
  }

  void add_register(const Value* value, std::vector<size_t>& list, size_t users) {
    if (!value->type()->is_primitive() || !uniformity_.is_varying(value)) return;
    auto [entry, is_new] = register_of_.try_emplace(value, registers_.size());
    if (is_new) registers_.push_back({.users_left = outlives_run(value) ? size_t{1} : 0});
    if (llvm::is_contained(list, entry->second)) return;
    list.push_back(entry->second);
    registers_[entry->second].users_left += users;
  }

  bool outlives_run(const Value* value) const {
    if (value->region() != steps_.front().instructions.front()->parent()) return true;
    const Instruction*& far_user = far_users_[value];
    if (far_user && !step_of_.contains(far_user)) return true;
    return llvm::any_of(value->uses(), [&](const Use* use) { return !step_of_.contains(far_user = use->user()); });
  }

  /// Memory that is accumulated into is never read or written, so sums may come in any order.
  void link_accesses(ArrayRef<Instruction*> run) {
    struct History {
      std::optional<size_t> write;
      std::vector<size_t> reads;
    };
    std::unordered_map<const Value*, History> histories;
    for (const Instruction* access : run) {
      if (!access->is(Op::Read) && !access->is(Op::Write)) continue;
      History& history = histories[access->operand(0)];
      size_t number = step_of_.at(access);
      if (history.write) link(*history.write, number);
      if (access->is(Op::Read)) {
        history.reads.push_back(number);
        continue;
      }
      for (size_t read : history.reads) link(read, number);
      history = {number};
    }
  }

  /// An access waits for the checks before it, one of which may be what keeps it inside its tensor.
  void link_checks(ArrayRef<Instruction*> run) {
    std::optional<size_t> last_check;
    for (const Instruction* instruction : run) {
      bool waits = instruction->has(Checks) || (is_plain_access(*instruction) && isa<Global>(instruction->operand(0)));
      if (waits && last_check) link(*last_check, step_of_.at(instruction));
      if (instruction->is(Op::Check)) last_check = step_of_.at(instruction);
    }
  }

  double start_of(const Step& step) const {
    double start = std::max(clock_, step.division_time > 0 ? divider_free_at_ : 0);
    for (size_t input : step.inputs) start = std::max(start, registers_[input].ready_at);
    return start;
  }

  double cost_of(const Step& step) const {
    double cost = weight_of_waited_cycle * std::max(0.0, start_of(step) - clock_ - free_wait) +
                  weight_of_new_value * static_cast<double>(step.outputs.size());
    for (size_t input : step.inputs) {
      bool is_spilled = (issued_ - registers_[input].last_touched) * parts_ > steps_in_a_register;
      cost += is_spilled ? 1 : 0;
      if (registers_[input].users_left == 1) cost -= is_spilled ? weight_of_freed_spill : weight_of_freed_register;
    }
    return cost;
  }

  size_t choose() const {
    std::pair<double, size_t> best = {1e30, 0};
    size_t count = 0;
    for (auto next = ready_.begin(); next != ready_.end() && count < most_candidates; ++next, ++count) {
      best = std::min(best, {cost_of(steps_[*next]) + weight_of_distance * static_cast<double>(*next), *next});
    }
    return best.second;
  }

  void issue(size_t number) {
    const Step& step = steps_[number];
    double start = start_of(step);
    clock_ = std::max(clock_, start - longest_wait) + cycles_to_issue * parts_;
    if (step.division_time > 0) divider_free_at_ = std::max(divider_free_at_, clock_) + step.division_time;
    for (size_t input : step.inputs) {
      --registers_[input].users_left;
      registers_[input].last_touched = issued_;
    }
    for (size_t output : step.outputs) {
      registers_[output].ready_at = start + step.latency;
      registers_[output].last_touched = issued_;
    }
    ++issued_;
    ready_.erase(number);
    for (size_t follower : step.followers) {
      if (--steps_[follower].leaders_left == 0) ready_.insert(follower);
    }
  }

  const Uniformity& uniformity_;
  FarUsers& far_users_;
  double parts_;
  std::vector<Step> steps_;
  std::vector<Register> registers_;
  std::unordered_map<const Instruction*, size_t> step_of_;
  std::unordered_map<const Value*, size_t> register_of_;
  std::set<size_t> ready_;
  double issued_ = 0;
  double clock_ = 0;
  double divider_free_at_ = 0;
};

void order_region(Region& region, const Uniformity& uniformity, uint32_t parts) {
  FarUsers far_users;
  std::vector<Instruction*> run;
  for (Instruction* instruction : region.instructions()) {
    if (is_movable(*instruction)) {
      run.push_back(instruction);
    } else if (instruction->is(Op::Allocate)) {
      if (!run.empty()) instruction->move_before(*run.front());
    } else {
      Scheduler(std::exchange(run, {}), uniformity, parts, far_users).move_before(*instruction);
      for (Region* inner : instruction->regions()) order_region(*inner, uniformity, parts);
    }
  }
}

}  // namespace

bool is_movable(const Instruction& instruction) {
  return is_pure(instruction) || is_plain_access(instruction) || instruction.has(Checks);
}

double latency_of(const Instruction& instruction) {
  if (instruction.has(Transcendental)) return 60;
  if (instruction.has(Slow)) return instruction.is(Op::Rsqrt) ? 25 : 12;
  if (instruction.is(Op::Read)) return isa<Global>(instruction.operand(0)) ? 20 : 8;
  return is_elementwise(instruction.op()) ? 4 : 0;
}

bool must_interleave_parts(Function& function) {
  constexpr std::ptrdiff_t fewest_slow_steps = 6;
  Region* longest = nullptr;
  uint64_t longest_size = 0;
  function.body().walk([&](Instruction& loop) {
    if (!loop.is(Op::Loop)) return;
    uint64_t size = code_size(loop.region());
    if (size > longest_size) std::tie(longest, longest_size) = std::pair(&loop.region(), size);
  });
  auto is_slow = [](const Instruction& instruction) { return instruction.has(Slow); };
  return longest && llvm::count_if(*longest, is_slow) >= fewest_slow_steps;
}

void order_instructions(Function& function, const LaneModel& model, uint32_t parts) {
  Uniformity uniformity(function, model);
  order_region(function.body(), uniformity, parts);
}

}  // namespace ombre::cpu
