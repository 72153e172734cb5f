#include "targets/cpu/emit_access.h"

#include <fmt/format.h>

#include "analysis/cost.h"
#include "analysis/ranges.h"
#include "base/diagnostics.h"
#include "ir/type_rules.h"
#include "targets/cpu/emit_prefetch.h"
#include "targets/cpu/most_runs.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// A larger bound on an index more likely comes from its type than from the size of the buffer.
constexpr int64_t longest_assumed_length = 1 << 26;

/// A float that one invocation adds to more often than this would lose digits before it is flushed.
constexpr double most_additions_to_a_lane_sum = 64;

bool is_local(const Value* memory) { return memory->type()->space == Space::Local; }

/// Whether an earlier write in the same trip, or a write in each trip of the loop that is being retraced, has put
/// `index` on the tape.
bool is_on_tape(const Instruction& access, const Value* index) {
  const Instruction* loop = index->is_argument() && index->index() == 0 ? index->region()->parent() : nullptr;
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

std::string sum_of(const std::vector<std::string>& terms) { return fmt::format("{}", fmt::join(terms, " + ")); }

const Type* accessed_contents(const Instruction& access, const Value* memory) {
  bool is_atomic_on_bytes = memory->type()->space == Space::RWBytes && access.has(Writes) && !access.results().empty();
  return is_atomic_on_bytes ? access.module().types.unsized(access.type()) : memory->type()->element;
}

/// One access. Its address is a uniform number of bytes plus, if an index varies, a number of scalars for each lane.
class Access {
 public:
  Access(const Instruction& instruction, const Value* memory, const Values& path, FunctionScope& scope)
      : instruction_(instruction),
        scope_(scope),
        out_(scope.out),
        memory_(memory),
        name_(scope.scalar(memory).text),
        is_tape_(is_local(memory) && memory->type()->element->is_unsized()),
        is_per_lane_(scope.uniformity.is_varying(memory)),
        widening_(is_per_lane_ ? scope.kernel.lanes : 1),
        address_(scope.storage.layout_of(memory).address(accessed_contents(instruction, memory), path)),
        kind_(address_.type->innermost()->scalar),
        type_(storage_type(kind_)),
        scalar_bytes_(byte_size(kind_)),
        lanes_(scope.mask) {
    // A tape may be read where nothing was written, by a sweep that then ignores what it read.
    is_forgiving_ = is_tape_ || !scope.options.reports_bad_indices;
    group_ = is_forgiving_ ? nullptr : scope.neighbours.group_of(instruction);
    for (const ByteAddress::Term& term : address_.terms) {
      if (group_ && &term == &address_.terms.front()) {
        join_group(term.stride);
      } else {
        add_term(term);
      }
    }
  }

  void read() {
    const Value* result = instruction_.result();
    std::vector<Expression> values;
    for (uint32_t index = 0; index < result->type()->width(); ++index) {
      values.push_back(scope_.define_zero(result->name, kind_, scope_.uniformity.is_varying(result)));
    }
    scope_.bind(result, values);
    checked([&] { for_each_run(values, [&](auto run, uint64_t skip) { read_run(run, skip); }); });
    if (is_per_lane_ && !has_varying_index() && uniform_checks_.empty() && retraces_indices(instruction_)) {
      const auto& [trip, stride] = uniform_terms_.front();
      scope_.next_on_tape[result] = fmt::format("{} - ({} ? {} : 0)", pointer(0), trip, stride * widening_);
    }
  }

  void write() {
    checked([&] { for_each_run(written(), [&](auto run, uint64_t skip) { write_run(run, skip); }); });
  }

  void accumulate() {
    checked([&] { for_each_run(written(), [&](auto run, uint64_t skip) { accumulate_run(run, skip); }); });
    emit_prefetch_for_next_trip(instruction_, scope_);
  }

  void update_atomically() {
    Expression old = scope_.define_zero(instruction_.result()->name, kind_, true);
    scope_.bind(instruction_.result(), {old});
    // The packets of a group share a thread, so only the host's memory needs real atomics.
    std::string arguments = fmt::format("<{}, {}>({}", type_, is_supplied_by_host(memory_->type()->space), pointer(0));
    auto lambda = [&](std::string_view more, const std::string& value) {
      return fmt::format("[&]({} old{}) {{ return {}; }}", type_, more, to_storage({"(" + value + ")", kind_}).text);
    };
    std::string before = from_storage({"old", kind_}).text;
    checked([&] {
      if (instruction_.is(Op::AtomicAdd) && !instruction_.has_uses() && !has_varying_index() && !is_per_lane_) {
        std::string sum = out_.join(masked(written().front()), " + ");
        return out_.line("update{}, {});", arguments, lambda("", fmt::format("{} + total({})", before, sum)));
      }
      std::string call = fmt::format("update_lanes{}, {}, {}, {})", arguments, lane_offsets(), lanes_,
                                     lambda(", int lane", atomic_update(before)));
      scope_.assign(old, from_storage({call, kind_, true}));
    });
  }

  void copy(const Value* local, bool is_inward) {
    // Lanes that are out of range must get zeros, so the copy runs even if the buffer is empty.
    std::string call = fmt::format("<{}, {}, {}>({} + # * sizeof(vf32), {}, {}, {}", scalar_count(address_.type), step_,
                                   scope_.options.parts, scope_.scalar(local).text, pointer(0), lane_offsets(), lanes_);
    out_.line("{}", is_inward ? "copy_in" + call + ", " + scope_.mask + ");"
                              : fmt::format("copy_out{}, {}_length);", call, name_));
  }

 private:
  using Run = ArrayRef<Expression>;

  std::vector<Expression> written() const { return scope_.components(instruction_.operand(1)); }
  std::string masked(const Expression& value) const { return fmt::format("only({}, {})", lanes_, value.lanes()); }
  bool has_varying_index() const { return !varying_terms_.empty(); }

  /// The address becomes that of the group's least member, plus a constant.
  void join_group(uint64_t stride) {
    const Neighbours::Member& least = group_->least();
    std::string index =
        fmt::format("(vu32({}) + {}u)", scope_.scalar(group_->base).text, static_cast<uint32_t>(least.offset));
    varying_terms_.push_back(fmt::format("{} * {}u", index, stride / scalar_bytes_));
    size_t position = group_->position_of(instruction_);
    address_.offset += (group_->members[position].offset - least.offset) * stride;
    if (position != 0) return;
    check_member(*least.access, index);
    if (int64_t span = group_->greatest().offset - least.offset; span != 0) {
      check_member(*group_->greatest().access, fmt::format("add_without_wrapping({}, {})", index, span));
    }
    if (instruction_.is(Op::Read)) find_places(index, stride);
  }

  void find_places(const std::string& index, uint64_t stride) {
    // An address can be scaled by up to eight for free.
    uint64_t unit = stride == 8 ? stride : scope_.storage.parameter_of(*cast<Global>(memory_)).granule;
    group_->name = out_.fresh("places") + "$";
    out_.line("Places<{}> {}({}, only({}, {} * {}u));", unit, group_->name, name_, lanes_, index, stride / unit);
    emit_prefetch_along_path(*group_, index, scope_);
    emit_prefetch_of_sums(*group_, scope_);
  }

  void check_member(const Instruction& member, const std::string& position) {
    const Value* index = member.path().front();
    report_if_outside(member, position, true, name_ + "_length", assume_in_range(index, range_of(index)));
  }

  void add_term(const ByteAddress::Term& term) {
    Expression index = scope_.scalar(term.index);
    std::string position = fmt::format("{}({})", index.is_varying ? "vu32" : "u32", index.text);
    if (index.is_varying) {
      step_ = varying_terms_.empty() && is_likely_consecutive(term.index) ? term.stride / scalar_bytes_ : 0;
      // With the packet's start in the uniform part, the host compiler can see that the lanes are in step.
      is_own_element_ =
          defined_by(term.index, Op::ElementIndex) && step_ != 0 && !is_per_lane_ && address_.terms.size() == 1;
      if (is_own_element_) uniform_terms_.push_back({"first + # * W", term.stride});
      varying_terms_.push_back(fmt::format("{} * {}u", is_own_element_ ? "lane_numbers" : position,
                                           term.stride / scalar_bytes_ * widening_));
      readable_ = fmt::format("({} < {})", position, term.bound ? fmt::format("{}u", *term.bound) : name_ + "_length");
    } else {
      uniform_terms_.push_back({position, term.stride});
    }

    Range range = range_of(term.index);
    if (term.bound) {
      if (!Range{0, int64_t{*term.bound} - 1}.contains(range))
        add_check(index, position, fmt::format("{}u", *term.bound));
      if (*term.bound == 0) uniform_checks_.push_back("false");
    } else if (is_tape_ && is_on_tape(instruction_, term.index)) {
      return;
    } else if (is_tape_ && instruction_.has(Writes)) {
      extend_tape(index, term.stride);
    } else if (is_on_word_pair(instruction_)) {
      add_check(index, position, fmt::format("({}_length / 2)", name_));
    } else {
      std::string length = name_ + (is_tape_ ? ".length" : "_length");
      add_check(index, position, length, !is_tape_ && assume_in_range(term.index, range));
      // Lanes that are off read element 0, so there must be one.
      if (index.is_varying && is_forgiving_) uniform_checks_.push_back(length + " != 0");
    }
    int64_t last =
        std::min<int64_t>(range.least < 0 ? UINT32_MAX : range.greatest, term.bound ? *term.bound - 1 : UINT32_MAX);
    address_count_ *= static_cast<double>(last + 1 - std::clamp<int64_t>(range.least, 0, last));
    last_byte_ += static_cast<double>(last) * static_cast<double>(term.stride);
  }

  /// Has the runtime check the buffer's length once, in place of a check at each access.
  bool assume_in_range(const Value* index, Range range) {
    Parameter& parameter = scope_.storage.parameter_of(*cast<Global>(memory_));
    if (defined_by(index, Op::ElementIndex)) return parameter.is_assumed_to_span_elements = true;
    if (!Range{0, longest_assumed_length}.contains(range)) return false;
    parameter.assumed_length = std::max<uint32_t>(parameter.assumed_length, range.greatest + 1);
    return true;
  }

  void report_if_outside(const Instruction& access, const std::string& position, bool is_varying,
                         const std::string& length, bool is_assumed) {
    std::string name = memory_->name.empty() ? "" : fmt::format(" in '{}'", memory_->name);
    out_.line("{}check_index(context, {}, {}, {}{});", is_assumed ? "if (!buffers_are_long) " : "",
              scope_.add_site({where(access), name}), position, length, is_varying ? ", " + lanes_ : "");
  }

  void add_check(const Expression& index, const std::string& position, const std::string& length,
                 bool is_assumed = false) {
    std::string check = fmt::format("({} < {})", position, length);
    if (!is_forgiving_) {
      if (scope_.may_have_no_lanes) out_.open(fmt::format("if (UNLIKELY(!{}) && {})", check, out_.any(lanes_)));
      report_if_outside(instruction_, position, index.is_varying, length, is_assumed);
      if (!scope_.may_have_no_lanes) return;
      out_.close();
    }
    if (is_assumed)
      check = fmt::format("(buffers_are_long ? {} : {})", index.is_varying ? "splat(true)" : "true", check);
    if (!index.is_varying) return uniform_checks_.push_back(check);
    lanes_ = scope_.define("inside", {lanes_ + " & " + check, ScalarKind::Bool, true}).text;
  }

  void extend_tape(const Expression& index, uint64_t entry_bytes) {
    std::string last = index.text;
    if (index.is_varying)
      last = fmt::format("largest({})", out_.join(fmt::format("only({}, vi32({}))", lanes_, last), ", "));
    size_t site = scope_.add_site({where(instruction_)});
    out_.line("extend(context, {}, {}, {}, {});", name_, last, entry_bytes * widening_, site);
  }

  static std::string where(const Instruction& access) {
    return access.location ? access.location.to_string() + ": " : "";
  }

  void checked(llvm::function_ref<void()> emit) {
    if (uniform_checks_.empty()) return emit();
    scope_.make_room_in_queues();
    out_.open(fmt::format("if (LIKELY({}))", fmt::join(uniform_checks_, " && ")));
    emit();
    scope_.make_room_in_queues();
    out_.close();
  }

  /// Splits a vector into components that are adjacent in memory, and gives each run the bytes before it.
  void for_each_run(const std::vector<Expression>& components, llvm::function_ref<void(Run, uint64_t)> visit) {
    if (!is_per_lane_ && address_.component_stride == scalar_bytes_) return visit(components, 0);
    for (size_t index = 0; index < components.size(); ++index)
      visit(components[index], index * address_.component_stride);
  }

  /// The uniform part of the address, in units of `divisor` bytes of C layout, times `factor`.
  std::string uniform_offset(uint64_t skip, uint64_t divisor, uint64_t factor) const {
    std::vector<std::string> terms = {std::to_string((address_.offset + skip) / divisor * factor)};
    for (const auto& [position, stride] : uniform_terms_) {
      terms.push_back(fmt::format("u64({}) * {}", position, stride / divisor * factor));
    }
    return sum_of(terms);
  }

  std::string pointer(uint64_t skip) const {
    std::string part = is_per_lane_ ? fmt::format(" + # * sizeof(v{})", type_) : "";
    return fmt::format("{}{} + {}{}", name_, is_tape_ ? ".data" : "", uniform_offset(skip, 1, widening_), part);
  }

  std::string lane_offsets() const {
    std::vector<std::string> terms = varying_terms_;
    if (is_per_lane_) terms.push_back("lane_numbers");
    return terms.empty() ? "vu32{}" : sum_of(terms);
  }

  bool is_in_step() const { return step_ != 0 && !is_per_lane_ && !is_tape_; }

  void read_run(Run run, uint64_t skip) {
    if (!has_varying_index()) {
      for (size_t index = 0; index < run.size(); ++index) {
        std::string load =
            fmt::format("load<{}{}>({})", is_per_lane_ ? "v" : "", type_, pointer(skip + index * scalar_bytes_));
        scope_.assign(run[index], from_storage({load, kind_, is_per_lane_}));
      }
      return;
    }
    std::string rows = out_.fresh("rows") + "$";
    if (group_) {
      out_.line("auto {} = gather<{}, {}>({}, {});", rows, type_, run.size(), group_->name, uniform_offset(skip, 1, 1));
    } else if (is_own_element_ && step_ == run.size() && !address_.terms.front().bound && !is_tape_) {
      out_.line("auto {} = read_elements<{}, {}>({}, i64({}_length - (first + # * W)));", rows, type_, run.size(),
                pointer(skip), name_);
    } else if (is_in_step()) {
      out_.line("auto {} = read_in_step<{}, {}, {}>({}, {}, {});", rows, type_, run.size(), step_, pointer(skip),
                lane_offsets(), readable_);
    } else {
      out_.line("auto {0} = gather<{1}, {2}>(Places<sizeof({1})>({3}, only({4}, {5})), 0);", rows, type_, run.size(),
                pointer(skip), lanes_, lane_offsets());
    }
    for (size_t index = 0; index < run.size(); ++index) {
      std::string row = fmt::format("{}.at[{}]", rows, index);
      if (lanes_ != scope_.mask) row = fmt::format("only({}, {})", lanes_, row);
      scope_.assign(run[index], from_storage({row, kind_, true}));
    }
  }

  std::string stored_rows(Run run) const {
    std::vector<std::string> rows;
    for (const Expression& value : run) rows.push_back(to_storage(value).lanes());
    return fmt::format("{{{{{}}}}}", fmt::join(rows, ", "));
  }

  void write_run(Run run, uint64_t skip) {
    if (is_in_step()) {
      out_.line("write_in_step<{}, {}, {}>({}, {}, {}, {});", type_, run.size(), step_, pointer(skip), lane_offsets(),
                lanes_, stored_rows(run));
    } else if (has_varying_index() || (!is_per_lane_ && run.front().is_varying)) {
      out_.line("scatter<{}, {}>({}, {}, {}, {});", type_, run.size(), pointer(skip), lane_offsets(), lanes_,
                stored_rows(run));
    } else if (is_per_lane_ && scope_.uniformity.must_spare_other_lanes(instruction_)) {
      out_.line("store_lanes({}, {}, {});", pointer(skip), lanes_, to_storage(run.front()).lanes());
    } else {
      for (size_t index = 0; index < run.size(); ++index) {
        out_.line("store({}, {});", pointer(skip + index * scalar_bytes_), to_storage(run[index]).as(is_per_lane_));
      }
    }
  }

  /// Whole elements that are neighbours share an entry of a queue, which the last of them closes.
  void enqueue(const Global& target, const std::string& rows, size_t count, uint64_t skip) {
    uint32_t granule = scope_.storage.parameter_of(target).granule;
    std::string offsets = fmt::format("({}) * {}u", lane_offsets(), scalar_bytes_ / granule);
    bool fetches = !scope_.fetched_sums.contains(&instruction_);
    auto is_whole = [](const Neighbours::Member& member) { return member.access->path().size() == 1; };
    if (!group_ || !target.contents()->element->is_primitive() || !llvm::all_of(group_->members, is_whole)) {
      std::string queue = scope_.storage.queue_of(target, kind_, count, {0});
      std::string writer = scope_.writer_of(queue);
      out_.line("{}.put(0, {});", writer, rows);
      out_.line("{}.close({} + u32({}), {}, {});", writer, offsets, uniform_offset(skip, granule, 1), lanes_, fetches);
      return scope_.note_entry(queue, true);
    }
    size_t position = group_->position_of(instruction_);
    if (position == 0) {
      std::vector<uint64_t> distances;
      for (auto [access, offset] : group_->members) distances.push_back((offset - group_->least().offset) * count);
      group_->name = scope_.storage.queue_of(target, kind_, count, distances);
    }
    std::string writer = scope_.writer_of(group_->name);
    out_.line("{}.put({}, {});", writer, position, rows);
    if (position + 1 != group_->members.size()) return;
    out_.line("{}.close({}, {}, {});", writer, offsets, lanes_, fetches);
    scope_.note_entry(group_->name, position == 0);
  }

  void accumulate_run(Run run, uint64_t skip) {
    const Global& target = *cast<Global>(memory_);
    uint32_t granule = scope_.storage.parameter_of(target).granule;
    std::vector<std::string> terms;
    for (const Expression& value : run) terms.push_back(has_varying_index() ? value.lanes() : masked(value));
    if (has_varying_index())
      return enqueue(target, fmt::format("{{{{{}}}}}", fmt::join(terms, ", ")), run.size(), skip);
    scope_.storage.parameter_of(target).allows_narrow_sums = false;
    double end = last_byte_ + static_cast<double>(address_.offset + skip + run.size() * scalar_bytes_);
    bool is_lane_wide = kind_ != ScalarKind::F64 && end < longest_assumed_length &&
                        static_cast<double>(most_runs(instruction_)) <= most_additions_to_a_lane_sum * address_count_ &&
                        scope_.storage.reserve_lane_sums(target, static_cast<uint64_t>(end));
    for (std::string& term : terms) term = out_.join(term, " + ");
    if (!is_lane_wide) {
      return out_.line("add_totals<{}>({}_sums + {}, {});", scalar_bytes_ / granule, name_,
                       uniform_offset(skip, granule, 1), fmt::join(terms, ", "));
    }
    for (size_t index = 0; index < run.size(); ++index) {
      std::string offset = uniform_offset(skip + index * scalar_bytes_, granule, scope_.options.width * sizeof(float));
      out_.line("add_to({}_lane_sums + {}, {});", name_, offset, terms[index]);
    }
  }

  /// The new contents, for one lane.
  std::string atomic_update(const std::string& old) const {
    auto operand = [&](size_t index) { return scope_.scalar(instruction_.operand(index)).lanes() + "[lane]"; };
    switch (instruction_.op()) {
      case Op::AtomicAdd: return old + " + " + operand(1);
      case Op::AtomicAnd: return old + " & " + operand(1);
      case Op::AtomicOr: return old + " | " + operand(1);
      case Op::AtomicXor: return old + " ^ " + operand(1);
      case Op::AtomicMin: return fmt::format("min({}, {})", old, operand(1));
      case Op::AtomicMax: return fmt::format("max({}, {})", old, operand(1));
      case Op::AtomicExchange: return operand(1);
      case Op::AtomicCompareExchange: return fmt::format("({0} == {1} ? {2} : {0})", old, operand(1), operand(2));
      default: throw InternalError(fmt::format("'{}' reached the CPU target", info(instruction_.op()).name));
    }
  }

  struct UniformTerm {
    std::string position;
    uint64_t stride;
  };

  const Instruction& instruction_;
  FunctionScope& scope_;
  PacketWriter& out_;
  const Value* memory_;
  std::string name_;
  bool is_tape_;
  bool is_per_lane_;
  /// The copies that memory holds of each scalar.
  uint64_t widening_;
  ByteAddress address_;
  ScalarKind kind_;
  std::string type_;
  uint64_t scalar_bytes_;
  std::string lanes_;
  /// Whether an index out of range is skipped, and not reported.
  bool is_forgiving_;
  Neighbours::Group* group_;

  std::vector<UniformTerm> uniform_terms_;
  std::vector<std::string> varying_terms_;
  std::vector<std::string> uniform_checks_;
  /// If the lanes are in step: those that are in range, on or off. Reading them all keeps a partial mask on the fast
  /// path.
  std::string readable_;
  /// Whether the only index is that of a mapped kernel's element.
  bool is_own_element_ = false;
  /// The scalars that probably lie between one lane's address and the next, or zero.
  uint64_t step_ = 0;
  /// A bound on what the indices add to the address.
  double last_byte_ = 0;
  /// A bound on the number of addresses that the indices reach.
  double address_count_ = 1;
};

void emit_length(const Instruction& length, FunctionScope& scope) {
  const Value* memory = length.operand(0);
  std::string text = scope.scalar(memory).text + (is_local(memory) ? ".length" : "_length");
  scope.bind(length.result(), {scope.define("length", {text, ScalarKind::U32})});
}

}  // namespace

