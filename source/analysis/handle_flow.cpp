#include "analysis/handle_flow.h"

#include <fmt/core.h>

#include "base/diagnostics.h"

namespace ombre {

using namespace ir;

namespace {

constexpr size_t max_specializations = 20'000;

bool takes_handles(const Function& function) { return llvm::any_of(types_of(function.parameters()), holds_handles); }

}  // namespace

bool holds_handles(const Type* type) {
  type = type->innermost();
  return type->is_memory() || llvm::any_of(type->fields, [](const Field& field) { return holds_handles(field.type); });
}

HandleFlow::HandleFlow(Module& module) : globals_(module.globals()) {
  for (size_t index = 0; index < globals_.size(); ++index) ids_[globals_[index]] = index + 1;
  for (Function* function : module.functions()) {
    if (!takes_handles(*function)) roots_.push_back(&context_for(*function, {}));
  }
  while (has_grown_) {
    has_grown_ = false;
    for (size_t index = 0; index < contexts_.size(); ++index) visit(contexts_[index]);
  }
}

HandleFlow::Targets HandleFlow::targets(const Context& context, const Value* value) const {
  if (!value->type()->innermost()->is_memory()) return {};
  if (isa<Global>(value)) return {ids_.at(value)};
  if (isa<Constant>(value)) return {0};
  auto found = context.targets.find(value);
  return found == context.targets.end() ? Targets() : found->second;
}

void HandleFlow::add(Targets& to, const Targets& more) {
  for (Id id : more) has_grown_ |= to.insert(id).second;
}

/// The parameters past `arguments` are tangents.
HandleFlow::Context& HandleFlow::context_for(Function& function, std::vector<Targets> arguments) {
  for (size_t index = arguments.size(); index < function.parameters().size(); ++index) {
    arguments.push_back(holds_handles(function.parameters()[index]->type()) ? Targets{0} : Targets{});
  }
  Context*& known = contexts_by_arguments_[{&function, arguments}];
  if (known) return *known;
  if (takes_handles(function) && ++specialization_count_ > max_specializations) {
    fail(function.location, "too-large",
         fmt::format("functions are called with more than {} combinations of buffers", max_specializations));
  }
  known = &contexts_.emplace_back();
  known->function = &function;
  known->results.resize(function.result_types.size());
  for (auto [parameter, given] : llvm::zip(function.parameters(), arguments)) add(known->targets[parameter], given);
  visit(*known);
  return *known;
}

void HandleFlow::visit(Context& context) {
  Region& body = context.function->body();
  visit(context, body);
  for (size_t index = 0; index < context.results.size(); ++index) {
    add(context.results[index], targets(context, body.terminator().operand(index)));
  }
  if (context.function->rules.any()) visit_rules(context);
}

void HandleFlow::visit_rules(Context& context) {
  std::vector<Targets> arguments;
  for (const Value* parameter : context.function->parameters()) arguments.push_back(targets(context, parameter));
  const DerivativeRules& rules = context.function->rules;
  if (rules.forward) context.forward = &context_for(*rules.forward, arguments);
  if (rules.backward) context.backward = &context_for(*rules.backward, arguments);
  if (rules.substitute) context.substitute = &context_for(*rules.substitute, arguments);
  // In differentiated code, these two give the function's results.
  for (const Context* rule : {context.forward, context.substitute}) {
    if (!rule) continue;
    for (auto [result, given] : llvm::zip(context.results, rule->results)) add(result, given);
  }
}

void HandleFlow::visit(Context& context, Region& region) {
  for (const Instruction& instruction : region) {
    if (instruction.has(Calls)) {
      visit_call(context, instruction);
    } else if (instruction.has(Structured)) {
      visit_structured(context, instruction);
    } else if (instruction.has(Reads | Writes)) {
      visit_access(context, instruction);
    } else if (!instruction.results().empty() && holds_handles(instruction.type())) {
      Targets& result = context.targets[instruction.result()];
      for (const Value* operand : instruction.operands()) add(result, targets(context, operand));
      if (instruction.has(Indexes) || instruction.is(Op::Undefined)) add(result, {0});
    }
  }
}

void HandleFlow::visit_call(Context& context, const Instruction& call) {
  Function& function = *call.attributes.callee;
  std::vector<Targets> arguments;
  for (size_t index = 0; index < function.parameters().size(); ++index) {
    arguments.push_back(targets(context, call.operand(index)));
  }
  Context& callee = context_for(function, std::move(arguments));
  context.callees[&call] = &callee;
  size_t primal_count = call.is(Op::BackwardCall) ? 0 : callee.results.size();
  for (const Value* result : call.results()) {
    if (!holds_handles(result->type())) continue;
    add(context.targets[result], result->index() < primal_count ? callee.results[result->index()] : Targets{0});
  }
}

void HandleFlow::visit_structured(Context& context, const Instruction& instruction) {
  auto flow = [&](const Value* from, const Value* to) {
    if (holds_handles(to->type())) add(context.targets[to], targets(context, from));
  };
  for (Region* region : instruction.regions()) {
    for (const Value* carried : region->arguments()) flow(instruction.operand(carried->index()), carried);
    visit(context, *region);
    for (const Value* result : instruction.results()) flow(region->terminator().operand(result->index()), result);
    for (const Value* carried : region->arguments()) {
      flow(carried, instruction.result(carried->index()));
      flow(instruction.result(carried->index()), carried);
    }
  }
}

void HandleFlow::visit_access(Context& context, const Instruction& access) {
  if (access.is(Op::Write) && holds_handles(access.operand(1)->type())) {
    for (Id holder : targets(context, access.operand(0))) add(stored_[holder], targets(context, access.operand(1)));
  } else if (access.is(Op::Read) && holds_handles(access.type())) {
    Targets found = {0};
    for (Id holder : targets(context, access.operand(0))) {
      for (Id id : stored_[holder]) {
        if (id != 0 && global(id)->type() == access.type()->innermost()) found.insert(id);
      }
    }
    add(context.targets[access.result()], found);
  }
}

}  // namespace ombre
