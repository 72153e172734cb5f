#include "ir/value.h"

#include <bit>

#include "base/diagnostics.h"
#include "ir/instruction.h"

namespace ombre::ir {

Use::Use(Use&& other) noexcept : user_(other.user_) { *this = std::move(other); }

Use& Use::operator=(Use&& other) noexcept {
  Value* value = other.value_;
  other.set(nullptr);
  set(value);
  return *this;
}

size_t Use::index() const { return this - user_->operands_.begin(); }

void Use::set(Value* value) {
  if (value_) {
    *previous_link_ = next_;
    if (next_) next_->previous_link_ = previous_link_;
  }
  value_ = value;
  if (!value) return;
  next_ = value->first_use_;
  if (next_) next_->previous_link_ = &next_;
  previous_link_ = &value->first_use_;
  value->first_use_ = this;
}

Region* Value::region() const { return kind_ == Kind::Result ? definition_->parent() : argument_of_; }

std::vector<Use*> Value::uses() const {
  std::vector<Use*> result;
  for (Use* use = first_use_; use; use = use->next_) result.push_back(use);
  return result;
}

void Value::replace_all_uses_with(Value* replacement) {
  if (replacement == this) return;
  while (first_use_) first_use_->set(replacement);
}

double Constant::as_real() const { return std::bit_cast<double>(bits_); }

std::optional<int64_t> constant_integer(const Value* value) {
  const auto* constant = dyn_cast<Constant>(value);
  if (!constant || !value->type()->is_scalar() || value->type()->is_float()) return std::nullopt;
  return constant->as_integer();
}

bool is_zero(const Value* value) { return isa<Constant>(value) && cast<Constant>(value)->is_zero(); }

TypeList types_of(ArrayRef<Value*> values) {
  TypeList types;
  types.reserve(values.size());
  for (const Value* value : values) types.push_back(value->type());
  return types;
}

const Type* type_at(const Type* type, ArrayRef<Value*> path) {
  for (const Value* index : path) {
    type = type->is_struct() ? type->part(constant_integer(index).value()) : type->element;
    ensure(type != nullptr, "a path leads into a scalar");
  }
  return type;
}

}  // namespace ombre::ir
