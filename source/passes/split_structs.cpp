#include "passes/split_structs.h"

#include <fmt/core.h>

#include <unordered_map>

#include "base/diagnostics.h"
#include "ir/builder.h"

namespace ombre {

using namespace ir;

namespace {

/// The number of leaves can double with each level of nested structs.
constexpr size_t max_leaves = 1 << 14;

/// Whether `type` is not its own single leaf.
bool is_split(const Type* type) {
  if (type->is_array_or_tape()) return (type->is_array() && type->length == 0) || is_split(type->element);
  return type->is_struct();
}

struct Leaves {
  TypeList types;
  /// Of each leaf, such as "_surface_normal".
  std::vector<std::string> suffixes;
  /// Of a struct: the position of the first leaf of each field.
  std::vector<size_t> field_starts;
};

/// What a path picks from the leaves of an aggregate: those from `first` on, each at `indices`.
struct Selection {
  size_t first = 0;
  Values indices;
  /// The path goes through an array with no elements.
  bool is_nowhere = false;
};

class StructSplitter {
 public:
  explicit StructSplitter(Module& module) : module_(module) {}

  bool split(Function& function) {
    location_ = function.location;
    function.body().walk([&](Instruction& instruction) { read_only_what_is_extracted(instruction); });
    function.result_types = leaf_types(function.result_types);
    split(function.body());
    return changed_;
  }

 private:
  const Leaves& leaves(const Type* type) {
    if (auto found = leaves_.find(type); found != leaves_.end()) return found->second;
    Leaves made;
    if (!is_split(type)) {
      made = {{type}, {""}};
    } else if (type->is_struct()) {
      for (const Field& field : type->fields) add_field(made, field);
    } else if (type->is_unsized() || type->length > 0) {
      made = leaves(type->element);
      for (const Type*& leaf : made.types) {
        leaf = type->is_array() ? module_.types.array(leaf, type->length) : module_.types.unsized(leaf);
      }
    }
    return leaves_[type] = std::move(made);
  }

  void add_field(Leaves& whole, const Field& field) {
    const Leaves& part = leaves(field.type);
    whole.field_starts.push_back(whole.types.size());
    llvm::append_range(whole.types, part.types);
    for (const std::string& suffix : part.suffixes) whole.suffixes.push_back("_" + field.name + suffix);
    if (whole.types.size() <= max_leaves) return;
    fail(location_, "too-large", fmt::format("a struct has more than {} fields, counting nested ones", max_leaves));
  }

  TypeList leaf_types(const TypeList& types) {
    TypeList flat;
    for (const Type* type : types) llvm::append_range(flat, leaves(type).types);
    return flat;
  }

  Values zeros(const Type* type) {
    Values flat;
    for (const Type* leaf : leaves(type).types) flat.push_back(module_.zero(leaf));
    return flat;
  }

  Values leaves_of(Value* value) {
    if (auto found = replacements_.find(value); found != replacements_.end()) return found->second;
    if (!is_split(value->type())) return {value};
    const auto* constant = cast<Constant>(value);
    if (constant->is_zero()) return zeros(value->type());
    Values parts(constant->parts().begin(), constant->parts().end());
    return replacements_[value] = assemble(value->type(), parts, [&](const Type* type, const Values& elements) {
             std::vector<Constant*> constants;
             for (Value* element : elements) constants.push_back(cast<Constant>(element));
             return module_.aggregate(type, std::move(constants));
           });
  }

  Values leaves_of(const Values& values) {
    Values flat;
    for (Value* value : values) llvm::append_range(flat, leaves_of(value));
    return flat;
  }

  /// The leaves of the struct or array that has these `parts`.
  Values assemble(const Type* type, const Values& parts,
                  llvm::function_ref<Value*(const Type*, const Values&)> make_array) {
    Values flat = leaves_of(parts);
    if (type->is_struct()) return flat;
    const TypeList& types = leaves(type).types;
    Values arrays;
    for (size_t leaf = 0; leaf < types.size(); ++leaf) {
      Values elements;
      for (size_t index = leaf; index < flat.size(); index += types.size()) elements.push_back(flat[index]);
      arrays.push_back(make_array(types[leaf], elements));
    }
    return arrays;
  }

