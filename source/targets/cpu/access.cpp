#include "targets/cpu/access.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/ranges.h"
#include "ir/type_rules.h"
#include "targets/cpu/emit_prefetch.h"
#include "targets/cpu/enclosing_loops.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// Whether an earlier write in the same trip, or a write in each trip of the loop that is being retraced, has put
/// `index` on the tape.
bool is_on_tape(const Instruction& access, const Value* index) {
  const Instruction* loop = loop_with_index(index);
  if (!loop) return false;
  const Instruction* retraced = loop->operand(0)->index() == 0 ? defined_by(loop->operand(0), Op::Loop) : nullptr;
  auto writes = [&](const Instruction& write, const Value* at) {
    return write.is(Op::Write) && write.operand(0) == access.operand(0) && write.path().front() == at;
  };
  if (access.is(Op::Read)) {
    return retraced && llvm::any_of(access.operand(0)->uses(), [&](const Use* use) {
             return use->user()->parent() == &retraced->region() &&
                    writes(*use->user(), retraced->region().argument(0));
           });
  }
  for (const Instruction* inner = &access; inner != loop; inner = inner->parent()->parent()) {
    for (const Instruction* earlier = inner->previous(); earlier; earlier = earlier->previous()) {
      if (writes(*earlier, index)) return true;
    }
  }
  return false;
}

const Type* accessed_contents(const Instruction& access, const Value* memory) {
  bool is_atomic_on_bytes = memory->type()->space == Space::RWBytes && access.has(Writes) && !access.results().empty();
  return is_atomic_on_bytes ? access.module().types.unsized(access.type()) : memory->type()->element;
}

std::string sum_of(const std::vector<std::string>& terms) { return fmt::format("{}", fmt::join(terms, " + ")); }

}  // namespace

Access::Access(const Instruction& instruction, const Value* memory, const Values& path, FunctionScope& scope)
    : instruction(instruction),
      memory(memory),
      name(scope.scalar(memory).text),
      is_per_lane(scope.uniformity.is_varying(memory)),
      address(scope.storage.layout_of(memory).address(accessed_contents(instruction, memory), path)),
      kind(address.type->innermost()->scalar),
      type(storage_type(kind)),
      scalar_bytes(byte_size(kind)),
      lanes(scope.mask),
      scope_(scope),
      is_tape_(is_local(memory) && memory->type()->element->is_unsized()),
      // A tape may be read where nothing was written, by a sweep that then ignores what it read.
      is_forgiving_(is_tape_ || !scope.options.reports_bad_indices),
      widening_(is_per_lane ? scope.kernel.lanes : 1) {
  if (!is_forgiving_) group = scope.neighbours.group_of(instruction);
  for (const ByteAddress::Term& term : address.terms) {
    if (group && &term == &address.terms.front()) {
      join_group(term.stride);
    } else {
      add_term(term);
    }
  }
}

/// The address becomes that of the group's least member, plus a constant.
void Access::join_group(uint64_t stride) {
  const Neighbours::Member& least = group->least();
  std::string index =
      fmt::format("(vu32({}) + {}u)", scope_.scalar(group->base).text, static_cast<uint32_t>(least.offset));
  varying_terms_.push_back(fmt::format("{} * {}u", index, stride / scalar_bytes));
  size_t position = group->position_of(instruction);
  address.offset += (group->members[position].offset - least.offset) * stride;
  if (position != 0) return;
  check_member(*least.access, index);
  if (int64_t span = group->greatest().offset - least.offset; span != 0) {
    check_member(*group->greatest().access, fmt::format("add_without_wrapping({}, {})", index, span));
  }
  if (instruction.is(Op::Read)) find_places(index, stride);
}

void Access::find_places(const std::string& index, uint64_t stride) {
  // An address can be scaled by up to eight for free.
  uint64_t unit = stride == 8 ? stride : scope_.storage.parameter_of(*cast<Global>(memory)).granule;
  group->name = scope_.out.fresh("places") + "$";
  scope_.out.line("Places<{}> {}({}, only({}, {} * {}u));", unit, group->name, name, lanes, index, stride / unit);
  emit_prefetch_along_path(*group, index, scope_);
  emit_prefetch_of_sums(*group, scope_);
}

void Access::check_member(const Instruction& member, const std::string& position) {
  report_if_outside(member, position, true, name + "_length", assume_in_range(member.path().front()));
}

void Access::add_term(const ByteAddress::Term& term) {
  Expression index = scope_.scalar(term.index);
  std::string position = fmt::format("{}({})", index.is_varying ? "vu32" : "u32", index.text);
  if (index.is_varying) {
    step = varying_terms_.empty() && is_likely_consecutive(term.index) ? term.stride / scalar_bytes : 0;
    // With the packet's start in the uniform part, the host compiler can see that the lanes are in step.
    is_own_element_ =
        defined_by(term.index, Op::ElementIndex) && step != 0 && !is_per_lane && address.terms.size() == 1;
    if (is_own_element_) uniform_terms_.push_back({"first + # * W", term.stride});
    varying_terms_.push_back(
        fmt::format("{} * {}u", is_own_element_ ? "lane_numbers" : position, term.stride / scalar_bytes * widening_));
    readable = fmt::format("({} < {})", position, term.bound ? fmt::format("{}u", *term.bound) : name + "_length");
  } else {
    uniform_terms_.push_back({position, term.stride});
  }
  check_term(term, position);

  Range range = range_of(term.index);
  int64_t last =
      std::min<int64_t>(range.least < 0 ? UINT32_MAX : range.greatest, term.bound ? *term.bound - 1 : UINT32_MAX);
  address_count *= static_cast<double>(last + 1 - std::clamp<int64_t>(range.least, 0, last));
  last_byte += static_cast<double>(last) * static_cast<double>(term.stride);
}

