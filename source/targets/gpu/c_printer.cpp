#include "targets/gpu/c_printer.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/loop.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {

using namespace ir;

namespace {

bool only_yields(Region& region) { return region.front().is(Op::Yield); }

}  // namespace

std::string join(const std::vector<std::string>& parts) {
  std::string joined;
  for (const std::string& part : parts) joined += (joined.empty() ? "" : ", ") + part;
  return joined;
}

std::string CPrinter::spell(const Type* primitive) { return primitive_name(primitive); }

const CPrinter::StructNames& CPrinter::struct_names(const Type* structure) {
  if (auto known = struct_names_.find(structure); known != struct_names_.end()) return known->second;
  StructNames names = {file_names_.unique(structure->name, "Struct"), {}};
  Names scope;
  scope.reserve(names.type);
  for (const Field& field : structure->fields) scope.reserve(type_name(field.type->innermost()));
  std::string fields;
  for (const Field& field : structure->fields) {
    names.fields.push_back(scope.unique(field.name, "field"));
    fields += "    " + field_prefix(field.type) + declaration(field.type, names.fields.back()) + ";\n";
  }
  structs_ += fmt::format("struct {} {{\n{}}};\n\n", names.type, fields.empty() ? "    int unused;\n" : fields);
  return struct_names_.emplace(structure, std::move(names)).first->second;
}

std::string CPrinter::type_name(const Type* type) { return type->is_struct() ? struct_names(type).type : spell(type); }

std::string CPrinter::declaration(const Type* type, const std::string& name) {
  if (type->is_array()) return declaration(type->element, fmt::format("{}[{}]", name, std::max(type->length, 1u)));
  return type_name(type) + " " + name;
}

const std::string& CPrinter::name(const Value* value) {
  auto [entry, is_new] = names_.try_emplace(value);
  if (is_new) entry->second = scope_->unique(value->name);
  return entry->second;
}

const std::string& CPrinter::declare(const Value* value, const std::string& initial) {
  const Type* type = value->type()->is_memory() ? value->type()->element : value->type();
  line(declaration(type, name(value)) + (initial.empty() ? "" : " = " + initial) + ";");
  return name(value);
}

void CPrinter::line(std::string_view text) {
  if (!text.empty()) out_.append(4 * indentation_, ' ');
  out_ += text;
  out_ += '\n';
}

void CPrinter::open(std::string_view head) {
  line(fmt::format("{} {{", head));
  ++indentation_;
}

void CPrinter::close() {
  --indentation_;
  line("}");
}

std::string CPrinter::name_functions(bool allows_main) {
  const Function* entry = prepared_.functions.back();
  std::string entry_name = options_.entry_name.empty() ? entry->name : options_.entry_name;
  if (entry_name != "main" || !allows_main) entry_name = file_names_.unique(entry_name, "kernel");
  for (const Function* function : prepared_.functions) {
    functions_[function] = function == entry ? entry_name : file_names_.unique(function->name, "function");
  }
  return entry_name;
}

void CPrinter::begin_function() {
  function_names_ = file_names_;
  scope_ = &function_names_;
}

void CPrinter::print_function(Function& function, std::string_view qualifiers) {
  begin_function();
  std::vector<std::string> parameters;
  for (const Value* parameter : function.parameters()) {
    const Type* type = parameter->type();
    parameters.push_back(type->is_memory() ? reference(type->element, name(parameter), true)
                                           : declaration(type, name(parameter)));
  }
  bool returns = function.result_types.size() == 1;
  std::vector<std::string> outputs;
  for (const Type* type : returns ? TypeList() : function.result_types) {
    parameters.push_back(reference(type, outputs.emplace_back(scope_->unique("", "result")), false));
  }
  for (const Value* global : passed_globals(function)) parameters.push_back(global_parameter(*cast<Global>(global)));

  open(fmt::format("{}{} {}({})", qualifiers, returns ? spell(function.result_types[0]) : "void",
                   functions_.at(&function), join(parameters)));
  print_instructions(function.body());
  const Instruction& results = function.body().terminator();
  if (returns) line("return " + text(results.operand(0)) + ";");
  for (size_t index = 0; index < outputs.size(); ++index)
    line(outputs[index] + " = " + text(results.operand(index)) + ";");
  close();
  line("");
}

void CPrinter::print_instructions(Region& region) {
  for (Instruction& instruction : region) {
    if (plan_.is_folded(instruction)) continue;
    if (Location at = instruction.location; options_.has_debug_info && at) {
      out_ += fmt::format("#line {} {}\n", at.file->position(at.offset).line, quote_string(at.file->path()));
    }
    switch (instruction.op()) {
      case Op::Yield: break;
      case Op::If: print_if(instruction); break;
      case Op::Switch: print_switch(instruction); break;
      case Op::Loop: print_loop(instruction); break;
      default: statement(instruction);
    }
  }
}

void CPrinter::statement(const Instruction& instruction) {
  if (instruction.is(Op::Allocate)) {
    declare(instruction.result());
  } else if (instruction.is(Op::Undefined)) {
    declare(instruction.result(), text(instruction.module().zero(instruction.type())));
  } else if (instruction.is(Op::Foreign)) {
    for (const Value* result : instruction.results()) declare(result);
    line(foreign_text(instruction));
  } else if (instruction.is(Op::Write)) {
    line(place(instruction) + " = " + text(instruction.operand(1)) + ";");
  } else if (instruction.is(Op::Insert)) {
    const std::string& vector = declare(instruction.result(), text(instruction.operand(0)));
    line(fmt::format("{}.{} = {};", vector, "xyzw"[*constant_integer(instruction.operand(2))],
                     text(instruction.operand(1))));
  } else if (instruction.is(Op::Call) && instruction.results().size() > 1) {
    std::vector<std::string> outputs;
    for (const Value* result : instruction.results()) outputs.push_back(declare(result));
    line(function_call(instruction, outputs).text + ";");
  } else if (instruction.has_uses()) {
    declare(instruction.result(), operation(instruction).text);
  } else {
    line(operation(instruction).text + ";");
  }
}

