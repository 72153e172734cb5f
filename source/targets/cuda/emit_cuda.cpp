#include "targets/cuda/emit_cuda.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "base/diagnostics.h"
#include "base/embedded.h"
#include "base/half.h"
#include "targets/foreign.h"
#include "targets/gpu/assumptions.h"
#include "targets/gpu/c_printer.h"
#include "targets/gpu/support.h"

namespace ombre {
namespace {

using namespace gpu;
using namespace ir;

/// What the support header declares, besides a function for each op that is printed as a call.
constexpr std::string_view support_names =
    "Vector half_of_bits warp_reduce thread_in_block swizzle accumulate accumulate_run"
    " is_one_address add_each sum_in_full_warp aligned Memory give body";

/// CUDA declares these with C linkage, as a kernel has, and most of them again with an `f` at the end.
constexpr std::string_view c_functions =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi cyl_bessel_i0 cyl_bessel_i1 erf erfc"
    " erfcinv erfcx erfinv exp exp10 exp2 expm1 fabs fdim fdivide floor fma fmax fmin fmod frexp hypot ilogb j0 j1 jn"
    " labs ldexp lgamma llabs llmax llmin llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint"
    " nextafter norm norm3d norm4d normcdf normcdfinv pow rcbrt remainder remquo rhypot rint rnorm rnorm3d rnorm4d"
    " round rsqrt scalbln scalbn sin sincos sincospi sinh sinpi sqrt tan tanh tgamma trunc ullmax ullmin umax umin"
    " y0 y1 yn ";

bool is_c_function(std::string_view name) {
  auto is_listed = [](std::string_view word) { return c_functions.find(fmt::format(" {} ", word)) != word.npos; };
  return is_listed(name) || (name.ends_with('f') && is_listed(name.substr(0, name.size() - 1)));
}

bool is_statement(const Instruction& instruction) {
  return instruction.is(Op::Insert) || instruction.is(Op::Undefined);
}

bool is_support_function(Op op) {
  TypeRule rule = info(op).rule;
  return is_elementwise(op) || rule == TypeRule::Atomic || rule == TypeRule::AtomicCompare ||
         rule == TypeRule::ThreadId || is_wave_operation(op);
}

/// Whether a global lives outside the file's scope, so that functions must be handed it.
bool is_passed(const Global& global) { return is_supplied_by_host(global.space()) || global.space() == Space::Private; }

class CudaPrinter : public CPrinter {
 public:
  CudaPrinter(Module& module, const Prepared& prepared, const Options& options, std::optional<NativeBody> native = {})
      : CPrinter(prepared, options, is_statement), module_(module), native_(std::move(native)) {}

  std::string print(std::string& entry_name) {
    file_names_.reserve_all_in(support_names);
    for (int op = 0; op <= static_cast<int>(Op::WaveLaneCount); ++op) {
      if (is_support_function(Op(op))) file_names_.reserve(std::string(info(Op(op)).name));
    }
    if (std::string own = to_identifier(prepared_.functions.back()->name); is_c_function(own)) file_names_.reserve(own);
    entry_name = name_functions(false);
    for (const Global* memory : prepared_.memories) {
      type_name(memory->contents()->innermost());
      name(memory);
    }
    print_variables();
    find_passed_globals();
    for (Function* function : ArrayRef<Function*>(prepared_.functions).drop_back()) {
      bool is_apart = function->inlining == Inlining::Never;
      print_function(*function, is_apart ? "static __device__ __noinline__ " : "static __device__ ");
    }
    print_kernel(entry_name);

    std::string aliases;
    for (const auto& [alias, type] : vector_types_) {
      aliases += fmt::format("using {} = Vector<{}, {}>;\n", alias, primitive_name(type->element), type->length);
    }
    return aliases + "\n" + structs_ + out_;
  }

 private:
  void print_variables() {
    for (const Global* global : module_.globals()) {
      if (!global->has_uses()) continue;
      // Even what is passed has one name and one type throughout the file.
      type_name(global->contents()->innermost());
      name(global);
      if (is_passed(*global)) continue;
      std::string variable = declaration(global->contents(), name(global));
      line(global->space() == Space::Group
               ? "static __shared__ " + variable + ";"
               : "static __device__ const " + variable + " = " + initial_value(*global) + ";");
    }
    if (!out_.empty()) line("");
  }

