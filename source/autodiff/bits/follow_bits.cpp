#include "autodiff/bits/follow_bits.h"

#include <unordered_set>

#include "autodiff/bits/riders.h"
#include "autodiff/dependence.h"
#include "passes/simplify.h"

namespace ombre::autodiff {

using namespace ir;

namespace {

using FormatsByBuffer = std::vector<std::pair<Global*, std::set<FloatFormat>>>;

bool adds_float_to_bytes(const Instruction& instruction) {
  return instruction.is(Op::AtomicAdd) && instruction.type()->is_float() &&
         is_byte_addressed(instruction.operand(0)->type()->space);
}

/// The instructions that turn floats into bits, in the code that some derivative call differentiates.
std::vector<const Instruction*> find_encodings(Module& module) {
  std::vector<Function*> pending;
  std::unordered_set<const Function*> seen;
  auto reach = [&](Function* function) {
    if (function && !function->rules.is_builtin && seen.insert(function).second) pending.push_back(function);
  };
  for (Function* function : callees_first(module)) {
    function->body().walk([&](Instruction& call) {
      if (call.has(Derivative)) reach(call.attributes.callee);
    });
  }
  std::vector<const Instruction*> encodings;
  bool decodes = false;
  while (!pending.empty()) {
    Function& function = *pending.back();
    pending.pop_back();
    function.body().walk([&](Instruction& instruction) {
      reach(instruction.attributes.callee);
      if (encoded_field(instruction) || adds_float_to_bytes(instruction)) encodings.push_back(&instruction);
      decodes |= decoded_field(instruction) && !instruction.is(Op::Convert);
    });
    for (Function* rule : {function.rules.forward, function.rules.backward, function.rules.substitute}) reach(rule);
  }
  // Most of these are indices.
  if (!decodes) std::erase_if(encodings, [](const Instruction* encoding) { return encoding->is(Op::Convert); });
  return encodings;
}

std::vector<Global*> varied_byte_buffers(const Module& module, const DifferentiateOptions& options) {
  OuterShadows outer = options.outer_shadows.value_or(OuterShadows());
  std::vector<Global*> buffers = module.globals();
  std::erase_if(buffers, [&](Global* global) {
    return !is_byte_addressed(global->space()) ||
           !(global->shadow || llvm::is_contained(llvm::make_first_range(outer), global));
  });
  return buffers;
}

/// Only the code tells what a byte-address buffer holds: by what it makes of the words that it reads.
std::set<FloatFormat> formats_read_from(const Global& bytes, const CallGraph& graph, PossibleBits& possible) {
  std::set<FloatFormat> formats;
  for (FloatFormat format : {FloatFormat::F32, FloatFormat::F16, FloatFormat::F64}) {
    FieldFlow trial(graph, possible);
    for (BitField field : fields_of_word(format)) trial.spread(&bytes, field);
    if (trial.decoded_formats().contains(format)) formats.insert(format);
  }
  FieldFlow of_low_half(graph, possible);
  of_low_half.spread(&bytes, fields_of_word(FloatFormat::BFloat16).front());
  if (!of_low_half.decoded_formats().empty()) formats.insert(FloatFormat::BFloat16);
  return formats;
}

bool is_copied_to_another(const Global& bytes, const FormatsByBuffer& buffers, const CallGraph& graph,
                          PossibleBits& possible) {
  FieldFlow trial(graph, possible);
  BitField word = fields_of_word(FloatFormat::F32).front();
  trial.spread(&bytes, word);
  return llvm::any_of(llvm::make_first_range(buffers), [&](const Global* other) {
    return other != &bytes && llvm::is_contained(trial.of(other), word);
  });
}

/// Adds the formats that are stored in each buffer to those that are read from it, and follows them all.
void spread_from_buffers(FormatsByBuffer& buffers, FieldFlow& flow) {
  for (size_t round = 0; round <= buffers.size(); ++round) {
    for (auto& [bytes, formats] : buffers) {
      for (FloatFormat format : {FloatFormat::F32, FloatFormat::F16, FloatFormat::F64}) {
        auto is_stored = [&, memory = bytes](BitField field) { return llvm::is_contained(flow.of(memory), field); };
        if (llvm::any_of(fields_of_word(format), is_stored)) formats.insert(format);
      }
      for (FloatFormat format : formats) {
        for (BitField field : fields_of_word(format)) flow.spread(bytes, field);
      }
    }
  }
}

void hand_over(Module& module, Global& bytes, Global* stand_in, DifferentiateOptions& options) {
  std::replace(options.scratch.begin(), options.scratch.end(), &bytes, stand_in);
  if (!options.outer_shadows) return;
  for (auto& [memory, shadow] : *options.outer_shadows) {
    if (memory != &bytes && memory != stand_in->shadow) continue;
    if (memory == &bytes) memory = stand_in;
    module.change_contents(*shadow, stand_in->contents());
  }
}

}  // namespace

std::vector<Global*> follow_bits(Module& module, DifferentiateOptions& options) {
  std::vector<Global*> varied = varied_byte_buffers(module, options);
  if (varied.empty() && find_encodings(module).empty()) return {};
  simplify(module);  // so that masks and shifts are constants

  CallGraph graph(module);
  PossibleBits possible(graph);
  FieldFlow flow(graph, possible);
  for (const Instruction* encoding : find_encodings(module)) {
    if (std::optional<BitField> field = encoded_field(*encoding)) {
      flow.spread(encoding->result(), *field);
    } else {
      flow.spread(encoding->operand(0), fields_of_word(FloatFormat::F32).front());
    }
  }
  FormatsByBuffer buffers;
  for (Global* bytes : varied) buffers.emplace_back(bytes, formats_read_from(*bytes, graph, possible));
  spread_from_buffers(buffers, flow);
  // Words that are only copied may be anything, and most often are floats.
  for (auto& [bytes, formats] : buffers) {
    if (formats.empty() && (options.bytes_hold_floats || is_copied_to_another(*bytes, buffers, graph, possible))) {
      formats = {FloatFormat::F32};
    }
  }
  spread_from_buffers(buffers, flow);

  RiderMemory memory(module);
  for (auto& [bytes, formats] : buffers) {
    if (formats.empty()) {
      module.remove_global(*std::exchange(bytes->shadow, nullptr));
    } else {
      hand_over(module, *bytes, memory.adopt_shadow(*bytes, formats), options);
    }
  }
  for (Function* function : graph.callees_first()) add_riders(*function, flow, possible, memory);
  return std::move(memory.stand_ins);
}

void remove_stand_ins(Module& module, const std::vector<Global*>& stand_ins) {
  for (Global* stand_in : stand_ins) {
    if (!llvm::is_contained(module.globals(), stand_in)) continue;
    for (const Use* use : stand_in->uses()) {
      Values zeros;
      for (const Value* result : use->user()->results()) zeros.push_back(module.zero(result->type()));
      use->user()->replace_with(zeros);
    }
    module.remove_global(*stand_in);
  }
}

}  // namespace ombre::autodiff
