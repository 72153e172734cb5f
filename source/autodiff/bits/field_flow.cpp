#include "autodiff/bits/field_flow.h"

#include "base/diagnostics.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

/// Any more become one smeared field, so that a loop that shifts comes to an end soon.
constexpr size_t max_bit_fields = 12;

/// Gives what it added, if anything.
std::optional<BitField> add_field(BitFields& fields, BitField field) {
  if (llvm::is_contained(fields, field)) return {};
  if (fields.size() >= max_bit_fields) field = {};
  if (llvm::is_contained(fields, field)) return {};
  return fields.emplace_back(field);
}

const BitFields no_bit_fields;

}  // namespace

BitFields fields_of_word(FloatFormat format) {
  if (format == FloatFormat::BFloat16) return {{FloatFormat::F32, 15, true, true}, {FloatFormat::F32, 31, true, true}};
  BitFields fields = {{format, 31, true, true}};
  if (format == FloatFormat::F16) fields.push_back({format, 15, true, true});
  return fields;
}

size_t position_among(const BitFields& fields, BitField field) {
  auto found = llvm::find(fields, field);
  if (found == fields.end()) found = llvm::find(fields, BitField{});
  ensure(found != fields.end(), "a field was not followed");
  return found - fields.begin();
}

const BitFields& FieldFlow::of(const Value* value) const {
  auto found = fields_.find(value);
  return found == fields_.end() ? no_bit_fields : found->second;
}

const BitFields& FieldFlow::of_result(const Function& function, size_t position) const {
  auto found = result_fields_.find({&function, position});
  return found == result_fields_.end() ? no_bit_fields : found->second;
}

BitField FieldFlow::as_stored(const Global& memory, BitField field) {
  field.is_guess |= memory.space() == Space::RWBytes && field.is_intact;
  return field;
}

bool FieldFlow::is_opaque(const Instruction& call) const { return graph_.is_pinned(*call.attributes.callee); }

void FieldFlow::spread(const Value* value, BitField field) {
  for (reach(value, field); !pending_.empty();) {
    auto [next, its_field] = pending_.back();
    pending_.pop_back();
    for (const Use* use : next->uses()) {
      if (graph_.is_reachable(use->user()->parent()->function())) follow(*use, its_field);
    }
  }
}

void FieldFlow::reach(const Value* value, BitField field) {
  if (!isa<Global>(value) && !value->type()->innermost()->is_integer()) return;
  if (std::optional<BitField> added = add_field(fields_[value], field)) pending_.emplace_back(value, *added);
}

void FieldFlow::follow(const Use& use, BitField field) {
  const Instruction& user = *use.user();
  size_t position = use.index();
  if (user.is(Op::Yield) && !user.parent()->parent()) return follow_out_of(user.parent()->function(), position, field);
  if (user.is(Op::Yield)) return follow_into_control(*user.parent()->parent(), position, field);
  if (user.is(Op::Loop)) return follow_into_control(user, position, field);
  if (user.has(Reads | Writes)) return follow_access(user, position, field);
  if (user.has(Calls)) {
    if (!is_opaque(user)) return reach(user.attributes.callee->parameters()[position], field);
    if (field.is_guess || field.format == FloatFormat::Rounded) return;
    for (const Value* result : user.results()) reach(result, {});
    return;
  }
  if (user.has(Structured) || user.results().size() != 1) return;
  if (only_moves_parts(user, position)) return reach(user.result(), field);
  if (decoded_field(user) && decoding_of(user, field) == Decoding::Keeps) decoded_formats_.insert(field.format);
  if (!user.type()->is_integer()) return;
  for (const FieldMove& move : moves_of(user, position, field, possible_)) reach(user.result(), move.to);
}

void FieldFlow::follow_into_control(const Instruction& control, size_t position, BitField field) {
  if (control.is(Op::Loop) && position == 0) return;
  reach(control.result(position), field);
  if (control.is(Op::Loop)) reach(control.region().argument(position), field);
}

void FieldFlow::follow_out_of(const Function& function, size_t position, BitField field) {
  if (graph_.is_pinned(function)) {
    // A rule that gives any derivative is trusted to give that of the bits in it, as a packed type's rule does.
    auto is_real = [](const Type* type) { return type->innermost()->is_float(); };
    if (function.rules.any() && llvm::any_of(function.result_types, is_real)) return;
    if (function.rules.is_builtin || field.is_guess || field.format == FloatFormat::Rounded) return;
    field = {};
  } else {
    add_field(result_fields_[{&function, position}], field);
  }
  for (const Instruction* call : graph_.calls_to(function)) reach(call->result(position), field);
}

void FieldFlow::follow_access(const Instruction& access, size_t position, BitField field) {
  if (!access.has(Indexes) || position >= access.path_start()) return;
  if (position == 0) {
    if (access.has(Reads)) reach(access.result(), field);
    return;
  }
  const auto& memory = *cast<Global>(access.operand(0));
  reach(&memory, as_stored(memory, field));
}

}  // namespace ombre::autodiff
