#include "ir/op.h"

#include <iterator>

namespace ombre::ir {
namespace {

constexpr uint32_t any = UINT32_MAX;

constexpr OpInfo op_table[] = {
#define OMBRE_OP(Name, name, least, most, rule, traits) {#name, least, most, TypeRule::rule, traits},
#include "ir/ops.def"
};

}  // namespace

const OpInfo& info(Op op) { return op_table[static_cast<size_t>(op)]; }

std::optional<Op> find_op(std::string_view name) {
  for (size_t index = 0; index < std::size(op_table); ++index) {
    if (op_table[index].name == name) return static_cast<Op>(index);
  }
  return std::nullopt;
}

}  // namespace ombre::ir
