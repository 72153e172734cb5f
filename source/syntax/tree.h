// The syntax tree: what the source says, with no name resolved. It does not change once parsed.
//
// Types are expressions, since only lookup can tell `a[2]` from `T[2]`. Declarators are folded into the type:
// `float a[2][3]` has the type Index(Index(float, 3), 2), the same as `float[3][2] a`. `int a, b;` is two declarations.
// The parser bounds the depth of the tree (see parser.h), and keeps chains of operators and of `else if` flat.
#pragma once

#include <llvm/Support/Casting.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/matrix_order.h"
#include "base/scalar_kind.h"
#include "base/source_file.h"

namespace ombre::syntax {

enum class Kind : uint8_t {
  // Expressions and types.
  IntegerLiteral,
  FloatLiteral,
  BoolLiteral,
  StringLiteral,
  NoneLiteral,
  NullLiteral,
  NameExpr,
  ThisExpr,
  MemberExpr,
  GenericExpr,
  CallExpr,
  IndexExpr,
  UnaryExpr,
  BinaryChain,
  AssignExpr,
  ConditionalExpr,
  CastExpr,
  TypeTestExpr,
  TupleExpr,
  InitializerList,
  LambdaExpr,
  KeywordExpr,
  PointerType,
  FunctionType,
  ModifiedType,
  // Statements.
  BlockStmt,
  ExprStmt,
  DeclStmt,
  IfStmt,
  ForStmt,
  WhileStmt,
  DoWhileStmt,
  SwitchStmt,
  BreakStmt,
  ContinueStmt,
  ReturnStmt,
  DiscardStmt,
  DeferStmt,
  ThrowStmt,
  CatchStmt,
  // Declarations.
  VariableDecl,
  ParameterDecl,
  GenericParameterDecl,
  FunctionDecl,
  PropertyDecl,
  AggregateDecl,
  EnumDecl,
  EnumCaseDecl,
  TypeAliasDecl,
  AssociatedTypeDecl,
  BufferDecl,
  NamespaceDecl,
  UsingDecl,
  ModuleDecl,
};

struct Node {
  explicit Node(Kind kind) : kind(kind) {}
  virtual ~Node() = default;

  const Kind kind;
  /// The whole of an expression, the first token of a statement, the name of a declaration.
  Location location;
};

struct Expr : Node {
  using Node::Node;
  static bool classof(const Node* node) { return node->kind < Kind::BlockStmt; }
};

/// Gives a node class its kind, for llvm::isa and llvm::dyn_cast.
template <Kind node_kind, class Base>
struct NodeOf : Base {
  NodeOf() : Base(node_kind) {}
  static bool classof(const Node* node) { return node->kind == node_kind; }
};

struct Name {
  std::string_view text;
  Location location;

  bool empty() const { return text.empty(); }
};

/// `[name(arguments)]` or `[[name(arguments)]]`. A scoped name is joined by an underscore: `vk_binding`.
struct Attribute {
  Name name;
  std::vector<const Expr*> arguments;
};

enum class Modifier : uint8_t {
  In,
  Out,  // `inout` sets both.
  Ref,
  ConstRef,
  Const,
  Static,
  Uniform,
  GroupShared,
  Extern,
  Export,
  Exported,
  Public,
  Internal,
  Private,
  Override,
  NoDiff,
  Inline,
  Precise,
  Volatile,
  GloballyCoherent,
  RowMajor,
  ColumnMajor,
  NoInterpolation,
  NoPerspective,
  Linear,
  Centroid,
  Sample,
  Unorm,
  Snorm,
  Dyn,
  Some,
};

/// All that may come before a declaration.
struct Modifiers {
  bool has(Modifier modifier) const { return (bits >> static_cast<int>(modifier) & 1) != 0; }
  void add(Modifier modifier) { bits |= uint64_t{1} << static_cast<int>(modifier); }
  /// The first attribute of that name, or null.
  const Attribute* find(std::string_view name) const {
    for (const Attribute& attribute : attributes) {
      if (attribute.name.text == name) return &attribute;
    }
    return nullptr;
  }

