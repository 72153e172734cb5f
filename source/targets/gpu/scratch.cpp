#include "targets/gpu/scratch.h"

#include <cstddef>
#include <limits>

#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

constexpr uint32_t header_words = sizeof(Scratch) / sizeof(uint32_t);

bool is_tape(const Value* value) {
  const Type* type = value->type();
  return type->is_memory() && type->space == Space::Local && type->element->is_unsized();
}

uint32_t words_of(const Type* type) {
  if (type->is_scalar()) return byte_size(type->scalar) == 8 ? 2 : 1;
  return type->length * words_of(type->element);
}

class TapeMover {
 public:
  TapeMover(Module& module, uint32_t row_words, uint32_t tape_count)
      : module_(module),
        u32_(module.types.u32()),
        row_words_(row_words),
        buffer_(module.add_global("scratch", Space::RWBuffer, module.types.unsized(u32_))),
        lane_(module.add_global("scratch_lane", Space::Private, u32_)),
        lanes_(module.add_global("scratch_lanes", Space::Private, u32_)),
        rows_(module.add_global("scratch_rows", Space::Private, u32_)),
        lengths_(module.add_global("tape_lengths", Space::Private, module.types.array(u32_, tape_count))),
        starts_(module.add_global("tape_starts", Space::Table, module.types.array(u32_, tape_count))) {}

  Global* move(const std::vector<Instruction*>& allocations) {
    std::vector<Constant*> starts;
    uint32_t start = 0;
    for (Instruction* allocation : allocations) {
      Value* number = module_.u32(starts.size());
      starts.push_back(module_.u32(start));
      Builder::before(*allocation).write(lengths_, module_.u32(0), {number});
      rewrite_uses(allocation->result(), number);
      start += words_of(allocation->type()->element->element);
      allocation->erase();
    }
    starts_->initializer = module_.aggregate(starts_->contents(), starts);
    for (Function* function : module_.functions()) rewrite_parameters(function->body());
    take_lane();
    return buffer_;
  }

 private:
  Value* header(size_t byte_offset) const { return module_.u32(byte_offset / sizeof(uint32_t)); }

  void take_lane() {
    Builder builder = Builder::before(module_.entry.function->body().front());
    Value* lane = builder.value(Op::AtomicAdd, u32_, {buffer_, module_.u32(1), header(offsetof(Scratch, next_lane))});
    Value* lanes = builder.read(buffer_, {header(offsetof(Scratch, lanes))});
    Value* rows = builder.read(buffer_, {header(offsetof(Scratch, rows))});
    builder.write(lane_, lane);
    builder.write(lanes_, lanes);
    builder.write(rows_, builder.select(builder.apply(Op::Lt, {lane, lanes}), rows, module_.u32(0)));
  }

  /// Moves every parameter to the end in turn, so that those which change type keep their places.
  void rewrite_parameters(Region& body) {
    if (llvm::none_of(body.arguments(), is_tape)) return;
    for (Value* old : Values(body.arguments())) {
      Value* parameter = body.add_argument(is_tape(old) ? u32_ : old->type());
      parameter->name = old->name;
      if (is_tape(old)) rewrite_uses(old, parameter);
      old->replace_all_uses_with(parameter);
      body.remove_argument(0);
    }
  }

  void rewrite_uses(Value* tape, Value* number) {
    for (Use* use : tape->uses()) {
      Instruction& user = *use->user();
      if (user.is(Op::Call)) {
        use->set(number);
      } else if (user.is(Op::Length)) {
        user.replace_with({Builder::before(user).read(lengths_, {number})});
      } else {
        rewrite_access(user, number);
      }
    }
  }

  /// The first word of what an access names inside its row, and whether the indices inside the element are in range.
  std::pair<Value*, Value*> place_in_row(Builder& builder, const Instruction& access, Value* start) {
    const Type* type = access.operand(0)->type()->element->element;
    Value* in_range = nullptr;
    for (Value* index : access.operands(access.path_start() + 1)) {
      index = builder.convert(index, ScalarKind::U32);
      Value* fits = builder.apply(Op::Lt, {index, module_.u32(type->length)});
      in_range = in_range ? builder.apply(Op::And, {in_range, fits}) : fits;
      type = type->element;
      start = builder.add(start, builder.mul(index, module_.u32(words_of(type))));
    }
    return {start, in_range};
  }