  void replace(Value* whole, Values flat) {
    changed_ = true;
    for (auto [leaf, suffix] : llvm::zip(flat, leaves(whole->type()).suffixes)) {
      if (leaf->region() && leaf->name.empty() && !whole->name.empty()) leaf->name = whole->name + suffix;
    }
    if (is_split(whole->type())) {
      replacements_[whole] = std::move(flat);
    } else {
      whole->replace_all_uses_with(flat.front());
    }
  }

  static bool any_is_split(const Values& values) {
    return llvm::any_of(values, [](const Value* value) { return is_split(value->type()); });
  }

  /// Splits the results of an instruction, or the arguments of a region, through its ways to add and remove one.
  void split_list(Values old, llvm::function_ref<Value*(const Type*)> add, llvm::function_ref<void(size_t)> remove) {
    if (!any_is_split(old)) return;
    for (size_t index = old.size(); index-- > 0;) remove(index);
    for (Value* whole : old) {
      Values flat;
      for (const Type* type : leaves(whole->type()).types) flat.push_back(add(type));
      replace(whole, std::move(flat));
    }
  }

  void split(Region& region) {
    split_list(
        region.arguments(), [&](const Type* type) { return region.add_argument(type); },
        [&](size_t index) { region.remove_argument(index); });
    for (Instruction* instruction : region.instructions()) {
      if (instruction->location) location_ = instruction->location;
      if (instruction->has(Structured | Calls | Terminator)) {
        split_in_place(*instruction);
      } else if (any_is_split(instruction->operands()) || any_is_split(instruction->results())) {
        Builder builder = Builder::before(*instruction);
        Values flat = expand(builder, *instruction);
        if (!instruction->results().empty()) replace(instruction->result(), std::move(flat));
        instruction->erase();
        changed_ = true;
      }
    }
  }

  void split_in_place(Instruction& instruction) {
    if (Values operands = instruction.operands(); any_is_split(operands)) {
      instruction.set_operands(leaves_of(operands));
      changed_ = true;
    }
    for (Region* region : instruction.regions()) split(*region);
    split_list(
        instruction.results(), [&](const Type* type) { return instruction.add_result(type); },
        [&](size_t index) { instruction.remove_result(index); });
  }

  /// Does what `instruction` does leaf by leaf, and returns the leaves of its result.
  Values expand(Builder& builder, const Instruction& instruction) {
    switch (info(instruction.op()).rule) {
      case TypeRule::Construct:
        return assemble(instruction.type(), instruction.operands(),
                        [&](const Type* type, const Values& elements) { return builder.construct(type, elements); });
      case TypeRule::Extract: return extract(builder, instruction);
      case TypeRule::Insert: return insert(builder, instruction);
      case TypeRule::Read: return read(builder, instruction.operand(0), instruction.path());
      case TypeRule::Write:
        write(builder, instruction, leaves_of(instruction.operand(1)), instruction.path());
        return {};
      default: return repeat_for_leaves(builder, instruction);
    }
  }

  Values repeat_for_leaves(Builder& builder, const Instruction& instruction) {
    ensure(instruction.operand_count() <= 1 && instruction.results().size() == 1, "this op cannot take a struct");
    Values operands = leaves_of(instruction.operands());
    Values flat;
    for (const Type* type : leaves(instruction.type()).types) {
      Values operand = operands.empty() ? Values() : Values{operands[flat.size()]};
      flat.push_back(builder.create(instruction.op(), operand, {type}, instruction.attributes).result());
    }
    return flat;
  }

  Selection select(const Type* type, const Values& path) {
    Selection selection;
    for (Value* index : path) {
      if (type->is_struct()) {
        selection.first += leaves(type).field_starts[*constant_integer(index)];
      } else {
        selection.indices.push_back(index);
        selection.is_nowhere |= type->is_array() && type->length == 0;
      }
      type = type_at(type, {index});
    }
    return selection;
  }

