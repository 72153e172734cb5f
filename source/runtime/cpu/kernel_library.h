#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "../prelude/targets/cpu_abi.h"
#include "runtime/cpu/host_compiler.h"
#include "runtime/slow_notice.h"

namespace ombre::runtime {

struct KernelFunctions {
  cpu::RunFunction* run = nullptr;
  cpu::FlushFunction* flush = nullptr;
  cpu::MergeFunction* merge = nullptr;
};

/// A kernel's machine code, from the disk cache or else from the host's compiler.
class KernelLibrary {
 public:
  /// `source` must outlive it. A long wait for the compiler is reported through `notice`, if there is one.
  KernelLibrary(CompileCommand command, const std::string& source, std::shared_ptr<SlowNotice> notice = {})
      : command_(std::move(command)), source_(source), notice_(std::move(notice)) {}
  KernelLibrary(const KernelLibrary&) = delete;
  KernelLibrary& operator=(const KernelLibrary&) = delete;
  ~KernelLibrary();

  /// Starts to build it, so that `functions` will have less to wait for. Not for use while other threads have it.
  void prepare();
  /// Waits until it is loaded. After a failure, the next call tries again.
  const KernelFunctions& functions();
  /// As `functions`, for source that is not a kernel. Null if it has no such name.
  void* symbol(const char* name);

 private:
  std::string cache_key() const { return command_.identity() + source_; }
  void load(const std::string& bytes);

  CompileCommand command_;
  const std::string& source_;
  std::shared_ptr<SlowNotice> notice_;
  std::mutex mutex_;
  std::unique_ptr<Compilation> compilation_;
  void* handle_ = nullptr;
  KernelFunctions functions_;
};

}  // namespace ombre::runtime
