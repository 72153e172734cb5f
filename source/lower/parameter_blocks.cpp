#include "lower/parameter_blocks.h"

#include <map>
#include <set>
#include <unordered_set>

namespace ombre::lower {
namespace {

/// The descriptor sets, or the register spaces, that are in use.
class Sets {
 public:
  void take(std::optional<uint32_t> set) {
    if (set) taken_.insert(*set);
  }

  uint32_t given_or_next(std::optional<uint32_t> set) {
    if (set) return *set;
    while (!taken_.insert(next_).second) ++next_;
    return next_;
  }

 private:
  std::set<uint32_t> taken_;
  uint32_t next_ = 0;
};

char register_class(ir::Space space) {
  if (space == ir::Space::ConstantBuffer) return 'b';
  return ir::is_sampler(space) ? 's' : ir::is_writable(space) ? 'u' : 't';
}

bool is_push_constant(const ir::Global& global) {
  return global.is_push_constant || (global.is_entry_point_parameter && global.space() == ir::Space::Uniform);
}

}  // namespace

void bind_parameter_blocks(ir::Module& module, const std::vector<ParameterBlock>& blocks) {
  Sets sets;
  Sets spaces;
  std::unordered_set<const ir::Global*> members;
  for (const ParameterBlock& block : blocks) {
    members.insert(block.members.begin(), block.members.end());
    sets.take(block.vulkan_set);
    spaces.take(block.hlsl_space);
  }
  for (const ir::Global* global : module.globals()) {
    if (!is_supplied_by_host(global->space()) || members.contains(global)) continue;
    const ir::Binding in_register = global->hlsl_register.value_or(ir::Binding{});
    spaces.take(in_register.set);
    if (!is_push_constant(*global)) sets.take(global->vulkan_binding.value_or(in_register).set);
  }

  for (const ParameterBlock& block : blocks) {
    if (block.members.empty()) continue;
    ir::Binding next = {0, sets.given_or_next(block.vulkan_set)};
    const uint32_t space = spaces.given_or_next(block.hlsl_space);
    std::map<char, uint32_t> registers;
    for (ir::Global* member : block.members) {
      member->vulkan_binding = ir::Binding{next.index++, next.set};
      member->hlsl_register = ir::Binding{registers[register_class(member->space())]++, space};
    }
  }
}

}  // namespace ombre::lower
