#include "runtime/interpreter/invocation.h"

#include <fmt/core.h>

#include <bit>
#include <cstdio>

#include "base/diagnostics.h"
#include "runtime/interpreter/waves.h"
#include "runtime/print.h"

namespace ombre::runtime::interpreter {
namespace {

using ir::Op;

/// What counts against the limit on tapes. A packed entry takes less, but counts the same: the interpreter is slow, and
/// would need minutes to fill the limit with those. Takes every part to be as large as the last.
uint64_t estimated_bytes(const Datum& datum) {
  uint64_t inner = datum.part_count() ? estimated_bytes(datum.parts->items.back()) : 0;
  return datum.length() * (sizeof(Datum) + inner);
}

}  // namespace

void Invocation::start(Index3 group_thread_id) {
  group_thread_id_ = group_thread_id;
  auto [x, y, z] = group_thread_id;
  thread_ = (z * dispatch_.group_size[1] + y) * dispatch_.group_size[0] + x;
  position_ = 0;
  llvm::copy(code_.private_storage, slots_.begin());
}

void Invocation::resume() {
  waiting_at_ = nullptr;
  for (;;) {
    const Step& step = code_.steps[position_++];
    switch (step.action) {
      case Action::Elementwise: elementwise(step); break;
      case Action::Compute:
        if (Datum result = compute(step); !step.results.empty()) slots_[step.results.front()] = std::move(result);
        [[fallthrough]];
      case Action::Release:
        for (Slot each : step.releases) slots_[each].parts.reset();
        break;
      case Action::Move: move(step); break;
      case Action::Jump: position_ = step.target; break;
      case Action::JumpUnless:
        if (!get(step.operands[0]).lanes[0]) position_ = step.target;
        break;
      case Action::Switch: position_ += chosen_region(step); break;
      case Action::NextTrip:
        if (!next_trip(step)) position_ = step.target;
        break;
      case Action::Call: call(step); break;
      case Action::Return:
        if (calls_.empty()) return;
        position_ = calls_.back() + 1;
        calls_.pop_back();
        if (trace_) frame_ = trace_->frame(frame_).caller;
        break;
      case Action::Barrier:
      case Action::WaveOp: waiting_at_ = &step; return;
    }
  }
}

void Invocation::call(const Step& step) {
  calls_.push_back(position_ - 1);
  position_ = step.target;
  if (!trace_) return;
  if (trace_->on_call) trace_->on_call(*this, site(step));
  frame_ = trace_->enter(frame_, *step.source);
}

std::vector<Datum> Invocation::call_aside(const ir::Function& function, const std::vector<Datum>& arguments) const {
  const Frame& frame = code_.frames.at(&function);
  Invocation copy = *this;
  copy.trace_ = nullptr;
  copy.calls_.clear();
  copy.position_ = frame.start;
  for (auto [parameter, argument] : llvm::zip(frame.parameters, arguments)) {
    if (parameter != no_slot) copy.slots_[parameter] = argument;
  }
  for (copy.resume(); copy.waiting_at_; copy.resume()) {
    if (copy.waiting_at_->action == Action::WaveOp) run_wave_op({&copy});
  }
  std::vector<Datum> results;
  for (Slot result : frame.results) results.push_back(std::move(copy.slots_[result]));
  return results;
}

std::vector<Datum> Invocation::arguments_of(const ir::Function& function) const {
  std::vector<Datum> arguments;
  for (Slot parameter : code_.frames.at(&function).parameters) arguments.push_back(slots_[parameter]);
  return arguments;
}

Site Invocation::site(const Step& step) const { return {step.source, frame_, dispatch_.group_index, thread_}; }

Progress Invocation::progress() const {
  Progress backwards;
  auto add = [&](uint32_t position) {
    backwards.push_back(position);
    for (std::optional<uint32_t> loop = code_.steps[position].loop; loop; loop = code_.steps[*loop].loop) {
      backwards.push_back(slots_[code_.steps[*loop].results.front()].lanes[0]);
      backwards.push_back(*loop);
    }
  };
  add(position_ - 1);
  llvm::for_each(llvm::reverse(calls_), add);
  return {backwards.rbegin(), backwards.rend()};
}

const ir::Instruction& Invocation::in_user_code(const Step& step) const {
  const ir::Instruction* source = step.source;
  for (auto call = calls_.rbegin(); call != calls_.rend() && !source->location.is_in_user_code(); ++call) {
    source = code_.steps[*call].source;
  }
  return *source;
}

Datum Invocation::take(const Operand& operand) {
  if (operand.mode == Operand::Mode::Move) return std::move(slots_[operand.index]);
  return get(operand);
}

void Invocation::move(const Step& step) {
  for (const Operand& operand : step.operands) moving_.push_back(take(operand));
  for (size_t index = 0; index < moving_.size(); ++index) {
    if (step.results[index] != no_slot) slots_[step.results[index]] = std::move(moving_[index]);
  }
  moving_.clear();
}

bool Invocation::next_trip(const Step& step) {
  int64_t count = get(step.operands[0]).lanes[0];
  int64_t& trips = slots_[step.results[0]].lanes[0];
  if (trips >= count || !get(step.operands[1]).lanes[0]) return false;
  slots_[step.results[1]].lanes[0] = step.source->attributes.is_reversed ? count - 1 - trips : trips;
  ++trips;
  dispatch_.tick();
  return true;
}

uint32_t Invocation::chosen_region(const Step& step) const {
  const Operand& selector = step.operands[0];
  const std::vector<int64_t>& pairs = step.source->attributes.literals;
  for (size_t index = 0; index < pairs.size(); index += 2) {
    if (ir::make_integer(selector.kind, pairs[index]).integer == get(selector).lanes[0]) return pairs[index + 1];
  }
  return step.source->regions().size() - 1;
}

void Invocation::elementwise(const Step& step) {
  const ir::Type* type = step.source->type();
  Datum& result = slots_[step.results.front()];
  size_t count = step.operands.size();
  ir::Scalar inputs[3];
  for (uint32_t lane = 0, width = type->width(); lane < width; ++lane) {
    for (size_t index = 0; index < count; ++index) {
      const Operand& operand = step.operands[index];
      inputs[index] = get(operand).scalar(operand.kind, lane);
    }
    result.lanes[lane] = evaluate(step.source->op(), type->scalar, {inputs, count}, code_.precision).integer;
    if (!trace_) continue;
    Node node = {site(step), step.source->op(), static_cast<uint8_t>(count)};
    node.result = result.scalar(type->scalar, lane);
    std::copy_n(inputs, count, node.values);
    for (size_t index = 0; index < count; ++index) node.operands[index] = get(step.operands[index]).nodes[lane];
    result.nodes[lane] = trace_->record(node);
  }
}

void Invocation::fold(const Step& step, Op op, ScalarKind kind, Datum& left, uint32_t lane, const Datum& right,
                      uint32_t right_lane) const {
  ir::Scalar a = left.scalar(kind, lane), b = right.scalar(kind, right_lane);
  ir::Scalar result = evaluate(op, kind, {a, b}, code_.precision);
  left.lanes[lane] = result.integer;
  if (!trace_) return;
  left.nodes[lane] = trace_->record({site(step), op, 2, {left.nodes[lane], right.nodes[right_lane]}, {a, b}, result});
}

void Invocation::add_to(const Step& step, Datum& sum, const Datum& term, const ir::Type* type) const {
  for (uint32_t lane = 0; type->is_float() && lane < type->width(); ++lane)
    fold(step, Op::Add, type->scalar, sum, lane, term, lane);
  for (size_t index = 0; index < term.part_count(); ++index) {
    add_to(step, sum.own_parts(term.part_count())[index], term.part(index), type->part(index));
  }
}

void Invocation::mark(const Step& step, Datum& value, const ir::Type* type) const {
  for (uint32_t lane = 0; type->is_float() && lane < type->width(); ++lane) {
    ir::Scalar scalar = value.scalar(type->scalar, lane);
    value.nodes[lane] = trace_->record({site(step), step.source->op(), 1, {value.nodes[lane]}, {scalar}, scalar});
  }
  for (size_t index = 0; index < value.part_count(); ++index) mark(step, value.own_parts(0)[index], type->part(index));
}

Datum Invocation::compute(const Step& step) {
  const ir::Instruction& source = *step.source;
  const std::vector<Operand>& operands = step.operands;
  Datum result;
  switch (info(source.op()).rule) {
    case ir::TypeRule::Construct:
    case ir::TypeRule::Splat: return construct(step);
    case ir::TypeRule::Sum:
      result.copy_lane(0, get(operands[0]), 0);
      for (uint32_t lane = 1; lane < source.operand(0)->type()->length; ++lane) {
        fold(step, Op::Add, operands[0].kind, result, 0, get(operands[0]), lane);
      }
      return result;
    case ir::TypeRule::Swizzle:
      for (uint32_t lane = 0; lane < source.attributes.literals.size(); ++lane) {
        result.copy_lane(lane, get(operands[0]), source.attributes.literals[lane]);
      }
      return result;
    case ir::TypeRule::Extract:
      report(step, source.operand(0)->name,
             read_part(get(operands[0]), source.operand(0)->type(), path(step, 1, operands.size()), result));
      return result;
    case ir::TypeRule::Insert:
      result = take(operands[0]);
      report(step, source.operand(0)->name,
             write_part(result, source.type(), path(step, 2, operands.size()), take(operands[1])));
      if (source.type()->is_unsized()) check_tapes(step, result);
      return result;
    case ir::TypeRule::Any: return result;
    case ir::TypeRule::Identity:
      result = take(operands[0]);
      if (trace_ && source.has(ir::Derivative)) mark(step, result, source.type());
      return result;
    case ir::TypeRule::Address: return take(operands[0]);
    case ir::TypeRule::Variable:
    case ir::TypeRule::Allocate: storage(code_.roots[step.target]) = {}; return {.lanes = {step.target}};
    case ir::TypeRule::Element:
      result = get(operands[0]);
      result.own_parts(0).push_back(get(operands[1]));
      return result;
    case ir::TypeRule::ThreadId:
    case ir::TypeRule::Index: return thread_id(source.op());
    case ir::TypeRule::Check: return check(step);
    case ir::TypeRule::NoResult:
      if (source.is(Op::Print)) print(step);
      if (source.is(Op::Fence) && dispatch_.races) dispatch_.races->fence(now(step));
      return result;
    default: return access(step);
  }
}

/// Looks each time that a tape is about to double its memory.
void Invocation::check_tapes(const Step& step, const Datum& grown) const {
  size_t length = grown.length();
  if (length < 1024 || !std::has_single_bit(length)) return;
  uint64_t bytes = estimated_bytes(grown);
  for (const Datum& each : slots_) bytes += estimated_bytes(each);
  if (2 * bytes > dispatch_.tape_limit) {
    throw_past_tape_limit(in_user_code(step).location.to_string() + ": ", length, dispatch_.tape_limit);
  }
}

Datum Invocation::construct(const Step& step) {
  const ir::Type* type = step.source->type();
  bool is_splat = step.source->is(Op::Splat);
  Datum result;
  for (uint32_t index = 0; index < type->part_count(); ++index) {
    const Datum& part = get(step.operands[is_splat ? 0 : index]);
    if (type->is_vector()) {
      result.copy_lane(index, part, 0);
    } else {
      result.own_parts(type->part_count())[index] = part;
    }
  }
  return result;
}

Datum Invocation::thread_id(Op op) const {
  if (op == Op::WaveLaneIndex) return {.lanes = {lane_index()}};
  if (op == Op::WaveLaneCount) return {.lanes = {wave_size}};
  Datum id;
  for (size_t axis = 0; axis < 3; ++axis) {
    uint32_t group = dispatch_.group_id[axis];
    switch (op) {
      case Op::GroupCount: id.lanes[axis] = dispatch_.group_count[axis]; break;
      case Op::GroupId: id.lanes[axis] = group; break;
      case Op::GroupThreadId: id.lanes[axis] = group_thread_id_[axis]; break;
      default: id.lanes[axis] = group * dispatch_.group_size[axis] + group_thread_id_[axis];
    }
  }
  return id;
}

void Invocation::print(const Step& step) const {
  std::vector<ir::Scalar> values;
  for (const Operand& operand : step.operands) values.push_back(get(operand).scalar(operand.kind));
  std::fputs(format_print(step.source->attributes.text, values).c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace ombre::runtime::interpreter
