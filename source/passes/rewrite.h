// What the optimising passes share.
#pragma once

#include "ir/builder.h"

namespace ombre {

/// Improves one instruction, and returns whether it did. It may change or erase that one, add others before it, and add
/// to an `if` just before it. It leaves code that has become dead to `remove_dead_code`.
using Rule = bool (*)(ir::Instruction&);

/// Applies `rules` in program order, also to what they make, so a chain of rewrites takes one walk.
bool rewrite(ir::Region& region, llvm::ArrayRef<Rule> rules);
bool rewrite(ir::Module& module, Rule rule);

/// Returns whether `pass` changed any function.
bool run_on_functions(ir::Module& module, llvm::function_ref<bool(ir::Function&)> pass);

/// Replaces an instruction that has one result, and hands on the result's name. Does nothing if `value` is null.
bool replace(ir::Instruction& instruction, ir::Value* value);
/// Redirects the uses of `value`, and returns whether it had any.
bool redirect(ir::Value* value, ir::Value* replacement);
/// Moves all of `region` but its `yield`.
void move_body_before(ir::Region& region, ir::Instruction& position);
/// Puts the body of `region` in the place of `instruction`, whose results become what the region yields.
void replace_with_body(ir::Instruction& instruction, ir::Region& region);

/// Whether derivatives may still be taken of this module's code.
inline bool awaits_autodiff(const ir::Module& module) { return module.form < ir::Form::Differentiated; }
/// Whether a value of `type` may have a derivative: it holds a float, or a handle.
bool may_have_derivative(const ir::Type* type);
/// Whether `instruction` should stay under the control flow that it is in, so that its derivative is fast. Where a
/// branch is not taken its cotangents are zero. Outside the branch that zero could meet an infinite slope, and the CPU
/// would need its slower build to get that right. Sums, constant factors and the moving of parts have no such slope.
bool is_held_by_autodiff(const ir::Instruction& instruction);
/// Whether a result is an array or a tape. Sharing one among more users may force `update_in_place` to copy it.
bool gives_array(const ir::Instruction& instruction);
/// Whether nothing updates `array` or passes it on.
bool is_only_extracted_from(const ir::Value* array);
/// Each loop comes after those that it holds.
std::vector<ir::Loop> loops_inside_out(ir::Function& function);
/// Whether `value` is defined outside `region`.
inline bool is_outside(const ir::Value* value, const ir::Region& region) { return !region.encloses(value->region()); }

}  // namespace ombre
