// Finds the values that a loop carries and only ever adds to.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/parts.h"

namespace ombre {

/// A sum of this many terms is off by 3e-5 at worst.
constexpr double most_terms_in_plain_sum = 1024;

/// The most trips that `loop` can run.
double most_trips(ir::Loop loop);

/// Whether an index of `path` differs from each trip of `loop` to the next, as `i * 32 + j` does.
bool moves_with(ir::ArrayRef<ir::Value*> path, ir::Loop loop);

/// The versions of one scalar that a loop carries: the scalars in its body that are that one plus some terms. Some arms
/// of a branch may restart the sum, by giving any other value.
class ScalarSum {
 public:
  /// `carried` is a part of an argument of the loop's body.
  ScalarSum(ir::Loop loop, Part carried) : loop_(loop), carried_(std::move(carried)) {}

  /// The most additions in one trip, or nothing if every trip does something else to it.
  std::optional<double> additions() { return additions_in(next()); }

  /// After `additions`.
  bool may_restart() const;

  enum class Twin : uint8_t {
    Terms,   ///< A second sum, which gets the same terms and restarts alike.
    IsKept,  ///< A bool, which a restart makes false.
  };
  /// Makes the loop carry one more value, and returns its number.
  size_t add_twin(Twin kind, ir::Value* initial);

 private:
  Part next() const { return carried_.of(loop_.next(carried_.whole->index() - 1)); }
  std::optional<double> additions_in(const Part& value);
  std::optional<double> count_additions(const Part& value, ir::Instruction& source);
  std::optional<double> most_additions_among(ir::ArrayRef<Part> choices);
  ir::Value* twin_or_restart(ir::Builder builder, const Part& value);
  ir::Value* twin_of(const Part& value);
  ir::Value* make_twin(const Part& value, ir::Instruction& source);

  ir::Loop loop_;
  Part carried_;
  std::map<Part, std::optional<double>> additions_;
  bool may_restart_ = false;
  /// Of the twin that is being added.
  Twin kind_ = Twin::Terms;
  std::map<Part, ir::Value*> twins_;
  /// By the result of each inner loop that a version passes through.
  std::map<Part, std::unique_ptr<ScalarSum>> inner_;
};

/// How a loop adds to the elements of an array that it carries.
struct ArraySum {
  /// The most that one element gets in one trip. The loops of `long_loops` count as one trip.
  double additions = 0;
  /// How often, in all the trips, one instruction may add to the same element.
  double longest_run = 0;
  /// The inner loops that add to one element more than `long_enough` times, also in callees.
  std::vector<ir::Instruction*> long_loops;
};

/// Nothing if the loop does anything with the array but add to its elements.
std::optional<ArraySum> find_array_sum(ir::Loop loop, size_t number, double long_enough);

}  // namespace ombre
