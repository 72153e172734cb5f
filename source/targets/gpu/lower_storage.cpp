#include "targets/gpu/lower_storage.h"

#include "ir/type_rules.h"
#include "targets/gpu/stored_form.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;
using Kind = Resource::Kind;

std::vector<Instruction*> users_of(const Global& global) {
  std::vector<Instruction*> users;
  for (Use* use : global.uses()) users.push_back(use->user());
  return users;
}

/// Whether two layouts put each scalar of `type` in the same place. `type` holds no matrix.
bool agree(const Layout& first, const Layout& second, const Type* type) {
  if (type->is_primitive()) return true;
  if (!type->is_struct()) return first.stride(type) == second.stride(type) && agree(first, second, type->element);
  for (size_t field = 0; field < type->fields.size(); ++field) {
    if (first.field_offset(type, field) != second.field_offset(type, field)) return false;
    if (!agree(first, second, type->part(field))) return false;
  }
  return true;
}

/// Direct3D packs a field into the last register of the array or struct before it, and glslang does not.
bool packs_into_padding(const Layout& layout, const Type* type) {
  if (type->is_primitive()) return false;
  if (!type->is_struct()) return packs_into_padding(layout, type->element);
  for (size_t field = 0; field < type->fields.size(); ++field) {
    bool follows_aggregate = field > 0 && !type->part(field - 1)->is_primitive();
    if (follows_aggregate && layout.field_offset(type, field) % 16 != 0) return true;
    if (packs_into_padding(layout, type->part(field))) return true;
  }
  return false;
}

class FormChooser {
 public:
  FormChooser(Module& module, Target target, const Options& options)
      : module_(module), target_(target), options_(options) {}

  StoredForm for_atomics(const Global& global) const {
    StoredForm form;
    for (Instruction* user : users_of(global)) {
      if (is_on_word_pair(*user)) fail_unsupported(user->location, target_, "a 64-bit atomic on a byte-address buffer");
      if (!is_atomic(*user) || is_native(*user)) continue;
      ScalarKind kind = user->type()->scalar;
      if (byte_size(kind) >= 4) {
        form.floats_are_bits = true;
      } else if (target_ == Target::Cuda || global.space() == Space::Group) {
        fail_unsupported(user->location, target_, "this atomic operation on fewer than 32 bits");
      } else {
        form.is_words = true;
      }
    }
    auto is_long = [](const Instruction* user) { return is_atomic(*user) && byte_size(user->type()->scalar) == 8; };
    form.has_long_words = form.is_words && llvm::any_of(users_of(global), is_long);
    return form;
  }

  /// A byte buffer whose only atomics add floats is held as floats, so that it can use the target's own addition.
  const Type* contents_of(const Global& global) const {
    std::vector<Instruction*> atomics = users_of(global);
    std::erase_if(atomics, [](const Instruction* user) { return !is_atomic(*user); });
    auto adds_float = [&](const Instruction* atomic) { return atomic->type()->is_float() && is_native(*atomic); };
    bool holds_floats = global.space() == Space::RWBytes && !atomics.empty() && llvm::all_of(atomics, adds_float);
    return holds_floats ? module_.types.unsized(atomics.front()->type()) : global.contents();
  }

  StoredForm for_resource(const Global& global, const Resource& resource) const {
    StoredForm form = for_atomics(global);
    bool is_buffer = resource.kind == Kind::Buffer || resource.kind == Kind::RWBuffer;
    bool is_pointer = target_ == Target::Cuda && resource.kind != Kind::Value;
    form.is_one_element = (is_buffer || is_pointer) && !has_length(global);
    if (form.is_words) return form;
    auto stored = [&] { return Storage(module_, global.contents(), form, resource.rules, false).type(); };
    if (resource.rules == LayoutRules::D3DConstantBuffer) {
      form.is_words = packs_into_padding(Layout(resource.rules), stored());
    } else if (resource.rules == LayoutRules::C && target_ != Target::Cuda) {
      form.splits_vectors = !agree(Layout(LayoutRules::C), Layout(LayoutRules::Std430), stored());
    }
    form.wraps_elements = target_ != Target::Spirv && stored()->is_unsized() && stored()->element->is_array();
    return form;
  }

 private:
  bool is_native(const Instruction& atomic) const {
    ScalarKind kind = atomic.type()->scalar;
    bool combines =
        atomic.is(Op::AtomicAdd) || atomic.is(Op::AtomicAnd) || atomic.is(Op::AtomicOr) || atomic.is(Op::AtomicXor);
    if (is_integer(kind)) return byte_size(kind) >= 4 || (combines && target_ == Target::Cuda);
    bool exchanges = atomic.is(Op::AtomicExchange) && kind != ScalarKind::F16;
    if (!(atomic.is(Op::AtomicAdd) || exchanges) || target_ == Target::Hlsl) return false;
    if (target_ == Target::Cuda) return true;
    return kind == ScalarKind::F32 ? options_.has_float_atomics
                                   : kind == ScalarKind::F64 && options_.has_double_atomics;
  }

  Module& module_;
  Target target_;
  const Options& options_;
};

/// Rewrites one access to a global as accesses to its stored form.
class AccessRewriter {
 public:
  AccessRewriter(Instruction& access, const Storage& storage, Global& memory)
      : access_(access),
        storage_(storage),
        memory_(&memory),
        builder_(Builder::before(access)),
        module_(access.module()) {}

