#include "targets/cpu/expressions.h"

#include <fmt/format.h>

#include <cmath>

namespace ombre::cpu {

using namespace ir;

namespace {

std::string scalar_name(ScalarKind kind) {
  if (kind == ScalarKind::Bool) return "i32";
  if (kind == ScalarKind::F16) return "f32";
  return fmt::format("{}{}", is_float(kind) ? 'f' : is_signed(kind) ? 'i' : 'u', 8 * byte_size(kind));
}

std::string real_literal(double value, ScalarKind kind) {
  const char* suffix = kind == ScalarKind::F64 ? "" : "f";
  if (std::isnan(value)) return fmt::format("__builtin_nan{}(\"\")", suffix);
  std::string digits = kind == ScalarKind::F64 ? fmt::format("{}", std::abs(value))
                                               : fmt::format("{}", static_cast<float>(std::abs(value)));
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  digits = std::isinf(value) ? fmt::format("__builtin_inf{}()", suffix) : digits + suffix;
  return std::signbit(value) ? "(-" + digits + ")" : digits;
}

const char* operator_of(Op op) {
  switch (op) {
    case Op::Add: return "+";
    case Op::Sub: return "-";
    case Op::Mul: return "*";
    case Op::Div: return "/";
    case Op::Rem: return "%";
    case Op::And: return "&";
    case Op::Or: return "|";
    case Op::Xor: return "^";
    case Op::Shl: return "<<";
    case Op::Shr: return ">>";
    case Op::Eq: return "==";
    case Op::Ne: return "!=";
    case Op::Lt: return "<";
    case Op::Le: return "<=";
    case Op::Gt: return ">";
    case Op::Ge: return ">=";
    default: return nullptr;
  }
}

std::string convert(const Expression& value, ScalarKind to) {
  std::string type = scalar_name(to);
  if (to == ScalarKind::Bool) return fmt::format("mask({} != 0)", value.text);
  if (value.kind == ScalarKind::Bool) return fmt::format("cast<{}>({} & 1)", type, value.text);
  return fmt::format("{}<{}>({})", is_float(value.kind) && is_integer(to) ? "saturated" : "cast", type, value.text);
}

class Application {
 public:
  Application(const Instruction& instruction, const std::vector<Expression>& operands)
      : instruction_(instruction),
        operands_(operands),
        kind_(instruction.type()->scalar),
        is_varying_(llvm::any_of(operands, [](const Expression& operand) { return operand.is_varying; })) {}

  Expression result() const {
    std::string text = unrounded();
    bool is_exact = instruction_.is(Op::Select) || instruction_.is(Op::Bitcast);
    return {kind_ == ScalarKind::F16 && !is_exact ? "round_to_half(" + text + ")" : text, kind_, is_varying_};
  }

 private:
  std::string operand(size_t index) const { return operands_[index].as(is_varying_); }

  std::string call(std::string_view function) const {
    std::vector<std::string> arguments;
    for (size_t index = 0; index < operands_.size(); ++index) arguments.push_back(operand(index));
    return fmt::format("{}({})", function, fmt::join(arguments, ", "));
  }

  /// An operator widens a scalar by itself, but only a bool's own `splat` knows that true is all ones.
  std::string infix() const {
    auto side = [&](size_t index) {
      return operands_[index].kind == ScalarKind::Bool ? operand(index) : operands_[index].text;
    };
    return fmt::format("{} {} {}", side(0), operator_of(instruction_.op()), side(1));
  }

  std::string comparison() const {
    if (operands_[0].kind != ScalarKind::Bool)
      return byte_size(operands_[0].kind) == 4 ? infix() : "mask(" + infix() + ")";
    return fmt::format("({} & 1) {} ({} & 1)", operand(0), operator_of(instruction_.op()), operand(1));
  }

  std::string division() const {
    if (is_float(kind_)) return instruction_.is(Op::Div) ? infix() : call("fmod");
    return constant_integer(instruction_.operand(1)) > 0 ? infix() : call(info(instruction_.op()).name);
  }

  std::string shift() const {
    const char* symbol = operator_of(instruction_.op());
    uint32_t last_bit = 8 * byte_size(kind_) - 1;
    std::string type = register_type(kind_, operands_[1].is_varying);
    return fmt::format("{} {} {}({} & {})", operand(0), symbol, type, operands_[1].text, last_bit);
  }

