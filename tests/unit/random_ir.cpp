#include "random_ir.h"

#include <random>

#include "ir/builder.h"

namespace ombre::test {

using namespace ir;

namespace {

/// What the code at some point may use. Old values stay in reach, so that arrays outlive their updates.
struct Visible {
  Values values;
  Values pointers;
  Values labels;
  int depth = 0;
};

class Generator {
 public:
  Generator(Module& module, uint32_t seed) : module_(module), random_(seed), i32_(module.types.i32()) {
    Types& types = module.types;
    const Type* row = types.array(i32_, 3);
    const Type* pair = types.structure("Pair", {{"n", i32_}, {"row", row}, {"none", types.array(i32_, 0)}});
    for (const char* name : {"a", "b", "c"}) module.add_global(name, Space::Private, row);
    handle_ = module.globals().front()->type();
    const Type* holder = types.structure("Holder", {{"memory", handle_}, {"lanes", types.vector(ScalarKind::I32, 2)}});
    module.add_global("pairs", Space::Private, types.array(pair, 2));
    module.add_global("holder", Space::Private, holder);
    TypeList all = {row,     types.array(row, 2),    types.array(i32_, 18), pair, types.array(pair, 2), holder,
                    handle_, types.array(handle_, 2)};
    types_ = {i32_, pick(all), pick(all), pick(all)};
  }

  void write_program() {
    for (int count = below(4); count > 0; --count) {
      TypeList parameters = {i32_, pick(types_), pick(types_)};
      if (below(4) == 0) parameters.push_back(module_.types.pointer(pick(types_)));
      write_function("helper", parameters, {pick(types_), parameters[1], i32_});
    }
    write_function("main", {i32_, i32_}, {i32_});
  }

 private:
  int below(size_t limit) { return random_() % limit; }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

  void write_function(std::string name, const TypeList& parameters, const TypeList& results) {
    Function& function = module_.add_function(std::move(name), parameters, results);
    if (below(2)) function.inlining = Inlining::Never;
    Builder builder(function.body());
    Visible visible;
    for (Value* parameter : function.parameters()) {
      Value* pointer = parameter;
      if (!parameter->type()->is_pointer()) builder.store(pointer = builder.variable(parameter->type()), parameter);
      visible.pointers.push_back(pointer);
    }
    for (const Type* type : types_) visible.pointers.push_back(builder.variable(type));
    total_ = builder.variable(i32_);
    scope(builder, visible, below(8) == 0 ? 30 : 8);
    for (Value* pointer : visible.pointers) {
      if (below(4) > 0) add_to_checksum(builder, builder.load(pointer));
    }
    for (Global* global : module_.globals()) add_to_checksum(builder, builder.read(global));
    Values given;
    for (const Type* type : results) given.push_back(value(builder, visible, type));
    given.back() = builder.load(total_);
    builder.yield(given);
    callees_.push_back(&function);
  }

  void add_to_checksum(Builder& builder, Value* value) {
    if (value->type() == i32_) {
      builder.store(total_, builder.add(builder.mul(builder.load(total_), module_.i32(31)), value));
    } else if (value->type()->is_memory()) {
      add_to_checksum(builder, builder.read(value));
    } else {
      for (size_t index = 0; index < value->type()->part_count(); ++index) {
        add_to_checksum(builder, builder.extract_at(value, index));
      }
    }
  }

  /// Now and then a little out of range.
  Value* index(Builder& builder, Visible& visible, const Type* whole) {
    if (whole->is_struct() || below(2)) return module_.i32(below(whole->part_count()));
    return builder.apply(Op::And, {value(builder, visible, i32_), module_.i32(whole->length > 2 ? 3 : 1)});
  }

  /// A pointer to a `type`, or null if none turns up.
  Value* place(Builder& builder, Visible& visible, const Type* type) {
    for (int attempt = 0; attempt < 6; ++attempt) {
      Value* pointer = below(8) ? pick(visible.pointers) : builder.address(pick(module_.globals()));
      if (type != handle_ && below(10) == 0) pointer = builder.address(value(builder, visible, handle_));
      while (pointer->type()->element != type && pointer->type()->element->part_count() > 0) {
        pointer = builder.element(pointer, index(builder, visible, pointer->type()->element));
      }
      if (pointer->type()->element == type) return pointer;
    }
    return nullptr;
  }

  Value* value(Builder& builder, Visible& visible, const Type* type) {
    constexpr int max_expression_depth = 3;
    Value* made = nullptr;
    if (++expression_depth_ <= max_expression_depth) made = computed(builder, visible, type);
    --expression_depth_;
    if (made) return visible.values.emplace_back(made);
    if (type == handle_) return module_.globals()[below(3)];
    if (type == i32_) return module_.i32(below(50));
    if (below(2)) return module_.zero(type);
    return assembled(builder, visible, type);
  }