  uint64_t bits = 0;
  /// Also holds modifiers that take arguments: `__intrinsic_op(add)` is the attribute `__intrinsic_op` with one
  /// NameExpr, as is any other `__word(...)`, and `layout(binding = 1)` is the attribute `vk_binding(1)`.
  std::vector<Attribute> attributes;
};

struct Stmt : Node {
  using Node::Node;
  static bool classof(const Node* node) { return node->kind >= Kind::BlockStmt && node->kind < Kind::VariableDecl; }

  std::vector<Attribute> attributes;
  /// `label: for (...)`.
  Name label;
};

struct Decl : Node {
  using Node::Node;
  static bool classof(const Node* node) { return node->kind >= Kind::VariableDecl; }

  std::string_view name;
  Modifiers modifiers;
};

struct BlockStmt;
struct ParameterDecl;
struct VariableDecl;

// Expressions

/// Also a character literal. `type` follows from the suffix and the size of the value.
struct IntegerLiteral : NodeOf<Kind::IntegerLiteral, Expr> {
  uint64_t value = 0;
  ScalarKind type = ScalarKind::I32;
  bool has_suffix = false;
  bool is_decimal = true;
};

struct FloatLiteral : NodeOf<Kind::FloatLiteral, Expr> {
  /// Not yet rounded to `type`.
  double value = 0;
  ScalarKind type = ScalarKind::F32;
  bool has_suffix = false;
};

struct BoolLiteral : NodeOf<Kind::BoolLiteral, Expr> {
  bool value = false;
};

/// Escapes are decoded and adjacent literals joined.
struct StringLiteral : NodeOf<Kind::StringLiteral, Expr> {
  std::string value;
};

struct NoneLiteral : NodeOf<Kind::NoneLiteral, Expr> {};
struct NullLiteral : NodeOf<Kind::NullLiteral, Expr> {};

/// Any identifier, `void`, `float3` and `This` among them. An operator is named like "operator+".
struct NameExpr : NodeOf<Kind::NameExpr, Expr> {
  std::string_view name;
  /// `::name`.
  bool is_global = false;
  /// What the last `#pragma pack_matrix` before it says.
  MatrixOrder packing = MatrixOrder::Unspecified;
};

struct ThisExpr : NodeOf<Kind::ThisExpr, Expr> {};

/// `base.member` or `base::member`. `p->member` is `(*p).member`.
struct MemberExpr : NodeOf<Kind::MemberExpr, Expr> {
  const Expr* base = nullptr;
  Name member;
};

/// `base<arguments>`.
struct GenericExpr : NodeOf<Kind::GenericExpr, Expr> {
  const Expr* base = nullptr;
  std::vector<const Expr*> arguments;
};

struct CallExpr : NodeOf<Kind::CallExpr, Expr> {
  const Expr* callee = nullptr;
  std::vector<const Expr*> arguments;
};

/// `base[indices]`, or an array type; `T[]` has no index.
struct IndexExpr : NodeOf<Kind::IndexExpr, Expr> {
  const Expr* base = nullptr;
  std::vector<const Expr*> indices;
};

enum class Operator : uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  Remainder,
  ShiftLeft,
  ShiftRight,
  BitAnd,
  BitOr,
  BitXor,
  And,
  Or,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Comma,
  Plus,
  Negate,
  Not,
  BitNot,
  PreIncrement,
  PreDecrement,
  PostIncrement,
  PostDecrement,
  Dereference,
  AddressOf,
};

/// "+", "++" and so on.
std::string_view spelling(Operator op);
/// The name of the function that overloads it: "operator+".
std::string_view function_name(Operator op);

struct UnaryExpr : NodeOf<Kind::UnaryExpr, Expr> {
  Operator op = Operator::Plus;
  const Expr* operand = nullptr;
};

/// Binary operators applied from the left: `a * b + c * d - e` is `a`, then (*, b), (+, `c * d`), (-, e).
/// As a type, `IA & IB` is a conjunction.
struct BinaryChain : NodeOf<Kind::BinaryChain, Expr> {
  struct Link {
    Operator op;
    /// Of the operator.
    Location location;
    const Expr* operand;
  };
  const Expr* first = nullptr;
  std::vector<Link> links;
};