  std::string initial_value(const Global& global) {
    return global.initializer && !global.initializer->is_zero() ? initializer(*global.initializer) : "{}";
  }

  void find_passed_globals() {
    std::unordered_map<const Value*, size_t> positions;
    for (const Global* global : module_.globals()) positions.emplace(global, positions.size());
    for (Function* function : prepared_.functions) {
      std::set<size_t> used;
      function->body().walk([&](Instruction& instruction) {
        Values mentioned = instruction.operands();
        if (instruction.is(Op::Call)) mentioned = passed_globals(*instruction.attributes.callee);
        for (const Value* value : mentioned) {
          if (isa<Global>(value) && is_passed(*cast<Global>(value))) used.insert(positions.at(value));
        }
      });
      Values& passed = passed_[function];
      for (size_t position : used) passed.push_back(module_.globals()[position]);
    }
  }

  void print_kernel(const std::string& entry_name) {
    begin_function();
    std::string parameters;
    for (const Global* memory : prepared_.memories) {
      parameters += (parameters.empty() ? "\n    " : ",\n    ") + global_parameter(*memory);
    }
    if (native_) {
      open(fmt::format("static __device__ __forceinline__ void body({})", native_->parameters));
      for (const Global* memory : prepared_.memories) line(global_parameter(*memory) + ";");
    } else {
      open(fmt::format("extern \"C\" __global__ void __launch_bounds__({}) {}({})", module_.entry.threads_in_group(),
                       entry_name, parameters));
    }
    if (options_.makes_assumptions) print_alignments();
    for (const Global* global : module_.globals()) {
      if (global->space() == Space::Private && global->has_uses()) declare(global, initial_value(*global));
    }
    print_instructions(module_.entry.function->body());
    close();
  }

  /// They let the compiler load and store four words at once.
  void print_alignments() {
    open(fmt::format("if ({})", alignment_macro));
    for (const Global* memory : prepared_.memories) {
      if (has_length(*memory)) line(fmt::format("{0} = aligned<{1}>({0});", name(memory), assumed_alignment));
    }
    close();
  }

  void statement(const Instruction& instruction) override {
    auto found = prepared_.sum_runs.find(&instruction);
    if (found == prepared_.sum_runs.end()) return CPrinter::statement(instruction);
    const SumRun& run = found->second;
    if (run.amounts.empty()) return;
    line(fmt::format("accumulate_run<{}>(&{}, {});", run.atomic_width, place(instruction), list(run.amounts)));
  }

  Values passed_globals(const Function& function) override { return passed_.at(&function); }

  std::string global_parameter(const Global& global) override {
    if (global.space() == Space::Private) return reference(global.contents(), name(&global), true);
    if (!has_length(global)) return declaration(global.contents(), name(&global));
    std::string element = type_name(global.contents()->element);
    if (native_) return fmt::format("Memory<{}> {}", element, name(&global));
    if (is_writable(global.space())) return element + "* " + name(&global);
    // Only ombre's runtime promises that what is written overlaps nothing else.
    return fmt::format("const {}* {}{}", element, options_.is_hosted ? "__restrict__ " : "", name(&global));
  }

  std::string spell(const Type* primitive) override {
    std::string spelling = primitive_name(primitive);
    if (primitive->is_vector()) vector_types_.emplace(spelling, primitive);
    return spelling;
  }

  std::string field_prefix(const Type* type) override {
    if (options_.c_layout || !type->innermost()->is_vector()) return "";
    uint64_t alignment = Layout(LayoutRules::Cuda).alignment(type->innermost());
    return alignment > byte_size(type->innermost()->scalar) ? fmt::format("alignas({}) ", alignment) : "";
  }

  Expression scalar_literal(const Constant& constant) override {
    if (constant.type()->scalar != ScalarKind::F16) return CPrinter::scalar_literal(constant);
    return {fmt::format("half_of_bits({:#x} /* {} */)", double_to_half(constant.as_real()), constant.as_real())};
  }

  /// NVRTC has neither `INFINITY` nor the built-ins behind it, and a table needs a constant.
  Expression special_literal(double value, ScalarKind kind) override {
    int numerator = std::isnan(value) ? 0 : value < 0 ? -1 : 1;
    return {fmt::format("({0}.0{1} / 0.0{1})", numerator, kind == ScalarKind::F32 ? "f" : "")};
  }

