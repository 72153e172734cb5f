// The part of `Invocation` that reads, writes and updates memory, and reports faults.
#include <fmt/core.h>

#include <utility>

#include "analysis/updates.h"
#include "base/diagnostics.h"
#include "runtime/faults.h"
#include "runtime/interpreter/invocation.h"

namespace ombre::runtime::interpreter {
namespace {

using ir::Op;

/// The op that an atomic applies to the old value and its operand.
Op combining_op(Op atomic) {
  switch (atomic) {
    case Op::AtomicAdd: return Op::Add;
    case Op::AtomicMin: return Op::Min;
    case Op::AtomicMax: return Op::Max;
    case Op::AtomicAnd: return Op::And;
    case Op::AtomicOr: return Op::Or;
    case Op::AtomicXor: return Op::Xor;
    default: throw InternalError(fmt::format("the interpreter lacks '{}'", info(atomic).name));
  }
}

Datum with_same_bits(const Datum& scalar, ScalarKind from, ScalarKind to) {
  return {.lanes = {ir::evaluate(Op::Bitcast, to, {scalar.scalar(from)}).integer}};
}

}  // namespace

Path Invocation::path(const Step& step, size_t first, size_t last, const Datum& pointer) {
  path_.clear();
  for (size_t index = 0; index < pointer.part_count(); ++index) path_.push_back(pointer.part(index).lanes[0]);
  for (size_t index = first; index < last; ++index) path_.push_back(get(step.operands[index]).lanes[0]);
  return path_;
}

Datum Invocation::access(const Step& step) {
  const ir::Instruction& source = *step.source;
  const Datum& memory = get(step.operands[0]);
  if (source.is(Op::Length) && !source.operand(0)->type()->is_memory()) {
    return {.lanes = {static_cast<int64_t>(memory.length())}};
  }
  const Root& root = root_of(memory);
  if (root.home == Root::Home::Nowhere && source.is(Op::Length)) return {};
  size_t count = step.operands.size();
  HostMemory* host = root.home == Root::Home::Host ? &dispatch_.arguments[root.index] : nullptr;
  if (source.is(Op::Copy)) {
    size_t split = 2 + source.attributes.literals.front();
    Datum value = read(step, root_of(get(step.operands[1])), path(step, split, count));
    write(step, root, path(step, 2, split), std::move(value));
    return {};
  }
  Path place = path(step, source.path_start(), count, memory);
  switch (source.op()) {
    case Op::Length: return {.lanes = {static_cast<int64_t>(host ? host->length() : storage(root).length())}};
    case Op::Load:
    case Op::Read: return read(step, root, place);
    case Op::Store:
    case Op::Write: write(step, root, place, take(step.operands[1])); return {};
    case Op::Accumulate:
      if (host) {
        report(step, root.name, host->accumulate(place, get(step.operands[1])));
      } else {
        Datum sum;
        report(step, root.name, fetch(root, place, sum));
        add_to(step, sum, get(step.operands[1]), source.operand(1)->type());
        put(root, place, std::move(sum));
      }
      return {};
    default: return atomic(step, root, place);
  }
}

/// Only one invocation runs at a time, so a read and a write will do.
Datum Invocation::atomic(const Step& step, const Root& root, Path path) {
  if (root.space == ir::Space::RWBytes && step.operands[1].kind == ScalarKind::U64) {
    return atomic_on_word_pair(step, root, path.front());
  }
  bool takes_sum = root.sets_sums_aside && step.source->is(Op::AtomicExchange);
  if (takes_sum) dispatch_.arguments[root.index].give_back(path);
  Datum old;
  std::optional<BadIndex> fault = fetch(root, path, old);
  report(step, root.name, fault);
  if (fault) return old;
  if (is_watched(root) && is_update(*step.source)) {
    dispatch_.races->update(root, path, step.source->op(), now(step));
  } else if (is_watched(root)) {
    dispatch_.races->atomic(root, path, now(step));
  }
  bool is_float_in_word = root.space == ir::Space::RWBytes && step.operands[1].kind == ScalarKind::F32;
  if (is_float_in_word) old = with_same_bits(old, ScalarKind::U32, ScalarKind::F32);
  Datum fresh = combine(step, old);
  put(root, path, is_float_in_word ? with_same_bits(fresh, ScalarKind::F32, ScalarKind::U32) : std::move(fresh));
  if (root.sets_sums_aside && !takes_sum) dispatch_.arguments[root.index].set_aside_if_busy(path);
  return old;
}

Datum Invocation::atomic_on_word_pair(const Step& step, const Root& root, uint32_t index) {
  Datum low, high;
  std::optional<BadIndex> fault = fetch(root, {2 * index + 1}, high);
  report(step, root.name, fault);
  if (fault) return {};
  fetch(root, {2 * index}, low);
  Datum old{.lanes = {high.lanes[0] << 32 | low.lanes[0]}};
  uint64_t bits = combine(step, old).lanes[0];
  for (uint32_t half : {0, 1}) {
    if (is_watched(root)) dispatch_.races->atomic(root, {2 * index + half}, now(step));
    put(root, {2 * index + half}, {.lanes = {static_cast<uint32_t>(bits >> 32 * half)}});
  }
  return old;
}

/// What an atomic leaves in place of `old`.
Datum Invocation::combine(const Step& step, const Datum& old) const {
  Op op = step.source->op();
  const Datum& value = get(step.operands[1]);
  if (op == Op::AtomicExchange) return value;
  if (op == Op::AtomicCompareExchange) return old.lanes[0] == value.lanes[0] ? get(step.operands[2]) : old;
  Datum result = old;
  for (uint32_t lane = 0; lane < step.source->type()->width(); ++lane) {
    fold(step, combining_op(op), step.operands[1].kind, result, lane, value, lane);
  }
  return result;
}

Datum& Invocation::storage(const Root& root) {
  return root.home == Root::Home::Group ? dispatch_.group_storage[root.index] : slots_[root.index];
}

std::optional<BadIndex> Invocation::fetch(const Root& root, Path path, Datum& value) {
  switch (root.home) {
    case Root::Home::Nowhere: return BadIndex{0, 0};
    case Root::Home::Host: return dispatch_.arguments[root.index].read(path, value);
    default: return read_part(storage(root), root.contents, path, value);
  }
}

std::optional<BadIndex> Invocation::put(const Root& root, Path path, Datum value) {
  switch (root.home) {
    case Root::Home::Nowhere: return BadIndex{0, 0};
    case Root::Home::Host: return dispatch_.arguments[root.index].write(path, value);
    default: return write_part(storage(root), root.contents, path, std::move(value));
  }
}

Datum Invocation::read(const Step& step, const Root& root, Path path) {
  if (root.sets_sums_aside) dispatch_.arguments[root.index].give_back(path);
  Datum value;
  std::optional<BadIndex> fault = fetch(root, path, value);
  report(step, root.name, fault);
  if (!fault && is_watched(root)) dispatch_.races->read(root, path, now(step));
  return value;
}

void Invocation::write(const Step& step, const Root& root, Path path, Datum value) {
  if (Datum before; is_watched(root) && !fetch(root, path, before)) {
    dispatch_.races->write(root, path, before, value, now(step));
  }
  report(step, root.name, put(root, path, std::move(value)));
}

void Invocation::report(const Step& step, const std::string& name, std::optional<BadIndex> fault) const {
  if (!fault || dispatch_.bounds == Bounds::Zero) return;
  throw_fault(in_user_code(step).location.to_string() + ": ", ir::Fault::of_index(name), fault->index, fault->length);
}

Datum Invocation::check(const Step& step) const {
  size_t condition = step.source->results().size();
  auto number = [&](size_t position) { return static_cast<uint32_t>(get(step.operands[position]).lanes[0]); };
  if (!number(condition) && dispatch_.bounds == Bounds::Error) {
    throw_fault(in_user_code(step).location.to_string() + ": ", ir::Check(*step.source).fault(), number(condition + 1),
                number(condition + 2));
  }
  return get(step.operands[0]);
}

}  // namespace ombre::runtime::interpreter
