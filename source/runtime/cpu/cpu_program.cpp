#include "runtime/cpu/cpu_program.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstring>

#include "base/diagnostics.h"
#include "runtime/cpu/rerun.h"
#include "runtime/cpu/schedule.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/cpu/worker.h"
#include "runtime/environment.h"
#include "runtime/tape_limit.h"
#include "targets/cpu/emit_cpp.h"

namespace ombre::runtime {
namespace {

/// In additions: about the time that it takes to wake a thread.
constexpr double least_work_for_a_thread = 200'000;
/// The most threads that a deterministic run can use.
constexpr uint64_t most_deterministic_workers = 32;
constexpr uint64_t private_sum_budget = uint64_t{2} << 30;
/// From here on, doubles would not stay in a second-level cache.
constexpr uint64_t least_bytes_for_narrow_sums = 256 << 10;
constexpr uint64_t sum_bytes_in_a_slice = 1 << 19;
/// Guarding the products of this many additions takes about as long as searching or saving one byte.
constexpr double work_for_a_watched_byte = 4;
/// Up to this size the search takes microseconds, which is never worth the wait for a second build.
constexpr uint64_t freely_watched_bytes = 256 << 10;
/// A kernel that has made a NaN will probably make one again, so this many runs go straight to the guarded build.
constexpr int guarded_runs_after_a_nan = 32;

using Workers = std::vector<std::unique_ptr<Worker>>;

CompileCommand with_macro(CompileCommand command, const char* macro) {
  command.flags.push_back(std::string("-D") + macro);
  return command;
}

/// A kernel's machine code for buffers of any length. Each build is made when it is first needed.
struct Builds {
  Builds(const CompileCommand& command, const std::string& source, const std::shared_ptr<SlowNotice>& notice)
      : usual(command, source, notice), checked(with_macro(command, cpu::checked_build_macro), source, notice) {}

  KernelLibrary usual;
  /// For a run with a buffer that is shorter than the kernel assumes.
  KernelLibrary checked;
};

cpu::Buffer bind(const cpu::Parameter& parameter, const Argument& argument) {
  uint64_t length = parameter.is_unsized ? argument.bytes / std::max<uint64_t>(parameter.element_bytes, 1) : 1;
  if (argument.bytes < length * parameter.element_bytes) {
    throw RunError(
        fmt::format("'{}' has {} bytes, but needs {}", parameter.name, argument.bytes, parameter.element_bytes));
  }
  if (argument.bytes / parameter.granule > UINT32_MAX) {
    throw RunError(
        fmt::format("'{}' holds more than {} scalars, the most that the CPU can index", parameter.name, UINT32_MAX));
  }
  bool is_narrow =
      parameter.has_private_sums && parameter.allows_narrow_sums && argument.bytes >= least_bytes_for_narrow_sums;
  return {static_cast<char*>(argument.data), static_cast<uint32_t>(length), is_narrow, nullptr};
}

void print_in_order(const Workers& workers) {
  std::vector<PrintedText> texts;
  for (const auto& worker : workers) llvm::append_range(texts, worker->take_printed());
  if (texts.empty()) return;
  std::stable_sort(texts.begin(), texts.end(),
                   [](const auto& a, const auto& b) { return a.invocation < b.invocation; });
  for (const PrintedText& printed : texts) std::fputs(printed.text.c_str(), stdout);
  std::fflush(stdout);
}

class CpuProgram final : public Program {
 public:
  CpuProgram(cpu::Kernel kernel, const CompileCommand& command, bool is_deterministic,
             const std::shared_ptr<SlowNotice>& notice)
      : kernel_(std::move(kernel)),
        is_deterministic_(is_deterministic),
        defers_guards_(llvm::any_of(kernel_.parameters, [](const cpu::Parameter& one) { return one.is_watched; })),
        guarded_(command, kernel_.source, notice),
        plain_(with_macro(command, cpu::plain_products_macro), kernel_.source, notice) {
    (defers_guards_ ? plain_ : guarded_).usual.prepare();
  }

  void run(std::span<const Argument> arguments, std::array<uint32_t, 3> groups) override {
    Launch launch = plan(arguments, groups);
    if (launch.invocations == 0) return;
    if (defers_guards_ && try_plain_products(launch, arguments)) return;
    run_build(guarded_, launch);
  }

