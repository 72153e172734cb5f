#include "check/statements.h"

#include <algorithm>

#include "check/attributes.h"
#include "check/constants.h"
#include "check/conversion.h"
#include "check/declare.h"
#include "check/expressions.h"
#include "check/initializers.h"
#include "check/matrix_layouts.h"
#include "check/substitution.h"
#include "check/validate.h"

namespace ombre::check {
namespace {

/// A longer chain of `else if` becomes a flat block, so that trees stay shallow.
constexpr size_t max_nested_arms = 16;

/// Whether control is likely to reach the end of `stmt`. It trusts a switch on an enum to have every case, and
/// overlooks a `continue` in a `do` loop, so it serves only for diagnostics.
bool completes(Checker& c, const Stmt* stmt) {
  auto all_complete = [&](const std::vector<Stmt*>& list) {
    return std::all_of(list.begin(), list.end(), [&](const Stmt* child) { return completes(c, child); });
  };
  if (stmt->is_left) return true;
  switch (stmt->kind) {
    case StmtKind::Return:
    case StmtKind::Throw:
    case StmtKind::Discard:
    case StmtKind::Break:
    case StmtKind::Continue: return false;
    case StmtKind::Block:
    case StmtKind::Case: return all_complete(stmt->children);
    case StmtKind::If:
    case StmtKind::Catch: return !stmt->otherwise || completes(c, stmt->body) || completes(c, stmt->otherwise);
    case StmtKind::Loop:
      if (!stmt->value || fold(c, stmt->value) == c.types.integer(1)) return false;
      return !stmt->tests_after_body || completes(c, stmt->body);
    case StmtKind::Switch: {
      auto is_default = [](const Stmt* section) { return section->is_default; };
      bool is_covered = stmt->value->is(ExprKind::Convert) && stmt->value->operands[0]->type->is(TypeKind::Enum);
      is_covered |= std::any_of(stmt->children.begin(), stmt->children.end(), is_default);
      return !is_covered || stmt->children.empty() || completes(c, stmt->children.back());
    }
    default: return true;
  }
}

/// The `T is I` tests that hold when `condition` does.
void add_assumptions(const Expr* condition, Arguments& assumptions) {
  if (condition->is(ExprKind::Integer) && condition->term->is(TypeKind::Is)) assumptions.push_back(condition->term);
  const Expr* otherwise = condition->is(ExprKind::Conditional) ? condition->operands[2] : nullptr;
  if (!otherwise || !otherwise->is(ExprKind::Integer) || otherwise->term->is_generic || otherwise->term->value != 0)
    return;
  add_assumptions(condition->operands[0], assumptions);
  add_assumptions(condition->operands[1], assumptions);
}

class StatementChecker {
 public:
  explicit StatementChecker(Checker& c) : c_(c), state_(*c.context.function), function_(*state_.function) {}

  Stmt* block(ArrayRef<const syntax::Stmt*> sources, Location location) {
    Override scope = new_scope();
    Stmt* block = c_.make(StmtKind::Block, location);
    for (const syntax::Stmt* source : sources) add(*source, block->children);
    return block;
  }

  Stmt* declare(Variable& variable, Expr* value) {
    Stmt* stmt = c_.make(StmtKind::Declare, variable.location);
    stmt->variable = &variable;
    stmt->value = value;
    return stmt;
  }

  Stmt* return_value(Expr* value, Location location) {
    Stmt* stmt = c_.make(StmtKind::Return, location);
    stmt->value = value;
    return stmt;
  }

 private:
  /// Makes a statement a target for the jumps inside it.
  class Enclose {
   public:
    Enclose(FunctionState& state, Stmt* stmt, std::string_view label = {}) : state_(state) {
      state.enclosing.push_back({stmt, label});
    }
    ~Enclose() { state_.enclosing.pop_back(); }

   private:
    FunctionState& state_;
  };

  Override<Scope*> new_scope() { return {c_.context.scope, c_.make_scope(c_.context.scope)}; }
  Stmt* scoped(const syntax::Stmt& source) {
    return isa<syntax::BlockStmt>(source) ? check(source) : block({&source}, source.location);
  }

