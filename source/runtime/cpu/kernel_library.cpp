#include "runtime/cpu/kernel_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include "runtime/cache/disk_cache.h"
#include "runtime/cache/files.h"
#include "runtime/program.h"

namespace ombre::runtime {

KernelLibrary::~KernelLibrary() {
  if (handle_) dlclose(handle_);
}

void KernelLibrary::prepare() {
  if (handle_ || (compilation_ && compilation_->is_ours())) return;
  if (std::optional<std::string> bytes = read_cache(cache_key())) return load(*bytes);
  compilation_ = std::make_unique<Compilation>(command_, source_);
}

const KernelFunctions& KernelLibrary::functions() {
  std::lock_guard lock(mutex_);
  prepare();
  if (!handle_) {
    std::unique_ptr<Compilation> compilation = std::move(compilation_);
    std::string bytes;
    auto wait = [&] { bytes = compilation->finish(); };
    notice_ ? notice_->during("waiting for " + command_.compiler.filename().string(), wait) : wait();
    load(bytes);
    write_cache(cache_key(), bytes);
  }
  return functions_;
}

void* KernelLibrary::symbol(const char* name) {
  functions();
  return dlsym(handle_, name);
}

/// Loads a copy of its own, so that nothing that later happens to the cache can change code that is running.
void KernelLibrary::load(const std::string& bytes) {
  std::string reason = "no folder can be written";
  for (const std::filesystem::path& directory : scratch_directories()) {
    std::optional<std::filesystem::path> copy = write_new_file(directory, bytes);
    if (!copy) continue;
    handle_ = dlopen(copy->c_str(), RTLD_NOW | RTLD_LOCAL);
    unlink(copy->c_str());
    if (handle_) break;
    reason = dlerror();
  }
  if (!handle_)
    throw RunError("cannot load a kernel: " + reason + "; set TMPDIR to a folder from which programs may run");
  functions_ = {reinterpret_cast<cpu::RunFunction*>(dlsym(handle_, "ombre_run")),
                reinterpret_cast<cpu::FlushFunction*>(dlsym(handle_, "ombre_flush")),
                reinterpret_cast<cpu::MergeFunction*>(dlsym(handle_, "ombre_merge"))};
}

}  // namespace ombre::runtime