bool is_transposable(const Value& buffer, MatrixLayout layout) {
  const Type* contents = buffer.type()->element;
  if (!is_supplied_by_host(buffer.type()->space) || !contents->is_unsized()) return false;
  for (const Type* part = contents->element; part->is_array(); part = part->element) {
    if (part->is_matrix && layout != MatrixLayout::RowMajor) return false;
  }
  return contents->innermost()->is_primitive() && byte_size(contents->innermost()->scalar) == 4;
}

bool is_transposing_copy(const Instruction& copy) {
  bool is_inward = is_local(copy.operand(0));
  return copy.operand_count() == 3 && copy.attributes.literals.front() == (is_inward ? 0 : 1) &&
         is_local(copy.operand(is_inward ? 0 : 1)) &&
         is_transposable(*copy.operand(is_inward ? 1 : 0), copy.module().matrix_layout) &&
         is_likely_consecutive(copy.operand(2));
}

void emit_access(const Instruction& instruction, FunctionScope& scope) {
  if (instruction.is(Op::Length)) return emit_length(instruction, scope);
  if (instruction.is(Op::Copy)) {
    bool is_inward = is_local(instruction.operand(0));
    Access access(instruction, instruction.operand(is_inward ? 1 : 0), instruction.operands(2), scope);
    return access.copy(instruction.operand(is_inward ? 0 : 1), is_inward);
  }
  Access access(instruction, instruction.operand(0), instruction.path(), scope);
  switch (instruction.op()) {
    case Op::Read: return access.read();
    case Op::Write: return access.write();
    case Op::Accumulate: return access.accumulate();
    default: return access.update_atomically();
  }
}

}  // namespace ombre::cpu