  /// With a bound that is no NaN, one comparison will do.
  std::string extreme() const {
    for (size_t bound : {1, 0}) {
      const auto* constant = dyn_cast<Constant>(instruction_.operand(bound));
      if (is_float(kind_) && (!constant || std::isnan(constant->as_real()))) continue;
      return fmt::format("{}({}, {})", instruction_.is(Op::Min) ? "lesser" : "greater", operand(1 - bound),
                         operand(bound));
    }
    return call(info(instruction_.op()).name);
  }

  /// A small constant exponent does not magnify the logarithm's error, so floats will do.
  std::string power() const {
    const auto* constant = dyn_cast<Constant>(instruction_.operand(1));
    double exponent = constant ? constant->as_real() : 0;
    bool is_short = kind_ != ScalarKind::F64 && std::abs(exponent) < 3 && exponent != std::floor(exponent);
    return is_short ? fmt::format("fractional_pow({}, {})", operand(0), operands_[1].text) : call("pow");
  }

  std::string bitcast() const {
    Expression bits = to_storage(operands_[0]);
    std::string type = (is_varying_ ? "v" : "") + storage_type(kind_);
    return from_storage({fmt::format("bitcast<{}>({})", type, bits.text), kind_, is_varying_}).text;
  }

  std::string unrounded() const {
    if (info(instruction_.op()).rule == TypeRule::Compare) return comparison();
    switch (instruction_.op()) {
      case Op::Neg: return "-" + operand(0);
      case Op::Not: return (kind_ == ScalarKind::Bool && !is_varying_ ? "!" : "~") + operand(0);
      case Op::Div:
      case Op::Rem: return division();
      case Op::StrongMul: return fmt::format("STRONG_MUL({}, {})", operands_[0].text, operands_[1].text);
      case Op::StrongDiv: return fmt::format("STRONG_DIV({}, {})", operands_[0].text, operands_[1].text);
      case Op::Shl:
      case Op::Shr: return shift();
      case Op::Min:
      case Op::Max: return extreme();
      case Op::Select: return fmt::format("select({}, {}, {})", operands_[0].text, operand(1), operand(2));
      case Op::Convert: return convert(operands_[0], kind_);
      case Op::Pow: return power();
      case Op::Bitcast: return bitcast();
      default: return operator_of(instruction_.op()) ? infix() : call(info(instruction_.op()).name);
    }
  }

  const Instruction& instruction_;
  const std::vector<Expression>& operands_;
  ScalarKind kind_;
  bool is_varying_;
};

}  // namespace

std::string register_type(ScalarKind kind, bool is_varying) {
  if (kind == ScalarKind::Bool) return is_varying ? "Mask" : "bool";
  return (is_varying ? "v" : "") + scalar_name(kind);
}

std::string storage_type(ScalarKind kind) { return kind == ScalarKind::F16 ? "u16" : scalar_name(kind); }

Expression from_storage(const Expression& stored) {
  Expression value = stored;
  if (value.kind == ScalarKind::Bool) value.text = fmt::format("({} != 0)", stored.text);
  if (value.kind == ScalarKind::F16) value.text = fmt::format("unpack_half(cast<u32>({}))", stored.text);
  return value;
}

Expression to_storage(const Expression& value) {
  Expression stored = value;
  if (value.kind == ScalarKind::Bool) stored.text = fmt::format("({} & 1)", value.text);
  if (value.kind == ScalarKind::F16) stored.text = fmt::format("cast<u16>(pack_half({}))", value.text);
  return stored;
}

Expression literal(const Constant& scalar) {
  ScalarKind kind = scalar.type()->scalar;
  if (is_float(kind)) return {real_literal(scalar.as_real(), kind), kind};
  int64_t value = scalar.as_integer();
  if (kind == ScalarKind::Bool) return {value ? "true" : "false", kind};
  if (kind == ScalarKind::I32 && value >= 0) return {std::to_string(value), kind};
  if (kind == ScalarKind::U32) return {fmt::format("{}u", value), kind};
  if (byte_size(kind) == 8) return {fmt::format("{}({}u)", scalar_name(kind), static_cast<uint64_t>(value)), kind};
  return {fmt::format("{}({})", scalar_name(kind), value), kind};
}

Expression elementwise(const Instruction& instruction, const std::vector<Expression>& operands) {
  return Application(instruction, operands).result();
}

}  // namespace ombre::cpu