/// `target = value`, or `target op= value`.
struct AssignExpr : NodeOf<Kind::AssignExpr, Expr> {
  bool is_compound = false;
  Operator op = Operator::Add;
  Location operator_location;
  const Expr* target = nullptr;
  const Expr* value = nullptr;
};

struct ConditionalExpr : NodeOf<Kind::ConditionalExpr, Expr> {
  const Expr* condition = nullptr;
  const Expr* if_true = nullptr;
  const Expr* if_false = nullptr;
};

/// `(type)operand`. The operand may be an initializer list.
struct CastExpr : NodeOf<Kind::CastExpr, Expr> {
  const Expr* type = nullptr;
  const Expr* operand = nullptr;
};

/// `operand is type` or `operand as type`. The operand of `is` may be a type.
struct TypeTestExpr : NodeOf<Kind::TypeTestExpr, Expr> {
  bool is_cast = false;
  const Expr* operand = nullptr;
  const Expr* type = nullptr;
};

/// `()`, and `(a, b)` in a type or from language version 2026 on. Before that `(a, b)` is the comma operator.
/// Plain parentheses leave no node.
struct TupleExpr : NodeOf<Kind::TupleExpr, Expr> {
  std::vector<const Expr*> elements;
};

struct InitializerList : NodeOf<Kind::InitializerList, Expr> {
  std::vector<const Expr*> elements;
};

/// `(int x) => x + 1` has a body of one `return`.
struct LambdaExpr : NodeOf<Kind::LambdaExpr, Expr> {
  std::vector<const ParameterDecl*> parameters;
  const BlockStmt* body = nullptr;
};

enum class Keyword : uint8_t {
  ForwardDiff,
  BackwardDiff,
  NoDiff,
  Try,
  Each,
  Expand,
  SizeOf,
  AlignOf,
  CountOf,
  New,
};

/// `fwd_diff(operand)`, `no_diff operand`, `sizeof(operand)` and their like.
struct KeywordExpr : NodeOf<Kind::KeywordExpr, Expr> {
  Keyword keyword = Keyword::NoDiff;
  const Expr* operand = nullptr;
  /// The data layout of `sizeof(T, Layout)`, or null.
  const Expr* layout = nullptr;
};

struct PointerType : NodeOf<Kind::PointerType, Expr> {
  const Expr* pointee = nullptr;
};

/// `functype(parameters) -> result`.
struct FunctionType : NodeOf<Kind::FunctionType, Expr> {
  std::vector<const Expr*> parameters;
  const Expr* result = nullptr;
};

/// Modifiers inside a type, as in `Texture2D<unorm float4>` or `-> no_diff float`. Those in front of a C-style
/// declaration belong to the declaration.
struct ModifiedType : NodeOf<Kind::ModifiedType, Expr> {
  Modifiers modifiers;
  const Expr* type = nullptr;
};

// Statements

/// Also the empty statement.
struct BlockStmt : NodeOf<Kind::BlockStmt, Stmt> {
  std::vector<const Stmt*> statements;
  Location closing_brace;
};

struct ExprStmt : NodeOf<Kind::ExprStmt, Stmt> {
  const Expr* expr = nullptr;
};

/// Variables, or a local type, alias or `using`.
struct DeclStmt : NodeOf<Kind::DeclStmt, Stmt> {
  std::vector<const Decl*> decls;
};

/// `if ... else if ... else`, one arm for each `if`.
struct IfStmt : NodeOf<Kind::IfStmt, Stmt> {
  struct Arm {
    /// Set for `if (let binding = condition)`; it has no type and no initializer.
    const VariableDecl* binding = nullptr;
    const Expr* condition = nullptr;
    const Stmt* body = nullptr;
  };
  std::vector<Arm> arms;
  const Stmt* otherwise = nullptr;
};

/// All but the body may be null.
struct ForStmt : NodeOf<Kind::ForStmt, Stmt> {
  const Stmt* initializer = nullptr;
  const Expr* condition = nullptr;
  const Expr* step = nullptr;
  const Stmt* body = nullptr;
};

