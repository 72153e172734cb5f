#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "targets/gpu/expression_plan.h"
#include "targets/gpu/prepare.h"
#include "targets/names.h"

namespace ombre::gpu {

/// How tightly an expression binds, loosest first. Bitwise operators share a level, so they are always parenthesised.
enum class Precedence : uint8_t { Conditional, Logical, Bitwise, Comparison, Additive, Multiplicative, Unary, Primary };

struct Expression {
  std::string text;
  Precedence precedence = Precedence::Primary;

  /// In parentheses if it binds less tightly than `needed`.
  std::string at(Precedence needed) const { return precedence < needed ? "(" + text + ")" : text; }
};

/// Prints what HLSL and CUDA have in common: declarations, control flow and operators. c_printer.cpp has the
/// declarations and statements, and c_expressions.cpp the expressions.
class CPrinter {
 public:
  virtual ~CPrinter() = default;

 protected:
  CPrinter(const Prepared& prepared, const Options& options, bool (*is_statement)(const ir::Instruction&))
      : prepared_(prepared), options_(options), plan_(prepared.functions, is_statement, options.has_debug_info) {}

  // What each target says in its own way.

  /// The name of a scalar or vector type.
  virtual std::string spell(const ir::Type* primitive);
  virtual Expression scalar_literal(const ir::Constant& constant);
  /// An infinity or a NaN, of 32 or 64 bits.
  virtual Expression special_literal(double value, ScalarKind kind) = 0;
  virtual Expression splat(const ir::Type* type, const Expression& scalar) = 0;
  virtual Expression operation(const ir::Instruction& instruction);
  /// Prints an instruction that is not folded and has no regions.
  virtual void statement(const ir::Instruction& instruction);
  /// A parameter through which a function gives a result, or, with `is_read`, works on its caller's array.
  virtual std::string reference(const ir::Type* type, const std::string& name, bool is_read) = 0;
  /// The line that keeps a loop from being unrolled.
  virtual std::string_view no_unrolling() const = 0;
  /// What goes before a struct's field.
  virtual std::string field_prefix(const ir::Type*) { return ""; }
  /// The globals that `function` takes after its parameters, and how it declares one.
  virtual ir::Values passed_globals(const ir::Function&) { return {}; }
  virtual std::string global_parameter(const ir::Global&) { return ""; }

  // What they use.

  /// Such as "float weights[4]". Defines the structs that it needs.
  std::string declaration(const ir::Type* type, const std::string& name);
  std::string type_name(const ir::Type* type);
  /// The braces that initialise a variable.
  std::string initializer(const ir::Constant& constant);
  Expression expression(const ir::Value* value);
  std::string text(const ir::Value* value) { return expression(value).text; }
  /// The values, with commas between.
  std::string list(ir::ArrayRef<ir::Value*> values);
  Expression call(std::string_view function, ir::ArrayRef<ir::Value*> arguments);
  /// What an access names, such as "lights[i].color".
  std::string place(const ir::Instruction& access);

  /// Names `value` after the programmer's name for it, in the current function or, outside any, in the whole file.
  const std::string& name(const ir::Value* value);
  void set_name(const ir::Value* value, std::string name) { names_[value] = std::move(name); }
  /// Prints a variable's declaration, and returns its name.
  const std::string& declare(const ir::Value* value, const std::string& initial = "");

  void line(std::string_view text);
  void open(std::string_view head);
  void close();
  /// Prints a function other than the entry point.
  void print_function(ir::Function& function, std::string_view qualifiers);
  /// Prints all of `region` but its `yield`.
  void print_instructions(ir::Region& region);
  /// Starts the scope of a function's names. It ends at the next, so all of the file's names must be made by then.
  void begin_function();
  /// Names the file's functions, and returns the name of the entry point: the one asked for, if that is free.
  std::string name_functions(bool allows_main);

  const Prepared& prepared_;
  const Options& options_;
  Names file_names_;
  Names* scope_ = &file_names_;
  std::string structs_;
  std::string out_;

 private:
  struct StructNames {
    std::string type;
    std::vector<std::string> fields;
  };

  const StructNames& struct_names(const ir::Type* structure);
  Expression literal(const ir::Constant& constant);
  Expression binary(const ir::Instruction& instruction, std::string_view symbol, Precedence precedence);
  Expression operand_of_arithmetic(const ir::Instruction& instruction, size_t index);
  Expression function_call(const ir::Instruction& instruction, const std::vector<std::string>& outputs);
  std::string foreign_text(const ir::Instruction& instruction);
  const ir::Instruction* folded_definition(const ir::Value* value) const;
  void assign_results(ir::Region& region);
  void print_if(const ir::Instruction& instruction);
  void print_switch(const ir::Instruction& instruction);
  void print_loop(ir::Instruction& instruction);
  void print_next_trip(ir::Instruction& instruction);
  void note_mentions(const ir::Value* value, size_t position, std::unordered_map<const ir::Value*, size_t>& last) const;

  ExpressionPlan plan_;
  Names function_names_;
  std::unordered_map<const ir::Value*, std::string> names_;
  std::unordered_map<const ir::Function*, std::string> functions_;
  std::unordered_map<const ir::Type*, StructNames> struct_names_;
  size_t indentation_ = 0;
};

/// The parts, with commas between.
std::string join(const std::vector<std::string>& parts);

}  // namespace ombre::gpu