void Access::check_term(const ByteAddress::Term& term, const std::string& position) {
  Expression index = scope_.scalar(term.index);
  if (term.bound) {
    bool is_inside = Range{0, int64_t{*term.bound} - 1}.contains(range_of(term.index));
    if (!is_inside) add_check(index, position, fmt::format("{}u", *term.bound));
    if (*term.bound == 0) uniform_checks_.emplace_back("false");
    return;
  }
  if (is_tape_ && is_on_tape(instruction, term.index)) return;
  if (is_tape_ && instruction.has(Writes)) return extend_tape(index, term.stride);
  if (is_on_word_pair(instruction)) return add_check(index, position, fmt::format("({}_length / 2)", name));
  std::string length = name + (is_tape_ ? ".length" : "_length");
  add_check(index, position, length, !is_tape_ && assume_in_range(term.index));
  // Lanes that are off read element 0, so there must be one.
  if (index.is_varying && is_forgiving_) uniform_checks_.push_back(length + " != 0");
}

/// Has the runtime check the buffer's length once, in place of a check at each access. Returns whether it can.
bool Access::assume_in_range(const Value* index) {
  Parameter& parameter = scope_.storage.parameter_of(*cast<Global>(memory));
  if (defined_by(index, Op::ElementIndex)) return parameter.is_assumed_to_span_elements = true;
  Range range = range_of(index);
  if (!Range{0, longest_assumed_length}.contains(range)) return false;
  parameter.assumed_length = std::max<uint32_t>(parameter.assumed_length, range.greatest + 1);
  return true;
}

void Access::add_check(const Expression& index, const std::string& position, const std::string& length,
                       bool is_assumed) {
  PacketWriter& out = scope_.out;
  std::string check = fmt::format("({} < {})", position, length);
  if (!is_forgiving_) {
    if (scope_.may_have_no_lanes) out.open(fmt::format("if (UNLIKELY(!{}) && {})", check, out.any(lanes)));
    report_if_outside(instruction, position, index.is_varying, length, is_assumed);
    if (!scope_.may_have_no_lanes) return;
    out.close();
  }
  if (is_assumed) check = fmt::format("(buffers_are_long ? {} : {})", index.is_varying ? "splat(true)" : "true", check);
  if (!index.is_varying) return uniform_checks_.push_back(check);
  lanes = scope_.define("inside", {lanes + " & " + check, ScalarKind::Bool, true}).text;
}

void Access::report_if_outside(const Instruction& access, const std::string& position, bool is_varying,
                               const std::string& length, bool is_assumed) {
  scope_.out.line("{}check_index(context, {}, {}, {}{});", is_assumed ? "if (!buffers_are_long) " : "",
                  scope_.add_site({where(access), Fault::of_index(memory->name)}), position, length,
                  is_varying ? ", " + lanes : "");
}

void Access::extend_tape(const Expression& index, uint64_t entry_bytes) {
  std::string last = index.text;
  if (index.is_varying) {
    last = fmt::format("largest({})", scope_.out.join(fmt::format("only({}, vi32({}))", lanes, last), ", "));
  }
  size_t site = scope_.add_site({where(instruction)});
  scope_.out.line("extend(context, {}, {}, {}, {});", name, last, entry_bytes * widening_, site);
}

void Access::checked(llvm::function_ref<void()> emit) const {
  if (uniform_checks_.empty()) return emit();
  scope_.make_room_in_queues();
  scope_.out.open(fmt::format("if (LIKELY({}))", fmt::join(uniform_checks_, " && ")));
  emit();
  scope_.make_room_in_queues();
  scope_.out.close();
}

void Access::for_each_run(const std::vector<Expression>& components,
                          llvm::function_ref<void(Run, uint64_t)> emit) const {
  checked([&] {
    if (!is_per_lane && address.component_stride == scalar_bytes) return emit(components, 0);
    for (size_t index = 0; index < components.size(); ++index)
      emit(components[index], index * address.component_stride);
  });
}

std::string Access::uniform_offset(uint64_t skip, uint64_t divisor, uint64_t factor) const {
  std::vector<std::string> terms = {std::to_string((address.offset + skip) / divisor * factor)};
  for (const auto& [position, stride] : uniform_terms_) {
    terms.push_back(fmt::format("u64({}) * {}", position, stride / divisor * factor));
  }
  return sum_of(terms);
}

std::string Access::pointer(uint64_t skip) const {
  std::string part = is_per_lane ? fmt::format(" + # * sizeof(v{})", type) : "";
  return fmt::format("{}{} + {}{}", name, is_tape_ ? ".data" : "", uniform_offset(skip, 1, widening_), part);
}

std::string Access::lane_offsets() const {
  std::vector<std::string> terms = varying_terms_;
  if (is_per_lane) terms.emplace_back("lane_numbers");
  return terms.empty() ? "vu32{}" : sum_of(terms);
}

std::string Access::pointer_for_next_trip() const {
  if (!is_per_lane || has_varying_index() || !uniform_checks_.empty() || !retraces_indices(instruction)) return {};
  const auto& [trip, stride] = uniform_terms_.front();
  return fmt::format("{} - ({} ? {} : 0)", pointer(0), trip, stride * widening_);
}

bool Access::is_whole_own_element(Run run) const {
  return is_own_element_ && step == run.size() && !address.terms.front().bound && !is_tape_;
}

std::string Access::masked(const Expression& value) const { return fmt::format("only({}, {})", lanes, value.lanes()); }

}  // namespace ombre::cpu
