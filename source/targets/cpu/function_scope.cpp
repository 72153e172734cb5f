#include "targets/cpu/function_scope.h"

namespace ombre::cpu {

using namespace ir;

constexpr size_t most_entries_between_checks = 16;

std::vector<Expression> FunctionScope::components(const Value* value) const {
  const auto* constant = dyn_cast<Constant>(value);
  if (!constant) return values.at(value);
  const Type* type = constant->type();
  if (type->is_scalar()) return {literal(*constant)};
  std::vector<Expression> parts;
  for (const Constant* part : constant->parts()) parts.push_back(literal(*part));
  parts.resize(type->length, literal(Constant(type->element, 0, {})));
  return parts;
}

Expression FunctionScope::fresh(std::string_view name, ScalarKind kind, bool is_varying) {
  return {out.fresh(name) + (is_varying ? "$" : ""), kind, is_varying};
}

Expression FunctionScope::define(std::string_view name, const Expression& initial) {
  Expression variable = fresh(name, initial.kind, initial.is_varying);
  out.line("{} {} = {};", register_type(initial.kind, initial.is_varying), variable.text, initial.text);
  return variable;
}

Expression FunctionScope::define_zero(std::string_view name, ScalarKind kind, bool is_varying) {
  return define(name, {"{}", kind, is_varying});
}

void FunctionScope::assign(const Expression& variable, const Expression& value) {
  out.line("{} = {};", variable.text, value.as(variable.is_varying));
}

void FunctionScope::define_result(const Instruction& instruction, std::string text) {
  const Value* result = instruction.result();
  bind(result, {define(result->name, {std::move(text), result->type()->scalar, uniformity.is_varying(result)})});
}

std::vector<Expression> FunctionScope::define_results(const Instruction& instruction) {
  std::vector<Expression> results;
  for (const Value* result : instruction.results()) {
    results.push_back(define_zero(result->name, result->type()->scalar, uniformity.is_varying(result)));
    bind(result, {results.back()});
  }
  return results;
}

std::string FunctionScope::writer_of(const std::string& queue) {
  std::string& writer = used_queues_[queue].writer;
  if (writer.empty()) {
    writer = out.fresh("writer") + "$";
    out.line("auto {} = {}.writer(context);", writer, queue);
  }
  return writer;
}

void FunctionScope::note_entry(const std::string& queue, bool is_shared) {
  QueueUse& use = used_queues_[queue];
  use.room = is_shared ? most_entries_between_checks : 1;
  if (++use.entries == most_entries_between_checks) make_room_in_queues();
}

void FunctionScope::make_room_in_queues() {
  for (const auto& [queue, use] : used_queues_) {
    // An entry that is still open stays where it is, and the next writer goes on with it.
    if (use.entries != 0) out.line("{}.finish<{}>(context);", use.writer, use.room);
  }
  used_queues_.clear();
}

size_t FunctionScope::add_site(Site site) {
  kernel.sites.push_back(std::move(site));
  return kernel.sites.size() - 1;
}

}  // namespace ombre::cpu