void CPrinter::assign_results(Region& region) {
  print_instructions(region);
  for (const Value* result : region.parent()->results()) {
    line(name(result) + " = " + text(region.terminator().operand(result->index())) + ";");
  }
}

void CPrinter::print_if(const Instruction& instruction) {
  // An arm that only yields gives the variables their first values, and is not printed.
  bool is_negated = !only_yields(instruction.region(1)) && only_yields(instruction.region(0));
  Region& first = instruction.region(is_negated ? 1 : 0);
  Region& second = instruction.region(is_negated ? 0 : 1);
  for (const Value* result : instruction.results()) {
    declare(result, only_yields(second) ? text(second.terminator().operand(result->index())) : "");
  }
  Expression condition = expression(instruction.operand(0));
  open("if (" + (is_negated ? "!" + condition.at(Precedence::Primary) : condition.text) + ")");
  assign_results(first);
  if (!only_yields(second)) {
    --indentation_;
    open("} else");
    assign_results(second);
  }
  close();
}

void CPrinter::print_switch(const Instruction& instruction) {
  for (const Value* result : instruction.results()) declare(result);
  const Value* selector = instruction.operand(0);
  const std::vector<int64_t>& literals = instruction.attributes.literals;
  std::vector<std::vector<std::string>> labels(instruction.regions().size());
  for (size_t at = 0; at < literals.size(); at += 2) {
    labels[literals[at + 1]].push_back("case " + text(instruction.module().integer(selector->type(), literals[at])) +
                                       ":");
  }
  labels.back() = {"default:"};
  open("switch (" + text(selector) + ")");
  for (size_t index = 0; index < labels.size(); ++index) {
    if (labels[index].empty()) continue;
    for (const std::string& label : ArrayRef<std::string>(labels[index]).drop_back()) line(label);
    open(labels[index].back());
    assign_results(instruction.region(index));
    line("break;");
    close();
  }
  close();
}

void CPrinter::print_loop(Instruction& instruction) {
  Loop loop(instruction);
  for (size_t number = 0; number < loop.carried_count(); ++number) {
    Value* carried = loop.carried(number);
    if (carried->name.empty()) carried->name = loop.result(number)->name;
    set_name(loop.result(number), declare(carried, text(loop.initial(number))));
  }
  if (loop.trips()->name.empty()) loop.trips()->name = "trips";
  if (loop.trips()->has_uses()) declare(loop.trips(), "0");
  if (loop.index()->name.empty()) loop.index()->name = "i";
  const std::string& index = name(loop.index());
  std::string count = expression(loop.count()).at(Precedence::Additive);
  if (instruction.attributes.unroll == Attributes::unroll_never) line(no_unrolling());
  if (instruction.attributes.is_reversed) {
    open(fmt::format("for (int {0} = {1} - 1; {0} >= 0; --{0})", index, count));
  } else if (loop.is_counted()) {
    open(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", index, count));
  } else {
    open(loop.index()->has_uses() ? fmt::format("for (int {0} = 0;; ++{0})", index) : "while (true)");
  }
  print_instructions(loop.body());
  print_next_trip(instruction);
  close();
}

void CPrinter::note_mentions(const Value* value, size_t position,
                             std::unordered_map<const Value*, size_t>& last) const {
  last[value] = position;
  if (const Instruction* folded = folded_definition(value)) {
    for (const Value* operand : folded->operands()) note_mentions(operand, position, last);
  }
}

/// The carried variables all change at once, so one that a later expression still needs waits in a temporary.
void CPrinter::print_next_trip(Instruction& instruction) {
  Loop loop(instruction);
  std::unordered_map<const Value*, size_t> last_mention;
  for (size_t number = 0; number < loop.carried_count(); ++number)
    note_mentions(loop.next(number), number, last_mention);
  std::unordered_map<const Value*, size_t> in_test;
  note_mentions(loop.again(), 0, in_test);

  Expression again = expression(loop.again());
  if (llvm::any_of(loop.body().arguments(), [&](Value* value) { return value->index() && in_test.contains(value); })) {
    std::string saved = scope_->unique("again");
    line("bool " + saved + " = " + again.text + ";");
    again = {saved};
  }
  std::vector<std::string> delayed;
  for (size_t number = 0; number < loop.carried_count(); ++number) {
    const Value* carried = loop.carried(number);
    if (loop.next(number) == carried) continue;
    if (last_mention[carried] <= number) {
      line(name(carried) + " = " + text(loop.next(number)) + ";");
      continue;
    }
    std::string temporary = scope_->unique("next_" + name(carried));
    line(declaration(carried->type(), temporary) + " = " + text(loop.next(number)) + ";");
    delayed.push_back(name(carried) + " = " + temporary + ";");
  }
  for (const std::string& assignment : delayed) line(assignment);
  if (loop.trips()->has_uses()) line("++" + name(loop.trips()) + ";");
  if (loop.may_exit_early()) line("if (!" + again.at(Precedence::Primary) + ") break;");
}

}  // namespace ombre::gpu
