#include "autodiff/bits/rider_memory.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// Whether no one array of floats could be the shadow.
bool is_mixed(const std::set<FloatFormat>& formats) {
  return formats.size() > 1 || formats.contains(FloatFormat::BFloat16);
}

ScalarKind kind_in_buffer(const std::set<FloatFormat>& formats) {
  if (is_mixed(formats) || formats.contains(FloatFormat::F32)) return ScalarKind::F32;
  return formats.contains(FloatFormat::F16) ? ScalarKind::F16 : ScalarKind::F64;
}

/// Among floats of `kind`, the one that is `field` of the word at `word`.
Value* index_of_float(Builder& builder, Value* word, ScalarKind kind, BitField field) {
  auto number = [&](int value) { return builder.module().integer(word->type(), value); };
  if (kind == ScalarKind::F64) return builder.apply(Op::Shr, {word, number(1)});
  if (kind == ScalarKind::F16) return builder.add(builder.mul(word, number(2)), number(field.sign / 16));
  return word;
}

/// A double's sign and exponent are in its second word, and the first has no rider.
Value* is_second_word(Builder& builder, Value* word) {
  Value* one = builder.module().integer(word->type(), 1);
  return builder.apply(Op::Eq, {builder.apply(Op::And, {word, one}), one});
}

void store_rider(Builder& builder, Op op, Global* memory, Value* rider, const Values& path) {
  if (op == Op::Write) return builder.write(memory, rider, path);
  builder.value(op, rider->type(), concat({memory, rider}, path));
}

}  // namespace

const Type* rider_type(Types& types, const Type* bits, BitField field) {
  if (bits->is_array()) return types.array(rider_type(types, bits->element, field), bits->length);
  if (bits->is_unsized()) return types.unsized(rider_type(types, bits->element, field));
  if (!bits->is_struct()) {
    return types.vector(field.format == FloatFormat::F64 ? ScalarKind::F64 : ScalarKind::F32, bits->width());
  }
  std::vector<Field> fields;
  for (const Field& each : bits->fields) fields.push_back({each.name, rider_type(types, each.type, field)});
  return types.structure(bits->name + "_riders", std::move(fields));
}

Value* lost_rider(Builder& builder, Value* rider, Loss reason, std::string subject) {
  Attributes why{.literals = {static_cast<int64_t>(reason)}, .text = std::move(subject)};
  return builder.create(Op::Lose, {rider}, {rider->type()}, why).result();
}

Global* RiderMemory::add_stand_in(const Global& memory, const Type* contents) {
  Space space = is_writable(memory.space()) ? Space::RWBuffer : Space::Buffer;
  Global* stand_in =
      module_.add_global(memory.name, is_supplied_by_host(memory.space()) ? space : memory.space(), contents);
  stand_in->location = memory.location;
  return stand_ins.emplace_back(stand_in);
}

Global* RiderMemory::adopt_shadow(Global& bytes, const std::set<FloatFormat>& formats) {
  Global* stand_in = add_stand_in(bytes, module_.types.unsized(module_.types.scalar(kind_in_buffer(formats))));
  stand_in->shadow = std::exchange(bytes.shadow, nullptr);
  if (stand_in->shadow) module_.change_contents(*stand_in->shadow, stand_in->contents());
  floats_[&bytes] = {stand_in, formats};
  return stand_in;
}

Global* RiderMemory::stand_in_for(const Global& memory, BitField field) {
  Global*& stand_in = of_fields_[{&memory, field}];
  if (!stand_in) stand_in = add_stand_in(memory, rider_type(module_.types, memory.contents(), field));
  return stand_in;
}

const RiderMemory::Floats* RiderMemory::floats_for(const Instruction& access, BitField field) const {
  auto found = floats_.find(cast<Global>(access.operand(0)));
  auto has_field = [&](FloatFormat format) { return llvm::is_contained(fields_of_word(format), field); };
  return found != floats_.end() && llvm::any_of(found->second.formats, has_field) ? &found->second : nullptr;
}

Value* RiderMemory::read(Builder& builder, const Instruction& access, BitField field) {
  const auto& memory = *cast<Global>(access.operand(0));
  const Floats* floats = floats_for(access, field);
  if (!floats) return builder.read(stand_in_for(memory, field), access.path());
  ScalarKind kind = kind_in_buffer(floats->formats);
  Value* word = access.path().front();
  Value* rider = builder.read(floats->stand_in, {index_of_float(builder, word, kind, field)});
  rider = builder.convert(rider, rider_type(module_.types, word->type(), field)->scalar);
  if (is_mixed(floats->formats)) return lost_rider(builder, rider, Loss::MixedFormats, memory.name);
  if (kind != ScalarKind::F64) return rider;
  return builder.select(is_second_word(builder, word), rider, module_.zero(rider->type()));
}

void RiderMemory::write(Builder& builder, const Instruction& access, BitField field, Value* rider) {
  const auto& memory = *cast<Global>(access.operand(0));
  // A part of a word is stored by an `and` that clears it and an `or` that fills it.
  Op op = access.is(Op::Write) || access.is(Op::AtomicAnd) ? Op::Write : Op::AtomicAdd;
  if (floats_for(access, field)) return write_float(builder, access, op, field, rider);
  Global* stand_in = stand_in_for(memory, field);
  store_rider(builder, op, stand_in, rider ? rider : module_.zero(type_at(stand_in->contents(), access.path())),
              access.path());
  // The host takes what is there for a float, and may give it a cotangent.
  if (rider && floats_.contains(&memory) && !field.is_guess && field.format != FloatFormat::Rounded) {
    write_float(builder, access, Op::AtomicAdd, {.sign = 31}, lost_rider(builder, rider, Loss::Bits));
  }
}

void RiderMemory::write_float(Builder& builder, const Instruction& access, Op op, BitField field, Value* rider) {
  const auto& memory = *cast<Global>(access.operand(0));
  const Floats& floats = floats_.at(&memory);
  ScalarKind kind = kind_in_buffer(floats.formats);
  Value* word = access.path().front();
  Value* stored = rider ? builder.convert(rider, kind) : module_.zero(module_.types.scalar(kind));
  if (is_mixed(floats.formats)) stored = lost_rider(builder, stored, Loss::MixedFormats, memory.name);
  Value* index = index_of_float(builder, word, kind, field);
  if (kind != ScalarKind::F64) return store_rider(builder, op, floats.stand_in, stored, {index});
  Instruction& branch = builder.branch(is_second_word(builder, word));
  Builder inside(branch.region(0), builder.location);
  store_rider(inside, op, floats.stand_in, stored, {index});
  inside.yield();
  Builder(branch.region(1), builder.location).yield();
}

}  // namespace ombre::autodiff
