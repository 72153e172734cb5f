#include "check/constants.h"
#include "check/differentials.h"
#include "check/effects.h"
#include "check/instantiate/definition.h"

namespace ombre::check::instance {

void Definition::define(const Body& body, const FunctionKey& key, typed::Function& function) {
  is_function_body_ = true;
  size_t next = 0;
  for (Variable* parameter : body.parameters) {
    const Type* type = concrete(parameter->type);
    Local local;
    if (type->is(TypeKind::Pack)) {
      for (size_t i = 0; i < type->arguments.size(); ++i)
        local.elements.push_back(b_.reference(function.parameters.at(next++)));
    } else {
      local.narrowed = next < key.narrowed.size() ? key.narrowed[next] : nullptr;
      local.place = b_.reference(function.parameters.at(next++));
    }
    bind(*parameter, std::move(local));
  }
  if (key.stores) stored_value_ = b_.reference(function.parameters.back());
  function.body = statement(body.block);
}

void Definition::bind(Variable& variable, Local local) {
  if (local.narrowed && variable.opened) opened_[variable.opened] = local.narrowed;
  if (!local.narrowed) opened_.erase(variable.opened);
  locals_[&variable] = std::move(local);
}

/// Sets `value` to the initializer's instance.
typed::Variable* Definition::declare(Variable& variable, const Expr* initializer, Node& value) {
  const Type* declared = concrete(variable.type);
  const Type* narrowed = nullptr;
  const bool may_narrow = declared->is_unsized_array() || (can_be_narrowed(declared) && !variable.is_reassigned);
  if (const Expr* source = initializer && may_narrow ? known_contents(*initializer, narrowed) : nullptr) {
    value = contents(*source);
  } else {
    value = initializer ? expression(*initializer) : nullptr;
  }
  typed::Variable* made = b_.variable(std::string(variable.name), value ? value->type : typed_type(variable.type));
  bind(variable, {b_.reference(made), narrowed});
  return made;
}

/// Known only in an instance, where the arm that is not taken may make no sense.
std::optional<bool> Definition::known_condition(const Expr& condition) {
  if (frame_.arguments.empty()) return std::nullopt;
  const Attempt attempt(c_);
  const Type* term = fold(c_, &condition);
  term = term ? concrete(term) : nullptr;
  return term && term->is(TypeKind::Integer) && !attempt.failed() ? std::optional(term->value != 0) : std::nullopt;
}

/// What must still run of expressions whose values are not needed. In a constant's initializer, nothing does.
TypedExprs Definition::effects_of(llvm::ArrayRef<Expr*> folded) {
  const auto* global = dyn_cast<Variable>(frame_.owner);
  const bool runs = is_function_body_ || (global && global->storage == typed::Storage::Static);
  TypedExprs effects;
  for (const Expr* expr : folded) {
    if (runs && may_have_effects(expr)) effects.push_back(expression(*expr));
  }
  return effects;
}

const typed::Stmt* Definition::statement(const Stmt* stmt) {
  if (!stmt) return nullptr;
  const Override where(b_.location, stmt->location ? stmt->location : b_.location);
  if (stmt->kind == StmtKind::Declare) return declaration(*stmt);
  if (const auto known = stmt->kind == StmtKind::If ? known_condition(*stmt->value) : std::nullopt) {
    typed::Stmt* block = b_.make(StmtKind::Block);
    for (const Node effect : effects_of(stmt->value)) block->children.push_back(b_.make(StmtKind::Evaluate, effect));
    if (const typed::Stmt* taken = statement(*known ? stmt->body : stmt->otherwise)) block->children.push_back(taken);
    return block;
  }
  if (stmt->kind == StmtKind::Return && stored_value_) {
    typed::Stmt* block = b_.make(StmtKind::Block);
    block->children = {b_.make(StmtKind::Evaluate, store(*stmt->value, stored_value_)), b_.make(StmtKind::Return)};
    return block;
  }
  return copy_statement(*stmt);
}

const typed::Stmt* Definition::copy_statement(const Stmt& stmt) {
  typed::Stmt* copy = b_.make(stmt.kind);
  statements_[&stmt] = copy;
  if (stmt.target) copy->target = statements_.at(stmt.target);
  if (stmt.value) copy->value = expression(*stmt.value);
  if (stmt.variable) {
    Node unused = nullptr;
    copy->variable = declare(*stmt.variable, nullptr, unused);
  }
  copy->body = statement(stmt.body);
  copy->otherwise = statement(stmt.otherwise);
  if (stmt.step) copy->step = expression(*stmt.step);
  for (const Stmt* child : stmt.children) copy->children.push_back(statement(child));
  for (const Type* label : concrete(stmt.labels)) {
    if (!label->is(TypeKind::Integer)) refuse("not-constant", "a case must be known at compile time");
    copy->labels.push_back(label->value);
  }
  copy->tests_after_body = stmt.tests_after_body;
  copy->is_default = stmt.is_default;
  copy->annotations = annotations(c_, stmt.attributes, {*frame_.owner, frame_.arguments});

  std::set<int64_t> seen;
  for (const typed::Stmt* child : copy->children) {
    for (const int64_t label : child->labels) {
      if (!seen.insert(label).second) refuse("duplicate-case", fmt::format("this switch has the case {} twice", label));
    }
  }
  return copy;
}

const typed::Stmt* Definition::declaration(const Stmt& stmt) {
  if (!stmt.variable->is_local()) return first_pass_initializer(*stmt.variable);
  typed::Stmt* copy = b_.make(StmtKind::Declare);
  copy->variable = declare(*stmt.variable, stmt.value, copy->value);
  return copy;
}

const typed::Stmt* Definition::first_pass_initializer(Variable& variable) {
  if (!is_initialized_on_first_pass(c_, variable)) return b_.make(StmtKind::Block);
  const typed::Variable* global = instances_.use_global(variable, concrete(identity_arguments(variable)));
  const Node flag = b_.reference(instances_.use_initialized_flag(global));
  const Node initialize = b_.assign(b_.reference(global), expression(*initializer_of(c_, variable)));
  typed::Stmt* test = b_.make(StmtKind::If, b_.apply(Operator::Not, {flag}));
  test->body = b_.make(StmtKind::Evaluate, b_.sequence({initialize}, b_.assign(flag, b_.integer(flag->type, 1))));
  return test;
}

}  // namespace ombre::check::instance
