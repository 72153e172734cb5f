#pragma once

#include "ir/instruction.h"

namespace ombre::ir {

/// A view of a `loop` instruction, the one form that every loop takes:
///
///   %trips, %final... = loop %count, %initial... (%index, %carried...) {
///     yield %again, %next...
///   }
///
/// The body runs for `index` = 0, 1, ... while `index < count` and the last trip said `again`. `trips` is the number
/// of times that it ran. All three numbers are i32, and a `count` of `no_count` sets no limit. A reversed loop has
/// `index` go from `count - 1` down to 0, and always says `again`.
///
/// A carried value has the same position, one past its number, among the operands, arguments, yields and results.
class Loop {
 public:
  static constexpr int32_t no_count = INT32_MAX;

  explicit Loop(Instruction& instruction) : instruction_(&instruction) {}

  Instruction& instruction() const { return *instruction_; }
  Region& body() const { return instruction_->region(); }

  Value* count() const { return instruction_->operand(0); }
  Value* index() const { return body().argument(0); }
  Value* again() const { return body().terminator().operand(0); }
  Value* trips() const { return instruction_->result(0); }
  bool is_counted() const { return constant_integer(count()) != no_count; }
  bool may_exit_early() const { return constant_integer(again()) != 1; }

  size_t carried_count() const { return instruction_->operand_count() - 1; }
  Value* initial(size_t number) const { return instruction_->operand(number + 1); }
  Value* carried(size_t number) const { return body().argument(number + 1); }
  Value* next(size_t number) const { return body().terminator().operand(number + 1); }
  Value* result(size_t number) const { return instruction_->result(number + 1); }
  void set_next(size_t number, Value* value) const { body().terminator().set_operand(number + 1, value); }

  /// Adds a carried value that the finished body passes on unchanged, and returns its number.
  size_t add_carried(Value* initial) const {
    instruction_->add_operand(initial);
    instruction_->add_result(initial->type());
    body().terminator().add_operand(body().add_argument(initial->type()));
    return carried_count() - 1;
  }

  void remove_carried(size_t number) const {
    instruction_->remove_operand(number + 1);
    instruction_->remove_result(number + 1);
    body().terminator().remove_operand(number + 1);
    body().remove_argument(number + 1);
  }

 private:
  Instruction* instruction_;
};

}  // namespace ombre::ir
