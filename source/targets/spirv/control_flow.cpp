#include <unordered_set>

#include "ir/loop.h"
#include "targets/gpu/support.h"
#include "targets/spirv/function_emitter.h"

namespace ombre::spirv {

using namespace ir;

Id FunctionEmitter::emit(spv::Op op, Id type, Words operands) {
  Id result = writer_.new_id();
  operands.insert(operands.begin(), {type, result});
  emit_effect(op, operands);
  return result;
}

Id FunctionEmitter::id(const Value* value) {
  return isa<Constant>(value) ? writer_.constant(*cast<Constant>(value)) : values_.at(value);
}

Words FunctionEmitter::ids(ArrayRef<Value*> values) {
  Words result;
  for (const Value* value : values) result.push_back(id(value));
  return result;
}

void FunctionEmitter::define(const Value* value, Id id) {
  values_[value] = id;
  writer_.name(id, value->name);
}

void FunctionEmitter::start_block(Id label) { emit_effect(spv::Op::OpLabel, {block_ = label}); }

/// Several results are returned as a struct.
Id FunctionEmitter::result_type(const Function& function) {
  Words types;
  for (const Type* type : function.result_types) types.push_back(writer_.type(type));
  return types.size() == 1 ? types[0]
                           : writer_.plain_type(types.empty() ? spv::Op::OpTypeVoid : spv::Op::OpTypeStruct, types);
}

Id FunctionEmitter::emit_function(Function& function) {
  Words signature = {result_type(function)};
  for (const Value* parameter : function.parameters()) signature.push_back(writer_.type(parameter->type()));
  Id result = emit(spv::Op::OpFunction, signature[0],
                   {word(spv::FunctionControlMask::MaskNone), writer_.plain_type(spv::Op::OpTypeFunction, signature)});
  writer_.name(result, function.name);
  for (const Value* parameter : function.parameters()) {
    define(parameter, emit(spv::Op::OpFunctionParameter, parameter->type(), {}));
  }
  start_block(writer_.new_id());
  emit_prologue(function);
  emit_region(function.body());

  Words results = ids(function.body().terminator().operands());
  if (results.size() > 1) results = {emit(spv::Op::OpCompositeConstruct, signature[0], results)};
  emit_effect(results.empty() ? spv::Op::OpReturn : spv::Op::OpReturnValue, results);
  emit_effect(spv::Op::OpFunctionEnd);
  return functions_[&function] = result;
}

/// Declares the function's arrays, then loads the address of each buffer that it reaches by one.
void FunctionEmitter::emit_prologue(Function& function) {
  function.body().walk([&](Instruction& instruction) {
    if (!instruction.is(Op::Allocate)) return;
    define(instruction.result(), emit(spv::Op::OpVariable, instruction.type(), {word(spv::StorageClass::Function)}));
  });
  if (&function == module_.entry.function) copy_addresses();
  std::unordered_set<const Value*> loaded;
  function.body().walk([&](Instruction& instruction) {
    const Value* memory = gpu::is_access(instruction) ? instruction.operand(0) : nullptr;
    if (!memory || !isa<Global>(memory) || !variables_.of(memory).address_type) return;
    if (loaded.insert(memory).second) values_[memory] = load_address(variables_.of(memory));
  });
}

void FunctionEmitter::emit_region(Region& region) {
  for (Instruction& instruction : region) {
    if (Location at = instruction.location; has_debug_info_ && at) {
      LineColumn position = at.file->position(at.offset);
      emit_effect(spv::Op::OpLine, {writer_.string(at.file->path()), position.line, position.column});
    }
    switch (instruction.op()) {
      case Op::Allocate:
      case Op::Yield: break;
      case Op::If: emit_if(instruction); break;
      case Op::Switch: emit_switch(instruction); break;
      case Op::Loop: emit_loop(instruction); break;
      case Op::Call: emit_call(instruction); break;
      case Op::Discard: emit_discard(); break;
      default:
        if (Id result = emit_operation(instruction)) define(instruction.result(), result);
    }
  }
}

void FunctionEmitter::emit_call(const Instruction& instruction) {
  const Function& callee = *instruction.attributes.callee;
  Words operands = ids(instruction.operands());
  operands.insert(operands.begin(), functions_.at(&callee));
  Id returned = emit(spv::Op::OpFunctionCall, result_type(callee), operands);
  if (instruction.results().size() == 1) return define(instruction.result(), returned);
  for (const Value* result : instruction.results()) {
    define(result, emit(spv::Op::OpCompositeExtract, result->type(), {returned, uint32_t(result->index())}));
  }
}

/// Writes each region whose label is not zero, then the block where they meet.
void FunctionEmitter::emit_arms(const Instruction& instruction, const Words& labels, Id merge) {
  std::vector<Words> sources(instruction.results().size());
  for (size_t index = 0; index < labels.size(); ++index) {
    if (!labels[index]) continue;
    Region& arm = instruction.region(index);
    start_block(labels[index]);
    emit_region(arm);
    for (size_t result = 0; result < sources.size(); ++result) {
      sources[result].insert(sources[result].end(), {id(arm.terminator().operand(result)), block_});
    }
    emit_effect(spv::Op::OpBranch, {merge});
  }
  start_block(merge);
  for (const Value* result : instruction.results()) {
    define(result, emit(spv::Op::OpPhi, result->type(), sources[result->index()]));
  }
}

void FunctionEmitter::emit_if(const Instruction& instruction) {
  Words labels = {writer_.new_id(), writer_.new_id()};
  Id merge = writer_.new_id();
  emit_effect(spv::Op::OpSelectionMerge, {merge, word(spv::SelectionControlMask::MaskNone)});
  emit_effect(spv::Op::OpBranchConditional, {id(instruction.operand(0)), labels[0], labels[1]});
  emit_arms(instruction, labels, merge);
}

void FunctionEmitter::emit_switch(const Instruction& instruction) {
  const Value* selector = instruction.operand(0);
  Words labels(instruction.regions().size());
  labels.back() = writer_.new_id();
  Words operands = {id(selector), labels.back()};
  const std::vector<int64_t>& literals = instruction.attributes.literals;
  for (size_t at = 0; at < literals.size(); at += 2) {
    Id& label = labels[literals[at + 1]];
    if (label == labels.back()) continue;
    if (!label) label = writer_.new_id();
    for (uint32_t part : literal_words(*module_.integer(selector->type(), literals[at]))) operands.push_back(part);
    operands.push_back(label);
  }
  Id merge = writer_.new_id();
  emit_effect(spv::Op::OpSelectionMerge, {merge, word(spv::SelectionControlMask::MaskNone)});
  emit_effect(spv::Op::OpSwitch, operands);
  emit_arms(instruction, labels, merge);
}

/// The only way out is the test in the header, so the header's phis are also the loop's results.
void FunctionEmitter::emit_loop(Instruction& instruction) {
  Loop loop(instruction);
  const Type* i32 = module_.types.i32();
  const Type* boolean = module_.types.boolean();
  Id before = block_;
  Id header = writer_.new_id();
  Id body = writer_.new_id();
  Id latch = writer_.new_id();
  Id merge = writer_.new_id();
  emit_effect(spv::Op::OpBranch, {header});
  start_block(header);

  // Where each phi's value from the latch goes, once the body has made it.
  std::vector<size_t> gaps;
  auto phi = [&](const Value* initial) {
    Id result = emit(spv::Op::OpPhi, initial->type(), {id(initial), before, 0, latch});
    gaps.push_back(writer_.code.size() - 2);
    return result;
  };
  Id trips = values_[loop.trips()] = phi(module_.i32(0));
  for (size_t number = 0; number < loop.carried_count(); ++number) {
    define(loop.carried(number), values_[loop.result(number)] = phi(loop.initial(number)));
  }
  Id goes_on = loop.may_exit_early() ? phi(module_.boolean(true)) : 0;
  if (loop.is_counted() || !goes_on) {
    Id is_below = emit(spv::Op::OpSLessThan, boolean, {trips, id(loop.count())});
    goes_on = goes_on ? emit(spv::Op::OpLogicalAnd, boolean, {goes_on, is_below}) : is_below;
  }
  bool stays_rolled = instruction.attributes.unroll == Attributes::unroll_never;
  emit_effect(spv::Op::OpLoopMerge,
              {merge, latch, word(stays_rolled ? spv::LoopControlMask::DontUnroll : spv::LoopControlMask::MaskNone)});
  emit_effect(spv::Op::OpBranchConditional, {goes_on, body, merge});

  start_block(body);
  Id counted = emit(spv::Op::OpIAdd, i32, {trips, id(module_.i32(1))});
  define(loop.index(),
         instruction.attributes.is_reversed ? emit(spv::Op::OpISub, i32, {id(loop.count()), counted}) : trips);
  emit_region(loop.body());
  emit_effect(spv::Op::OpBranch, {latch});
  start_block(latch);
  emit_effect(spv::Op::OpBranch, {header});
  start_block(merge);

  writer_.code[gaps.front()] = counted;
  for (size_t number = 0; number < loop.carried_count(); ++number)
    writer_.code[gaps[number + 1]] = id(loop.next(number));
  if (loop.may_exit_early()) writer_.code[gaps.back()] = id(loop.again());
}

/// OpKill ends its block, so it gets one of its own, and the code after it stays reachable.
void FunctionEmitter::emit_discard() {
  Id kill = writer_.new_id();
  Id merge = writer_.new_id();
  emit_effect(spv::Op::OpSelectionMerge, {merge, word(spv::SelectionControlMask::MaskNone)});
  emit_effect(spv::Op::OpBranchConditional, {id(module_.boolean(true)), kill, merge});
  start_block(kill);
  emit_effect(spv::Op::OpKill);
  start_block(merge);
}

}  // namespace ombre::spirv
