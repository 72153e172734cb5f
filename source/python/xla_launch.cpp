#include "python/xla_launch.h"

#include <fmt/core.h>
#include <llvm/ADT/ScopeExit.h>

#include <cfenv>
#include <deque>
#include <memory>
#include <mutex>
#include <string_view>

#include "../prelude/targets/xla_abi.h"
#include "base/embedded.h"
#include "runtime/cpu/kernel_library.h"
#include "runtime/cuda/cuda_program.h"
#include "runtime/cuda/driver.h"

namespace ombre::python {
namespace {

struct LaunchTable {
  std::mutex mutex;
  std::map<std::string, XlaLaunch, std::less<>> launches;
};

/// Never destroyed, since XLA's threads may outlive `main`.
LaunchTable& launch_table() {
  static auto* table = new LaunchTable;
  return *table;
}

XlaLaunch& find_launch(std::string_view key) {
  std::lock_guard lock(launch_table().mutex);
  auto found = launch_table().launches.find(key);
  if (found != launch_table().launches.end()) return found->second;
  throw runtime::RunError(
      "this compiled code calls a shader that this process has not traced, or that has changed since; lower the "
      "function here once before running its saved form");
}

std::vector<runtime::Argument> launch_arguments(XlaLaunch& launch, const xla::Call& call) {
  std::vector<runtime::Argument> arguments;
  for (auto& source : launch.arguments) {
    if (auto* constant = std::get_if<std::string>(&source)) {
      arguments.push_back({constant->data(), constant->size()});
      continue;
    }
    const auto& array = std::get<XlaArray>(source);
    if (array.index >= call.buffer_count) throw runtime::RunError("XLA passed a kernel too few arrays");
    arguments.push_back({call.buffers[array.index].data, call.buffers[array.index].elements * array.item_bytes});
  }
  return arguments;
}

void download_uniform(runtime::Argument& argument, std::string& copy, const xla::Call& call) {
  namespace cuda = runtime::cuda;
  cuda::CurrentContext current{cuda::Device::find(call.ordinal)};
  auto* stream = static_cast<cuda::Stream>(call.stream);
  auto address = reinterpret_cast<cuda::Address>(argument.data);
  copy.resize(argument.bytes);
  cuda::check(cuda::driver().cuMemcpyDtoHAsync_v2(copy.data(), address, copy.size(), stream), "copy from the device");
  cuda::check(cuda::driver().cuStreamSynchronize(stream), "copy from the device");
  argument.data = copy.data();
}

void run_launch(XlaLaunch& launch, const xla::Call& call) {
  auto program = launch.programs.find(call.ordinal);
  if (program == launch.programs.end())
    throw runtime::RunError("XLA ran a kernel on a device that it was not built for");
  std::vector<runtime::Argument> arguments = launch_arguments(launch, call);
  if (call.ordinal < 0) return program->second->run(arguments, launch.groups);

  std::deque<std::string> uniforms;
  auto is_on_device = std::make_unique<bool[]>(arguments.size());
  for (size_t at = 0; at < arguments.size(); ++at) {
    const auto* array = std::get_if<XlaArray>(&launch.arguments[at]);
    is_on_device[at] = array && !array->is_uniform;
    if (array && array->is_uniform) download_uniform(arguments[at], uniforms.emplace_back(), call);
  }
  dynamic_cast<runtime::CudaProgram&>(*program->second)
      .run_on_stream(arguments, {is_on_device.get(), arguments.size()}, launch.groups,
                     reinterpret_cast<uintptr_t>(call.stream));
}

xla::Outcome run_for_xla(const xla::Call& call) {
  // XLA's threads flush subnormals to zero. Ours do not, and would inherit that if they were started from here.
  std::fenv_t xla_environment;
  std::fegetenv(&xla_environment);
  std::fesetenv(FE_DFL_ENV);
  auto restore = llvm::make_scope_exit([&] { std::fesetenv(&xla_environment); });
  try {
    run_launch(find_launch({call.key, call.key_length}), call);
    return {};
  } catch (const std::exception& error) {
    thread_local std::string message;
    message = error.what();
    return {message.c_str(), dynamic_cast<const runtime::IndexError*>(&error) != nullptr};
  }
}

runtime::CompileCommand handler_command() {
  try {
    return runtime::CompileCommand::for_host();
  } catch (const runtime::RunError& error) {
    throw runtime::RunError(fmt::format("JAX's transforms need a C++ compiler on every device, as {}", error.what()));
  }
}

}  // namespace

bool add_xla_launch(const std::string& key, XlaLaunch launch) {
  std::lock_guard lock(launch_table().mutex);
  return launch_table().launches.try_emplace(key, std::move(launch)).second;
}

void* xla_handler(const std::string& ffi_header, const std::string& platform) {
  static const std::string source = fmt::format("{}\n{}\n{}", embedded_files().at("targets/xla_abi.h"), ffi_header,
                                                embedded_files().at("targets/xla_handler.h"));
  static auto* library = new runtime::KernelLibrary(handler_command(), source);  // XLA never lets go of a handler
  *static_cast<xla::RunFunction**>(library->symbol("ombre_xla_run")) = run_for_xla;
  return library->symbol(("ombre_xla_" + platform).c_str());
}

}  // namespace ombre::python
