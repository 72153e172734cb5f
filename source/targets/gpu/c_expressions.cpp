#include <fmt/core.h>

#include <cmath>

#include "targets/foreign.h"
#include "targets/gpu/c_printer.h"

namespace ombre::gpu {

using namespace ir;

namespace {

Expression number(std::string digits) {
  Precedence precedence = digits.starts_with('-') ? Precedence::Unary : Precedence::Primary;
  return {std::move(digits), precedence};
}

std::string with_point(std::string digits) {
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

/// The one value of a vector constant whose components are all equal.
const Constant* repeated_part(Module& module, const Constant& vector) {
  return llvm::is_splat(vector.parts()) || vector.is_zero() ? module.part(&vector, 0) : nullptr;
}

}  // namespace

Expression CPrinter::scalar_literal(const Constant& constant) {
  Module& module = prepared_.functions.back()->module();
  ScalarKind kind = constant.type()->scalar;
  int64_t whole = constant.as_integer();
  auto converted = [&](const Constant* from) { return Expression{spell(constant.type()) + "(" + text(from) + ")"}; };
  if (kind == ScalarKind::F16) return converted(module.real(module.types.f32(), constant.as_real()));
  if (is_float(kind) && !std::isfinite(constant.as_real())) return special_literal(constant.as_real(), kind);
  switch (kind) {
    case ScalarKind::Bool: return {whole ? "true" : "false"};
    case ScalarKind::F32: return number(with_point(fmt::format("{}", static_cast<float>(constant.as_real()))) + "f");
    case ScalarKind::F64: return number(with_point(fmt::format("{}", constant.as_real())));
    case ScalarKind::I32: return whole == INT32_MIN ? Expression{"(-2147483647 - 1)"} : number(std::to_string(whole));
    case ScalarKind::U32: return {fmt::format("{}u", whole)};
    default:
      if (whole >= INT32_MIN && whole <= INT32_MAX) return converted(module.i32(whole));
      return {fmt::format("{}({:#x}ull)", spell(constant.type()), static_cast<uint64_t>(whole))};
  }
}

Expression CPrinter::literal(const Constant& constant) {
  if (constant.type()->is_scalar()) return scalar_literal(constant);
  if (const Constant* part = repeated_part(prepared_.functions.back()->module(), constant)) {
    return splat(constant.type(), scalar_literal(*part));
  }
  return call(spell(constant.type()), Values(constant.parts().begin(), constant.parts().end()));
}

std::string CPrinter::initializer(const Constant& constant) {
  if (constant.type()->is_primitive()) return literal(constant).text;
  std::vector<std::string> parts;
  for (uint32_t index = 0; index < constant.type()->part_count(); ++index) {
    parts.push_back(initializer(*prepared_.functions.back()->module().part(&constant, index)));
  }
  return "{" + (parts.empty() ? "0" : join(parts)) + "}";
}

const Instruction* CPrinter::folded_definition(const Value* value) const {
  const Instruction* definition = value->definition();
  return definition && plan_.is_folded(*definition) ? definition : nullptr;
}

Expression CPrinter::expression(const Value* value) {
  if (const auto* constant = dyn_cast<Constant>(value)) return literal(*constant);
  const Instruction* folded = folded_definition(value);
  return folded ? operation(*folded) : Expression{name(value)};
}

std::string CPrinter::list(ArrayRef<Value*> values) {
  std::vector<std::string> parts;
  for (const Value* value : values) parts.push_back(text(value));
  return join(parts);
}

Expression CPrinter::call(std::string_view function, ArrayRef<Value*> arguments) {
  return {fmt::format("{}({})", function, list(arguments))};
}

Expression CPrinter::function_call(const Instruction& instruction, const std::vector<std::string>& outputs) {
  const Function& callee = *instruction.attributes.callee;
  std::vector<std::string> arguments;
  for (const Value* argument : instruction.operands()) arguments.push_back(text(argument));
  arguments.insert(arguments.end(), outputs.begin(), outputs.end());
  for (const Value* global : passed_globals(callee)) arguments.push_back(name(global));
  return {fmt::format("{}({})", functions_.at(&callee), join(arguments))};
}

std::string CPrinter::place(const Instruction& access) {
  std::string result = name(access.operand(0));
  const Type* type = access.operand(0)->type()->element;
  for (Value* index : access.path()) {
    std::optional<int64_t> known = constant_integer(index);
    if (type->is_struct()) {
      result += "." + struct_names(type).fields[*known];
    } else if (type->is_vector() && known) {
      result += {'.', "xyzw"[*known]};
    } else {
      result += "[" + (known ? std::to_string(static_cast<uint32_t>(*known)) : text(index)) + "]";
    }
    type = type_at(type, {index});
  }
  return result;
}

/// A vector times a scalar is written so, without the splat.
Expression CPrinter::operand_of_arithmetic(const Instruction& instruction, size_t index) {
  auto scalar_of = [&](const Value* value) -> const Value* {
    if (const auto* constant = dyn_cast<Constant>(value)) return repeated_part(instruction.module(), *constant);
    const Instruction* folded = folded_definition(value);
    return folded && folded->is(Op::Splat) ? folded->operand(0) : nullptr;
  };
  const Value* operand = instruction.operand(index);
  bool may_shorten = instruction.type()->is_vector() && instruction.type()->is_float();
  if (may_shorten && scalar_of(operand) && !scalar_of(instruction.operand(1 - index))) operand = scalar_of(operand);
  return expression(operand);
}

Expression CPrinter::binary(const Instruction& instruction, std::string_view symbol, Precedence precedence) {
  auto tighter = static_cast<Precedence>(static_cast<int>(precedence) + 1);
  Precedence right = precedence == Precedence::Bitwise ? Precedence::Unary : tighter;
  Precedence left = precedence >= Precedence::Additive ? precedence : right;
  return {fmt::format("{} {} {}", operand_of_arithmetic(instruction, 0).at(left), symbol,
                      operand_of_arithmetic(instruction, 1).at(right)),
          precedence};
}

std::string CPrinter::foreign_text(const Instruction& instruction) {
  std::vector<std::string> values;
  for (const Value* operand : instruction.operands()) values.push_back(text(operand));
  for (const Value* result : instruction.is(Op::Foreign) ? instruction.results() : ArrayRef<Value*>())
    values.push_back(name(result));
  return fill_foreign_text(instruction, values);
}

Expression CPrinter::operation(const Instruction& instruction) {
  auto operand = [&](size_t index, Precedence needed) { return expression(instruction.operand(index)).at(needed); };
  auto unary = [&](const char* symbol) {
    return Expression{symbol + operand(0, Precedence::Primary), Precedence::Unary};
  };
  bool is_bool = !instruction.results().empty() && instruction.type()->is_bool();
  auto logic = [&](std::string_view on_bools, std::string_view on_bits) {
    return is_bool ? binary(instruction, on_bools, Precedence::Logical)
                   : binary(instruction, on_bits, Precedence::Bitwise);
  };
  switch (instruction.op()) {
    case Op::Add: return binary(instruction, "+", Precedence::Additive);
    case Op::Sub: return binary(instruction, "-", Precedence::Additive);
    case Op::Mul: return binary(instruction, "*", Precedence::Multiplicative);
    case Op::Div: return binary(instruction, "/", Precedence::Multiplicative);
    case Op::Rem: return binary(instruction, "%", Precedence::Multiplicative);
    case Op::Neg: return unary("-");
    case Op::And: return logic("&&", "&");
    case Op::Or: return logic("||", "|");
    case Op::Xor:
      return is_bool ? binary(instruction, "!=", Precedence::Comparison)
                     : binary(instruction, "^", Precedence::Bitwise);
    case Op::Not: return unary(is_bool ? "!" : "~");
    case Op::Shl: return binary(instruction, "<<", Precedence::Bitwise);
    case Op::Shr: return binary(instruction, ">>", Precedence::Bitwise);
    case Op::Eq: return binary(instruction, "==", Precedence::Comparison);
    case Op::Ne: return binary(instruction, "!=", Precedence::Comparison);
    case Op::Lt: return binary(instruction, "<", Precedence::Comparison);
    case Op::Le: return binary(instruction, "<=", Precedence::Comparison);
    case Op::Gt: return binary(instruction, ">", Precedence::Comparison);
    case Op::Ge: return binary(instruction, ">=", Precedence::Comparison);
    case Op::Select: {
      const Value* condition = instruction.operand(0);
      const Instruction* splatted = folded_definition(condition);
      if (splatted && splatted->is(Op::Splat)) condition = splatted->operand(0);
      std::string test =
          expression(condition).at(condition->type()->is_vector() ? Precedence::Primary : Precedence::Logical);
      return {fmt::format("{}{} ? {} : {}", test, condition->type()->is_vector() ? ".x" : "",
                          operand(1, Precedence::Logical), operand(2, Precedence::Logical)),
              Precedence::Conditional};
    }
    case Op::Convert:
    case Op::Construct: return call(spell(instruction.type()), instruction.operands());
    case Op::Splat: return splat(instruction.type(), expression(instruction.operand(0)));
    case Op::Extract:
      return {operand(0, Precedence::Primary) + "." + "xyzw"[*constant_integer(instruction.operand(1))]};
    case Op::Read: return {place(instruction)};
    case Op::Call: return function_call(instruction, {});
    case Op::ForeignValue: return {foreign_text(instruction), Precedence::Unary};
    case Op::Print: {
      std::string format = quote_string(instruction.attributes.text);
      return {"printf(" + (instruction.operand_count() ? format + ", " + list(instruction.operands()) : format) + ")"};
    }
    default: return call(info(instruction.op()).name, instruction.operands());
  }
}

}  // namespace ombre::gpu
