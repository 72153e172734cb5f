#include "ir/printer.h"

#include <fmt/format.h>

#include <cmath>
#include <unordered_map>

#include "ir/spelling.h"

namespace ombre::ir {
namespace {

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (char c : text) {
    bool needs_escape = c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ';
    result += needs_escape ? fmt::format("\\{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return result + '"';
}

/// Bare if it is words joined by dots. A part that starts with a digit would read back as a number that we added.
std::string spell_name(std::string_view name) {
  bool starts_part = true;
  for (char c : name) {
    bool fits = c == '.' ? !starts_part : spelling::is_word_character(c) && !(starts_part && spelling::is_digit(c));
    if (!fits) return quote(name);
    starts_part = c == '.';
  }
  return starts_part ? quote(name) : std::string(name);
}

/// Gives each thing a spelling of its own: its name, with a number after it if that is taken.
class Names {
 public:
  explicit Names(char sigil) : sigil_(sigil) {}

  const std::string& of(const void* thing, const std::string& name) {
    auto [entry, is_new] = spellings_.try_emplace(thing);
    if (is_new) entry->second = sigil_ + fresh(name);
    return entry->second;
  }

 private:
  std::string fresh(const std::string& name) {
    uint32_t earlier = counts_[name]++;
    if (name.empty()) return std::to_string(earlier);
    return earlier == 0 ? spell_name(name) : fmt::format("{}.{}", spell_name(name), earlier);
  }

  char sigil_;
  std::unordered_map<const void*, std::string> spellings_;
  std::unordered_map<std::string, uint32_t> counts_;
};

template <class Range, class Spell>
std::string list(const Range& range, Spell spell) {
  std::string text;
  for (const auto& item : range) text += (text.empty() ? "" : ", ") + spell(item);
  return text;
}

std::string spell_real(double value, ScalarKind kind) {
  if (std::isnan(value)) return "nan";
  std::string text = kind == ScalarKind::F64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

/// Without its type.
std::string spell_contents(const Constant* constant) {
  const Type* type = constant->type();
  if (!type->is_scalar()) {
    ArrayRef<Constant*> parts = constant->parts();
    if (type->is_vector() && !parts.empty() && llvm::is_splat(parts)) parts = parts.take_front();
    return "(" + list(parts, spell_contents) + ")";
  }
  if (type->is_bool()) return constant->is_zero() ? "false" : "true";
  if (type->is_float()) return spell_real(constant->as_real(), type->scalar);
  int64_t value = constant->as_integer();
  return is_signed(type->scalar) ? std::to_string(value) : std::to_string(static_cast<uint64_t>(value));
}

class Printer {
 public:
  Printer() = default;
  Printer(Module& module, const Instruction* marked) : marked_(marked) {
    for (Global* global : module.globals()) operand(global);
    for (Function* function : module.functions()) name(function);
  }

  std::string module(Module& module) {
    std::string header = fmt::format("form {}\n", spelling::of(spelling::forms, module.form));
    if (module.matrix_layout != MatrixLayout::RowMajor) {
      header += fmt::format("matrix_layout {}\n", spelling::of(spelling::layouts, module.matrix_layout));
    }
    std::string rest;
    for (Global* each : module.globals()) rest += global(*each);
    if (module.entry.function) rest += entry(module.entry);
    for (Function* each : module.functions()) rest += "\n" + function(*each);
    return header + struct_definitions_ + rest;
  }

  std::string function(Function& function) {
    locals_ = Names('%');
    out_ = fmt::format("func {}", name(&function));
    out_ += fmt::format("({})", definitions(function.parameters()));
    if (!function.result_types.empty()) {
      out_ += " -> " + list(function.result_types, [&](const Type* each) { return type(each); });
    }
    if (function.inlining != Inlining::ByCost) {
      out_ += fmt::format(" inline({})", spelling::of(spelling::inlinings, function.inlining));
    }
    if (function.checkpoint_hint != CheckpointHint::None) {
      out_ += fmt::format(" prefer({})", spelling::of(spelling::hints, function.checkpoint_hint));
    }
    const DerivativeRules& rules = function.rules;
    if (rules.forward) out_ += fmt::format(" forward({})", name(rules.forward));
    if (rules.backward) out_ += fmt::format(" backward({})", name(rules.backward));
    if (rules.substitute) out_ += fmt::format(" substitute({})", name(rules.substitute));
    if (rules.is_builtin) out_ += " builtin";
    block(function.body(), 0);
    return out_ + '\n';
  }

  std::string type(const Type* of) {
    switch (of->kind) {
      case TypeKind::Scalar: return std::string(spelling::of(spelling::scalars, of->scalar));
      case TypeKind::Vector: return fmt::format("{}x{}", type(of->element), of->length);
      case TypeKind::Array:
        if (!of->is_matrix) return fmt::format("[{} x {}]", of->length, type(of->element));
        return fmt::format("{}x{}x{}", spelling::of(spelling::scalars, of->element->scalar), of->length,
                           of->element->width());
      case TypeKind::Unsized: return fmt::format("[{}]", type(of->element));
      case TypeKind::Struct: return structure(of);
      case TypeKind::Pointer: return fmt::format("ptr<{}>", type(of->element));
      case TypeKind::Memory: return fmt::format("{}<{}>", spelling::of(spelling::spaces, of->space), type(of->element));
      case TypeKind::Label: return "label";
    }
    return {};
  }

  std::string constant(const Constant* value) {
    const Type* of = value->type();
    std::string contents = spell_contents(value);
    if (!of->is_scalar()) return type(of) + contents;
    if (of->scalar == ScalarKind::U32) return contents + "u";
    bool is_default = of->is_bool() || of->scalar == ScalarKind::I32 || of->scalar == ScalarKind::F32;
    return is_default ? contents : fmt::format("{}({})", type(of), contents);
  }

 private:
  const std::string& name(const Function* function) { return functions_.of(function, function->name); }

  /// Defines the struct when it is first met, after those that it holds.
  std::string structure(const Type* of) {
    if (auto known = defined_structs_.find(of); known != defined_structs_.end()) return known->second;
    std::string fields = list(of->fields, [&](const Field& field) {
      std::string text = fmt::format("{}: {}", spell_name(field.name), type(field.type));
      if (field.is_differentiable) text += " differentiable";
      if (field.matrix_layout) text += fmt::format(" {}", spelling::of(spelling::layouts, *field.matrix_layout));
      return text;
    });
    const std::string& spelled = structs_.of(of, of->name);
    struct_definitions_ += fmt::format("struct {} {{ {} }}\n", spelled, fields);
    return defined_structs_[of] = spelled;
  }

  std::string operand(const Value* value) {
    if (!value) return "<null>";
    if (const auto* known = dyn_cast<Constant>(value)) return constant(known);
    return (isa<Global>(value) ? globals_ : locals_).of(value, value->name);
  }

  std::string definitions(const Values& values) {
    return list(values, [&](const Value* value) { return operand(value) + ": " + type(value->type()); });
  }

  std::string global(const Global& global) {
    std::string text = fmt::format("global {}: {}", operand(&global), type(global.type()));
    if (global.initializer) text += " = " + constant(global.initializer);
    if (global.is_differentiable) text += " differentiable";
    if (global.shadow) text += fmt::format(" shadow({})", operand(global.shadow));
    if (global.is_entry_point_parameter) text += " parameter";
    if (global.is_push_constant) text += " push_constant";
    if (auto slot = global.hlsl_register) text += fmt::format(" register({}, {})", slot->index, slot->set);
    if (auto slot = global.vulkan_binding) text += fmt::format(" binding({}, {})", slot->index, slot->set);
    if (!global.semantic.empty()) text += fmt::format(" semantic({})", quote(global.semantic));
    if (global.interpolation != Interpolation::Perspective) {
      text += fmt::format(" interpolation({})", spelling::of(spelling::interpolations, global.interpolation));
    }
    return text + '\n';
  }

  std::string entry(const EntryPoint& entry) {
    std::string text = fmt::format("entry {} {} group_size({})", name(entry.function),
                                   spelling::of(spelling::stages, entry.stage), fmt::join(entry.group_size, ", "));
    if (entry.element_count) text += fmt::format(" element_count({})", operand(entry.element_count));
    return text + '\n';
  }

  void block(Region& region, size_t depth) {
    out_ += region.parent() && region.parent() == marked_ ? " {  <--\n" : " {\n";
    for (Instruction& each : region) instruction(each, depth + 1);
    out_.append(2 * depth, ' ');
    out_ += '}';
  }

  void instruction(Instruction& instruction, size_t depth) {
    out_.append(2 * depth, ' ');
    if (!instruction.results().empty()) out_ += definitions(instruction.results()) + " = ";
    out_ += info(instruction.op()).name;
    std::string operands = list(instruction.operands(), [&](const Value* value) { return operand(value); });
    if (const Function* callee = instruction.attributes.callee) {
      out_ += fmt::format(" {}({})", name(callee), operands);
    } else if (!operands.empty()) {
      out_ += " " + operands;
    }
    attributes(instruction);
    for (size_t index = 0; index < instruction.regions().size(); ++index) {
      Region& region = instruction.region(index);
      if (instruction.is(Op::Switch)) case_labels(instruction, index);
      if (instruction.is(Op::If) && index > 0) out_ += " else";
      if (!region.arguments().empty()) out_ += fmt::format(" ({})", definitions(region.arguments()));
      block(region, depth);
    }
    out_ += &instruction == marked_ ? "  <--\n" : "\n";
  }

  void attributes(const Instruction& instruction) {
    const Attributes& all = instruction.attributes;
    if (instruction.is(Op::Swizzle)) {
      out_ += ' ';
      for (size_t each : all.literals) out_ += each < spelling::components.size() ? spelling::components[each] : '?';
    } else if (!all.literals.empty() && !instruction.is(Op::Switch)) {
      out_ += fmt::format(" literals({})", fmt::join(all.literals, ", "));
    }
    if (!all.text.empty()) out_ += fmt::format(" text({})", quote(all.text));
    if (all.max_trips) out_ += fmt::format(" max_trips({})", all.max_trips);
    if (all.unroll)
      out_ += all.unroll == Attributes::unroll_fully ? " unroll(fully)" : fmt::format(" unroll({})", all.unroll);
    if (all.is_reversed) out_ += " reversed";
    if (all.is_passive) out_ += " passive";
    if (all.through_memory) out_ += " through_memory";
  }

  void case_labels(const Instruction& instruction, size_t region) {
    const std::vector<int64_t>& pairs = instruction.attributes.literals;
    std::vector<int64_t> labels;
    for (size_t index = 0; index + 1 < pairs.size(); index += 2) {
      if (pairs[index + 1] == static_cast<int64_t>(region)) labels.push_back(pairs[index]);
    }
    out_ += region + 1 == instruction.regions().size() ? " default" : " case";
    if (!labels.empty()) out_ += fmt::format(" {}", fmt::join(labels, ", "));
  }

  const Instruction* marked_ = nullptr;
  Names locals_{'%'}, globals_{'@'}, functions_{'@'}, structs_{'$'};
  std::unordered_map<const Type*, std::string> defined_structs_;
  std::string struct_definitions_;
  std::string out_;
};

}  // namespace

std::string print(Module& module) { return Printer(module, nullptr).module(module); }

std::string print(Function& function, const Instruction* marked) {
  return Printer(function.module(), marked).function(function);
}

std::string print(const Type* type) { return Printer().type(type); }

std::string print(const Constant* constant) { return Printer().constant(constant); }

}  // namespace ombre::ir
