#include "passes/forward_parts.h"

#include <algorithm>

#include "analysis/addresses.h"
#include "analysis/ranges.h"
#include "passes/rewrite.h"

namespace ombre {

using namespace ir;

namespace {

/// How many updates of other elements an `extract` looks past.
constexpr int max_skipped_inserts = 64;
constexpr int max_steps_to_overwritten = 4;

/// The part at `path` of a value that names its parts; null if it does not.
Value* known_part(Builder& builder, Value* aggregate, ArrayRef<Value*> path) {
  std::optional<int64_t> index = constant_integer(path.front());
  const Instruction* source = aggregate->definition();
  bool names_parts = isa<Constant>(aggregate) || (source && source->has(Pure) && !source->has(Indexes));
  if (!names_parts || !is_in_bounds(aggregate->type(), path.front())) return nullptr;
  Value* part = nullptr;
  if (is_zero(aggregate) || defined_by(aggregate, Op::Undefined)) {
    part = builder.module().zero(type_at(aggregate->type(), path.front()));
  } else if (defined_by(aggregate, Op::Splat)) {
    part = source->operand(0);
  } else if (index && (!source || source->is(Op::Construct))) {
    part = builder.extract(aggregate, path.front());
  } else if (index && source->is(Op::Swizzle)) {
    part = builder.extract_at(source->operand(0), source->attributes.literals[*index]);
  }
  return part ? builder.extract(part, path.drop_front()) : nullptr;
}

Value* stored_part(Builder& builder, Value* aggregate, ArrayRef<Value*> path) {
  for (int skipped = 0; skipped < max_skipped_inserts; ++skipped) {
    const Instruction* insert = defined_by(aggregate, Op::Insert);
    if (!insert) return known_part(builder, aggregate, path);
    Values written = insert->path();
    switch (overlap(written, path.take_front(written.size()))) {
      case Overlap::Must:
        return is_in_bounds(*insert) ? builder.extract(insert->operand(1), path.drop_front(written.size())) : nullptr;
      case Overlap::May: return nullptr;
      case Overlap::Cannot: aggregate = insert->operand(0);
    }
  }
  return nullptr;
}

/// Goes straight to a part of a row, so that the row is not copied.
Value* extend_path(Instruction& extract) {
  Instruction* row = extract.operand(0)->definition();
  if (!row || !(row->is(Op::Extract) || row->is(Op::Read)) || row->type()->is_vector()) return nullptr;
  Value* whole = row->operand(0);
  Values path = extract.path();
  bool is_unchanging = row->is(Op::Read) ? !is_writable(whole->type()->space) : is_only_extracted_from(whole);
  bool can_join_row =
      llvm::all_of(path, [](const Value* index) { return isa<Constant>(index); }) && is_in_bounds(extract);
  if (!is_unchanging && !can_join_row) return nullptr;
  return Builder::before(is_unchanging ? extract : *row)
      .value(row->op(), extract.type(), concat(row->operands(), path));
}

Value* simpler_extract(Instruction& extract) {
  Builder builder = Builder::before(extract);
  if (defined_by(extract.operand(0), Op::GroupThreadId) && range_of(extract.result()) == Range{0, 0}) {
    return builder.module().zero(extract.type());
  }
  Value* part = stored_part(builder, extract.operand(0), extract.path());
  return part ? part : extend_path(extract);
}

/// Whether `part` was extracted from this very place.
bool is_part_of(const Value* part, const Value* aggregate, ArrayRef<Value*> path) {
  const Instruction* extract = defined_by(part, Op::Extract);
  return extract && extract->operand(0) == aggregate && overlap(extract->path(), path) == Overlap::Must;
}

Value* simpler_insert(Instruction& insert) {
  Builder builder = Builder::before(insert);
  Value* aggregate = insert.operand(0);
  Value* part = insert.operand(1);
  Values path = insert.path();
  if (!aggregate->type()->is_unsized() && is_part_of(part, aggregate, path)) return aggregate;
  if (aggregate->type()->is_vector() && is_in_range(aggregate->type(), path)) {
    Values components;
    for (int64_t lane = 0; lane < aggregate->type()->length; ++lane) {
      components.push_back(lane == constant_integer(path.front()) ? part : builder.extract_at(aggregate, lane));
    }
    return builder.construct(aggregate->type(), components);
  }
  const Instruction* row = defined_by(part, Op::Insert);
  if (row && part->has_one_use() && part->type()->is_array() && is_part_of(row->operand(0), aggregate, path)) {
    return builder.insert(aggregate, row->operand(1), concat(path, row->path()));
  }
  return nullptr;
}

/// Whether all that uses `array`, but for `update`, extracts from elsewhere than `path`.
bool is_unseen_at(const Value* array, ArrayRef<Value*> path, const Instruction& update) {
  return llvm::all_of(array->uses(), [&](const Use* use) {
    const Instruction& user = *use->user();
    return &user == &update || (user.is(Op::Extract) && overlap(user.path(), path) == Overlap::Cannot);
  });
}

/// Skips an earlier `insert` at the same place, if nothing has looked there since.
bool drop_overwritten(const Instruction& insert) {
  Values path = insert.path();
  const Instruction* later = &insert;
  for (int step = 0; step < max_steps_to_overwritten; ++step) {
    const Instruction* earlier = defined_by(later->operand(0), Op::Insert);
    if (!earlier || !is_unseen_at(earlier->result(), path, *later)) return false;
    if (overlap(earlier->path(), path) == Overlap::Must) {
      earlier->result()->replace_all_uses_with(earlier->operand(0));
      return true;
    }
    later = earlier;
  }
  return false;
}

/// A vector or array that is taken apart and put together again is itself.
Value* simpler_construct(const Instruction& construct) {
  const Instruction* first = construct.operand_count() ? defined_by(construct.operand(0), Op::Extract) : nullptr;
  if (!first || first->operand(0)->type() != construct.type()) return nullptr;
  for (size_t index = 0; index < construct.operand_count(); ++index) {
    const Instruction* extract = defined_by(construct.operand(index), Op::Extract);
    if (!extract || extract->operand(0) != first->operand(0) || extract->operand_count() != 2) return nullptr;
    if (constant_integer(extract->operand(1)) != static_cast<int64_t>(index)) return nullptr;
  }
  return first->operand(0);
}

Value* simpler_swizzle(Instruction& swizzle) {
  Value* vector = swizzle.operand(0);
  std::vector<int64_t> lanes = swizzle.attributes.literals;
  bool is_ascending = std::adjacent_find(lanes.begin(), lanes.end(), std::greater_equal<>()) == lanes.end();
  if (is_ascending && vector->type() == swizzle.type()) return vector;
  const Instruction* source = vector->definition();
  if (!source) return nullptr;
  Builder builder = Builder::before(swizzle);
  if (source->is(Op::Splat)) return builder.splat(swizzle.type(), source->operand(0));
  if (source->is(Op::Swizzle)) {
    for (int64_t& lane : lanes) lane = source->attributes.literals[lane];
    return builder.swizzle(source->operand(0), lanes);
  }
  if (!source->is(Op::Construct)) return nullptr;
  Values components;
  for (int64_t lane : lanes) components.push_back(source->operand(lane));
  return builder.construct(swizzle.type(), components);
}

/// An op on vectors that each repeat one scalar is done once.
Value* narrow_to_scalar(Instruction& elementwise) {
  Values scalars;
  for (size_t index = 0; index < elementwise.operand_count(); ++index) {
    Value* operand = elementwise.operand(index);
    const auto* constant = dyn_cast<Constant>(operand);
    if (const Instruction* splat = defined_by(operand, Op::Splat)) {
      scalars.push_back(splat->operand(0));
    } else if (constant && (constant->is_zero() || llvm::is_splat(constant->parts()))) {
      scalars.push_back(elementwise.module().part(constant, 0));
    } else {
      return nullptr;
    }
  }
  Builder builder = Builder::before(elementwise);
  return builder.splat(elementwise.type(), builder.value(elementwise.op(), elementwise.type()->element, scalars));
}

/// An index means the same as an i32 and as a u32, so equal paths can be made to look equal.
bool skip_index_conversions(Instruction& access) {
  bool changed = false;
  for (size_t position = access.path_start(); position < access.operand_count(); ++position) {
    Value* index = access.operand(position);
    Value* plain = index;
    if (const Instruction* conversion = defined_by(index, Op::Convert)) {
      const Type* from = conversion->operand(0)->type();
      if (from->is_integer() && byte_size(from->scalar) == 4) plain = conversion->operand(0);
    } else if (index->type()->scalar == ScalarKind::U32 && isa<Constant>(index) &&
               constant_integer(index) <= INT32_MAX) {
      plain = access.module().i32(*constant_integer(index));
    }
    if (plain == index) continue;
    access.set_operand(position, plain);
    changed = true;
  }
  return changed;
}

}  // namespace

bool forward_parts(Instruction& instruction) {
  if (instruction.has(Indexes) && skip_index_conversions(instruction)) return true;
  switch (instruction.op()) {
    case Op::Extract: return replace(instruction, simpler_extract(instruction));
    case Op::Insert: return replace(instruction, simpler_insert(instruction)) || drop_overwritten(instruction);
    case Op::Construct: return replace(instruction, simpler_construct(instruction));
    case Op::Swizzle: return replace(instruction, simpler_swizzle(instruction));
    default:
      return is_elementwise(instruction.op()) && instruction.type()->is_vector() &&
             replace(instruction, narrow_to_scalar(instruction));
  }
}

bool forward_parts(Module& module) { return rewrite(module, forward_parts); }

}  // namespace ombre
