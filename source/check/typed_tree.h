// What the checker hands to lowering: a whole program with nothing left to look up or infer.
//
// Generics are instantiated, and each call names its function. Conversions, default arguments, accessors, compound
// assignments and initializer lists are spelled out. Enums are their integers. Tuples, optionals and closures are
// structs, and so is an interface-typed value: a tag, and one field for each type that the program stores in it.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/scalar_kind.h"
#include "base/source_file.h"

namespace ombre::typed {

struct Type;
struct Expr;
struct Stmt;
struct Function;

/// An attribute with its arguments evaluated. The name is in lower case, with `::` written as `_`: "vk_binding".
/// Keywords that only targets care about, such as "row_major" and "nointerpolation", are attributes too.
struct Attribute {
  std::string name;
  std::vector<std::variant<int64_t, std::string>> arguments;
  Location location;

  int64_t integer(size_t index) const { return std::get<int64_t>(arguments.at(index)); }
  const std::string& text(size_t index) const { return std::get<std::string>(arguments.at(index)); }
};

/// What the source says about a declaration or a statement, beside its meaning.
struct Annotations {
  /// `register(t3, space1)` is the attribute "register" with the texts "t3" and "space1".
  std::vector<Attribute> attributes;
  /// As written: "SV_DispatchThreadID".
  std::string semantic;

  const Attribute* find(std::string_view name) const {
    for (const Attribute& attribute : attributes) {
      if (attribute.name == name) return &attribute;
    }
    return nullptr;
  }
};

/// How a derivative function takes a parameter or gives a result. It is decided where a generic is defined.
enum class Tracking : uint8_t {
  Value,     ///< As a `DifferentialPair`.
  Pointer,   ///< As a `DifferentialPtrPair`: it is an `IDifferentiablePtrType`.
  Plain,     ///< As it is, since its type has no `Differential`. A derivative still passes through it in a plain call.
  Detached,  ///< As it is, and no derivative passes: the user wrote `no_diff`.
};

enum class TypeKind : uint8_t {
  Void,
  Scalar,
  Vector,  ///< One to four components.
  Matrix,  ///< `length` rows, each an `element`.
  Array,   ///< May have no elements.
  Struct,
  Opaque,  ///< A type that the prelude declares with `__intrinsic_type(name)`.
  String,  ///< Only ever a literal: the format of `printf`.
};

struct Field {
  std::string name;
  const Type* type = nullptr;
  Location location;
  Annotations annotations;
  /// The field of the struct's `differential` that holds this field's derivative, if it has one.
  std::optional<uint32_t> derivative;
  /// The field at `derivative` is a copy of this one: the tag of an interface-typed value, or `hasValue`.
  bool is_tag = false;
  /// The user wrote `no_diff`.
  bool is_detached = false;
};

/// Equal types have one address.
struct Type {
  TypeKind kind = TypeKind::Void;
  ScalarKind scalar = ScalarKind::Bool;  ///< Of a scalar, a vector or a matrix.
  const Type* element = nullptr;         ///< Of a vector, a matrix or an array; an opaque type's first type argument.
  uint32_t length = 0;
  std::string name;       ///< As the user would write it.
  std::string intrinsic;  ///< Of an opaque type.
  std::vector<Field> fields;
  /// Of a struct: its own attributes.
  Annotations annotations;
  /// `Differential`, where the type has one. A `DifferentialPair<T>` is a struct of a `T` and this, in that order.
  const Type* differential = nullptr;
  /// Conforms to `IDifferentiablePtrType`, so `differential` is another location and its fields are not mapped.
  bool is_differentiable_pointer = false;
  /// A `dzero` that the user wrote.
  const Function* custom_zero = nullptr;
  /// A `dadd` that the user wrote. By the time of lowering, only one that does not add field by field.
  const Function* custom_sum = nullptr;

  bool is_numeric() const { return kind == TypeKind::Scalar || kind == TypeKind::Vector || kind == TypeKind::Matrix; }
  /// The number of scalars in a scalar, a vector or a matrix.
  uint32_t component_count() const { return element ? length * element->component_count() : 1; }
};

enum class Storage : uint8_t {
  Local,           ///< Or a parameter. Starts as zero, and may be written even if it is an `in` parameter.
  Alias,           ///< Another name for the place that a `Let` gives it.
  Uniform,         ///< The host supplies it: a buffer or a plain value. A `cbuffer C {}` is a ConstantBuffer named "C".
  Specialization,  ///< A specialization constant; `initializer` is its default.
  Constant,        ///< `static const`. Its initializer reads only other constants, but may call functions.
  Static,          ///< One for each invocation.
  GroupShared,
};

enum class Direction : uint8_t { In, Out, InOut };

struct Variable {
  std::string name;  ///< Empty for a temporary.
  const Type* type = nullptr;
  Location location;
  Storage storage = Storage::Local;
  Annotations annotations;
  /// Of a global, null for zero; or the default value of a parameter of the root.
  const Expr* initializer = nullptr;
  /// These two are for parameters, but a global that is marked `no_diff` is Detached.
  Direction direction = Direction::In;
  Tracking tracking = Tracking::Plain;
};

/// Each works elementwise on scalars, vectors or matrices. All operands have one type, but for Select's first, which is
/// `bool` in that shape.
// clang-format off
enum class Operator : uint8_t {
  Add, Sub, Mul, Div, Rem, Neg,
  And, Or, Xor, Not, Shl, Shr,  // the first four are logical on `bool`
  Eq, Ne, Lt, Le, Gt, Ge,
  Select,
};
// clang-format on

/// Operands are evaluated in order. The kinds from Variable to Contents are places if their first operand is one.
enum class ExprKind : uint8_t {
  Constant,     ///< A scalar: `real` if it is floating point, else `integer`, already wrapped to its range.
  Zero,         ///< Of any type.
  String,       ///< `text`.
  Variable,     ///< `variable`.
  Field,        ///< (struct), `index`.
  Index,        ///< (array, vector or matrix; a 32-bit integer).
  Swizzle,      ///< (vector or matrix), two or more `components`, which count through a matrix row by row.
  Contents,     ///< (constant buffer): what it holds.
  Construct,    ///< One operand for each field or array element.
  Compose,      ///< A vector or matrix from all the scalars of the operands, in order. They have its scalar type.
  Convert,      ///< Changes the scalar type and nothing else.
  Broadcast,    ///< (scalar): a vector or matrix with that value throughout.
  Operator,     ///< `op`.
  Conditional,  ///< (bool, a, b): evaluates only one of a and b. They may be void.
  Assign,       ///< (place, value): gives the value.
  Let,  ///< (value), in a Sequence: declares `variable` for the rest of it, as the value or an alias of that place.
  Sequence,  ///< Gives the last operand, or void if there is none.
  Call,      ///< `function`, `is_detached`. One operand for each parameter; a place for `out` and `inout`.
  Try,       ///< (call): if the call throws, goes on as a Throw with this `handler` does.
  Detach,    ///< (value): drops its derivative, as the user asked.
};

struct Expr {
  ExprKind kind = ExprKind::Zero;
  const Type* type = nullptr;
  Location location;
  std::vector<const Expr*> operands;

