// Resolves the header of a declaration the first time that something asks about it.
#pragma once

#include "check/checker.h"

namespace ombre::check {

/// While they are being resolved, those so far.
const std::vector<Constraint>& constraints_of(Checker& c, Decl& decl);
/// Of a generic value parameter.
const Type* value_type_of(Checker& c, GenericParameter& parameter);
/// Null if it has none.
const Type* default_of(Checker& c, GenericParameter& parameter);

/// Fills in `bases` and `underlying`, and gives a struct with a base struct the field that holds it.
TypeDecl& with_bases(Checker& c, TypeDecl& decl);
/// The type that `This` means inside `decl`.
const Type* self_type(Checker& c, TypeDecl& decl);
const std::vector<Variable*>& fields_of(Checker& c, const Type* structure);
/// With the arguments of `structure` put in.
const Type* field_type(Checker& c, const Type* structure, Variable& field);
/// The integer type of an enum.
const Type* underlying_type(Checker& c, const Type* enumeration);

const Type* target_of(Checker& c, Alias& alias);
Namespace* target_of(Checker& c, Using& use);
const Type* type_of(Checker& c, Variable& variable);
const Type* type_of(Checker& c, Property& property);
/// Or a parameter's default value, or the value of an enum case. Null if there is none.
Expr* initializer_of(Checker& c, Variable& variable);

/// Fills in `self`, `parameters`, `result` and `error_type`.
Function& with_signature(Checker& c, Function& function);
Variable* declare_parameter(Checker& c, Function& function, const syntax::ParameterDecl& source);
/// A parameter that has no source.
Variable* make_parameter(Checker& c, Decl& owner, std::string_view name, const Type* type, Direction direction);

/// Whether it is a method or an accessor that takes `this`.
bool takes_this(const Function& function);

struct Parameter {
  const Type* type = nullptr;
  Direction direction = Direction::In;
  Tracking tracking = Tracking::Plain;
  /// Null for the last parameter of a backward derivative.
  Variable* decl = nullptr;
  bool has_default = false;
};

/// What a call sees of a function. A pack whose length is known is one parameter for each element.
struct Signature {
  /// If so, the first parameter is `this`.
  bool has_self = false;
  std::vector<Parameter> parameters;
  const Type* result = nullptr;
  Tracking result_tracking = Tracking::Plain;
  const Type* error_type = nullptr;
};

Signature signature_of(Checker& c, const Callee& callee);
/// "", "out " or "inout ", for messages.
std::string_view prefix_of(Direction direction);
/// "float f(float x)", for messages.
std::string describe(Checker& c, Function& function);

}  // namespace ombre::check