  Value* word_index(Builder& builder, Value* first, uint32_t offset) {
    Value* word = offset == 0 ? first : builder.add(first, module_.u32(offset));
    Value* of_first_lane = builder.mul(word, builder.read(lanes_));
    return builder.add(builder.add(of_first_lane, builder.read(lane_)), module_.u32(header_words));
  }

  Value* load(Builder& builder, Value* first, const Type* type) {
    uint32_t each = words_of(type) / type->width();
    Values components;
    for (uint32_t at = 0; at < type->width(); ++at) {
      Values words;
      while (words.size() < each)
        words.push_back(builder.read(buffer_, {word_index(builder, first, at * each + words.size())}));
      components.push_back(from_words(builder, words, type->scalar));
    }
    return builder.construct(type, components);
  }

  void store(Builder& builder, Value* first, Value* value) {
    uint32_t offset = 0;
    for (uint32_t at = 0; at < value->type()->width(); ++at) {
      for (Value* word : to_words(builder, component(builder, value, at))) {
        builder.write(buffer_, word, {word_index(builder, first, offset++)});
      }
    }
  }

  void rewrite_access(Instruction& access, Value* number) {
    Builder builder = Builder::before(access);
    Value* row = builder.convert(access.path().front(), ScalarKind::U32);
    auto [in_row, in_range] = place_in_row(builder, access, builder.read(starts_, {number}));
    Value* length = builder.read(lengths_, {number});
    // A read stays inside the tape, and a write may grow it, but not from a negative index.
    Value* is_valid = builder.apply(Op::Lt, {row, access.is(Op::Read) ? length : module_.u32(INT32_MAX)});
    if (in_range) is_valid = builder.apply(Op::And, {is_valid, in_range});
    Value* has_room = builder.apply(Op::Lt, {row, builder.read(rows_)});
    Value* first = builder.add(builder.mul(row, module_.u32(row_words_)), in_row);

    Instruction& branch = builder.branch(builder.apply(Op::And, {is_valid, has_room}), types_of(access.results()));
    Builder inside(branch.region(0), access.location);
    Builder outside(branch.region(1), access.location);
    if (access.is(Op::Read)) {
      const Type* type = access.type();
      Value* lost =
          type->is_float() ? module_.real(type, std::numeric_limits<double>::quiet_NaN()) : module_.zero(type);
      inside.yield({load(inside, first, type)});
      outside.yield({outside.select(is_valid, lost, module_.zero(type))});
    } else {
      Value* needed = Builder::before(branch).add(row, module_.u32(1));
      store(inside, first, access.operand(1));
      inside.yield();
      when(outside, is_valid, [&](Builder& full) {
        full.value(Op::AtomicMax, u32_, {buffer_, needed, header(offsetof(Scratch, needed_rows))});
      });
      outside.yield();
      builder.write(lengths_, builder.select(is_valid, builder.apply(Op::Max, {length, needed}), length), {number});
    }
    access.replace_with(branch.results());
  }

  Module& module_;
  const Type* u32_;
  uint32_t row_words_;
  Global* buffer_;
  Global* lane_;
  Global* lanes_;
  Global* rows_;
  Global* lengths_;
  /// The word of a row at which each tape's element starts.
  Global* starts_;
};

}  // namespace

Global* move_tapes_to_scratch(Module& module, uint32_t& row_words) {
  std::vector<Instruction*> allocations;
  row_words = 0;
  for (Instruction* instruction : all_instructions(module)) {
    if (!instruction->is(Op::Allocate) || !is_tape(instruction->result())) continue;
    allocations.push_back(instruction);
    row_words += words_of(instruction->type()->element->element);
  }
  return allocations.empty() ? nullptr : TapeMover(module, row_words, allocations.size()).move(allocations);
}

}  // namespace ombre::gpu
