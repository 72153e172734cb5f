#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "compiler/host_interface.h"
#include "library/ports.h"
#include "library/source.h"
#include "runtime/program.h"

namespace ombre::library {

/// All that tells one kernel of a function from another. It has a flag for each port.
struct Variant {
  Mode mode = Mode::Primal;
  std::vector<bool> is_mapped;
  std::vector<bool> active_inputs;
  std::vector<bool> active_outputs;

  auto operator<=>(const Variant&) const = default;
};

struct CpuKernel {
  struct Argument {
    Slot::Role role;
    uint32_t index;
    bool is_written;
  };

  /// In the program's order.
  std::vector<Argument> arguments;
  std::unique_ptr<runtime::Program> program;
};

/// The function behind a `ShaderFunction`, and the kernels that were built from it so far.
class Kernels {
 public:
  Kernels(std::shared_ptr<Source> source, const std::string& name);

  const std::string& name() const { return function_.name; }
  const Ports& ports() const { return ports_; }

  /// Builds it on first use.
  const CpuKernel& get(const Variant& variant);

 private:
  CpuKernel build(Shader& shader, const Variant& variant) const;

  std::shared_ptr<Source> source_;
  check::FunctionHandle function_;
  Ports ports_;
  std::mutex mutex_;
  std::map<Variant, CpuKernel> built_;
};

}  // namespace ombre::library