struct WhileStmt : NodeOf<Kind::WhileStmt, Stmt> {
  const Expr* condition = nullptr;
  const Stmt* body = nullptr;
};

struct DoWhileStmt : NodeOf<Kind::DoWhileStmt, Stmt> {
  const Stmt* body = nullptr;
  const Expr* condition = nullptr;
};

struct SwitchStmt : NodeOf<Kind::SwitchStmt, Stmt> {
  struct Label {
    /// Null for `default`.
    const Expr* value;
    Location location;
  };
  /// Adjacent labels and the statements after them. Sections share one scope, and fall through.
  /// Statements before the first label form a section with no label.
  struct Section {
    std::vector<Label> labels;
    std::vector<const Stmt*> statements;
  };
  const Expr* selector = nullptr;
  std::vector<Section> sections;
};

struct BreakStmt : NodeOf<Kind::BreakStmt, Stmt> {
  Name target;
};

struct ContinueStmt : NodeOf<Kind::ContinueStmt, Stmt> {};

struct ReturnStmt : NodeOf<Kind::ReturnStmt, Stmt> {
  const Expr* value = nullptr;
};

struct DiscardStmt : NodeOf<Kind::DiscardStmt, Stmt> {};

struct DeferStmt : NodeOf<Kind::DeferStmt, Stmt> {
  const Stmt* body = nullptr;
};

struct ThrowStmt : NodeOf<Kind::ThrowStmt, Stmt> {
  const Expr* value = nullptr;
};

/// `do body catch (error) handler catch handler`.
struct CatchStmt : NodeOf<Kind::CatchStmt, Stmt> {
  struct Handler {
    /// Null if it catches everything.
    const ParameterDecl* error = nullptr;
    const Stmt* body = nullptr;
  };
  const Stmt* body = nullptr;
  std::vector<Handler> handlers;
};

// Declarations

/// `T`, `T : I = D`, `let N : int = 1`, `int N`, `each T`, `let each N : int`.
struct GenericParameterDecl : NodeOf<Kind::GenericParameterDecl, Decl> {
  bool is_value = false;
  bool is_pack = false;
  /// A value's type or a type's constraint; may be null.
  const Expr* type = nullptr;
  const Expr* default_value = nullptr;
};

/// One clause of a `where`. `where T : A, B` is two.
struct Constraint {
  enum class Relation : uint8_t {
    Conforms,  ///< `subject : bound`
    Equals,    ///< `subject == bound`
    Converts,  ///< `subject(bound)`: a subject can be made from a bound.
    NonEmpty,  ///< `nonempty(subject)`, with no bound.
  };
  Relation relation = Relation::Conforms;
  const Expr* subject = nullptr;
  const Expr* bound = nullptr;
  /// `where optional T : I`.
  bool is_optional = false;
};

/// From `name<...>` or a leading `__generic<...>`. A declaration may have constraints and no parameter of its own.
struct Generics {
  std::vector<const GenericParameterDecl*> parameters;
  std::vector<Constraint> constraints;
};

/// What may follow a colon after a declarator.
struct Semantics {
  /// `SV_Position`, as written.
  Name semantic;
  /// `register(t3, space1)` gives "t3" and "space1".
  Name register_slot;
  Name register_space;
  /// `packoffset(c1.y)` gives "c1".
  Name pack_offset;
};

/// A global, a local or a field.
struct VariableDecl : NodeOf<Kind::VariableDecl, Decl> {
  /// Null for `let x = ...` and `var x = ...`.
  const Expr* type = nullptr;
  const Expr* initializer = nullptr;
  bool is_let = false;
  Semantics semantics;
  const Expr* bit_width = nullptr;
};

struct ParameterDecl : NodeOf<Kind::ParameterDecl, Decl> {
  const Expr* type = nullptr;
  const Expr* default_value = nullptr;
  Semantics semantics;
};

