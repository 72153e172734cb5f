#include "check/layout.h"

#include <algorithm>
#include <unordered_map>

#include "check/signatures.h"

namespace ombre::check {
namespace {

struct Layouts {
  std::map<std::pair<const Type*, LayoutRule>, std::optional<Layout>> natural;
  std::unordered_map<const Type*, StoredFields> stored;
};

constexpr int64_t max_size = int64_t{1} << 31;

int64_t round_up(int64_t size, int64_t alignment) { return (size + alignment - 1) / alignment * alignment; }

std::optional<Layout> sequence_layout(Checker& c, const Arguments& members, LayoutRule rule) {
  Layout whole;
  for (const Type* member : members) {
    std::optional<Layout> part = natural_layout(c, member, rule);
    if (!part) return std::nullopt;
    whole.size = round_up(whole.size, part->alignment) + part->size;
    whole.alignment = std::max(whole.alignment, part->alignment);
  }
  if (rule == LayoutRule::Buffer) whole.size = round_up(whole.size, whole.alignment);
  return whole;
}

std::optional<Layout> compute_layout(Checker& c, const Type* type, LayoutRule rule) {
  switch (type->kind) {
    case TypeKind::Void: return Layout{};
    case TypeKind::Scalar:
      if (type->scalar == ScalarKind::Bool && rule == LayoutRule::Natural) return Layout{1, 1};
      return Layout{byte_size(type->scalar), byte_size(type->scalar)};
    case TypeKind::Enum: return natural_layout(c, underlying_type(c, type), rule);
    case TypeKind::Tuple: return sequence_layout(c, type->arguments, rule);
    case TypeKind::Vector:
    case TypeKind::Matrix:
    case TypeKind::Array: {
      std::optional<Layout> layout = natural_layout(c, type->element(), rule);
      if (!layout || type->is_unsized_array()) return std::nullopt;
      for (const Type* count : ArrayRef(type->arguments).drop_front()) {
        if (count->value < 0 || count->value > max_size || layout->size > max_size) return std::nullopt;
        layout->size =
            count->value == 0 ? 0 : round_up(layout->size, layout->alignment) * (count->value - 1) + layout->size;
      }
      return layout;
    }
    case TypeKind::Struct: {
      if (is_handle(type)) return std::nullopt;
      Nesting nesting(c, type->decl->location);
      Arguments members;
      for (const StoredFields::Slot& slot : stored_fields(c, type).slots) members.push_back(slot.type);
      return sequence_layout(c, members, rule);
    }
    default: return std::nullopt;
  }
}

ScalarKind unsigned_kind(uint32_t bytes) {
  return bytes == 1 ? ScalarKind::U8 : bytes == 2 ? ScalarKind::U16 : bytes == 4 ? ScalarKind::U32 : ScalarKind::U64;
}

}  // namespace

std::optional<Layout> natural_layout(Checker& c, const Type* type, LayoutRule rule) {
  if (type->is_generic) return std::nullopt;
  // A type that contains itself finds the empty entry.
  auto [entry, is_new] = c.memory<Layouts>().natural.try_emplace({type, rule});
  std::optional<Layout>& layout = entry->second;
  if (is_new) layout = compute_layout(c, type, rule);
  return layout;
}

const StoredFields& stored_fields(Checker& c, const Type* structure) {
  auto& known = c.memory<Layouts>().stored;
  if (auto found = known.find(structure); found != known.end()) return found->second;
  StoredFields stored;
  uint32_t word_bytes = 0, used_bits = 0;
  for (Variable* field : fields_of(c, structure)) {
    const Type* type = field_type(c, structure, *field);
    uint32_t width = field->bit_width.value_or(0);
    uint32_t bytes = field->bit_width ? byte_size(type->scalar) : 0;
    if (width == 0 || word_bytes == 0 || used_bits + width > 8 * std::max(word_bytes, bytes))
      word_bytes = used_bits = 0;
    // A field of no bits only ends a word.
    if (field->bit_width == 0u)
      type = c.types.get({TypeKind::Array, {c.types.scalar(ScalarKind::U8), c.types.integer(0)}});
    if (word_bytes == 0) stored.slots.push_back({type, field});
    stored.positions.push_back({static_cast<uint32_t>(stored.slots.size() - 1), used_bits});
    if (width == 0) continue;
    word_bytes = std::max(word_bytes, bytes);
    used_bits += width;
    stored.slots.back().type = c.types.scalar(unsigned_kind(word_bytes));
  }
  return known[structure] = std::move(stored);
}

}  // namespace ombre::check