  Stmt* sequence(std::vector<Stmt*> children, Location location) {
    Stmt* block = c_.make(StmtKind::Block, location);
    block->children = std::move(children);
    return block;
  }

  void add(const syntax::Stmt& source, std::vector<Stmt*>& list) {
    c_.context.is_guarded |= has_jumped_;
    auto* decls = dyn_cast<syntax::DeclStmt>(&source);
    if (!decls) return list.push_back(check(source));
    for (const syntax::Decl* decl_source : decls->decls) {
      Decl* decl = declare_local(c_, *decl_source);
      if (!decl) continue;
      if (auto* variable = dyn_cast<Variable>(decl)) add_variable(*variable, list);
      add_to_scope(c_, *c_.context.scope, *decl);
      validate_decl(c_, *decl);
    }
  }

  void add_variable(Variable& variable, std::vector<Stmt*>& list) {
    auto& source = cast<syntax::VariableDecl>(*variable.syntax);
    const Type* type = source.type ? canonical(c_, resolve_variable_type(c_, variable, *source.type)) : nullptr;
    if (source.initializer) {
      variable.initializer = check_initializer(c_, *source.initializer, type);
      if (!type || type->is_unsized_array()) type = variable.initializer->type;
      if (!source.type) variable.matrix_order = matrix_order_of(c_, *variable.initializer);
    } else if (type && type->is_unsized_array()) {
      c_.error(variable.location, "invalid-array", "'{}' needs a length or an initializer", variable.name);
      type = c_.types.error();
    }
    // `let done = f();` is allowed for a void `f`, and declares nothing that can be read.
    bool is_void_result = !source.type && type && type->is(TypeKind::Void);
    variable.type = is_void_result ? type : require_variable_type(c_, type, variable);
    variable.progress = variable.initializer_progress = Progress::Resolved;
    if (is_void_result) return list.push_back(evaluate(variable.initializer));
    if (!variable.is_mutable && variable.initializer) remember_constant(c_, variable);
    if (variable.storage == typed::Storage::Constant &&
        (!variable.initializer || find_runtime_part(c_, variable.initializer))) {
      variable.role = VariableRole::Local;
      variable.storage = typed::Storage::Local;
    }
    list.push_back(declare(variable, variable.initializer
                                         ? variable.initializer
                                         : c_.make(ExprKind::Default, variable.type, variable.location)));
  }

  Stmt* check(const syntax::Stmt& source) {
    bool is_target = isa<syntax::ForStmt>(source) || isa<syntax::WhileStmt>(source) ||
                     isa<syntax::DoWhileStmt>(source) || isa<syntax::SwitchStmt>(source);
    if (source.label.empty() || is_target) return check_unlabelled(source);
    Stmt* block = c_.make(StmtKind::Block, source.location);
    Enclose enclose(state_, block, source.label.text);
    block->children = {check_unlabelled(source)};
    return block;
  }

  Stmt* check_unlabelled(const syntax::Stmt& source) {
    has_jumped_ |= isa<syntax::ReturnStmt, syntax::BreakStmt, syntax::ThrowStmt>(source) && c_.context.is_guarded;
    bool is_straight = isa<syntax::BlockStmt, syntax::ExprStmt, syntax::ReturnStmt>(source);
    Override guarded(c_.context.is_guarded, c_.context.is_guarded || !is_straight);
    switch (source.kind) {
      case syntax::Kind::BlockStmt: return block(cast<syntax::BlockStmt>(source).statements, source.location);
      case syntax::Kind::ExprStmt: return check_expression(*cast<syntax::ExprStmt>(source).expr);
      case syntax::Kind::IfStmt: return check_if(cast<syntax::IfStmt>(source));
      case syntax::Kind::ForStmt: return check_for(cast<syntax::ForStmt>(source));
      case syntax::Kind::WhileStmt: {
        auto& loop = cast<syntax::WhileStmt>(source);
        return check_loop(source, loop.condition, nullptr, *loop.body);
      }
      case syntax::Kind::DoWhileStmt: {
        auto& loop = cast<syntax::DoWhileStmt>(source);
        return check_loop(source, loop.condition, nullptr, *loop.body);
      }
      case syntax::Kind::SwitchStmt: return check_switch(cast<syntax::SwitchStmt>(source));
      case syntax::Kind::BreakStmt:
        return check_jump(StmtKind::Break, cast<syntax::BreakStmt>(source).target.text, source.location);
      case syntax::Kind::ContinueStmt: return check_jump(StmtKind::Continue, {}, source.location);
      case syntax::Kind::ReturnStmt: return check_return(cast<syntax::ReturnStmt>(source));
      case syntax::Kind::DeferStmt: return check_defer(cast<syntax::DeferStmt>(source));
      case syntax::Kind::ThrowStmt: return check_throw(cast<syntax::ThrowStmt>(source));
      case syntax::Kind::CatchStmt:
        return check_catch(cast<syntax::CatchStmt>(source), cast<syntax::CatchStmt>(source).handlers);
      default: return c_.make(StmtKind::Discard, source.location);
    }
  }

