#include "autodiff/bits/riders.h"

#include <bit>

#include "autodiff/adjoints.h"
#include "ir/loop.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// A scalar that depends on all of `value`. Only a rider that is lost is made so, and its numbers mean nothing.
Value* digest(Builder& builder, Value* value) {
  const Type* type = value->type();
  if (type->is_primitive()) return builder.convert(builder.sum(value), ScalarKind::F32);
  auto add_one = [&](Builder& inside, Value* index, const Values& sum) {
    return Values{inside.add(sum[0], digest(inside, inside.extract(value, {index})))};
  };
  return builder.repeat(builder.module().i32(type->length), {builder.module().zero(builder.types().f32())}, add_one)[0];
}

Value* spread_over(Builder& builder, const Type* type, Value* scalar) {
  if (type->is_scalar()) return builder.convert(scalar, type->scalar);
  return builder.splat(type, spread_over(builder, type->element, scalar));
}

/// Null is zero.
Value* sum_of_riders(Builder& builder, Value* first, Value* second) {
  if (!first || !second) return first ? first : second;
  if (first->type()->is_primitive()) return builder.add(first, builder.convert(second, first->type()->scalar));
  return spread_over(builder, first->type(), builder.add(digest(builder, first), digest(builder, second)));
}

/// As a float. The steps between subnormals are those of the least exponent.
Value* exponent_of(Builder& builder, Value* bits, BitField field) {
  auto constant = [&](uint64_t number) { return builder.module().integer(bits->type(), static_cast<int64_t>(number)); };
  Value* masked = builder.apply(Op::And, {bits, constant(field.exponent_bits())});
  Value* exponent = builder.apply(Op::Shr, {masked, constant(std::countr_zero(field.exponent_bits()))});
  return builder.convert(builder.apply(Op::Max, {exponent, constant(1)}), ScalarKind::F32);
}

class RiderWriter {
 public:
  RiderWriter(Function& function, const FieldFlow& flow, PossibleBits& possible, RiderMemory& memory)
      : function_(function), module_(function.module()), flow_(flow), possible_(possible), memory_(memory) {}

  void run() {
    add_arguments(function_.body());
    visit(function_.body());
    Instruction& yield = function_.body().terminator();
    for (size_t position = 0, count = yield.operand_count(); position < count; ++position) {
      pass(yield, yield.operand(position), flow_.of_result(function_, position));
    }
    function_.result_types = types_of(yield.operands());
  }

 private:
  const Type* type_of_rider(const Value* bits, BitField field) const {
    return rider_type(module_.types, bits->type(), field);
  }

  Value* rider_of(const Value* bits, BitField field) const {
    auto found = riders_.find({bits, field});
    return found == riders_.end() ? nullptr : found->second;
  }

  Value* as_rider(Builder& builder, Value* real, const Value* bits, BitField field) const {
    const Type* type = type_of_rider(bits, field);
    if (real->type() == type) return real;
    bool has_same_shape =
        type->is_primitive() && real->type()->is_primitive() && real->type()->width() == type->width();
    return has_same_shape ? builder.convert(real, type->scalar) : spread_over(builder, type, digest(builder, real));
  }

  /// Adds `real` to the rider of `bits` that stands for `field`.
  void give(Builder& builder, const Value* bits, BitField field, Value* real) {
    const BitFields& fields = flow_.of(bits);
    field = fields[position_among(fields, field)];
    Value*& rider = riders_[{bits, field}];
    rider = sum_of_riders(builder, rider, as_rider(builder, real, bits, field));
  }

  /// The riders of `bits`, as those of a value that has `fields`. Null is zero.
  Values riders_as(Builder& builder, const Value* bits, const BitFields& fields, const Global* memory = nullptr) const {
    Values riders(fields.size());
    if (fields.empty()) return riders;
    for (BitField field : flow_.of(bits)) {
      Value* rider = rider_of(bits, field);
      if (!rider) continue;
      size_t position = position_among(fields, memory ? FieldFlow::as_stored(*memory, field) : field);
      riders[position] = sum_of_riders(builder, riders[position], as_rider(builder, rider, bits, fields[position]));
    }
    return riders;
  }

  Values riders_or_zeros(Builder& builder, const Value* bits, const BitFields& fields) const {
    Values riders = riders_as(builder, bits, fields);
    for (auto [rider, field] : llvm::zip(riders, fields))
      rider = rider ? rider : module_.zero(type_of_rider(bits, field));
    return riders;
  }

  /// Appends operands to `user` for a receiver of `bits` that has `fields`.
  void pass(Instruction& user, const Value* bits, const BitFields& fields) const {
    Builder builder = Builder::before(user);
    for (Value* rider : riders_or_zeros(builder, bits, fields)) user.add_operand(rider);
  }

  void add_arguments(Region& region) {
    for (const Value* argument : Values(region.arguments())) {
      for (BitField field : flow_.of(argument))
        riders_[{argument, field}] = region.add_argument(type_of_rider(argument, field));
    }
  }

