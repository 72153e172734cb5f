#include "check/instantiate/instances.h"

#include <llvm/ADT/STLExtras.h>

#include <tuple>

#include "check/constants.h"
#include "check/derivative_rules.h"
#include "check/differentials.h"
#include "check/effects.h"
#include "check/instantiate/definition.h"
#include "check/instantiate/instantiate.h"
#include "check/lookup.h"
#include "check/matrix_layouts.h"
#include "check/statements.h"
#include "check/witnesses.h"

namespace ombre::check::instance {
namespace {

using typed::Storage;

constexpr int max_instance_depth = 500;
constexpr size_t max_instances = 50'000;

bool is_from_host(Storage storage) { return storage == Storage::Uniform || storage == Storage::Specialization; }

}  // namespace

bool FunctionKey::operator<(const FunctionKey& other) const {
  const auto fields = [](const FunctionKey& key) {
    return std::tie(key.callee.function, key.callee.arguments, key.callee.derivatives, key.narrowed, key.stores);
  };
  return fields(*this) < fields(other);
}

std::string_view intrinsic_name(const Function& function) {
  const syntax::Attribute* attribute = function.attribute("__intrinsic_op");
  return attribute ? cast<syntax::NameExpr>(attribute->arguments.front())->name : std::string_view();
}

bool is_initialized_on_first_pass(Checker& c, Variable& variable) {
  if (variable.storage != Storage::Static || !isa<Function>(variable.parent)) return false;
  const Expr* initializer = initializer_of(c, variable);
  return initializer && (find_runtime_part(c, initializer) || has_folded_effects(initializer));
}

void Instances::instantiate(const Callee& root) {
  for (Variable* variable : c.shader_parameters) {
    const typed::Variable* global = declare_global(*variable, {}).global;
    require_host_type(*global);
    program_.globals.push_back(global);
  }
  builder.location = root.function->location;
  typed::Function& function = *declare_function({root}).function;
  program_.root = &function;
  prepare_root(root, function);
  define_all();
  if (types.is_stale()) return;
  in_use_order(false);  // Only to reject recursion.
  for (const Node* node : in_use_order(true)) {
    if (node->global && !is_from_host(node->global->storage)) program_.globals.push_back(node->global);
  }
}

void Instances::require_host_type(const typed::Variable& variable) {
  if (!types.holds_union(variable.type)) return;
  refuse(c, variable.location, "unsupported",
         fmt::format("the host cannot supply '{}', which holds an interface type", variable.name),
         "use a concrete type, or a generic parameter");
}

void Instances::prepare_root(const Callee& root, typed::Function& function) {
  const Signature parameters = signature({root});
  for (size_t i = 0; i < parameters.parameters.size(); ++i) {
    auto& parameter = const_cast<typed::Variable&>(*function.parameters[i]);
    require_host_type(parameter);
    if (!parameters.parameters[i].has_default) continue;
    const Expr& value = *initializer_of(c, *parameters.parameters[i].decl);
    parameter.initializer = Definition(*this, *root.function, root.arguments).expression(value);
  }
}

// Declaring

Instances::Node& Instances::add_node(bool is_generic) {
  Node& node = nodes_.emplace_back();
  node.depth = (current_ ? current_->depth : 0) + (is_generic ? 1 : 0);
  node.first_use = builder.location.is_in_user_code() || !current_ ? builder.location : current_->first_use;
  if (node.depth > max_instance_depth || nodes_.size() > max_instances) {
    refuse(c, node.first_use, "limit",
           fmt::format("generics here need more than {} instances, or nest more than {} deep", max_instances,
                       max_instance_depth),
           "check that a generic function does not call ever larger instances of itself");
  }
  return node;
}

void Instances::note_use(Node& node) {
  if (current_) current_->uses.emplace_back(&node, builder.location);
}

const typed::Function* Instances::use_function(const FunctionKey& key) {
  Node& node = declare_function(key);
  note_use(node);
  return node.function;
}

const typed::Variable* Instances::use_global(Variable& variable, const Arguments& arguments) {
  Node& node = declare_global(variable, arguments);
  note_use(node);
  return node.global;
}

const typed::Variable* Instances::use_initialized_flag(const typed::Variable* variable) {
  Node*& node = flags_[variable];
  if (!node) {
    node = &add_node(false);
    node->global = builder.variable(variable->name + "_is_initialized", builder.boolean());
    node->global->storage = Storage::Static;
  }
  return node->global;
}

Signature Instances::signature(const FunctionKey& key) {
  Signature result = signature_of(c, key.callee);
  for (size_t i = 0; i < key.narrowed.size(); ++i) {
    if (key.narrowed[i]) result.parameters[i].type = key.narrowed[i];
  }
  if (!key.stores) return result;
  if (result.has_self && !key.callee.function->attribute("nonmutating"))
    result.parameters[0].direction = Direction::InOut;
  result.parameters.push_back(
      {std::exchange(result.result, c.types.void_type()), Direction::In, result.result_tracking});
  return result;
}

bool Instances::can_narrow(const Callee& callee) {
  Function& function = *callee.function;
  return callee.derivatives.empty() && !function.is_requirement() && body_of(c, function) && !has_any_rule(c, callee);
}

Instances::Node& Instances::declare_function(const FunctionKey& key) {
  if (const auto found = functions_.find(key); found != functions_.end()) return *found->second;
  const Callee& callee = key.callee;
  Function& source = *callee.function;
  Node& node = *(functions_[key] = &add_node(!callee.arguments.empty()));
  node.key = key;
  typed::Function& function = *(node.function = &program_.functions.emplace_back());
  function.name = qualified_name(source);
  function.location = source.location;
  function.is_marked_differentiable = is_marked_differentiable(c, source);

  const Substitution substitution(source, callee.arguments);
  const Signature declared = signature(key);
  for (const Parameter& parameter : declared.parameters) {
    const Override where(builder.location,
                         parameter.decl && !source.is_in_prelude() ? parameter.decl->location : builder.location);
    typed::Variable* variable =
        builder.variable(std::string(parameter.decl ? parameter.decl->name : "value"), types.get(parameter.type));
    variable->direction = parameter.direction;
    variable->tracking = parameter.tracking;
    if (parameter.decl) variable->annotations = annotations_of(c, *parameter.decl, substitution);
    function.parameters.push_back(variable);
  }
  function.result = types.get(declared.result);
  function.result_tracking = declared.result_tracking;
  if (declared.error_type) function.error_type = types.get(declared.error_type);

  if (!callee.derivatives.empty()) {
    const bool is_forward = callee.derivatives.back() == Derivative::Forward;
    function.kind = is_forward ? typed::FunctionKind::Forward : typed::FunctionKind::Backward;
    function.name = (is_forward ? "fwd_diff_" : "bwd_diff_") + function.name;
    return node;
  }
  function.annotations = annotations_of(c, source, substitution);
  function.intrinsic = intrinsic_name(source);
  if (function.intrinsic.empty()) return node;
  function.kind = typed::FunctionKind::Intrinsic;
  annotate_layout(c, matrix_order_of(declared.result), function.annotations);
  return node;
}

Instances::Node& Instances::declare_global(Variable& variable, const Arguments& arguments) {
  if (const auto found = globals_.find({&variable, arguments}); found != globals_.end()) return *found->second;
  Node& node = *(globals_[{&variable, arguments}] = &add_node(!arguments.empty()));
  node.source = &variable;
  node.arguments = arguments;
  const Override where(builder.location, variable.location);
  const Substitution substitution(variable, node.arguments);
  const typed::Type* type = types.get(substitute(c, type_of(c, variable), substitution));
  node.global = builder.variable(std::string(variable.name), type);
  node.global->storage = variable.storage;
  node.global->annotations = annotations_of(c, variable, substitution);
  if (variable.is_no_diff) node.global->tracking = Tracking::Detached;
  return node;
}

// Defining

void Instances::define_all() {
  while (true) {
    if (defined_count_ < nodes_.size()) {
      current_ = &nodes_[defined_count_++];
      builder.location = c.context.location = current_->first_use;
      if (current_->function) define_function(*current_);
      if (current_->source) define_global(*current_);
    } else if (const auto [type, source] = types.link_next_differential(); type) {
      current_ = nullptr;
      if (source) find_custom_zero_and_sum(*type, source);
    } else {
      return;
    }
  }
}

void Instances::define_function(Node& node) {
  typed::Function& function = *node.function;
  Callee callee = node.key.callee;
  if (!callee.derivatives.empty()) {
    callee.derivatives.pop_back();
    function.primal = use_function({callee});
    return;
  }
  Function& source = *callee.function;
  if (const Body* forwarder = source.is_requirement() ? witness_body(c, source, callee.arguments) : nullptr) {
    c.throw_if_errors();
    return Definition(*this, source, callee.arguments).define(*forwarder, node.key, function);
  }
  if (function.kind != typed::FunctionKind::Intrinsic) {
    const Body* body = body_of(c, source);
    c.throw_if_errors();
    if (body) {
      Definition(*this, definition_of(source), callee.arguments).define(*body, node.key, function);
    } else {
      use_rule_as_body(node);
    }
  }
  function.is_treated_as_constant = is_treated_as_differentiable(source);
  if (function.is_marked_differentiable) define_rules(node);
}

/// A function with no body gets its value from its substitute or its forward rule.
void Instances::use_rule_as_body(Node& node) {
  for (const RuleKind kind : {RuleKind::Substitute, RuleKind::Forward}) {
    if (const std::optional<Callee> rule = find_rule(c, node.key.callee, kind))
      return note_use(declare_function({*rule}));
  }
  c.error(node.first_use, "no-body", "'{}' is declared, but has no body", node.function->name)
      .note(node.function->location, "it is declared here");
  c.throw_if_errors();
}

void Instances::define_rules(Node& node) {
  const Callee& callee = node.key.callee;
  const auto rule = [&](RuleKind kind, std::vector<Derivative> derivatives) -> const typed::Function* {
    const std::optional<Callee> found = find_rule(c, callee, kind);
    return found ? adapt_rule(*found, {callee.function, callee.arguments, std::move(derivatives)}) : nullptr;
  };
  node.function->forward_rule = rule(RuleKind::Forward, {Derivative::Forward});
  node.function->backward_rule = rule(RuleKind::Backward, {Derivative::Backward});
  node.function->substitute = rule(RuleKind::Substitute, {});
}

/// A rule may differ from `wanted` in which parameters it may write.
const typed::Function* Instances::adapt_rule(const Callee& rule, const Callee& wanted) {
  const typed::Function* inner = declare_function({rule}).function;
  const std::vector<Parameter> parameters = signature_of(c, wanted).parameters;
  const auto agree = [](const Parameter& a, const typed::Variable* b) { return a.direction == b->direction; };
  if (std::equal(parameters.begin(), parameters.end(), inner->parameters.begin(), inner->parameters.end(), agree))
    return inner;

  const Override where(builder.location, inner->location);
  typed::Function& outer =
      program_.functions.emplace_back(typed::Function{.name = inner->name, .location = inner->location});
  outer.result = inner->result;
  typed::Expr* call = builder.make(typed::ExprKind::Call, inner->result);
  call->function = inner;
  for (const Parameter& parameter : parameters) {
    typed::Variable* variable =
        builder.variable(std::string(parameter.decl ? parameter.decl->name : "value"), types.get(parameter.type));
    variable->direction = parameter.direction;
    outer.parameters.push_back(variable);
    call->operands.push_back(builder.reference(variable));
  }

  outer.body = builder.make(StmtKind::Return, call);
  return &outer;
}

void Instances::define_global(Node& node) {
  Variable& source = *node.source;
  if (source.storage == Storage::Uniform || source.storage == Storage::GroupShared) return;
  if (is_initialized_on_first_pass(c, source)) return;
  builder.location = source.location;
  Definition definition(*this, source, node.arguments);
  const Expr* initializer = initializer_of(c, source);
  c.throw_if_errors();
  if (!initializer && source.storage == Storage::Constant) {
    refuse(c, source.location, "no-value", fmt::format("the constant '{}' has no value", source.name),
           "give it one here, or with 'export' in another module");
  }
  if (!initializer) initializer = c.make(ExprKind::Default, type_of(c, source), source.location);
  node.global->initializer = definition.expression(*initializer);
}

const typed::Function* Instances::find_on_differentials(const Type* source, std::string_view name, size_t arity) {
  const Type* differential = differential_of(c, source);
  const auto takes_differential = [&](const Parameter& parameter) { return parameter.type == differential; };
  for (const Member& member : lookup_declared_members(c, source, name)) {
    auto* function = dyn_cast<Function>(member.decl);
    if (!function || function->is_in_prelude() || !function->own_generics().empty() || takes_this(*function)) continue;
    const Signature found = signature_of(c, {function, member.arguments});
    if (found.parameters.size() == arity && llvm::all_of(found.parameters, takes_differential) &&
        found.result == differential) {
      return declare_function({{function, member.arguments}}).function;
    }
  }
  return nullptr;
}

void Instances::find_custom_zero_and_sum(typed::Type& type, const Type* source) {
  if (!type.differential || type.is_differentiable_pointer || !source->is(TypeKind::Struct)) return;
  type.custom_zero = find_on_differentials(source, "dzero", 0);
  type.custom_sum = find_on_differentials(source, "dadd", 2);
}

std::vector<Instances::Node*> Instances::in_use_order(bool follows_statics) {
  std::vector<Node*> order;
  std::unordered_map<const Node*, bool> is_finished;
  std::vector<std::pair<Node*, size_t>> path;
  for (Node& start : nodes_) {
    if (is_finished.try_emplace(&start).second) path.emplace_back(&start, 0);
    while (!path.empty()) {
      auto& [node, next] = path.back();
      if (next == node->uses.size()) {
        is_finished[node] = true;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const auto [used, location] = node->uses[next++];
      if (!follows_statics && used->global && used->global->storage == Storage::Static) continue;
      const auto [state, is_new] = is_finished.try_emplace(used);
      if (is_new) {
        path.emplace_back(used, 0);
      } else if (!state->second && !follows_statics) {
        refuse(c, location.is_in_user_code() ? location : node->first_use, "recursion",
               fmt::format("this makes '{}' recursive, which a shader cannot be",
                           used->function ? used->function->name : used->global->name),
               "use a loop, with an array as its stack if it needs one");
      }
    }
  }
  return order;
}

}  // namespace ombre::check::instance

namespace ombre::check {

std::unique_ptr<typed::Program> instantiate(Checker& c, const Callee& root) {
  constexpr int max_rounds = 64;
  const Enter enter(c, c.root);
  c.context.ignores_access = true;
  // The form of an interface-typed value depends on all the types that are stored in one, and finding those takes
  // instantiation. So it is repeated until it finds no more.
  instance::Alternatives alternatives;
  for (int round = 0; round < max_rounds; ++round) {
    auto program = std::make_unique<typed::Program>();
    instance::Instances instances(c, *program, alternatives);
    instances.instantiate(root);
    c.throw_if_errors();
    if (!instances.types.is_stale()) return program;
  }
  c.stop(root.function->location, "limit", "this stores ever more types in its interface-typed values");
}

}  // namespace ombre::check