 private:
  /// Returns whether that has done the run. If not, the buffers that the kernel reads are as they were.
  bool try_plain_products(Launch launch, std::span<const Argument> arguments) {
    if (guarded_runs_left_ > 0) {
      --guarded_runs_left_;
      return false;
    }
    Rollback rollback;
    rollback.add_overwritten_inputs(kernel_, arguments);
    for (size_t index = 0; index < arguments.size(); ++index) {
      if (launch.buffers[index].has_narrow_sums) rollback.add(arguments[index]);
    }
    double affordable_bytes = kernel_.cost * static_cast<double>(launch.invocations) / work_for_a_watched_byte;
    if (static_cast<double>(rollback.bytes() + sum_bytes(launch)) > affordable_bytes + freely_watched_bytes)
      return false;
    rollback.save();
    launch.watches_for_nans = true;
    if (run_build(plain_, launch)) return true;
    rollback.restore();
    // The builds may round differently, so a deterministic program must not choose between them by its past.
    if (!is_deterministic_) guarded_runs_left_ = guarded_runs_after_a_nan;
    return false;
  }

  /// Returns false if it has watched for NaNs and seen one. It has then printed nothing, and merged no sums.
  bool run_build(Builds& builds, Launch launch) {
    SharedInterruption interruption;
    launch.interruption = &interruption;
    TapeScout scout;
    launch.scout = &scout;
    launch.functions = (has_long_buffers(launch) ? builds.usual : builds.checked).functions();
    Workers workers = take_workers(choose_worker_count(launch));
    std::vector<cpu::Stripe> stripes(kernel_.has_updates && workers.size() > 1 ? cpu::Stripe::count : 0);
    launch.stripes = stripes.empty() ? nullptr : stripes.data();
    for (const auto& worker : workers) worker->begin(launch, worker == workers.front());
    std::exception_ptr failure = execute(launch, workers);
    for (const auto& worker : workers) worker->give_back_shared_sums();
    bool has_nan = llvm::any_of(workers, [](const auto& worker) { return worker->has_made_nan(); });
    if (has_nan && !failure && !interruption.cause()) return false;
    print_in_order(workers);
    if (interruption.cause()) std::rethrow_exception(interruption.cause());
    if (failure) std::rethrow_exception(failure);
    merge(launch, workers);
    std::lock_guard lock(mutex_);
    for (auto& worker : llvm::reverse(workers)) idle_.push_back(std::move(worker));
    return true;
  }

  Launch plan(std::span<const Argument> arguments, std::array<uint32_t, 3> groups) const {
    ensure(arguments.size() == kernel_.parameters.size(), "a program is given one argument for each of its globals");
    Launch launch{.groups = groups};
    for (const Argument& argument : arguments) {
      launch.buffers.push_back(bind(kernel_.parameters[launch.buffers.size()], argument));
    }
    launch.tape_limit = tape_limit();
    if (kernel_.element_count) {
      uint32_t count = 0;
      std::memcpy(&count, arguments[*kernel_.element_count].data, sizeof count);
      launch.invocations = count;
      launch.groups = {UINT32_MAX, 1, 1};
    } else if (__builtin_mul_overflow(uint64_t{groups[0]} * groups[1], uint64_t{groups[2]} * kernel_.group_size,
                                      &launch.invocations) ||
               launch.invocations > INT64_MAX) {
      throw RunError("the grid has more than 2^63 invocations");
    }
    return launch;
  }

  bool has_long_buffers(const Launch& launch) const {
    return llvm::all_of(llvm::zip(kernel_.parameters, launch.buffers), [&](const auto& pair) {
      const auto& [parameter, buffer] = pair;
      return buffer.length >= parameter.assumed_length &&
             (!parameter.is_assumed_to_span_elements || buffer.length >= launch.invocations);
    });
  }

  uint64_t sum_bytes(const Launch& launch) const {
    uint64_t bytes = 0;
    for (auto [parameter, buffer] : llvm::zip(kernel_.parameters, launch.buffers))
      bytes += private_sum_bytes(parameter, buffer);
    return bytes;
  }

  uint64_t unit() const { return kernel_.isolates_groups ? kernel_.group_size : kernel_.lanes; }

