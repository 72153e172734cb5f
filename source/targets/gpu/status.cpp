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

/// An invocation notes its first fault in a variable and reports it at its end, since an atomic at each access would
/// make the kernel several times slower to compile.
Global* StatusBuffer::fault() {
  if (fault_) return fault_;
  fault_ = module_.add_global("fault", Space::Private, module_.types.vector(ScalarKind::U32, 3));
  Builder builder = Builder::before(module_.entry.function->body().terminator());
  Value* none = module_.u32(0);
  Value* noted = builder.read(fault_);
  Value* access = builder.extract_at(noted, 0);
  when(builder, builder.apply(Op::Ne, {access, none}), [&](Builder& failed) {
    Value* earlier = failed.value(Op::AtomicCompareExchange, none->type(),
                                  {buffer(), none, access, word(offsetof(Status, failed_access))});
    when(failed, failed.apply(Op::Eq, {earlier, none}), [&](Builder& first) {
      first.write(buffer(), first.extract_at(noted, 1), {word(offsetof(Status, index))});
      first.write(buffer(), first.extract_at(noted, 2), {word(offsetof(Status, bound))});
    });
  });
  return fault_;
}

void StatusBuffer::report_index(Builder& builder, Value* in_range, size_t access, Value* index, Value* bound) {
  Value* earlier = builder.read(fault());
  Value* has_earlier = builder.apply(Op::Ne, {builder.extract_at(earlier, 0), module_.u32(0)});
  Value* this_one = builder.construct(earlier->type(), {module_.u32(access + 1), index, bound});
  builder.write(fault(), builder.select(builder.apply(Op::Or, {in_range, has_earlier}), earlier, this_one));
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
    when(builder, builder.apply(Op::Le, {start, module_.u32(Status::log_capacity - words.size())}),
         [&](Builder& inside) {
           for (size_t at = 0; at < words.size(); ++at) {
             inside.write(buffer(), words[at],
                          {inside.add(start, module_.u32(sizeof(Status) / sizeof(uint32_t) + at))});
           }
         });
    print->erase();
  }
  return prints;
}

void StatusBuffer::detect_cut_loops() {
  if (!has_op(module_, Op::Loop)) {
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
