#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "library/kernels.h"
#include "ombre/ombre.h"

namespace ombre {
namespace {

using library::CpuKernel;
using library::Port;
using library::Variant;
using Views = std::vector<View>;

constexpr size_t most_elements = INT32_MAX;

char* memory_of(const View& view) { return static_cast<char*>(const_cast<void*>(view.data())); }

bool share_memory(const View& a, const View& b) {
  auto start = [](const View& view) { return reinterpret_cast<uintptr_t>(view.data()); };
  return std::max(start(a), start(b)) < std::min(start(a) + a.bytes(), start(b) + b.bytes());
}

/// Checks the inputs, and says which of them have an item for each element.
Variant primal_variant(const library::Ports& ports, size_t count, const Views& inputs) {
  if (count > most_elements) {
    throw std::invalid_argument(fmt::format("a call maps over at most {} elements, got {}", most_elements, count));
  }
  check_count(ports.inputs, inputs, "inputs");
  Variant variant = {.active_inputs = std::vector<bool>(inputs.size()),
                     .active_outputs = std::vector<bool>(ports.outputs.size())};
  for (auto [port, view] : llvm::zip(ports.inputs, inputs)) {
    bool is_per_element = port.extent == Port::Extent::PerElement;
    std::vector<uint64_t> sizes;
    if (is_per_element && count != 1) sizes.push_back(count * port.item_bytes);
    if (port.extent != Port::Extent::Any) sizes.push_back(port.item_bytes);
    check_view(port, view, "input", sizes);
    variant.is_mapped.push_back(is_per_element && view.bytes() == count * port.item_bytes);
  }
  return variant;
}

/// Returns whether the derivative is there.
bool check_derivative(const Port& port, const View& view, const char* role, uint64_t bytes) {
  if (view.is_left_out()) return false;
  if (!port.is_differentiable) {
    throw std::invalid_argument(fmt::format("'{}' has no derivative, so its {} must be {{}}", port.name, role));
  }
  check_view(port, view, role, {bytes});
  return true;
}

/// The views of one run, in the order of `Slot::Role`: the inputs, their gradients, the outputs and their cotangents.
class Run {
 public:
  Run(const library::Ports& ports, const CpuKernel& kernel, std::array<llvm::ArrayRef<View>, 4> views)
      : ports_(ports), kernel_(kernel), views_(views) {
    for (const CpuKernel::Argument& argument : kernel.arguments) {
      bool is_result = argument.role == Slot::Role::Output || argument.role == Slot::Role::InputDerivative;
      if (argument.is_written || is_result) check_written(argument);
    }
  }

  void start(uint32_t count) const {
    std::vector<runtime::Argument> arguments;
    for (const CpuKernel::Argument& argument : kernel_.arguments) {
      if (argument.role == Slot::Role::ElementCount) {
        arguments.push_back({&count, sizeof count});
      } else {
        arguments.push_back({memory_of(view_of(argument)), view_of(argument).bytes()});
      }
    }
    if (count != 0) kernel_.program->run(arguments, {1, 1, 1});
  }

 private:
  const View& view_of(const CpuKernel::Argument& argument) const {
    return views_.at(static_cast<size_t>(argument.role))[argument.index];
  }

  std::string label_of(const CpuKernel::Argument& argument) const {
    constexpr const char* roles[] = {"input", "gradient", "output", "cotangent"};
    const std::vector<Port>& ports = argument.role < Slot::Role::Output ? ports_.inputs : ports_.outputs;
    return fmt::format("the {} '{}'", roles[static_cast<size_t>(argument.role)], ports[argument.index].name);
  }

  void check_written(const CpuKernel::Argument& written) const {
    if (!view_of(written).is_writable()) throw std::invalid_argument(label_of(written) + " is written, but is const");
    for (const CpuKernel::Argument& other : kernel_.arguments) {
      if (&other == &written || other.role == Slot::Role::ElementCount) continue;
      if (!share_memory(view_of(written), view_of(other))) continue;
      throw std::invalid_argument(
          fmt::format("{} is written, so it must not share memory with {}", label_of(written), label_of(other)));
    }
  }

  const library::Ports& ports_;
  const CpuKernel& kernel_;
  std::array<llvm::ArrayRef<View>, 4> views_;
};

/// The backward kernel repeats the function's work, so it would repeat such writes, and on other contents.
void require_no_written_buffer(library::Kernels& kernels, const Variant& primal) {
  const std::vector<Port>& inputs = kernels.ports().inputs;
  if (llvm::none_of(inputs, [](const Port& port) { return port.may_be_written; })) return;
  for (const CpuKernel::Argument& argument : kernels.get(primal).arguments) {
    if (argument.role != Slot::Role::Input || !argument.is_written) continue;
    throw std::invalid_argument(fmt::format("'{}' writes the buffer '{}', so a C++ host cannot differentiate it",
                                            kernels.name(), inputs[argument.index].name));
  }
}

}  // namespace

void ShaderFunction::call(size_t count, const Views& inputs, const Views& outputs) const {
  const library::Ports& ports = kernels_->ports();
  Variant variant = primal_variant(ports, count, inputs);
  check_count(ports.outputs, outputs, "outputs");
  for (auto [port, view] : llvm::zip(ports.outputs, outputs))
    check_view(port, view, "output", {count * port.item_bytes});
  Run(ports, kernels_->get(variant), {inputs, {}, outputs, {}}).start(count);
}

void ShaderFunction::backward(size_t count, const Views& inputs, const Views& cotangents,
                              const Views& gradients) const {
  const library::Ports& ports = kernels_->ports();
  Variant variant = primal_variant(ports, count, inputs);
  check_count(ports.outputs, cotangents, "cotangents");
  check_count(ports.inputs, gradients, "gradients");
  require_no_written_buffer(*kernels_, variant);

  variant.mode = Mode::Backward;
  for (size_t at = 0; at < cotangents.size(); ++at) {
    const Port& port = ports.outputs[at];
    variant.active_outputs[at] = check_derivative(port, cotangents[at], "cotangent", count * port.item_bytes);
  }
  for (size_t at = 0; at < gradients.size(); ++at) {
    variant.active_inputs[at] = check_derivative(ports.inputs[at], gradients[at], "gradient", inputs[at].bytes());
  }
  Run run(ports, kernels_->get(variant), {inputs, gradients, {}, cotangents});
  for (size_t at = 0; at < gradients.size(); ++at) {
    if (!variant.is_mapped[at]) std::fill_n(memory_of(gradients[at]), gradients[at].bytes(), 0);
  }
  run.start(count);
}

}  // namespace ombre
