#include "library/ports.h"

#include <fmt/format.h>

#include "compiler/dtype_name.h"
#include "compiler/host_interface.h"
#include "compiler/leaves.h"
#include "ir/laid_out.h"
#include "ir/layout.h"

namespace ombre::library {
namespace {

class PortLister {
 public:
  explicit PortLister(ir::Function& function) : types_(function.module().types), location_(function.location) {}

  void add(const std::string& name, const ir::Type* type, bool is_differentiable) {
    size_t leaf = 0;
    add_leaves(name, type, is_differentiable, leaf_types(types_, type, location_), leaf);
  }

  std::vector<Port> take() { return std::move(ports_); }

 private:
  void add_leaves(const std::string& name, const ir::Type* type, bool is_differentiable, const ir::TypeList& leaves,
                  size_t& leaf) {
    if (!type->innermost()->is_struct()) return add_leaf(name, leaves[leaf++], is_differentiable);
    for (const ir::Field& field : type->innermost()->fields) {
      add_leaves(name + "." + field.name, field.type, is_differentiable && field.is_differentiable, leaves, leaf);
    }
  }

  void add_leaf(const std::string& name, const ir::Type* type, bool is_differentiable) {
    Port& port = ports_.emplace_back(Port{.name = name});
    bool is_raw = false;
    if (type->is_memory()) {
      if (is_texture(type->space) || is_sampler(type->space)) {
        fail(location_, "unsupported", fmt::format("a C++ host cannot pass '{}', a texture or a sampler", name),
             "pass a StructuredBuffer");
      }
      is_raw = is_byte_addressed(type->space);
      port.may_be_written = is_writable(type->space);
      port.extent = type->element->is_unsized() ? Port::Extent::Any : Port::Extent::One;
      type = type->element->is_unsized() ? type->element->element : type->element;
    }
    if (const ir::Field* field = ir::laid_out_field(type)) type = field->type;
    port.item_bytes = layout_.size(type);
    if (!is_raw && !type->innermost()->is_struct()) port.scalar = type->innermost()->scalar;
    port.is_differentiable = is_differentiable && (!port.scalar || is_float(*port.scalar));
  }

  ir::Types& types_;
  Location location_;
  ir::Layout layout_;
  std::vector<Port> ports_;
};

/// C++ has no `half`, so its bits may be held in integers.
bool holds_scalars(const View& view, ScalarKind kind) {
  if (view.kind() == View::Kind::Unknown) return true;
  bool is_real = view.kind() == View::Kind::Real;
  return view.item_bytes() == byte_size(kind) && (is_real == is_float(kind) || kind == ScalarKind::F16);
}

}  // namespace

Ports ports_of(const LoweredFunction& lowered) {
  const HostFunction& host = lowered.host;
  PortLister inputs(*host.function), outputs(*host.function);
  if (host.has_return_value) outputs.add("result", host.function->result_types[0], host.is_return_value_differentiable);
  for (const HostFunction::Parameter& parameter : host.parameters) {
    if (parameter.direction != typed::Direction::Out) {
      inputs.add(parameter.name, parameter.type, parameter.is_differentiable);
    }
    if (parameter.direction != typed::Direction::In) {
      outputs.add(parameter.name, parameter.type, parameter.is_differentiable);
    }
  }
  for (const ir::Global* global : host_globals(*lowered.module)) {
    inputs.add(global->name, global->type(), global->is_differentiable);
  }
  return {inputs.take(), outputs.take()};
}

void check_count(const std::vector<Port>& ports, const std::vector<View>& views, const char* what) {
  if (views.size() == ports.size()) return;
  std::vector<std::string_view> names;
  for (const Port& port : ports) names.push_back(port.name);
  throw std::invalid_argument(fmt::format("'{}' expects {} view{} ({}), got {}", what, ports.size(),
                                          ports.size() == 1 ? "" : "s", fmt::join(names, ", "), views.size()));
}

void check_view(const Port& port, const View& view, const char* role, llvm::ArrayRef<uint64_t> sizes) {
  auto refuse = [&](const std::string& expected, const std::string& found) {
    throw std::invalid_argument(fmt::format("the {} '{}' expects {}, got {}", role, port.name, expected, found));
  };
  if (view.is_left_out()) refuse("memory", "{}");
  if (port.scalar && !holds_scalars(view, *port.scalar)) {
    refuse(*port.scalar == ScalarKind::Bool ? "integers of 4 bytes" : dtype_name(*port.scalar),
           fmt::format("{} of {} bytes", view.kind() == View::Kind::Real ? "reals" : "integers", view.item_bytes()));
  }
  std::string found = std::to_string(view.bytes());
  if (sizes.empty() && port.item_bytes != 0 && view.bytes() % port.item_bytes != 0) {
    refuse(fmt::format("a multiple of {} bytes", port.item_bytes), found);
  }
  if (!sizes.empty() && !llvm::is_contained(sizes, view.bytes())) {
    refuse(fmt::format("{} bytes", fmt::join(sizes, " or ")), found);
  }
}

}  // namespace ombre::library