  void add_results(Instruction& instruction) {
    for (const Value* result : instruction.results().vec()) {
      for (BitField field : flow_.of(result))
        riders_[{result, field}] = instruction.add_result(type_of_rider(result, field));
    }
  }

  void visit(Region& region) {
    for (Instruction* instruction : region.instructions()) {
      if (instruction->has(Structured)) {
        visit_control(*instruction);
      } else if (instruction->has(Calls)) {
        flow_.is_opaque(*instruction) ? visit_opaque_call(*instruction) : visit_call(*instruction);
      } else if (instruction->has(Reads | Writes)) {
        if (instruction->has(Indexes)) visit_access(*instruction);
      } else if (instruction->results().size() == 1) {
        visit_operation(*instruction);
      }
    }
  }

  void visit_control(Instruction& control) {
    Values results = control.results();
    if (control.is(Op::Loop)) {
      for (const Value* result : results) pass(control, control.operand(result->index()), flow_.of(result));
      add_arguments(control.region());
    }
    for (Region* region : control.regions()) {
      visit(*region);
      Instruction& yield = region->terminator();
      for (const Value* result : results) pass(yield, yield.operand(result->index()), flow_.of(result));
    }
    add_results(control);
  }

  void visit_call(Instruction& call) {
    const Values& parameters = call.attributes.callee->parameters();
    for (size_t position = 0, count = call.operand_count(); position < count; ++position) {
      pass(call, call.operand(position), flow_.of(parameters[position]));
    }
    add_results(call);
  }

  /// Makes these uses of `result` take their derivative from `rider`.
  static void attach(Builder& after, Value* result, const std::vector<Use*>& uses, Value* rider) {
    Value* attached = after.value(Op::Attach, result->type(), {result, rider});
    for (Use* use : uses) use->set(attached);
  }

  /// A rule has no place for a rider, so bits that pass through its function lose their derivative.
  void visit_opaque_call(Instruction& call) {
    Builder builder = Builder::before(call);
    Value* of_bits = nullptr;
    for (const Value* operand : call.operands()) {
      for (BitField field : flow_.of(operand)) {
        Value* rider = field.is_guess || field.format == FloatFormat::Rounded ? nullptr : rider_of(operand, field);
        if (rider) of_bits = sum_of_riders(builder, of_bits, digest(builder, rider));
      }
    }
    for (Value* result : call.results()) {
      Builder after = Builder::before(*call.next());
      after.location = call.location;
      if (!flow_.of(result).empty()) give(after, result, {}, digest_of_arguments(builder, call, of_bits));
      if (of_bits && result->type()->innermost()->is_float()) lose_in(after, result, of_bits);
    }
  }

  Value* digest_of_arguments(Builder& builder, const Instruction& call, Value* of_bits) const {
    Value* all = of_bits ? of_bits : module_.zero(module_.types.f32());
    for (Value* operand : call.operands()) {
      if (operand->type()->innermost()->is_float()) all = builder.add(all, digest(builder, operand));
    }
    return all;
  }

  /// `result` keeps its own derivative where that of `scalar` turns out to be zero.
  static void lose_in(Builder& after, Value* result, Value* scalar) {
    std::vector<Use*> uses = result->uses();
    Value* lost = spread_over(after, result->type(), lost_rider(after, scalar, Loss::Bits));
    Value* source = add_values(after, result, lost);
    attach(after, result, uses, source);
  }

  void visit_access(Instruction& access) {
    const auto& memory = *cast<Global>(access.operand(0));
    const BitFields& fields = flow_.of(&memory);
    const Type* moved = (access.has(Writes) ? access.operand(1) : access.result())->type()->innermost();
    Builder builder = Builder::before(access);
    if (moved->is_float() && memory.space() == Space::RWBytes) return visit_float_atomic(builder, access, fields);
    if (!moved->is_integer()) return;
    if (access.has(Reads) && access.has_uses()) {
      for (BitField field : fields) {
        Value* rider = memory_.read(builder, access, field);
        give(builder, access.result(), field, access.has(Writes) ? lost_in_atomic(builder, rider, memory) : rider);
      }
    }
    if (!access.has(Writes)) return;
    Values riders = riders_as(builder, access.operand(access.path_start() - 1), fields, &memory);
    for (auto [field, rider] : llvm::zip(fields, riders)) {
      if (access.is(Op::Write) || (access.is(Op::AtomicOr) && rider)) {
        memory_.write(builder, access, field, rider);
      } else if (access.is(Op::AtomicAnd) && !(possible_.of(access.operand(1)) & field.leading_bits())) {
        memory_.write(builder, access, field, nullptr);
      } else if (rider && field.format != FloatFormat::Rounded) {
        memory_.write(builder, access, field, lost_in_atomic(builder, rider, memory));
      }
    }
  }

  static Value* lost_in_atomic(Builder& builder, Value* rider, const Global& memory) {
    return lost_rider(builder, rider, Loss::Atomic, memory.name);
  }

