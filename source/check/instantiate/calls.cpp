#include <llvm/ADT/STLExtras.h>

#include "check/constants.h"
#include "check/instantiate/definition.h"
#include "check/statements.h"

namespace ombre::check::instance {
namespace {

using Kind = typed::ExprKind;
using Node = const typed::Expr*;

/// The hash that Slang's `getStringHash` gives, which hosts compare with their own.
uint32_t string_hash(std::string_view text) {
  uint32_t hash = 0;
  for (const char c : text) hash = static_cast<uint32_t>(c) + (hash << 6) + (hash << 16) - hash;
  return hash;
}

bool is_read_only(Node place) {
  const typed::Variable* root = root_variable(place);
  return root && root->storage >= typed::Storage::Uniform && root->storage <= typed::Storage::Constant;
}

/// The parameter of the function's definition that stands for `parameter`, which may be a prototype's.
const Variable& as_defined(Function& function, const Variable& parameter) {
  const Function& definition = definition_of(function);
  if (&parameter == function.self) return *definition.self;
  return *definition.parameters[llvm::find(function.parameters, &parameter) - function.parameters.begin()];
}

}  // namespace

Node Definition::call(const Expr& expr) {
  Function& function = *expr.callee.function;
  const std::string_view intrinsic = intrinsic_name(function);
  if (intrinsic == "static_assert" || intrinsic == "string_hash") return compile_time_call(expr, intrinsic);
  const llvm::ArrayRef<Expr*> operands = expr.operands;
  TypedExprs steps;
  for (const Expr* holder : operands.take_back(expr.index)) steps.push_back(expression(*holder));
  const Callee callee{&function, concrete(expr.callee.arguments), expr.callee.derivatives};
  return b_.sequence(std::move(steps), invoke(expr, {callee}, operands.drop_back(expr.index), nullptr));
}

/// Calls the getter, or the setter if there is a `new_value`.
Node Definition::access(const Expr& expr, Node new_value) {
  Function* accessor = new_value ? expr.property->setter : expr.property->getter;
  if (!accessor)
    refuse("no-accessor", fmt::format("'{}' has no {}", expr.property->name, new_value ? "setter" : "getter"));
  const bool stores = new_value && accessor->role == Function::Role::RefAccessor;
  return invoke(expr, {{accessor, concrete(expr.arguments)}, {}, stores}, expr.operands, new_value);
}

Node Definition::invoke(const Expr& site, FunctionKey key, llvm::ArrayRef<Expr*> operands, Node last_argument) {
  std::vector<const Expr*> sources(operands.begin(), operands.end());
  narrow_parameters(key, sources);
  const typed::Function* function = instances_.use_function(key);
  const auto is_written = [&](size_t index) { return function->parameters.at(index)->direction != Direction::In; };

  Loans loans(*this, &site);
  TypedExprs arguments;
  size_t settled = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const size_t position = arguments.size();
    if (position < key.narrowed.size() && key.narrowed[position]) {
      arguments.push_back(contents(*sources[i]));
    } else if (concrete(operands[i]->type)->is(TypeKind::Pack) || !is_written(position) || is_direct(*operands[i])) {
      llvm::append_range(arguments, flattened(operands[i], loans.steps));
    } else {
      // A loan runs before the call, and so would overtake the arguments to its left.
      for (; settled < position; ++settled) {
        Node& earlier = arguments[settled];
        if (earlier->kind == Kind::Constant || earlier->kind == Kind::String) continue;
        const typed::Variable* root = root_variable(earlier);
        const bool is_place = is_written(settled) && !is_read_only(earlier);
        earlier = is_place ? b_.alias(earlier, loans.steps) : b_.copy(earlier, loans.steps);
        if (is_place && earlier->variable != root) aliased_[earlier->variable] = root;
      }
      ++settled;
      arguments.push_back(loans.borrow(*operands[i], function->parameters[position]->direction != Direction::Out));
    }
  }
  if (last_argument) arguments.push_back(last_argument);
  ensure(arguments.size() == function->parameters.size(), "a call has the wrong number of arguments");
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!is_written(i)) continue;
    // A `ref` accessor may be writing to memory that a constant object refers to.
    if (is_read_only(arguments[i])) arguments[i] = b_.copy(arguments[i], loans.steps);
    mark_written(arguments[i]);
  }

  typed::Expr* made = b_.make(Kind::Call, function->result, std::move(arguments));
  made->function = function;
  made->is_detached = detached_.contains(&site);
  const auto tried = tried_.find(&site);
  if (tried == tried_.end()) return loans.around(made);
  typed::Expr* attempt = b_.make(Kind::Try, made->type, {made});
  if (tried->second.handler) attempt->handler = statements_.at(tried->second.handler);
  tried->second.attempts.push_back(attempt);
  return loans.around(attempt);
}

/// Where the type inside an argument is known, the callee takes that, and needs no dispatch. Replaces each such operand
/// with the expression that gives its contents.
void Definition::narrow_parameters(FunctionKey& key, std::vector<const Expr*>& operands) {
  size_t position = 0;
  for (const Expr*& operand : operands) {
    const Type* declared = concrete(operand->type);
    const size_t index =
        std::exchange(position, position + (declared->is(TypeKind::Pack) ? declared->arguments.size() : 1));
    if (!can_be_narrowed(declared)) continue;
    const Type* type = nullptr;
    const Expr* source = known_contents(*operand, type);
    if (!source) continue;
    if (!declared->is_unsized_array()) {
      if (!instances_.can_narrow(key.callee)) continue;
      const Parameter parameter = signature_of(c_, key.callee).parameters[index];
      const Variable& defined = as_defined(*key.callee.function, *parameter.decl);
      if (parameter.direction != Direction::In || defined.is_reassigned || defined.type->is_pack()) continue;
    }
    key.narrowed.resize(index + 1);
    key.narrowed[index] = type;
    operand = source;
  }
}

Node Definition::compile_time_call(const Expr& expr, std::string_view intrinsic) {
  const Node text = expression(*expr.operands.back());
  if (intrinsic == "string_hash") {
    if (text->kind != Kind::String) refuse("not-constant", "'getStringHash' takes a string literal");
    return b_.integer(typed_type(expr.type), string_hash(text->text));
  }
  const Type* condition = concrete(require_constant(c_, expr.operands.front()));
  if (!condition->is(TypeKind::Integer)) refuse("not-constant", "this condition must be known at compile time");
  if (condition->value == 0) refuse("static-assert", fmt::format("static assertion failed: {}", text->text));
  return b_.make(Kind::Sequence, b_.void_type());
}

}  // namespace ombre::check::instance
