#include "targets/cpu/storage.h"

#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "analysis/call_graph.h"
#include "base/diagnostics.h"
#include "base/half.h"
#include "targets/cpu/enclosing_loops.h"
#include "targets/cpu/expressions.h"
#include "targets/names.h"

namespace ombre::cpu {

using namespace ir;

namespace {

/// On the stack the host compiler knows that arrays are distinct, and can keep small ones in registers.
constexpr uint64_t stack_budget = 96 << 10;
constexpr uint64_t largest_frame = uint64_t{1} << 30;
/// Past the size of a second-level cache, a sum across lanes is cheaper than a vector in memory.
constexpr uint64_t lane_sum_budget = 256 << 10;

const Type* element_of(const Global& global) {
  return global.contents()->is_unsized() ? global.contents()->element : global.contents();
}

uint32_t smallest_scalar(const Type* type) {
  type = type->innermost();
  if (type->is_primitive()) return byte_size(type->scalar);
  uint32_t smallest = 8;
  for (const Field& field : type->fields) smallest = std::min(smallest, smallest_scalar(field.type));
  return smallest;
}

/// Visits the scalars of a constant that are not zero, with their offsets.
void for_each_scalar(const Constant& constant, const Layout& layout, uint64_t offset,
                     llvm::function_ref<void(const Constant&, uint64_t)> visit) {
  const Type* type = constant.type();
  if (type->is_scalar() && !constant.is_zero()) visit(constant, offset);
  for (size_t index = 0; index < constant.parts().size(); ++index) {
    uint64_t start = type->is_struct() ? layout.field_offset(type, index) : index * layout.stride(type);
    for_each_scalar(*constant.parts()[index], layout, offset + start, visit);
  }
}

uint64_t bits_of(const Constant& scalar) {
  switch (scalar.type()->scalar) {
    case ScalarKind::F16: return double_to_half(scalar.as_real());
    case ScalarKind::F32: return std::bit_cast<uint32_t>(static_cast<float>(scalar.as_real()));
    case ScalarKind::F64: return std::bit_cast<uint64_t>(scalar.as_real());
    default: return scalar.as_integer();
  }
}

std::unordered_map<const Function*, double> count_calls(Module& module) {
  std::unordered_map<const Function*, double> calls = {{module.entry.function, 1}};
  std::vector<Function*> functions = callees_first(module);
  for (Function* caller : llvm::reverse(functions)) {
    double own = calls[caller];
    caller->body().walk([&](Instruction& call) {
      if (call.is(Op::Call)) calls[call.attributes.callee] += own * static_cast<double>(most_runs(call));
    });
  }
  return calls;
}

bool is_table(const Global& global) {
  return global.space() == Space::Table || global.space() == Space::Specialization;
}

}  // namespace

Storage::Storage(Module& module, const CppOptions& options, Kernel& kernel)
    : module_(module),
      options_(options),
      kernel_(kernel),
      host_layout_(LayoutRules::C, module.matrix_layout),
      most_calls_(count_calls(module)) {
  for (const Global* global : module.globals()) {
    std::string name = fmt::format("{}_g{}", to_identifier(global->name), globals_.size());
    Placement& placement = globals_[global] = {.name = name};
    if (is_supplied_by_host(global->space())) {
      add_parameter(*global, placement);
    } else if (global->space() == Space::Private) {
      placement.offset = reserve_in_frame(own_layout_.size(global->contents()) * kernel.lanes, global->location);
    } else if (global->space() == Space::Group) {
      placement.offset = kernel.group_bytes;
      kernel.group_bytes += round_up(own_layout_.size(global->contents()), cache_line);
    }
  }
}

void Storage::add_parameter(const Global& global, Placement& placement) {
  placement.number = kernel_.parameters.size();
  if (&global == module_.entry.element_count) kernel_.element_count = placement.number;
  kernel_.parameters.push_back({
      .name = global.name,
      .element_bytes = host_layout_.size(element_of(global)),
      .granule = smallest_scalar(global.contents()),
      .is_unsized = global.contents()->is_unsized(),
      .has_private_sums = llvm::any_of(global.uses(), [](const Use* use) { return use->user()->is(Op::Accumulate); }),
      .allows_narrow_sums =
          global.contents()->innermost()->is_float() && global.contents()->innermost()->scalar == ScalarKind::F32,
  });
}

const Layout& Storage::layout_of(const Value* memory) const {
  return is_supplied_by_host(memory->type()->space) ? host_layout_ : own_layout_;
}

uint64_t Storage::reserve_in_frame(uint64_t bytes, Location location) {
  uint64_t offset = kernel_.frame_bytes;
  // The gap keeps arrays whose size is a power of two from competing for the same cache sets.
  kernel_.frame_bytes += round_up(bytes, cache_line) + 5 * cache_line;
  if (kernel_.frame_bytes > largest_frame) {
    fail(
        location, "too-large",
        fmt::format("the local arrays take more than {} MiB for one invocation", (largest_frame / kernel_.lanes) >> 20),
        "keep large data in a buffer");
  }
  return offset;
}

void Storage::declare(const Global& global, PacketWriter& out) const {
  const Placement& placement = globals_.at(&global);
  if (is_table(global)) return;
  if (!is_supplied_by_host(global.space())) {
    const char* area = global.space() == Space::Group ? "group" : "frame";
    return out.line("char* {} = context->{} + {};", placement.name, area, placement.offset);
  }
  const Parameter& parameter = kernel_.parameters[placement.number];
  if (parameter.has_private_sums) {
    out.line("f64* {}_sums = static_cast<f64*>(context->buffers[{}].sums);", placement.name, placement.number);
    out.line("char* {0}_lane_sums = context->lane_sums + {0}_lane_sums_offset;", placement.name);
  } else {
    out.line("char* {} = context->buffers[{}].data;", placement.name, placement.number);
  }
  if (parameter.is_unsized) out.line("u32 {}_length = context->buffers[{}].length;", placement.name, placement.number);
}

void Storage::allocate(const Instruction& allocation, const std::string& name, bool is_varying, PacketWriter& out) {
  const Type* contents = allocation.type()->element;
  for (const Type* part = contents->element; part && part->is_array_or_tape(); part = part->element) {
    ensure(!part->is_unsized(), "a tape is not part of an array or of another tape");
  }
  if (contents->is_unsized()) {
    out.line("Tape& {} = context->tapes[{}];", name, kernel_.tape_count++);
    return out.line("{}.length = 0;", name);
  }
  uint64_t bytes = std::max<uint64_t>(own_layout_.size(contents), 1) * (is_varying ? kernel_.lanes : 1);
  if (stack_bytes_ + bytes > stack_budget) {
    return out.line("char* {} = context->frame + {};", name, reserve_in_frame(bytes, allocation.location));
  }
  stack_bytes_ += bytes;
  out.line("alignas(vf32) char {}[{}];", name, bytes);
}

bool Storage::reserve_lane_sums(const Global& global, uint64_t bytes) {
  Placement& placement = globals_.at(&global);
  uint64_t count = std::max(placement.lane_sum_count, bytes / parameter_of(global).granule);
  uint64_t total = lane_sum_count_ + count - placement.lane_sum_count;
  if (total * options_.width * sizeof(float) > lane_sum_budget) return false;
  placement.lane_sum_count = count;
  lane_sum_count_ = total;
  return true;
}

std::string Storage::queue_of(const Global& global, ScalarKind kind, size_t count, ArrayRef<uint64_t> distances) {
  std::string type = fmt::format("SumQueue<{}, {}, {}, {}, {}>", number_of(global), register_type(kind, false), count,
                                 byte_size(kind) / parameter_of(global).granule, fmt::join(distances, ", "));
  // An entry with several rows is open for a while, so nothing else may use its queue.
  size_t number = distances.size() == 1 ? llvm::find(queues_, type) - queues_.begin() : queues_.size();
  if (number == queues_.size()) queues_.push_back(type);
  kernel_.queue_count = queues_.size() * options_.parts;
  return queue_at(number);
}

std::string Storage::queue_at(size_t number) const {
  return fmt::format("{}::in(context, {} + #)", queues_[number], number * options_.parts);
}

std::string Storage::table_definition(const Global& table) const {
  std::vector<uint32_t> words(own_layout_.size(table.contents()) / 4 + 1);
  if (table.initializer) {
    for_each_scalar(*table.initializer, own_layout_, 0, [&](const Constant& scalar, uint64_t offset) {
      uint64_t bits = bits_of(scalar);
      std::memcpy(reinterpret_cast<char*>(words.data()) + offset, &bits, byte_size(scalar.type()->scalar));
    });
  }
  size_t size = words.size();
  while (!words.empty() && words.back() == 0) words.pop_back();
  return fmt::format(
      "static const u32 {0}_words[{1}] = {{{2:#x}}};\n"
      "static const char* const {0} = reinterpret_cast<const char*>({0}_words);\n",
      name_of(table), size, fmt::join(words, ", "));
}

std::string Storage::definitions() {
  std::string text;
  for (const Global* global : module_.globals()) {
    if (is_table(*global) && global->has_uses()) text += table_definition(*global);
    if (!is_supplied_by_host(global->space()) || !parameter_of(*global).has_private_sums) continue;
    text += fmt::format("constexpr u64 {}_lane_sums_offset = {};\n", name_of(*global), kernel_.lane_sum_bytes);
    kernel_.lane_sum_bytes += globals_.at(global).lane_sum_count * options_.width * sizeof(float);
  }
  return text;
}

void Storage::initialize_statics(PacketWriter& out) const {
  for (const Global* global : module_.globals()) {
    if (global->space() != Space::Private) continue;
    uint64_t start = globals_.at(global).offset;
    out.line("__builtin_memset(context->frame + {}, 0, {});", start,
             own_layout_.size(global->contents()) * kernel_.lanes);
    if (!global->initializer) continue;
    for_each_scalar(*global->initializer, own_layout_, 0, [&](const Constant& scalar, uint64_t offset) {
      out.line("store(context->frame + {} + # * {}, {});", start + offset * kernel_.lanes,
               byte_size(scalar.type()->scalar) * options_.width, to_storage(literal(scalar)).lanes());
    });
  }
}

void Storage::write_flush(PacketWriter& out) const {
  for (size_t number = 0; number < queues_.size(); ++number) out.line("{}.drain(context);", queue_at(number));
  out.line("finish_streaming();");
  for (const Global* global : module_.globals()) {
    const Placement& placement = globals_.at(global);
    if (placement.lane_sum_count == 0) continue;
    const Parameter& parameter = kernel_.parameters[placement.number];
    out.line("flush(context->lane_sums + {}_lane_sums_offset, {}, context->buffers[{}], {});", placement.name,
             placement.lane_sum_count, placement.number, parameter.element_bytes / parameter.granule);
  }
}

void Storage::write_merge(PacketWriter& out) const {
  for (const Global* global : module_.globals()) {
    if (!is_supplied_by_host(global->space())) continue;
    size_t number = globals_.at(global).number;
    const Parameter& parameter = kernel_.parameters[number];
    if (!parameter.has_private_sums) continue;
    auto merge = [&](ScalarKind kind, uint64_t first, uint64_t stride) {
      out.line("merge<{}, {}, {}>(threads, thread_count, {}, {}, {}, slice, slices);", storage_type(kind), stride,
               parameter.granule, number, first, parameter.element_bytes);
    };
    std::vector<Layout::ScalarPlace> scalars = host_layout_.scalars(element_of(*global)->innermost());
    auto is_like_first = [&](Layout::ScalarPlace place) { return place.kind == scalars.front().kind; };
    bool is_dense = llvm::all_of(scalars, is_like_first);
    for (auto [offset, kind] : ArrayRef(scalars).take_front(is_dense ? 1 : scalars.size())) {
      if (!is_float(kind)) continue;
      merge(kind, is_dense ? 0 : offset,
            is_dense ? byte_size(kind) : host_layout_.size(element_of(*global)->innermost()));
    }
  }
}

}  // namespace ombre::cpu