  Values extract(Builder& builder, const Instruction& instruction) {
    Selection selection = select(instruction.operand(0)->type(), instruction.path());
    Values part = zeros(instruction.type());
    if (selection.is_nowhere) return part;
    Values whole = leaves_of(instruction.operand(0));
    for (size_t leaf = 0; leaf < part.size(); ++leaf) {
      part[leaf] = builder.extract(whole[selection.first + leaf], selection.indices);
    }
    return part;
  }

  Values insert(Builder& builder, const Instruction& instruction) {
    Selection selection = select(instruction.type(), instruction.path());
    Values whole = leaves_of(instruction.operand(0));
    if (selection.is_nowhere) return whole;
    size_t leaf = selection.first;
    for (Value* part : leaves_of(instruction.operand(1))) {
      whole[leaf] = builder.insert(whole[leaf], part, selection.indices);
      ++leaf;
    }
    return whole;
  }

  Values read(Builder& builder, Value* memory, const Values& path) {
    const Type* type = type_at(memory->type()->element, path);
    if (!is_split(type)) return {builder.read(memory, path)};
    Values flat;
    if (type->is_struct()) {
      for (size_t field = 0; field < type->fields.size(); ++field) {
        llvm::append_range(flat, read(builder, memory, concat(path, {module_.i32(field)})));
      }
      return flat;
    }
    for (const Type* leaf : leaves(type).types) flat.push_back(builder.value(Op::Undefined, leaf));
    if (flat.empty()) return flat;
    return builder.repeat(module_.i32(type->length), flat, [&](Builder& inside, Value* index, Values arrays) {
      Values element = read(inside, memory, concat(path, {index}));
      for (auto [array, leaf] : llvm::zip(arrays, element)) array = inside.insert(array, leaf, {index});
      return arrays;
    });
  }

  /// Serves `write` and `accumulate`.
  void write(Builder& builder, const Instruction& original, ArrayRef<Value*> flat, const Values& path) {
    if (flat.empty()) return;
    Value* memory = original.operand(0);
    const Type* type = type_at(memory->type()->element, path);
    if (!is_split(type)) {
      builder.create(original.op(), concat({memory, flat.front()}, path));
    } else if (type->is_struct()) {
      for (size_t field = 0; field < type->fields.size(); ++field) {
        ArrayRef<Value*> part = flat.slice(leaves(type).field_starts[field], leaves(type->part(field)).types.size());
        write(builder, original, part, concat(path, {module_.i32(field)}));
      }
    } else {
      builder.repeat(module_.i32(type->length), {}, [&](Builder& inside, Value* index, const Values&) {
        Values element;
        for (Value* array : flat) element.push_back(inside.extract(array, {index}));
        write(inside, original, element, concat(path, {index}));
        return Values();
      });
    }
  }

  /// An array of structs is read by a loop, which later passes cannot see through. So where the memory is constant, a
  /// part that is extracted from such a read is read on its own instead.
  static void read_only_what_is_extracted(Instruction& extract) {
    if (!extract.is(Op::Extract) || !is_split(extract.operand(0)->type())) return;
    Instruction* whole = defined_by(extract.operand(0), Op::Read);
    if (!whole || is_writable(whole->operand(0)->type()->space)) return;
    Values path = extract.path();
    bool indexes_struct_array = false;
    const Type* type = whole->type();
    for (Value* index : path) {
      indexes_struct_array |= type->is_array() && is_split(type);
      type = type_at(type, {index});
    }
    if (!indexes_struct_array && !(type->is_array() && is_split(type))) return;
    Value* part = Builder::before(extract).read(whole->operand(0), concat(whole->path(), path));
    part->name = extract.result()->name;
    extract.replace_with({part});
    if (!whole->has_uses()) whole->erase();
  }

  Module& module_;
  Location location_;
  std::unordered_map<const Type*, Leaves> leaves_;
  std::unordered_map<const Value*, Values> replacements_;
  bool changed_ = false;
};

}  // namespace

bool split_structs(Module& module) {
  StructSplitter splitter(module);
  bool changed = false;
  for (Function* function : module.functions()) changed |= splitter.split(*function);
  module.form = Form::Flat;
  return changed;
}

}  // namespace ombre