  Value* assembled(Builder& builder, Visible& visible, const Type* type) {
    if (type->is_array() && type->length > 0 && below(3) == 0) {
      return builder.splat(type, value(builder, visible, type->element));
    }
    Values parts;
    for (size_t index = 0; index < type->part_count(); ++index)
      parts.push_back(value(builder, visible, type->part(index)));
    return builder.construct(type, parts);
  }

  Value* computed(Builder& builder, Visible& visible, const Type* type) {
    int choice = below(10);
    if (choice < 2) {
      Values old;
      llvm::copy_if(visible.values, std::back_inserter(old), [&](Value* value) { return value->type() == type; });
      return old.empty() ? nullptr : pick(old);
    }
    if (choice < 4 && type == i32_) {
      Value* first = value(builder, visible, type);
      return builder.add(first, value(builder, visible, type));
    }
    Value* pointer = choice < 9 ? place(builder, visible, type) : nullptr;
    return pointer ? builder.load(pointer) : nullptr;
  }

  Value* condition(Builder& builder, Visible& visible) {
    Value* bit = module_.i32(1 << below(3));
    return builder.apply(Op::Eq, {builder.apply(Op::And, {value(builder, visible, i32_), bit}), bit});
  }

  void assign(Builder& builder, Visible& visible, Value* value) {
    visible.values.push_back(value);
    if (Value* pointer = place(builder, visible, value->type())) builder.store(pointer, value);
  }

  /// Returns whether it ended in a `leave`.
  bool statements(Builder& builder, Visible& visible, int count, bool may_leave) {
    ++visible.depth;
    while (count-- > 0) statement(builder, visible);
    if (!may_leave || below(3) > 0) return false;
    builder.create(Op::Leave, {pick(visible.labels)});
    return true;
  }

  void arm(Region& region, Visible visible) {
    Builder builder(region);
    statements(builder, visible, below(3), true);
    builder.yield();
  }

  void scope(Builder& outside, Visible visible, int count) {
    Region& region = outside.create(Op::Scope, {}).add_region();
    visible.labels.push_back(region.add_argument(module_.types.label()));
    Builder builder(region);
    statements(builder, visible, count, true);
    builder.yield();
  }

  void loop(Builder& outside, Visible visible) {
    Loop made = outside.loop(module_.i32(below(5)));
    Builder builder(made.body());
    visible.values.push_back(made.index());
    statements(builder, visible, 1 + below(4), false);
    builder.yield({below(3) ? module_.boolean(true) : condition(builder, visible)});
  }

  void call(Builder& builder, Visible& visible) {
    Function& callee = *pick(callees_);
    Values arguments;
    for (const Type* type : types_of(callee.parameters())) {
      arguments.push_back(type->is_pointer() ? place(builder, visible, type->element) : value(builder, visible, type));
      if (!arguments.back()) return;
    }
    for (Value* result : builder.call(callee, arguments).results()) assign(builder, visible, result);
  }

  void statement(Builder& builder, Visible& visible) {
    constexpr int max_depth = 4;
    switch (below(visible.depth < max_depth ? 14 : 8)) {
      case 0: visible.pointers.push_back(builder.variable(pick(types_))); break;
      case 1: add_to_checksum(builder, value(builder, visible, pick(types_))); break;
      case 2:
        if (!callees_.empty()) call(builder, visible);
        break;
      case 3:
      case 4: assign(builder, visible, value(builder, visible, pick(types_))); break;
      case 5:
      case 6:
      case 7: assign(builder, visible, value(builder, visible, i32_)); break;
      case 8:
      case 9:
        for (Region* region : builder.branch(condition(builder, visible)).regions()) arm(*region, visible);
        break;
      case 10: {
        Value* selector = builder.apply(Op::And, {value(builder, visible, i32_), module_.i32(3)});
        Instruction& choice = builder.create(Op::Switch, {selector}, {}, {.literals = {0, 0, 2, 1}});
        for (int count = 0; count < 3; ++count) arm(choice.add_region(), visible);
        break;
      }
      case 11: scope(builder, visible, 1 + below(3)); break;
      default: loop(builder, visible);
    }
  }

  Module& module_;
  std::mt19937 random_;
  const Type* i32_;
  const Type* handle_ = nullptr;
  /// The few types that this program mostly uses, so that its values meet.
  TypeList types_;
  std::vector<Function*> callees_;
  Value* total_ = nullptr;
  int expression_depth_ = 0;
};

}  // namespace

void write_random_program(Module& module, uint32_t seed) { Generator(module, seed).write_program(); }

}  // namespace ombre::test
