#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/mapped_kernel.h"
#include "compiler/saved_sweep.h"
#include "compiler/shader.h"
#include "compiler/target.h"
#include "runtime/program.h"
#include "runtime/slow_notice.h"

// All of the native module that needs no Python. Its calls are slow, and are made with the GIL released.

namespace ombre::python {

struct SessionOptions {
  ShaderOptions shader;
  runtime::Bounds bounds = runtime::Bounds::Error;
  std::optional<uint32_t> memory_budget;
  bool is_deterministic = false;
};

/// Lets a test compare the kernels that different pipelines make of one shader.
struct PipelineChoice {
  /// See `OptimizeOptions`. With none, `optimize` does not run at all.
  std::optional<int> level = OptimizeOptions().level;
  /// Whether the interpreter gets what a GPU would: checkpoints for long loops, and arrays that are updated in place.
  bool is_always_for_gpu = false;
};

/// Names a function to map, or an entry point.
struct Root {
  std::string name;
  /// The number of the overload; none for an entry point.
  std::optional<size_t> overload;
};

/// Which kernel of a root is wanted; see `Mapping`. An entry point has only a mode, and active and varied inputs.
struct KernelRequest {
  Mode mode = Mode::Primal;
  /// For each `in` and `inout` parameter, whether the host gives it.
  std::vector<bool> given;
  uint32_t rank = 1;
  std::vector<uint32_t> axes;
  std::vector<bool> active_inputs;
  std::vector<bool> active_outputs;
  /// Empty if no input is repeated.
  std::vector<uint32_t> repeated_axes;
  /// Empty but for a second derivative.
  std::vector<bool> varied_inputs;
  Sweeps sweeps = Sweeps::Backward;
  /// The numbers of some written inputs; see `DifferentiateOptions::scratch`.
  std::vector<uint32_t> scratch;
  /// The inputs for `store_by_rows`.
  std::vector<uint32_t> by_rows;
};

/// A `Slot`, and what the finished kernel does with it.
struct SlotUse {
  Slot::Role role;
  uint32_t index;
  bool is_used;
  bool is_written;
};

struct LoweredKernel {
  std::shared_ptr<ir::Module> module;
  std::vector<Slot> slots;
  std::vector<bool> varied_inputs;
  Sweeps sweeps = Sweeps::Backward;
  std::vector<uint32_t> scratch;
  std::vector<uint32_t> by_rows;
};

using Lowering = std::function<LoweredKernel(Shader&, const std::string& target)>;

class Session;

struct BuiltKernel {
  /// The program may point into the module, and both into the session's source text.
  std::shared_ptr<Session> session;
  std::shared_ptr<ir::Module> module;
  std::unique_ptr<runtime::Program> program;
  /// In the order of the program's arguments.
  std::vector<SlotUse> slots;
  /// For each slot of `Role::Saved`, what one element takes.
  std::vector<uint64_t> saved_bytes;
  /// For each byte-address buffer that the host varies: its number, its name, and the dtype of its floats.
  std::vector<std::tuple<uint32_t, std::string, std::string>> floats_in_bytes;
};

struct EmittedKernel {
  std::string code;
  /// Empty for a target that has no bindings.
  std::string reflection;
  std::string checkpoint_report;
};

/// A loaded shader, which several threads may use at once.
class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(const std::string& path, std::string text, SessionOptions options);

  /// Descriptions are JSON; see describe.h.
  const std::string& warnings() const { return warnings_; }
  std::string describe(const Root& root);
  runtime::Bounds bounds() const { return options_.bounds; }
  Checking checking() const { return options_.bounds == runtime::Bounds::Error ? Checking::On : Checking::Off; }
  std::vector<std::string> function_names();
  /// Those of them that are marked as compute entry points.
  std::vector<std::string> kernel_names();
  /// The declaration of each overload.
  std::vector<std::string> find(const std::string& name);

  /// For the kernels that are built from now on.
  void choose_pipeline(PipelineChoice choice);
  BuiltKernel build(const Root& root, const KernelRequest& request, const std::string& device);
  /// For the interpreter, in float64.
  BuiltKernel build_for_checking(const Root& root, const KernelRequest& request);
  /// Not optimised, and with no program; see diagnose.h.
  BuiltKernel build_for_tracing(const Root& root, const KernelRequest& request);
  EmittedKernel emit(const Root& root, const KernelRequest& request, const std::string& target, bool has_debug_info);
  /// Text that differs between any two kernels that could act differently on one device, in their errors too.
  std::string identity(const BuiltKernel& kernel);

  /// These two are for a caller that lowers roots of its own. Each calls back with the shader to itself.
  void use_shader(const std::function<void(Shader&)>& work);
  /// `what` names the kernel, should its build be slow.
  BuiltKernel build_lowered(const std::string& what, bool is_derivative, const std::string& device,
                            const Lowering& lower);

 private:
  /// Runs `work` alone on the shader, with room to recurse.
  template <class Work>
  auto with_shader(Work work);

  LoweredKernel lower(const Root& root, const KernelRequest& request, const std::string& target, Checking checking);
  /// Runs the pipeline. The result lacks only its program.
  BuiltKernel finish(LoweredKernel kernel, bool is_for_gpu);
  std::unique_ptr<runtime::Program> make_program(const std::shared_ptr<ir::Module>& module, const std::string& device,
                                                 const std::shared_ptr<runtime::SlowNotice>& notice) const;
  PipelineOptions pipeline_options() const;

  SessionOptions options_;
  PipelineChoice pipeline_;
  std::mutex mutex_;
  std::optional<Shader> shader_;
  std::string warnings_;
};

}  // namespace ombre::python