  Stmt* evaluate(Expr* value) {
    Stmt* stmt = c_.make(StmtKind::Evaluate, value->location);
    stmt->value = value;
    return stmt;
  }

  void check_discardable(const Expr* value) {
    if (value->is(ExprKind::Call)) {
      const Function& callee = *value->callee.function;
      if (!callee.attribute("NoDiscard") || callee.role == Function::Role::Constructor ||
          value->type->is(TypeKind::Void))
        return;
      c_.error(value->location, "discarded-result", "the result of '{}' must be used", callee.name)
          .help("to discard it, cast it to 'void'");
    } else if (value->is(ExprKind::Conditional) ||
               (value->is(ExprKind::Sequence) && !value->operands.empty() && !value->type->is(TypeKind::Void))) {
      for (const Expr* operand : ArrayRef(value->operands).drop_front(value->is(ExprKind::Conditional)))
        check_discardable(operand);
    }
  }

  Expr* discarded(const syntax::Expr& source) {
    Expr* value = require_typed(c_, check_expr(c_, source));
    check_discardable(value);
    return value;
  }

  Expr* condition(const syntax::Expr& source) {
    Expr* value = check_expr(c_, source);
    bool is_generic_scalar =
        value->type->is_abstract() && is_convertible(c_, value->type, c_.types.boolean(), Cast::Explicit);
    if (is_generic_scalar) return construct(c_, c_.types.boolean(), {value}, value->location);
    if (value->type->is_vector_or_matrix() && !is_convertible(c_, value->type, c_.types.boolean())) {
      c_.error(value->location, "type-mismatch", "a condition must be a scalar, but this is '{}'",
               to_string(value->type))
          .help("reduce it with 'any' or 'all'");
      return c_.failure(value->location);
    }
    return convert(c_, value, c_.types.boolean());
  }

  /// Returns the statement that holds the arm, and its If.
  std::pair<Stmt*, Stmt*> check_arm(const syntax::IfStmt::Arm& arm) {
    Location location = arm.condition->location;
    Stmt* branch = c_.make(StmtKind::If, location);
    if (!arm.binding) {
      branch->value = condition(*arm.condition);
      Override assumptions(c_.context.assumptions, c_.context.assumptions);
      add_assumptions(branch->value, c_.context.assumptions);
      branch->body = scoped(*arm.body);
      return {branch, branch};
    }
    Expr* optional = require_typed(c_, check_expr(c_, *arm.condition));
    if (c_.is_known(optional->type, "Conditional"))
      optional = convert(c_, optional, c_.known_type("Optional", {optional->type->element()}));
    if (!optional->failed() && !c_.is_known(optional->type, "Optional")) {
      c_.error(location, "type-mismatch", "'if (let ...)' needs an Optional, but this is '{}'",
               to_string(optional->type));
      optional = c_.failure(location);
    }
    Variable& whole = c_.temporary(optional->type, location);
    auto part = [&](uint32_t index) {
      return optional->failed() ? optional : field_of(c_, c_.reference(whole, location), index, location);
    };
    Override scope = new_scope();
    auto& binding = cast<Variable>(*declare_local(c_, *arm.binding));
    binding.type = part(0)->type;
    binding.progress = binding.initializer_progress = Progress::Resolved;
    add_to_scope(c_, *c_.context.scope, binding);
    branch->value = part(1);
    branch->body = sequence({declare(binding, part(0)), scoped(*arm.body)}, location);
    return {sequence({declare(whole, optional), branch}, location), branch};
  }

