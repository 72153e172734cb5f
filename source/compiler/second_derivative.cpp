#include "compiler/second_derivative.h"

namespace ombre {

OuterShadows add_outer_shadows(ir::Module& module, std::vector<Slot>& slots, const std::vector<bool>& varied) {
  OuterShadows shadows;
  auto add = [&](ir::Global& memory, Slot::Role role, uint32_t leaf) {
    auto exists = [&](const Slot& slot) { return slot.role == role && slot.index == leaf; };
    if (llvm::any_of(slots, exists)) return;
    ir::Space space = ir::is_writable(memory.space()) ? ir::Space::RWBuffer : ir::Space::Buffer;
    ir::Global* shadow = module.add_global("v_" + memory.name, space, memory.contents());
    shadow->location = memory.location;
    slots.push_back({shadow, role, leaf});
    shadows.emplace_back(&memory, shadow);
  };
  for (const Slot& slot : std::vector(slots)) {
    if (slot.role != Slot::Role::Input) continue;
    if (varied.at(slot.index)) add(*slot.global, Slot::Role::Variation, slot.index);
    ir::Global* first = slot.global->shadow;
    if (first && ir::is_writable(first->space())) add(*first, Slot::Role::SecondDerivative, slot.index);
  }
  return shadows;
}

}  // namespace ombre