  Expression splat(const Type* type, const Expression& scalar) override {
    return {spell(type) + "(" + scalar.text + ")"};
  }

  std::string reference(const Type* type, const std::string& name, bool) override {
    return type->is_array() ? declaration(type, "(&" + name + ")") : type_name(type) + "& " + name;
  }

  std::string_view no_unrolling() const override { return "#pragma unroll 1"; }

  Expression memory_operation(const Instruction& access) {
    Values values = access.operands(1);
    values.resize(access.path_start() - 1);
    bool sums_halves = access.is(Op::Accumulate) && values[0]->type()->scalar == ScalarKind::F16;
    return {fmt::format("{}(&{}, {})", info(access.op()).name, place(access),
                        sums_halves ? call("float", values).text : list(values))};
  }

  Expression print_call(const Instruction& instruction) {
    std::vector<std::string> arguments = {quote_string(instruction.attributes.text)};
    for (Value* value : instruction.operands()) {
      arguments.push_back(value->type()->is_float() ? call("double", {value}).text : text(value));
    }
    return {"printf(" + join(arguments) + ")"};
  }

  Expression operation(const Instruction& instruction) override {
    auto by_name = [&] { return call(info(instruction.op()).name, instruction.operands()); };
    if (is_atomic(instruction) || instruction.is(Op::Accumulate)) return memory_operation(instruction);
    switch (instruction.op()) {
      case Op::Add:
      case Op::Sub:
      case Op::Mul:
      case Op::Neg:
      case Op::Shl: return is_signed(instruction.type()->scalar) ? by_name() : CPrinter::operation(instruction);
      case Op::Rem:
        return instruction.type()->is_float() ? call("fmod", instruction.operands()) : CPrinter::operation(instruction);
      case Op::Select: {
        bool is_one_choice = instruction.type()->is_scalar() || defined_by(instruction.operand(0), Op::Splat);
        return is_one_choice ? CPrinter::operation(instruction) : by_name();
      }
      case Op::Bitcast: return call("bitcast<" + spell(instruction.type()) + ">", instruction.operands());
      case Op::Swizzle: {
        std::vector<std::string> components;
        for (int64_t component : instruction.attributes.literals) components.push_back(std::to_string(component));
        return call("swizzle<" + join(components) + ">", instruction.operands());
      }
      case Op::WaveBallot: {
        // The lanes that reach an exported function are known only to its caller.
        bool is_first_vote = instruction.operand_count() == 1 && native_ && !native_->is_kernel;
        return is_first_vote ? Expression{"wave_ballot(true, __activemask())"} : by_name();
      }
      case Op::Barrier: return {"__syncthreads()"};
      case Op::Fence: return {"__threadfence()"};
      case Op::Print: return print_call(instruction);
      default: return CPrinter::operation(instruction);
    }
  }

  Module& module_;
  std::optional<NativeBody> native_;
  std::unordered_map<const Function*, Values> passed_;
  std::map<std::string, const Type*> vector_types_;
};

}  // namespace

Kernel emit_cuda(Module& module, const Options& options) {
  Prepared prepared = prepare(module, Target::Cuda, options);
  std::string code = CudaPrinter(module, prepared, options).print(prepared.interface.entry_name);
  return {fmt::format("// Generated by ombre. The kernel is at the end.\n\n{}namespace ombre {{\n\n{}\n{}\n}}  // "
                      "namespace ombre\n",
                      foreign_declarations(module), embedded_files().at("targets/cuda.h"), code),
          std::move(prepared.interface)};
}

std::string emit_cuda_unit(Module& module, const Options& options, const std::optional<NativeBody>& body) {
  Prepared prepared = prepare(module, Target::Cuda, options);
  if (body && prepared.interface.scratch_words != 0) {
    fail(module.entry.function->location, "unsupported",
         "this differentiates a loop whose tape has no known length, and a native host gives no scratch memory",
         "give each differentiated loop a [MaxIters]");
  }
  return CudaPrinter(module, prepared, options, body).print(prepared.interface.entry_name);
}

}  // namespace ombre
