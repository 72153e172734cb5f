#include "targets/cpu/emit_wave.h"

#include <fmt/core.h>

namespace ombre::cpu {

using namespace ir;

namespace {

class WaveOp {
 public:
  WaveOp(const Instruction& instruction, FunctionScope& scope)
      : instruction_(instruction), scope_(scope), lanes_(bits_of(scope.mask)) {}

  std::string component(size_t index) const {
    switch (instruction_.op()) {
      case Op::WaveLaneCount: return std::to_string(wave_size);
      case Op::WaveLaneIndex: return "lane_numbers + # * W";
      case Op::WaveIsFirstLane: return fmt::format("lane_numbers + # * W == u32(__builtin_ctzll({}))", lanes_);
      case Op::ActiveLanes: return fmt::format("__builtin_popcountll({})", lanes_);
      case Op::WaveBallot: return index == 0 ? bits_of(scope_.mask + " & " + operand(0).lanes()) : "0";
      case Op::WaveSum:
        return fmt::format("total({})",
                           scope_.out.join(fmt::format("only({}, {})", scope_.mask, operand(index).lanes()), " + "));
      case Op::WaveRead: return call(index, ", " + scope_.scalar(instruction_.operand(1)).text);
      case Op::WavePrefixSum: return call(index) + ".at[#]";
      default: return call(index);
    }
  }

 private:
  Expression operand(size_t index) const { return scope_.components(instruction_.operand(0))[index]; }

  std::string packet(ScalarKind kind, const std::string& vector) const {
    std::string parts = scope_.out.join(vector, ", ");
    return fmt::format("Packet<{}, {}>{{{{{}}}}}", register_type(kind, true), scope_.options.parts, parts);
  }

  std::string bits_of(const std::string& mask) const { return "bits(" + packet(ScalarKind::Bool, mask) + ")"; }

  std::string call(size_t index, const std::string& more = {}) const {
    Expression value = operand(index);
    return fmt::format("{}({}, {}{})", info(instruction_.op()).name, packet(value.kind, value.lanes()), lanes_, more);
  }

  const Instruction& instruction_;
  FunctionScope& scope_;
  std::string lanes_;
};

}  // namespace

bool is_wave_op(const Instruction& instruction) { return info(instruction.op()).name.starts_with("wave_"); }

void emit_wave_op(const Instruction& instruction, FunctionScope& scope) {
  const Value* result = instruction.result();
  WaveOp op(instruction, scope);
  std::vector<Expression> components;
  for (size_t index = 0; index < result->type()->width(); ++index) {
    Expression value{op.component(index), result->type()->scalar, scope.uniformity.is_varying(result)};
    if (value.kind == ScalarKind::F16) value.text = "round_to_half(" + value.text + ")";
    components.push_back(scope.define(result->name, value));
  }
  scope.bind(result, components);
}

}  // namespace ombre::cpu
