#include "random_ir.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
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
  Values loop_indices;
  int depth = 0;
};

class Generator {
 public:
  Generator(Module& module, uint32_t seed, ScalarKind numbers)
      : module_(module), random_(seed), number_(module.types.scalar(numbers)) {
    Types& types = module.types;
    const Type* row = types.array(number_, 3);
    const Type* lanes = types.vector(numbers, 2);
    const Type* pair = types.structure("Pair", {{"n", number_}, {"row", row}, {"none", types.array(number_, 0)}});
    TypeList all = {row, lanes, types.array(row, 2), types.array(lanes, 40), pair, types.array(pair, 2)};
    if (!number_->is_float()) {
      for (const char* name : {"a", "b", "c"}) module.add_global(name, Space::Private, row);
      handle_ = module.globals().front()->type();
      const Type* holder = types.structure("Holder", {{"memory", handle_}, {"lanes", lanes}});
      module.add_global("pairs", Space::Private, types.array(pair, 2));
      module.add_global("holder", Space::Private, holder);
      all.insert(all.end(), {holder, handle_, types.array(handle_, 2)});
    }
    types_ = {number_, pick(all), pick(all), pick(all)};
  }

  Function& write_program() {
    for (int count = below(4); count > 0; --count) {
      TypeList parameters = {number_, pick(types_), pick(types_)};
      if (below(4) == 0) parameters.push_back(module_.types.pointer(pick(types_)));
      write_function("helper", parameters, {pick(types_), parameters[1], number_});
    }
    write_function("main", {number_, number_}, {number_});
    return *callees_.back();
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
    total_ = builder.variable(number_);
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
    if (value->type() == number_) {
      Value* factor = number_->is_float() ? module_.real(number_, 0.99) : module_.i32(31);
      builder.store(total_, builder.add(builder.mul(builder.load(total_), factor), value));
    } else if (value->type()->is_memory()) {
      add_to_checksum(builder, builder.read(value));
    } else {
      for (size_t index = 0; index < std::min(value->type()->part_count(), 4u); ++index) {
        add_to_checksum(builder, builder.extract_at(value, index));
      }
    }
  }

  /// Some of the low bits of a number, as an i32.
  Value* bits(Builder& builder, Visible& visible, int mask) {
    Value* number = value(builder, visible, number_);
    if (number_->is_float())
      number = builder.convert(builder.mul(number, module_.real(number_, 7.31)), ScalarKind::I32);
    if (!visible.loop_indices.empty() && below(3) == 0) number = pick(visible.loop_indices);
    return builder.apply(Op::And, {number, module_.i32(mask)});
  }

  /// With integers, now and then a little out of range.
  Value* index(Builder& builder, Visible& visible, const Type* whole) {
    if (whole->is_struct() || below(2)) return module_.i32(below(std::min(whole->part_count(), 4u)));
    return bits(builder, visible, whole->length > (number_->is_float() ? 3 : 2) ? 3 : 1);
  }

  /// A pointer to a `type`, or null if none turns up.
  Value* place(Builder& builder, Visible& visible, const Type* type) {
    for (int attempt = 0; attempt < 6; ++attempt) {
      Value* pointer = !handle_ || below(8) ? pick(visible.pointers) : builder.address(pick(module_.globals()));
      if (handle_ && type != handle_ && below(10) == 0) pointer = builder.address(value(builder, visible, handle_));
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
    if (type == number_) return type->is_float() ? module_.real(type, below(9) / 8.0) : module_.i32(below(50));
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

  /// Real numbers stay small.
  Value* arithmetic(Builder& builder, Visible& visible, const Type* type) {
    Value* a = value(builder, visible, type);
    Value* b = value(builder, visible, type);
    if (!type->is_float()) return builder.add(a, b);
    if (below(2)) return builder.mul(builder.sub(a, b), module_.real(type, 0.6));
    return builder.div(a, builder.add(builder.mul(b, b), module_.real(type, 0.9)));
  }

  Value* computed(Builder& builder, Visible& visible, const Type* type) {
    int choice = below(10);
    if (choice < 2) {
      Values old;
      llvm::copy_if(visible.values, std::back_inserter(old), [&](Value* value) { return value->type() == type; });
      return old.empty() ? nullptr : pick(old);
    }
    if (choice < 5 && type->is_primitive()) return arithmetic(builder, visible, type);
    Value* pointer = choice < 9 ? place(builder, visible, type) : nullptr;
    return pointer ? builder.load(pointer) : nullptr;
  }

  Value* condition(Builder& builder, Visible& visible) {
    return builder.apply(Op::Ne, {bits(builder, visible, 1 << below(3)), module_.i32(0)});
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
    Loop made = outside.loop(below(2) ? module_.i32(below(5)) : bits(outside, visible, 7));
    Builder builder(made.body());
    visible.loop_indices.push_back(made.index());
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
      case 7: assign(builder, visible, value(builder, visible, number_)); break;
      case 8:
      case 9:
        for (Region* region : builder.branch(condition(builder, visible)).regions()) arm(*region, visible);
        break;
      case 10: {
        Value* selector = bits(builder, visible, 3);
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
  const Type* number_;
  const Type* handle_ = nullptr;
  /// The few types that this program mostly uses, so that its values meet.
  TypeList types_;
  std::vector<Function*> callees_;
  Value* total_ = nullptr;
  int expression_depth_ = 0;
};

}  // namespace

std::vector<uint32_t> random_seeds(uint32_t usual_count) {
  const char* count = std::getenv("OMBRE_RANDOM_PROGRAMS");
  const char* first = std::getenv("OMBRE_RANDOM_SEED");
  std::vector<uint32_t> seeds(count ? std::atoi(count) : usual_count);
  std::iota(seeds.begin(), seeds.end(), first ? std::atoi(first) : 0);
  return seeds;
}

Function& write_random_program(Module& module, uint32_t seed, ScalarKind numbers) {
  return Generator(module, seed, numbers).write_program();
}

}  // namespace ombre::test