  void rewrite() {
    if (access_.is(Op::Length)) {
      return replace(storage_.length(builder_, builder_.value(Op::Length, access_.type(), {memory_})));
    }
    std::vector<Cell> cells = storage_.cells(builder_, access_.path());
    if (access_.is(Op::Read)) {
      Values parts;
      for (const Cell& cell : cells) parts.push_back(read(cell, access_.type()->scalar));
      return replace(parts.size() == 1 ? parts[0] : builder_.construct(access_.type(), parts));
    }
    if (!access_.is(Op::Write)) return replace(atomic(cells.front()));
    Value* value = access_.operand(1);
    for (uint32_t index = 0; index < cells.size(); ++index) {
      write(cells[index], cells.size() == 1 ? value : component(builder_, value, index));
    }
    access_.erase();
  }

 private:
  void replace(Value* result) {
    if (access_.results().empty()) return access_.erase();
    if (!isa<Constant>(result)) result->name = access_.result()->name;
    access_.replace_with({result});
  }

  const Type* stored_type(const Cell& cell) const { return type_at(memory_->contents(), cell.path); }

  Value* decode(Builder& builder, const Cell& cell, Value* stored, ScalarKind kind) const {
    if (cell.shift) stored = builder.convert(builder.apply(Op::Shr, {stored, cell.shift}), bits_kind(kind));
    return reinterpret(builder, stored, kind);
  }

  /// `old` is the rest of the word, for a scalar that shares one.
  Value* encode(Builder& builder, const Cell& cell, Value* value, Value* old = nullptr) const {
    if (!cell.shift) return reinterpret(builder, value, stored_type(cell)->scalar);
    ScalarKind kind = bits_kind(value->type()->scalar);
    const Type* word = stored_type(cell);
    Value* mask = builder.apply(Op::Shl, {module_.integer(word, (int64_t{1} << 8 * byte_size(kind)) - 1), cell.shift});
    Value* bits =
        builder.apply(Op::Shl, {builder.convert(reinterpret(builder, value, kind), word->scalar), cell.shift});
    return builder.apply(Op::Or, {builder.apply(Op::And, {old, builder.apply(Op::Not, {mask})}), bits});
  }

  Value* read(const Cell& cell, ScalarKind kind) {
    Value* stored = builder_.read(memory_, cell.path);
    if (!cell.high_path.empty()) return from_words(builder_, {stored, builder_.read(memory_, cell.high_path)}, kind);
    return decode(builder_, cell, stored, kind);
  }

  void write(const Cell& cell, Value* value) {
    if (cell.shift) {
      // Another invocation may be writing the rest of the word.
      exchange_until_done(cell, Op::AtomicExchange, {value});
    } else if (cell.high_path.empty()) {
      builder_.write(memory_, encode(builder_, cell, value), cell.path);
    } else {
      Values words = to_words(builder_, value);
      builder_.write(memory_, words[0], cell.path);
      builder_.write(memory_, words[1], cell.high_path);
    }
  }

  Value* atomic(const Cell& cell) {
    Values values = access_.operands(1);
    values.resize(access_.path_start() - 1);
    const Type* type = values[0]->type();
    bool only_moves_bits = access_.is(Op::AtomicExchange) || access_.is(Op::AtomicCompareExchange);
    if (cell.shift || (stored_type(cell) != type && !only_moves_bits)) {
      return exchange_until_done(cell, access_.op(), values);
    }
    for (Value*& value : values) value = encode(builder_, cell, value);
    Instruction& native = builder_.create(access_.op(), concat(concat({memory_}, values), cell.path),
                                          TypeList(access_.results().size(), stored_type(cell)));
    return native.results().empty() ? nullptr : decode(builder_, cell, native.result(), type->scalar);
  }

  /// Does the atomic `op` by compare-exchange, and returns the old value.
  Value* exchange_until_done(const Cell& cell, Op op, const Values& values) {
    ScalarKind kind = values[0]->type()->scalar;
    Loop loop = builder_.loop(module_.i32(Loop::no_count), {builder_.read(memory_, cell.path)});
    Builder inside(loop.body(), access_.location);
    Value* expected = loop.carried(0);
    expected->name = "expected";
    Value* updated =
        encode(inside, cell, atomic_update(inside, op, decode(inside, cell, expected, kind), values), expected);
    Value* found =
        inside.value(Op::AtomicCompareExchange, expected->type(), concat({memory_, expected, updated}, cell.path));
    found->name = "found";
    inside.yield({inside.apply(Op::Ne, {found, expected}), found});
    return decode(builder_, cell, loop.result(0), kind);
  }

  Instruction& access_;
  const Storage& storage_;
  Global* memory_;
  Builder builder_;
  Module& module_;
};

Global* store_as(Module& module, Global& global, const Storage& storage) {
  Global* memory = module.add_global(global.name, global.space(), storage.type());
  memory->location = global.location;
  for (Instruction* user : users_of(global)) AccessRewriter(*user, storage, *memory).rewrite();
  return memory;
}

}  // namespace

void lower_storage(Module& module, Target target, const Options& options, Prepared& prepared) {
  FormChooser chooser(module, target, options);
  for (Global* global : std::vector(module.globals())) {
    if (global->space() != Space::Group) continue;
    StoredForm form = chooser.for_atomics(*global);
    if (!form.floats_are_bits) continue;
    store_as(module, *global, Storage(module, global->contents(), form, LayoutRules::C, false));
  }
  for (size_t index = 0; index < prepared.memories.size(); ++index) {
    Global*& global = prepared.memories[index];
    if (is_texture(global->space()) || is_sampler(global->space())) continue;
    const Resource& resource = prepared.interface.resources[index];
    Storage storage(module, chooser.contents_of(*global), chooser.for_resource(*global, resource), resource.rules,
                    resource.kind == Kind::ConstantBuffer);
    global = store_as(module, *global, storage);
  }
}

}  // namespace ombre::gpu
