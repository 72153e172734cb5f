#include "runtime/cuda/kernel_variants.h"

#include <fmt/core.h>

#include "runtime/cuda/nvrtc.h"
#include "targets/gpu/assumptions.h"

namespace ombre::runtime::cuda {

KernelVariants::KernelVariants(const Device& device, KernelSource source)
    : device_(device), source_(std::move(source)) {}

KernelVariants::~KernelVariants() {
  // At the process's exit the driver may have stopped, and then there is nothing to unload.
  if (is_kept_ || modules_.empty() || driver().cuCtxPushCurrent_v2(device_.context()) != 0) return;
  driver().cuCtxSynchronize();
  for (Module module : modules_) driver().cuModuleUnload(module);
  Context ours = nullptr;
  driver().cuCtxPopCurrent_v2(&ours);
}

Function KernelVariants::find(const std::vector<bool>& assumptions, bool is_aligned) {
  std::scoped_lock lock(mutex_);
  Function& function = functions_[{assumptions, is_aligned}];
  if (!function) function = build(assumptions, is_aligned);
  return function;
}

Function KernelVariants::build(const std::vector<bool>& assumptions, bool is_aligned) {
  std::string macros = fmt::format("#define {} {}\n", gpu::alignment_macro, is_aligned);
  for (size_t number = 0; number < assumptions.size(); ++number) {
    macros += fmt::format("#define {} {}\n", gpu::assumption_macro(number), bool(assumptions[number]));
  }
  int architecture =
      10 * device_.attribute(Attribute::ComputeCapabilityMajor) + device_.attribute(Attribute::ComputeCapabilityMinor);
  std::string image;
  auto compile = [&] { image = compile_for_device(macros + source_.code, architecture); };
  source_.notice ? source_.notice->during("waiting for NVRTC", compile) : compile();
  Module module = nullptr;
  check(driver().cuModuleLoadData(&module, image.c_str()), "load a kernel");
  modules_.push_back(module);
  Function function = nullptr;
  check(driver().cuModuleGetFunction(&function, module, source_.entry_name.c_str()), "find a kernel");
  return function;
}

}  // namespace ombre::runtime::cuda
