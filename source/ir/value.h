#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/Support/Casting.h>

#include <optional>
#include <string>
#include <vector>

#include "base/source_file.h"
#include "ir/type.h"

namespace ombre::ir {

class Instruction;
class Module;
class Region;
class Value;

using llvm::ArrayRef;
using llvm::cast;
using llvm::dyn_cast;
using llvm::isa;
using Values = std::vector<Value*>;
using TypeList = std::vector<const Type*>;

/// One operand of one instruction, linked into the use list of its value.
class Use {
 public:
  Use(Instruction* user, Value* value) : user_(user) { set(value); }
  Use(Use&& other) noexcept;
  Use& operator=(Use&& other) noexcept;

  Value* value() const { return value_; }
  Instruction* user() const { return user_; }
  /// Its position among the user's operands.
  size_t index() const;
  void set(Value* value);

 private:
  friend class Value;
  Instruction* user_;
  Value* value_ = nullptr;
  Use* next_ = nullptr;
  Use** previous_link_ = nullptr;
};

class Value {
 public:
  enum class Kind : uint8_t { Constant, Global, Argument, Result };

  Value(Kind kind, const Type* type) : kind_(kind), type_(type) {}
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  Kind kind() const { return kind_; }
  const Type* type() const { return type_; }

  /// The instruction of which this is a result, or null.
  Instruction* definition() const { return kind_ == Kind::Result ? definition_ : nullptr; }
  /// The region in which this is defined; null for constants and globals.
  Region* region() const;
  bool is_argument() const { return kind_ == Kind::Argument; }
  /// Its position among the results of its instruction or the arguments of its region.
  size_t index() const { return index_; }

  bool has_uses() const { return first_use_ != nullptr; }
  bool has_one_use() const { return has_uses() && first_use_->next_ == nullptr; }
  /// A snapshot, in no set order. An entry is valid until its user gains or loses operands.
  std::vector<Use*> uses() const;
  void replace_all_uses_with(Value* replacement);

  /// The programmer's name for it, if any. Not unique, and not always an identifier.
  std::string name;

 private:
  friend class Instruction;
  friend class Module;
  friend class Region;
  friend class Use;
  Kind kind_;
  uint32_t index_ = 0;
  const Type* type_;
  union {
    Instruction* definition_;
    Region* argument_of_ = nullptr;
  };
  Use* first_use_ = nullptr;
};

/// Interned by the module. A zero of any type has no bits set and no parts, however large its type.
class Constant : public Value {
 public:
  Constant(const Type* type, uint64_t bits, std::vector<Constant*> parts)
      : Value(Kind::Constant, type), bits_(bits), parts_(std::move(parts)) {}
  static bool classof(const Value* value) { return value->kind() == Kind::Constant; }

  bool is_zero() const { return bits_ == 0 && parts_.empty(); }
  /// Of a bool or an integer: extended by its sign if its type has one.
  int64_t as_integer() const { return static_cast<int64_t>(bits_); }
  /// Of a float of any width.
  double as_real() const;
  /// Empty for scalars and zeros; `Module::part` serves all cases.
  ArrayRef<Constant*> parts() const { return parts_; }

 private:
  uint64_t bits_;
  std::vector<Constant*> parts_;
};

/// A slot as the source spells it: `register(t3, space1)` or `[[vk::binding(3, 1)]]`.
struct Binding {
  uint32_t index = 0;
  uint32_t set = 0;
};

/// How a fragment shader's input varies over a triangle. Integers are always flat.
enum class Interpolation : uint8_t { Perspective, Flat, NoPerspective, Centroid, Sample };

/// Storage outside any function. As a value it is the handle to that storage.
class Global : public Value {
 public:
  explicit Global(const Type* handle) : Value(Kind::Global, handle) {}
  static bool classof(const Value* value) { return value->kind() == Kind::Global; }

  Space space() const { return type()->space; }
  const Type* contents() const { return type()->element; }

  Location location;
  Constant* initializer = nullptr;
  /// Where its tangent or gradient lives, when the host asks for one. It has the same contents.
  Global* shadow = nullptr;
  /// Whether the host may ask for its derivative: it may hold reals, and is not `no_diff`.
  bool is_differentiable = false;
  bool is_entry_point_parameter = false;
  bool is_push_constant = false;
  std::optional<Binding> hlsl_register;
  /// The index is a specialization constant's id, or the location of a stage's input or output.
  std::optional<Binding> vulkan_binding;
  /// Of a stage's input or output.
  std::string semantic;
  Interpolation interpolation = Interpolation::Perspective;
};

/// The value of an integer or bool scalar constant.
std::optional<int64_t> constant_integer(const Value* value);
bool is_zero(const Value* value);
TypeList types_of(ArrayRef<Value*> values);
/// The type of the part of `type` that `path` leads to.
const Type* type_at(const Type* type, ArrayRef<Value*> path);

}  // namespace ombre::ir
