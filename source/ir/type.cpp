#include "ir/type.h"

namespace ombre::ir {

Types::Types() {
  for (int kind = 0; kind <= static_cast<int>(ScalarKind::F64); ++kind) {
    scalars_.push_back(intern({.scalar = static_cast<ScalarKind>(kind)}));
  }
}

const Type* Types::vector(ScalarKind kind, uint32_t width) {
  if (width == 1) return scalar(kind);
  return intern({.kind = TypeKind::Vector, .scalar = kind, .element = scalar(kind), .length = width});
}

const Type* Types::matrix(ScalarKind kind, uint32_t rows, uint32_t columns) {
  return intern({.kind = TypeKind::Array, .element = vector(kind, columns), .length = rows, .is_matrix = true});
}

const Type* Types::array(const Type* element, uint32_t length) {
  return intern({.kind = TypeKind::Array, .element = element, .length = length});
}

const Type* Types::unsized(const Type* element) { return intern({.kind = TypeKind::Unsized, .element = element}); }

const Type* Types::structure(std::string name, std::vector<Field> fields) {
  return intern({.kind = TypeKind::Struct, .name = std::move(name), .fields = std::move(fields)});
}

const Type* Types::pointer(const Type* pointee) { return intern({.kind = TypeKind::Pointer, .element = pointee}); }

const Type* Types::memory(Space space, const Type* contents) {
  return intern({.kind = TypeKind::Memory, .element = contents, .space = space});
}

const Type* Types::label() { return intern({.kind = TypeKind::Label}); }

const Type* Types::intern(Type type) { return &*interned_.insert(std::move(type)).first; }

}  // namespace ombre::ir
