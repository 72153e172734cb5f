#include "targets/gpu/status.h"

#include <cstddef>

#include "targets/gpu/support.h"

namespace ombre::gpu {

using namespace ir;

Global* StatusBuffer::buffer() {
  if (!global_) global_ = module_.add_global("status", Space::RWBuffer, module_.types.unsized(module_.types.u32()));
  return global_;
}

Value* StatusBuffer::word(size_t byte_offset) const { return module_.i32(byte_offset / sizeof(uint32_t)); }

Function& StatusBuffer::index_reporter() {
  if (index_reporter_) return *index_reporter_;
  const Type* u32 = module_.types.u32();
  index_reporter_ = &module_.add_function("report_index", {u32, u32, u32});
  const Values& parameters = index_reporter_->parameters();
  parameters[0]->name = "access";
  parameters[1]->name = "index";
  parameters[2]->name = "bound";
  Builder builder(index_reporter_->body());
  Value* earlier = builder.value(Op::AtomicCompareExchange, u32,
                                 {buffer(), module_.u32(0), parameters[0], word(offsetof(Status, failed_access))});
  when(builder, builder.apply(Op::Eq, {earlier, module_.u32(0)}), [&](Builder& inside) {
    inside.write(buffer(), parameters[1], {word(offsetof(Status, index))});
    inside.write(buffer(), parameters[2], {word(offsetof(Status, bound))});
  });
  builder.yield();
  return *index_reporter_;
}

void StatusBuffer::report_index(Builder& builder, size_t access, Value* index, Value* bound) {
  builder.call(index_reporter(), {module_.u32(access + 1), index, bound});
}

std::vector<LoggedPrint> StatusBuffer::log_prints() {
  std::vector<LoggedPrint> prints;
  for (Instruction* print : all_instructions(module_)) {
    if (!print->is(Op::Print)) continue;
    Builder builder = Builder::before(*print);
    Values words = {module_.u32(prints.size())};
    prints.push_back({print->attributes.text, {}});
    for (Value* value : print->operands()) {
      prints.back().kinds.push_back(value->type()->scalar);
      words = concat(words, to_words(builder, value));
    }
    Value* size = module_.u32(words.size());
    Value* start = builder.value(Op::AtomicAdd, size->type(), {buffer(), size, word(offsetof(Status, log_words))});
    when(builder, builder.apply(Op::Le, {start, module_.u32(Status::log_capacity - words.size())}), [&](Builder& inside) {
      for (size_t at = 0; at < words.size(); ++at) {
        inside.write(buffer(), words[at], {inside.add(start, module_.u32(sizeof(Status) / sizeof(uint32_t) + at))});
      }
    });
    print->erase();
  }
  return prints;
}

void StatusBuffer::detect_cut_loops() {
  if (llvm::none_of(all_instructions(module_), [](Instruction* instruction) { return instruction->is(Op::Loop); })) {
    return;
  }
  Builder builder = Builder::before(module_.entry.function->body().terminator());
  Value* trips = builder.convert(builder.read(buffer(), {word(offsetof(Status, test_trips))}), ScalarKind::I32);
  Value* counted = builder.repeat(trips, {module_.i32(0)}, [&](Builder& inside, Value*, const Values& carried) {
    return Values{inside.add(carried[0], module_.i32(1))};
  })[0];
  when(builder, builder.apply(Op::Ne, {counted, trips}),
       [&](Builder& inside) { inside.write(buffer(), module_.u32(1), {word(offsetof(Status, loop_was_cut))}); });
}

}  // namespace ombre::gpu
