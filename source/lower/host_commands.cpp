#include "lower/host_commands.h"

#include "lower/numeric.h"

namespace ombre::lower {
namespace {

ir::Value* bits_as_word(ir::Builder& builder, ir::Value* scalar) {
  const ScalarKind kind = scalar->type()->scalar;
  if (is_float(kind)) {
    scalar = builder.value(ir::Op::Bitcast, builder.types().scalar(unsigned_kind(byte_size(kind))), {scalar});
  }
  return builder.convert(scalar, ScalarKind::U64);
}

}  // namespace

ir::Global* HostCommands::list(ir::Module& module) {
  if (!list_)
    list_ =
        module.add_global("commands", ir::Space::RWBuffer, module.types.unsized(module.types.scalar(ScalarKind::U64)));
  return list_;
}

void HostCommands::add(ir::Builder& builder, HostCommand command, const ir::Values& operands) {
  ir::Module& module = builder.module();
  ir::Values scalars = {module.u32(std::ssize(commands_))};
  commands_.push_back(std::move(command));
  for (ir::Value* operand : operands) append_scalars(builder, operand, scalars);

  ir::Value* count = builder.convert(builder.read(list(module), {module.u32(0)}), ScalarKind::U32);
  ir::Value* last = builder.sub(builder.value(ir::Op::Length, count->type(), {list_}), module.u32(1));
  for (ir::Value* scalar : scalars) {
    count = builder.add(count, module.u32(1));
    // The host learns from the count that its buffer was too short.
    builder.write(list_, bits_as_word(builder, scalar), {builder.apply(ir::Op::Min, {count, last})});
  }
  builder.write(list_, bits_as_word(builder, count), {module.u32(0)});
}

}  // namespace ombre::lower