  Stmt* check_if(const syntax::IfStmt& source) {
    Stmt* whole = nullptr;
    if (source.arms.size() <= max_nested_arms) {
      Stmt** next = &whole;
      for (const syntax::IfStmt::Arm& arm : source.arms) {
        auto [holder, branch] = check_arm(arm);
        *next = holder;
        next = &branch->otherwise;
      }
      if (source.otherwise) *next = scoped(*source.otherwise);
      return whole;
    }
    whole = c_.make(StmtKind::Block, source.location);
    for (const syntax::IfStmt::Arm& arm : source.arms) {
      auto [holder, branch] = check_arm(arm);
      whole->children.push_back(holder);
      Stmt* leave = c_.make(StmtKind::Break, branch->location);
      leave->target = whole;
      whole->is_left |= completes(c_, branch->body);
      branch->body = sequence({branch->body, leave}, branch->location);
    }
    if (source.otherwise) whole->children.push_back(scoped(*source.otherwise));
    return whole;
  }

  Stmt* check_for(const syntax::ForStmt& source) {
    Override scope = new_scope();
    Stmt* block = c_.make(StmtKind::Block, source.location);
    if (source.initializer) add(*source.initializer, block->children);
    block->children.push_back(check_loop(source, source.condition, source.step, *source.body));
    return block;
  }

  Stmt* check_loop(const syntax::Stmt& source, const syntax::Expr* test, const syntax::Expr* step,
                   const syntax::Stmt& body) {
    Stmt* loop = c_.make(StmtKind::Loop, source.location);
    loop->attributes = check_statement_attributes(c_, source.attributes);
    loop->tests_after_body = isa<syntax::DoWhileStmt>(source);
    if (test) loop->value = condition(*test);
    if (step) loop->step = discarded(*step);
    Enclose enclose(state_, loop, source.label.text);
    loop->body = scoped(body);
    return loop;
  }

  Expr* as_selector(Expr* value) {
    const Type* type = value->type->is(TypeKind::Enum) ? underlying_type(c_, value->type) : value->type;
    if (type->has_error) return value;
    if (!type->is_integral()) {
      c_.error(value->location, "type-mismatch", "'switch' needs an integer or an enum, but this is '{}'",
               to_string(type));
      return c_.failure(value->location);
    }
    return construct(c_, is_integer(type->scalar) && byte_size(type->scalar) >= 4 ? type : c_.types.i32(), {value},
                     value->location);
  }

  const Type* label_value(const syntax::Expr& source, const Type* selector, const Type* compared) {
    Expr* label = check_expr(c_, source);
    if (selector->is(TypeKind::Enum) || !label->type->is(TypeKind::Enum)) label = convert(c_, label, selector);
    return require_constant(c_, construct(c_, compared, {label}, source.location));
  }

  Stmt* check_switch(const syntax::SwitchStmt& source) {
    Stmt* stmt = c_.make(StmtKind::Switch, source.location);
    Expr* selector = require_typed(c_, check_expr(c_, *source.selector));
    stmt->value = as_selector(selector);
    Override scope = new_scope();
    Enclose enclose(state_, stmt, source.label.text);
    std::set<const Type*> seen;
    for (const syntax::SwitchStmt::Section& section : source.sections) {
      Stmt* part = stmt->children.emplace_back(
          c_.make(StmtKind::Case, section.labels.empty() ? source.location : section.labels[0].location));
      for (const syntax::SwitchStmt::Label& label : section.labels) {
        const Type* value = label.value ? label_value(*label.value, selector->type, stmt->value->type) : nullptr;
        if (!seen.insert(value).second && !(value && value->has_error)) {
          c_.error(label.location, "duplicate-case", "this switch already has {}",
                   value ? "a case " + to_string(value) : "a default");
        }
        if (value) part->labels.push_back(value);
        part->is_default |= !value;
      }
      for (const syntax::Stmt* child : section.statements) add(*child, part->children);
    }
    return stmt;
  }

