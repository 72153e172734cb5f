#pragma once

#include <optional>
#include <string>

#include "ir/module.h"

namespace ombre::ir {

/// The types that the operands, attributes and yields of `instruction` give its results. Nothing if its op leaves them
/// open, as `convert` does. Throws a `CompileError` if the operands do not fit.
std::optional<TypeList> implied_result_types(const Instruction& instruction);

/// How `instruction` breaks its op's `TypeRule`, if it does. Its regions must end in a terminator.
std::optional<std::string> find_type_error(const Instruction& instruction);

/// An atomic on a byte buffer may have the type u64. Its index then counts pairs of words.
bool is_on_word_pair(const Instruction& access);

struct Signature {
  TypeList parameters;
  TypeList results;

  bool operator==(const Signature&) const = default;
};

/// What a `call`, `forward_call` or `backward_call` of `callee` takes and gives.
Signature call_signature(Op call, const Function& callee);

}  // namespace ombre::ir
