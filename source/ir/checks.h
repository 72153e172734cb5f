// The ops `check` and `checked`, which stop a run at what Slang leaves undefined.
//
//   check %holds, %a, %b literals(kind) text("...")                 is never dropped
//   %y = checked %x, %holds, %a, %b literals(kind) text("...")      gives %x, and is dropped if nothing uses %y
//
// `checked` takes an integer, so it has no derivative, and it runs only where its result is needed.
#pragma once

#include <cstdint>
#include <string>

#include "ir/builder.h"

namespace ombre::ir {

/// What a failed check tells the host.
struct Fault {
  enum class Kind : uint8_t {
    Other,
    Index,
    /// An index error in a value that leads to memory. A device that cannot stop replaces it with `nowhere`.
    Address,
  };

  /// Past the end of a buffer, even after the offset of a component is added.
  static constexpr uint32_t nowhere = 0xffff0000;

  /// An index outside the buffer or the array called `name`, which may be empty.
  static Fault of_index(const std::string& name);

  Kind kind = Kind::Other;
  /// `$0` stands for the first of two words as an `int`, `$1` for the second as a `uint`, and `$2` for both as an
  /// `int64_t` whose low word is the first.
  std::string text;

  /// `text`, with the words filled in.
  std::string describe(uint32_t first, uint32_t second) const;
};

/// A view of an instruction that `Checks`.
class Check {
 public:
  explicit Check(const Instruction& instruction) : instruction_(instruction), start_(instruction.is(Op::Checked)) {}

  Value* holds() const { return instruction_.operand(start_); }
  /// One of the two u32 that the fault's text may show.
  Value* word(size_t number) const { return instruction_.operand(start_ + 1 + number); }
  Fault fault() const {
    return {static_cast<Fault::Kind>(instruction_.attributes.literals.front()), instruction_.attributes.text};
  }

 private:
  const Instruction& instruction_;
  size_t start_;
};

/// Neither adds anything if `holds` is the constant true. `words` are up to two integers of at most 32 bits.
void add_check(Builder& builder, Value* holds, const Fault& fault, ArrayRef<Value*> words = {});
Value* add_checked(Builder& builder, Value* value, Value* holds, const Fault& fault, ArrayRef<Value*> words = {});

/// A `check` that `index` is below `length`. `name` is that of the array, if it has one.
void add_index_check(Builder& builder, Value* index, uint32_t length, const std::string& name = {});

}  // namespace ombre::ir
