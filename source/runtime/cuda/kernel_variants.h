#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/cuda/driver.h"
#include "runtime/slow_notice.h"

namespace ombre::runtime::cuda {

struct KernelSource {
  std::string code;
  std::string entry_name;
  /// If set, it reports a long wait for NVRTC.
  std::shared_ptr<SlowNotice> notice;
};

/// One kernel's source, and a build of it for each set of assumptions that a launch has met. Most kernels get one.
class KernelVariants {
 public:
  KernelVariants(const Device& device, KernelSource source);
  KernelVariants(const KernelVariants&) = delete;
  KernelVariants& operator=(const KernelVariants&) = delete;
  ~KernelVariants();

  /// Builds it at its first use. Needs a current context.
  Function find(const std::vector<bool>& assumptions, bool is_aligned);
  /// For as long as the process lasts, since a graph may launch it.
  void keep_loaded() { is_kept_ = true; }

 private:
  Function build(const std::vector<bool>& assumptions, bool is_aligned);

  const Device& device_;
  KernelSource source_;
  std::mutex mutex_;
  std::map<std::pair<std::vector<bool>, bool>, Function> functions_;
  std::vector<Module> modules_;
  std::atomic<bool> is_kept_ = false;
};

}  // namespace ombre::runtime::cuda
