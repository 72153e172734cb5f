#include "base/diagnostics.h"
#include "lower/body.h"
#include "lower/foreign.h"
#include "lower/intrinsics.h"
#include "lower/kernels.h"

namespace ombre::lower {

using ir::Value;

namespace {

/// The string that a call starts with, if any. Each later one takes the place of a `%s` in it, as in `printf`.
std::string format_of(const typed::Expr& call) {
  std::string format;
  size_t position = 0;
  for (const typed::Expr* operand : call.operands) {
    if (operand->type->kind != typed::TypeKind::String) continue;
    if (operand->kind != typed::ExprKind::String)
      fail(operand->location, "unsupported", "a string must be known at compile time");
    if (operand == call.operands.front()) {
      format = operand->text;
      continue;
    }
    while ((position = format.find('%', position)) != std::string::npos && format[position + 1] != 's') position += 2;
    if (position == std::string::npos)
      fail(operand->location, "print-format", "the format has no '%s' for this string");
    std::string escaped;
    for (const char c : operand->text) escaped.append(c == '%' ? 2 : 1, c);
    format.replace(position, 2, escaped);
    position += escaped.size();
  }
  return format;
}

}  // namespace

/// An `in` argument is read at once, and the others only when all are known.
std::vector<Place> Body::arguments(const typed::Expr& call) {
  std::vector<Place> all;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const typed::Variable& parameter = *call.function->parameters[i];
    const typed::Expr& operand = *call.operands[i];
    const bool is_place = is_output(parameter) || context_.needs_address(parameter);
    Place argument = is_place ? place(operand) : Place::of_value(value(operand));
    if (is_place && !argument.root->type()->is_pointer()) {
      Value* temporary = builder_.variable(type_of(operand.type));
      builder_.store(temporary, argument.load(builder_, type_of(operand.type)));
      argument = {.root = temporary};
    }
    all.push_back(std::move(argument));
  }
  return all;
}

/// Memory that other invocations share is not copied in and out, which would undo their writes to it.
bool Body::passes_address(const typed::Function& callee, const typed::Variable& parameter, const Place& argument) {
  if (context_.needs_address(parameter)) {
    if (!argument.is_addressable())
      fail(builder_.location, "not-addressable",
           argument.scalars ? "of this memory, only a number can be passed by reference"
                            : "a swizzle cannot be passed by reference");
    return true;
  }
  const bool is_shared = argument.space && argument.space != ir::Space::Private;
  return is_shared && argument.is_addressable() && !argument.is_detached &&
         parameter.direction == typed::Direction::InOut && callee.kind == typed::FunctionKind::Defined &&
         !has_rules(callee);
}

Place Body::call_intrinsic(const typed::Expr& expr, const std::vector<Place>& places) {
  if (expr.function->intrinsic == "foreign_code") {
    std::vector<Place> parameters;
    for (const typed::Variable* parameter : source_->parameters) parameters.push_back(variables_.at(parameter));
    return Place::of_value(call_foreign_code(context_, builder_, *source_, parameters, format_of(expr)));
  }
  Place result = lower_intrinsic(context_, builder_, *expr.function, places, format_of(expr));
  result.is_detached |= expr.is_detached;
  return result;
}

/// In a `[TorchEntryPoint]`, the call of a kernel is left to the host.
Place Body::launch(const typed::Function& kernel, const std::vector<Place>& places) {
  HostCommand command{.what = "launch", .kernel = &kernel};
  ir::Values operands;
  for (const typed::Variable* parameter : kernel.parameters) {
    command.operands.push_back(parameter->type);
    operands.push_back(places[operands.size()].load(builder_, context_.types.stored(*parameter->type)));
  }
  context_.commands->add(builder_, std::move(command), operands);
  return Place::of_value(zero(kernel.result));
}

Place Body::call(const typed::Expr& expr, const typed::Expr* enclosing_try) {
  const typed::Function& callee = *expr.function;
  const std::vector<Place> places = arguments(expr);
  if (builder_.location.is_in_user_code()) context_.user_location = builder_.location;
  if (callee.kind == typed::FunctionKind::Intrinsic && !has_rules(callee)) return call_intrinsic(expr, places);
  if (context_.commands && is_cuda_kernel(callee)) return launch(callee, places);

  Addresses addresses(places.size());
  ir::Values inputs;
  for (size_t i = 0; i < places.size(); ++i) {
    const typed::Variable& parameter = *callee.parameters[i];
    if (passes_address(callee, parameter, places[i])) {
      addresses[i] = Address{places[i].space};
      inputs.push_back(places[i].pointer(builder_));
    } else if (is_input(parameter)) {
      Value* input = places[i].load(builder_, type_of(parameter.type));
      const bool is_constant =
          expr.is_detached || (has_rules(callee) && parameter.tracking == typed::Tracking::Detached);
      inputs.push_back(is_constant ? detach(builder_, input) : input);
    }
  }
  ir::Instruction& instruction = builder_.call(context_.function(callee, addresses), inputs);
  instruction.attributes.is_passive = expr.is_detached;

  size_t next = 0;
  const auto next_result = [&] {
    Value* result = instruction.result(next++);
    return expr.is_detached ? detach(builder_, result) : result;
  };
  Value* result = returns_value(callee) ? next_result() : zero(callee.result);
  for (size_t i = 0; i < places.size(); ++i) {
    if (!addresses[i] && is_output(*callee.parameters[i])) places[i].store(builder_, next_result());
  }
  if (callee.error_type && enclosing_try) {
    when(instruction.result(next), [&] {
      // The operands after the call write back arguments that are not places, such as properties.
      for (size_t i = 1; i < enclosing_try->operands.size(); ++i) place(*enclosing_try->operands[i]);
      throw_to(enclosing_try->handler, instruction.result(next + 1));
    });
  }
  return Place::of_value(result);
}

}  // namespace ombre::lower