  void visit_float_atomic(Builder& builder, Instruction& add, const BitFields& fields) {
    BitField field = fields_of_word(FloatFormat::F32).front();
    if (!llvm::is_contained(fields, field)) return;
    memory_.write(builder, add, field, add.operand(1));
    if (!add.has_uses()) return;
    Value* old = lost_in_atomic(builder, memory_.read(builder, add, field), *cast<Global>(add.operand(0)));
    Builder after = Builder::before(*add.next());
    attach(after, add.result(), add.result()->uses(), old);
  }

  void visit_operation(Instruction& operation) {
    Builder after = Builder::before(*operation.next());
    after.location = operation.location;
    Value* result = operation.result();
    if (decoded_field(operation)) return decode(after, operation);
    if (flow_.of(result).empty()) return;
    if (std::optional<BitField> field = encoded_field(operation)) {
      Value* real = operation.operands().back();
      // The conversion rounds anyway, so a `round` before it stops nothing more.
      bool is_rounded_twice = operation.is(Op::Convert) && real->definition() && real->definition()->has(Stepwise);
      return give(after, result, *field, is_rounded_twice ? real->definition()->operand(0) : real);
    }
    if (only_moves_parts(operation, 0)) return move_parts(after, operation);
    for (size_t position = 0; position < operation.operand_count(); ++position) {
      for (BitField field : flow_.of(operation.operand(position))) {
        Value* rider = rider_of(operation.operand(position), field);
        if (!rider) continue;
        for (const FieldMove& move : moves_of(operation, position, field, possible_)) {
          give(after, result, move.to, moved_rider(after, operation, position, move, rider));
        }
      }
    }
  }

  void move_parts(Builder& after, const Instruction& operation) {
    const BitFields& fields = flow_.of(operation.result());
    std::vector<Values> operands(fields.size(), operation.operands());
    for (size_t position = 0; position < operation.operand_count(); ++position) {
      const Value* bits = operation.operand(position);
      if (!only_moves_parts(operation, position) || bits->type()->is_bool()) continue;
      Values riders = riders_or_zeros(after, bits, fields);
      for (size_t index = 0; index < fields.size(); ++index) operands[index][position] = riders[index];
    }
    for (auto [field, own] : llvm::zip(fields, operands)) {
      const Type* type = type_of_rider(operation.result(), field);
      riders_[{operation.result(), field}] = after.create(operation.op(), own, {type}, operation.attributes).result();
    }
  }

  Value* moved_rider(Builder& after, const Instruction& operation, size_t position, const FieldMove& move,
                     Value* rider) {
    Value* zero = module_.zero(rider->type());
    auto has_bits = [&](Value* value, uint64_t mask, uint64_t wanted) {
      auto constant = [&](uint64_t bits) { return module_.integer(value->type(), static_cast<int64_t>(bits)); };
      return after.apply(Op::Eq, {after.apply(Op::And, {value, constant(mask)}), constant(wanted)});
    };
    if (move.shift) {
      rider = after.select(has_bits(operation.operand(1), bit_width(operation.type()) - 1, *move.shift), rider, zero);
    }
    if (move.is_masked) {
      uint64_t magnitude = move.to.magnitude_bits();
      Value* is_kept = has_bits(operation.operand(1 - position), magnitude, operation.is(Op::And) ? magnitude : 0);
      rider = after.select(is_kept, rider, zero);
    }
    if (move.may_rescale) {
      Value* before = exponent_of(after, operation.operand(position), move.to);
      Value* scale = after.apply(Op::Exp2, {after.sub(exponent_of(after, operation.result(), move.to), before)});
      rider = after.apply(Op::StrongMul, {rider, after.convert(scale, rider->type()->scalar)});
    }
    if (!move.may_flip_sign) return rider;
    Value* changes = after.apply(Op::Xor, {operation.result(), operation.operand(position)});
    return after.select(has_bits(changes, move.to.sign_bit(), 0), rider, after.neg(rider));
  }

  void decode(Builder& after, const Instruction& operation) {
    const Value* bits = operation.operands().back();
    Value* sum = nullptr;
    for (BitField field : flow_.of(bits)) {
      Value* rider = rider_of(bits, field);
      Decoding decoding = decoding_of(operation, field);
      if (!rider || decoding == Decoding::Ignores) continue;
      rider = after.convert(decoding == Decoding::Loses ? lost_rider(after, rider, Loss::Bits) : rider,
                            operation.type()->scalar);
      sum = sum_of_riders(after, sum, rider);
    }
    if (sum) attach(after, operation.result(), operation.result()->uses(), sum);
  }

  Function& function_;
  Module& module_;
  const FieldFlow& flow_;
  PossibleBits& possible_;
  RiderMemory& memory_;
  std::map<std::pair<const Value*, BitField>, Value*> riders_;
};

}  // namespace

void add_riders(Function& function, const FieldFlow& flow, PossibleBits& possible, RiderMemory& memory) {
  RiderWriter(function, flow, possible, memory).run();
}

}  // namespace ombre::autodiff