  Stmt* check_jump(StmtKind kind, std::string_view label, Location location) {
    Stmt* jump = c_.make(kind, location);
    std::string_view word = kind == StmtKind::Break ? "break" : "continue";
    for (auto around = state_.enclosing.rbegin(); around != state_.enclosing.rend(); ++around) {
      StmtKind found = around->stmt->kind;
      if (found == StmtKind::Defer) {
        c_.error(location, "invalid-jump", "'{}' cannot leave a 'defer'", word);
        return jump;
      }
      if (label.empty() ? found == StmtKind::Loop || (found == StmtKind::Switch && kind == StmtKind::Break)
                        : around->label == label) {
        jump->target = around->stmt;
        around->stmt->is_left |= kind == StmtKind::Break;
        return jump;
      }
    }
    if (label.empty()) {
      c_.error(location, "invalid-jump", "'{}' must be inside a loop{}", word,
               kind == StmtKind::Break ? " or a switch" : "");
    } else {
      c_.error(location, "invalid-jump", "no statement around this one is labelled '{}'", label);
    }
    return jump;
  }

  std::ptrdiff_t count_enclosing_defers() const {
    auto is_defer = [](const FunctionState::Enclosing& around) { return around.stmt->kind == StmtKind::Defer; };
    return std::count_if(state_.enclosing.begin(), state_.enclosing.end(), is_defer);
  }

  void infer_result(Expr* value, Location location) {
    const Type* type = value ? require_typed(c_, value)->type : c_.types.void_type();
    if (!function_.result) function_.result = type;
    if (type == function_.result || type->has_error || function_.result->has_error) return;
    c_.error(location, "type-mismatch", "this lambda returns both '{}' and '{}'", to_string(function_.result),
             to_string(type));
    function_.result = c_.types.error();
  }

  /// `__intrinsic_asm`, which the parser spells as a call, gives the result of the function that it is in.
  Stmt* check_expression(const syntax::Expr& source) {
    auto* call = dyn_cast<syntax::CallExpr>(&source);
    auto* callee = call ? dyn_cast<syntax::NameExpr>(call->callee) : nullptr;
    if (!callee || callee->name != "__intrinsic_asm" || call->arguments.size() != 1) return evaluate(discarded(source));
    Location location = source.location;
    if (!function_.source()) {
      c_.unsupported(location, "'__intrinsic_asm' in a lambda");
      return evaluate(c_.failure(location));
    }
    Exprs text = {check_expr(c_, *call->arguments.front())};
    if (!function_.result->is(TypeKind::Void))
      return return_value(call_prelude(c_, "__foreignValue", text, location, Arguments{function_.result}), location);
    return sequence({evaluate(call_prelude(c_, "__foreignCode", text, location)), return_value(nullptr, location)},
                    location);
  }

  Stmt* check_return(const syntax::ReturnStmt& source) {
    Location location = source.location;
    if (count_enclosing_defers()) c_.error(location, "invalid-jump", "'return' cannot leave a 'defer'");
    Expr* value = source.value ? check_expr(c_, *source.value) : nullptr;
    if (!function_.source()) infer_result(value, location);
    if (!value && function_.role == Function::Role::Constructor) value = c_.reference(*function_.self, location);
    const Type* result = function_.result;
    if (value) value = convert(c_, value, result);
    if (value && result->is(TypeKind::Void))
      return sequence({evaluate(value), return_value(nullptr, location)}, location);
    if (!value && !result->is(TypeKind::Void) && !result->has_error) {
      c_.error(location, "type-mismatch", "'{}' must return a value of type '{}'", function_.name, to_string(result));
    }
    return return_value(value, location);
  }

  Stmt* check_defer(const syntax::DeferStmt& source) {
    // A deferred statement is copied to each exit of its block, so nesting multiplies the code.
    constexpr int max_depth = 4;
    if (count_enclosing_defers() >= max_depth) {
      c_.stop(source.location, "limit", fmt::format("'defer' is nested more than {} deep", max_depth));
    }
    Stmt* stmt = c_.make(StmtKind::Defer, source.location);
    Enclose enclose(state_, stmt);
    stmt->body = scoped(*source.body);
    return stmt;
  }