/// Operators are named "operator+", "operator()"; the other roles "__init", "get", "set" and "ref".
struct FunctionDecl : NodeOf<Kind::FunctionDecl, Decl> {
  enum class Role : uint8_t { Function, Constructor, Getter, Setter, RefAccessor };
  Role role = Role::Function;
  Generics generics;
  /// A setter lists its parameter only if the source does; otherwise that is `newValue`.
  std::vector<const ParameterDecl*> parameters;
  /// Null for a constructor, an accessor, and a `func` with no arrow.
  const Expr* result = nullptr;
  /// `throws error_type`.
  const Expr* error_type = nullptr;
  Semantics semantics;
  const BlockStmt* body = nullptr;
};

/// A property, or a subscript, which is named "__subscript". With no accessor listed, it has an implied `get;`.
struct PropertyDecl : NodeOf<Kind::PropertyDecl, Decl> {
  bool is_subscript = false;
  Generics generics;
  std::vector<const ParameterDecl*> parameters;
  const Expr* type = nullptr;
  std::vector<const FunctionDecl*> accessors;
};

/// A struct, class, interface or extension. A struct with no name in the source is given a unique one.
struct AggregateDecl : NodeOf<Kind::AggregateDecl, Decl> {
  enum class Role : uint8_t { Struct, Class, Interface, Extension };
  Role role = Role::Struct;
  Generics generics;
  /// What an extension extends.
  const Expr* extended = nullptr;
  std::vector<const Expr*> bases;
  std::vector<const Decl*> members;
  /// False for `struct S;` and `struct S : I = Other;`.
  bool has_body = true;
  /// `export struct S : I = Other;`.
  const Expr* alias = nullptr;
};

struct EnumCaseDecl : NodeOf<Kind::EnumCaseDecl, Decl> {
  const Expr* value = nullptr;
};

struct EnumDecl : NodeOf<Kind::EnumDecl, Decl> {
  /// `enum class`.
  bool is_class = false;
  Generics generics;
  /// The underlying type and interfaces.
  std::vector<const Expr*> bases;
  std::vector<const EnumCaseDecl*> cases;
};

/// `typedef` or `typealias`.
struct TypeAliasDecl : NodeOf<Kind::TypeAliasDecl, Decl> {
  Generics generics;
  const Expr* type = nullptr;
};

struct AssociatedTypeDecl : NodeOf<Kind::AssociatedTypeDecl, Decl> {
  std::vector<const Expr*> bases;
  std::vector<Constraint> constraints;
};

/// `cbuffer name { members }` or `tbuffer`; the members are visible outside it.
struct BufferDecl : NodeOf<Kind::BufferDecl, Decl> {
  Semantics semantics;
  std::vector<const Decl*> members;
};

/// `namespace a.b {}` is two, nested.
struct NamespaceDecl : NodeOf<Kind::NamespaceDecl, Decl> {
  std::vector<const Decl*> members;
};

/// `using target;` or `using namespace target;`.
struct UsingDecl : NodeOf<Kind::UsingDecl, Decl> {
  const Expr* target = nullptr;
};

/// A line that names a module or one of its files. `name` is "a.b_c" for `import a.b_c;`, or the string's value.
struct ModuleDecl : NodeOf<Kind::ModuleDecl, Decl> {
  enum class Role : uint8_t { Module, Implementing, Import, Include };
  Role role = Role::Import;
  bool is_string = false;
};

/// One file after preprocessing. It owns its nodes, and the text of the file and of all that it includes.
struct Tree {
  template <class T>
  T* make(Location location) {
    T* node = static_cast<T*>(nodes.emplace_back(std::make_unique<T>()).get());
    node->location = location;
    return node;
  }
  std::string_view keep(std::string text) { return strings.emplace_back(std::move(text)); }

  std::vector<const Decl*> decls;
  /// Set instead of `decls` by parse_expression.
  const Expr* expression = nullptr;
  /// From `#language slang 2026`; 2018 is the legacy language.
  int language_version = 2018;
  /// The file itself comes first.
  std::vector<std::unique_ptr<SourceFile>> files;
  std::vector<std::unique_ptr<Node>> nodes;
  std::deque<std::string> strings;
};

}  // namespace ombre::syntax