  /// Each worker must have enough to do to pay for waking a thread, and for merging its sums.
  uint32_t choose_worker_count(const Launch& launch) const {
    if (is_deterministic_ && kernel_.has_racing_atomics) return 1;
    uint64_t bytes = sum_bytes(launch);
    // A deterministic run has its workers whether or not there are threads for them, so it is slower to add one.
    double overhead = least_work_for_a_thread + static_cast<double>(bytes) * (is_deterministic_ ? 8 : 1);
    double worthwhile = kernel_.cost * static_cast<double>(launch.invocations) / overhead;
    uint64_t limit = std::min({is_deterministic_ ? most_deterministic_workers : thread_count(),
                               (launch.invocations + unit() - 1) / unit(), private_sum_budget / (bytes + 1)});
    auto count = static_cast<uint32_t>(std::max(1.0, std::min(worthwhile, static_cast<double>(limit))));
    return is_deterministic_ ? std::bit_floor(count) : count;
  }

  Workers take_workers(uint32_t count) {
    Workers workers;
    std::lock_guard lock(mutex_);
    for (; workers.size() < count && !idle_.empty(); idle_.pop_back()) workers.push_back(std::move(idle_.back()));
    while (workers.size() < count) workers.push_back(std::make_unique<Worker>(kernel_));
    return workers;
  }

  /// Of several failures, returns the one in the earliest range.
  std::exception_ptr execute(const Launch& launch, const Workers& workers) const {
    Schedule schedule(launch.invocations, unit(), workers.size(), is_deterministic_);
    std::mutex failure_mutex;
    std::exception_ptr failure;
    uint64_t failed_at = UINT64_MAX;
    auto work = [&](uint32_t number) {
      Schedule::Range range;
      try {
        while (schedule.advance(number, range)) workers[number]->run(range.begin, range.end);
        workers[number]->end();
      } catch (...) {
        schedule.cancel();
        if (launch.scout->is(*workers[number])) launch.scout->fail(std::current_exception());
        std::lock_guard lock(failure_mutex);
        if (range.begin < failed_at) std::tie(failed_at, failure) = std::pair(range.begin, std::current_exception());
      }
    };
    for_each_task(workers.size(), work, [&] { launch.interruption->poll(); });
    return failure;
  }

  void merge(const Launch& launch, const Workers& workers) const {
    uint32_t slices = (sum_bytes(launch) + sum_bytes_in_a_slice - 1) / sum_bytes_in_a_slice;
    std::vector<const cpu::Buffer*> buffers;
    for (const auto& worker : workers) buffers.push_back(worker->buffers());
    for_each_task(slices,
                  [&](uint32_t slice) { launch.functions.merge(buffers.data(), buffers.size(), slice, slices); });
  }

  const cpu::Kernel kernel_;
  bool is_deterministic_;
  bool defers_guards_;
  Builds guarded_;
  Builds plain_;
  std::atomic<int> guarded_runs_left_ = 0;
  std::mutex mutex_;
  Workers idle_;
};

uint32_t power_of_two_setting(const char* name, uint32_t least, uint32_t greatest, uint32_t fallback) {
  std::optional<uint64_t> value = environment_number(name, greatest);
  if (!value || (*value >= least && std::has_single_bit(*value))) return value.value_or(fallback);
  throw RunError(fmt::format("{} is {}, but must be a power of two from {} to {}", name, *value, least, greatest));
}

}  // namespace

std::unique_ptr<Program> make_cpu_program(ir::Module& module, Bounds bounds, bool is_deterministic,
                                          const std::shared_ptr<SlowNotice>& notice) {
  CompileCommand command = CompileCommand::for_host();
  CppOptions options{.reports_bad_indices = bounds == Bounds::Error,
                     .width = power_of_two_setting("OMBRE_CPU_WIDTH", 4, 16, host_vector_width()),
                     .parts = power_of_two_setting("OMBRE_CPU_PARTS", 1, 8, 0)};
  cpu::Kernel kernel = emit_cpu_kernel(module, options);
  if (kernel.needs_its_order) command.keep_instruction_order();
  return std::make_unique<CpuProgram>(std::move(kernel), command, is_deterministic, notice);
}

}  // namespace ombre::runtime