  Stmt* check_throw(const syntax::ThrowStmt& source) {
    Stmt* stmt = c_.make(StmtKind::Throw, source.location);
    stmt->value = require_typed(c_, check_expr(c_, *source.value));
    stmt->target = find_handler(c_, stmt->value->type, source.location);
    return stmt;
  }

  /// The first handler is the innermost Catch.
  Stmt* check_catch(const syntax::CatchStmt& source, ArrayRef<syntax::CatchStmt::Handler> handlers) {
    if (handlers.empty()) return scoped(*source.body);
    Nesting nesting(c_, source.location);
    const syntax::CatchStmt::Handler& handler = handlers.back();
    Stmt* stmt = c_.make(StmtKind::Catch, source.location);
    if (handler.error) {
      stmt->variable = declare_parameter(c_, function_, *handler.error);
      stmt->variable->role = VariableRole::Local;
      stmt->variable->initializer_progress = Progress::Resolved;
    }
    {
      Enclose enclose(state_, stmt);
      stmt->body = check_catch(source, handlers.drop_back());
    }
    Override scope = new_scope();
    if (stmt->variable) add_to_scope(c_, *c_.context.scope, *stmt->variable);
    stmt->otherwise = scoped(*handler.body);
    return stmt;
  }

  Checker& c_;
  FunctionState& state_;
  Function& function_;
  /// An earlier statement leaves its block under some condition.
  bool has_jumped_ = false;
};

}  // namespace

Function& definition_of(Function& function) {
  if (function.has_body()) return function;
  for (Function* other : function.redeclarations) {
    if (other->has_body()) return *other;
  }
  return function;
}

Body* body_of(Checker& c, Function& declaration) {
  Function& function = definition_of(declaration);
  if (function.body || !function.has_body() || function.body_progress != Progress::Unresolved) return function.body;
  function.body_progress = Progress::Resolving;
  with_signature(c, function);
  Enter enter(c, function);
  FunctionState state{.function = &function};
  c.context.function = &state;
  function.body = check_body(c, *function.source()->body);
  function.body_progress = Progress::Resolved;
  return function.body;
}

Body* check_body(Checker& c, const syntax::BlockStmt& source) {
  Function& function = *c.context.function->function;
  Override scope(c.context.scope, c.make_scope(c.context.scope));
  Body* body = c.keep(Body{.parameters = function.parameters});
  if (takes_this(function)) body->parameters.insert(body->parameters.begin(), function.self);
  for (Variable* parameter : function.parameters) add_to_scope(c, *c.context.scope, *parameter);
  StatementChecker statements(c);
  body->block = statements.block(source.statements, source.location);
  std::vector<Stmt*>& children = body->block->children;
  if (!function.result) function.result = c.types.void_type();
  if (function.role == Function::Role::Constructor) {
    children.insert(children.begin(),
                    statements.declare(*function.self, field_defaults(c, function.self->type, function.location)));
    children.push_back(
        statements.return_value(c.reference(*function.self, source.closing_brace), source.closing_brace));
  } else if (!function.result->is(TypeKind::Void) && !function.result->has_error && completes(c, body->block)) {
    c.report(Severity::Warning, function.location, "missing-return",
             fmt::format("'{}' can end without returning a value", function.name))
        .note(source.closing_brace, "it has no value to give if it gets here");
  }
  return body;
}

const Stmt* find_handler(Checker& c, const Type* error_type, Location location) {
  FunctionState* state = c.context.function;
  if (error_type->has_error) return nullptr;
  for (size_t i = state ? state->enclosing.size() : 0; i-- > 0;) {
    const Stmt* around = state->enclosing[i].stmt;
    if (around->kind == StmtKind::Catch && (!around->variable || around->variable->type == error_type)) return around;
    if (around->kind != StmtKind::Defer) continue;
    c.error(location, "throws", "an error cannot leave a 'defer'").help("catch it inside the 'defer'");
    return nullptr;
  }
  const Type* declared = state ? state->function->error_type : nullptr;
  if (declared != error_type && !(declared && declared->has_error)) {
    c.error(location, "throws", "nothing catches this '{}'", to_string(error_type))
        .help(fmt::format("catch it, or declare the function with 'throws {}'", to_string(error_type)));
  }
  return nullptr;
}

}  // namespace ombre::check
