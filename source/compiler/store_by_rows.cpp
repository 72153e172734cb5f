#include "compiler/store_by_rows.h"

#include <map>

#include "ir/laid_out.h"

namespace ombre {
namespace {

const ir::Type* with_fields_by_rows(ir::Types& types, const ir::Type* type) {
  if (!type->innermost()->is_struct()) return type;
  if (type->is_array()) return types.array(with_fields_by_rows(types, type->element), type->length);
  std::vector<ir::Field> fields = type->fields;
  for (ir::Field& field : fields) {
    field.type = with_fields_by_rows(types, field.type);
    if (ir::is_matrices(field.type)) field.matrix_layout = ir::MatrixLayout::RowMajor;
  }
  return types.structure(type->name, std::move(fields));
}

/// Makes each access of `memory` go on into the one field of the item that it reaches.
void step_into_items(ir::Global& memory) {
  const size_t item_depth = memory.contents()->is_unsized() ? 1 : 0;
  for (const ir::Use* use : memory.uses()) {
    ir::Instruction& access = *use->user();
    if (!access.has(ir::Indexes)) continue;
    ir::Values operands = access.operands();
    operands.insert(operands.begin() + static_cast<ptrdiff_t>(access.path_start() + item_depth),
                    access.module().i32(0));
    access.set_operands(operands);
  }
}

ir::Global* replace_by_rows(ir::Module& module, ir::Global& old) {
  const bool is_unsized = old.contents()->is_unsized();
  const ir::Type* item = is_unsized ? old.contents()->element : old.contents();
  if (ir::is_matrices(item)) step_into_items(old);
  item = ir::laid_out(module.types, with_fields_by_rows(module.types, item), ir::MatrixLayout::RowMajor);
  ir::Global* global = module.add_global(old.name, old.space(), is_unsized ? module.types.unsized(item) : item);
  global->location = old.location;
  global->shadow = old.shadow;
  global->is_differentiable = old.is_differentiable;
  old.replace_all_uses_with(global);
  return global;
}

}  // namespace

void store_by_rows(ir::Module& module, std::vector<Slot>& slots, const std::vector<uint32_t>& inputs) {
  std::map<ir::Global*, ir::Global*> replacements;
  for (Slot& slot : slots) {
    const bool is_input = slot.role == Slot::Role::Input || slot.role == Slot::Role::InputDerivative;
    if (!is_input || !llvm::is_contained(inputs, slot.index)) continue;
    ir::Global* old = slot.global;
    slot.global = replacements[old] = replace_by_rows(module, *old);
  }
  for (const auto& [old, global] : replacements) {
    if (global->shadow) global->shadow = replacements.at(global->shadow);
    module.remove_global(*old);
  }
}

}  // namespace ombre