  int64_t integer = 0;
  double real = 0;
  std::string text;
  uint32_t index = 0;
  std::vector<uint32_t> components;
  Operator op = Operator::Add;
  const Variable* variable = nullptr;
  const Function* function = nullptr;
  /// Of a call after `no_diff`.
  bool is_detached = false;
  const Stmt* handler = nullptr;
  /// Of a Field: if set, Slang leaves the access undefined while this field of the same struct is zero, and `text`
  /// says why.
  std::optional<uint32_t> guard;
  /// Of a Convert: the source left it to narrow an index, so it must lose nothing.
  bool narrows_index = false;
};

enum class StmtKind : uint8_t {
  Block,     ///< `children`.
  Evaluate,  ///< `value`.
  Declare,   ///< `variable`, and `value` unless it starts as zero.
  If,        ///< `value`, `body`, and perhaps `otherwise`.
  Loop,      ///< While `value` (null for ever): `body`, then `step` (may be null). `annotations` has "maxiters" etc.
  Switch,    ///< On the 32- or 64-bit integer `value`. Each of `children` is a Case, and falls through to the next.
  Case,      ///< `labels`, `is_default`, `children`. Its variables are in scope in later cases.
  Break,     ///< Out of `target`: a Loop, a Switch or a Block.
  Continue,  ///< To the step of the Loop `target`.
  Return,    ///< `value` unless the result is void.
  Discard,
  Defer,  ///< `body` runs when the enclosing Block or Case is left, by any way.
  Throw,  ///< `value`. Jumps to the Catch `target`; with none, the function throws.
  Catch,  ///< Runs `body`. A throw to here sets `variable` (may be null) and runs `otherwise`.
};

struct Stmt {
  StmtKind kind = StmtKind::Block;
  Location location;
  std::vector<const Stmt*> children;
  const Expr* value = nullptr;
  const Expr* step = nullptr;
  const Variable* variable = nullptr;
  const Stmt* body = nullptr;
  const Stmt* otherwise = nullptr;
  const Stmt* target = nullptr;
  bool tests_after_body = false;  ///< A `do` loop.
  bool is_default = false;
  std::vector<int64_t> labels;
  Annotations annotations;
};

enum class FunctionKind : uint8_t {
  Defined,    ///< Has a `body`, or else a substitute or a forward rule. With no Return, the result is zero or a fault.
  Intrinsic,  ///< `__intrinsic_op(intrinsic)`.
  Forward,    ///< `fwd_diff(primal)`, with the signature that Slang gives it.
  Backward,   ///< `bwd_diff(primal)`, likewise.
};

/// One instance. A method's first parameter is `this`, a constructor returns its value, and a pack is its elements.
/// No function reaches itself by calls alone.
struct Function {
  FunctionKind kind = FunctionKind::Defined;
  std::string name;
  Location location;
  /// Such as "numthreads", "shader", "forceinline" and "preferrecompute"; the semantic is the result's.
  Annotations annotations;
  std::vector<const Variable*> parameters;
  const Type* result = nullptr;
  Tracking result_tracking = Tracking::Plain;
  const Type* error_type = nullptr;  ///< What it throws.
  const Stmt* body = nullptr;
  std::string intrinsic;
  const Function* primal = nullptr;

  /// An attribute says that it has a derivative, or gives it one. That decides only which kernels a CUDA file exports.
  bool is_marked_differentiable = false;
  /// `[TreatAsDifferentiable]`.
  bool is_treated_as_constant = false;
  /// These have exactly the signatures of `fwd_diff`, `bwd_diff` and the function itself.
  const Function* forward_rule = nullptr;
  const Function* backward_rule = nullptr;
  const Function* substitute = nullptr;
};

/// One function and all that it reaches. It points into the source files of the module that made it.
struct Program {
  const Function* root = nullptr;
  /// Every Uniform and Specialization variable in declaration order, used or not. Then the other globals that are used,
  /// each after those that its initializer reads.
  std::vector<const Variable*> globals;

  std::deque<Type> types;
  std::deque<Variable> variables;
  std::deque<Expr> expressions;
  std::deque<Stmt> statements;
  std::deque<Function> functions;
};

}  // namespace ombre::typed
