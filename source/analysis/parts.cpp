#include "analysis/parts.h"

#include <optional>

#include "analysis/addresses.h"

namespace ombre {

using namespace ir;

namespace {

using PartPath = std::vector<uint32_t>;

PartPath joined_path(PartPath first, ArrayRef<uint32_t> rest) {
  llvm::append_range(first, rest);
  return first;
}

std::optional<PartPath> constant_path(const Instruction& access) {
  if (!is_in_range(access.operand(0)->type(), access.path())) return std::nullopt;
  PartPath path;
  for (const Value* index : access.path()) path.push_back(*constant_integer(index));
  return path;
}

std::optional<Part> one_step_back(const Part& part) {
  const Instruction* source = part.whole->definition();
  if (!source) return std::nullopt;
  ArrayRef<uint32_t> path = part.path;
  switch (source->op()) {
    case Op::Construct: return Part{source->operand(path.front()), path.drop_front().vec()};
    case Op::Splat: return Part{source->operand(0), path.drop_front().vec()};
    case Op::Swizzle: return Part{source->operand(0), {uint32_t(source->attributes.literals[path.front()])}};
    case Op::Extract: {
      std::optional<PartPath> outer = constant_path(*source);
      return outer ? std::optional(Part{source->operand(0), joined_path(*outer, path)}) : std::nullopt;
    }
    case Op::Insert: {
      std::optional<PartPath> changed = constant_path(*source);
      if (!changed) return std::nullopt;
      if (path.take_front(changed->size()) != ArrayRef(*changed)) return part.of(source->operand(0));
      return Part{source->operand(1), path.drop_front(changed->size()).vec()};
    }
    default: return std::nullopt;
  }
}

void collect_scalar_parts(const Part& outer, const Type* type, std::vector<Part>& parts) {
  if (type->is_scalar()) return parts.push_back(outer);
  for (uint32_t index = 0; index < type->length; ++index) {
    collect_scalar_parts({outer.whole, joined_path(outer.path, {index})}, type->element, parts);
  }
}

}  // namespace

Values Part::indices(Module& module) const {
  Values indices;
  for (uint32_t index : path) indices.push_back(module.i32(index));
  return indices;
}

std::vector<Part> scalar_parts(Value* whole) {
  std::vector<Part> parts;
  collect_scalar_parts({whole, {}}, whole->type(), parts);
  return parts;
}

Part origin_of(Part part) {
  while (std::optional<Part> earlier = one_step_back(part)) part = std::move(*earlier);
  return part;
}

}  // namespace ombre
