#include "compiler/emulate_textures.h"

#include <fmt/core.h>

#include <array>
#include <limits>
#include <unordered_map>
#include <utility>

#include "base/diagnostics.h"
#include "ir/builder.h"
#include "ir/checks.h"
#include "ir/texture.h"

namespace ombre {
namespace {

using namespace ir;

/// A position that no texture reaches, and to which an offset can still be added.
constexpr double far_outside = 0x1p30;

struct Replacement {
  Global* memory = nullptr;
  /// Of a texture: the lengths of the host's array, outermost first.
  Global* shape = nullptr;
};

using Replacements = std::unordered_map<const Value*, Replacement>;

/// Rewrites one texture op.
class TextureAccess {
 public:
  TextureAccess(Instruction& instruction, const Replacements& replacements)
      : instruction_(instruction),
        module_(instruction.module()),
        builder_(Builder::before(instruction)),
        replacements_(replacements),
        texture_(replacements.at(instruction.operand(0))),
        shape_(texture_shape(instruction.operand(0)->type()->space)) {
    for (size_t axis = shape_.axes + shape_.is_array; axis-- > 0;) {
      sizes_.push_back(builder_.read(texture_.shape, {module_.i32(static_cast<int64_t>(axis))}));
    }
  }

  Values rewrite() {
    if (shape_.is_cube) refuse("cube maps");
    switch (instruction_.op()) {
      case Op::Sample:
      case Op::SampleBias:
      case Op::SampleLevel:
      case Op::SampleGrad: return {sample()};
      case Op::ReadTexel: return {builder_.read(texture_.memory, {checked_index()})};
      case Op::WriteTexel: builder_.write(texture_.memory, instruction_.operand(2), {checked_index()}); return {};
      case Op::TextureSize:
        return {builder_.convert(builder_.construct(module_.types.vector(ScalarKind::I32, sizes_.size()), sizes_),
                                 ScalarKind::U32)};
      case Op::TextureLevels: return {module_.u32(1)};
      default: refuse("comparisons and gathers");
    }
  }

 private:
  /// The two texels along one axis that a coordinate lies between, and the weight of the second.
  struct Neighbours {
    Value* first;
    Value* second;
    Value* weight;
  };

  [[noreturn]] void refuse(const char* what) const {
    fail(instruction_.location, "unsupported",
         fmt::format("{} are not supported for a texture that is an array", what));
  }

  Value* component(Value* vector, size_t axis) {
    return vector->type()->is_scalar() ? vector : builder_.extract_at(vector, axis);
  }

  Value* clamp(Value* position, Value* size) {
    Value* last = builder_.sub(size, module_.i32(1));
    return builder_.apply(Op::Min, {builder_.apply(Op::Max, {position, module_.i32(0)}), last});
  }

  Value* wrap(Value* position, Value* size) {
    Value* rest = builder_.apply(Op::Rem, {position, size});
    return builder_.select(builder_.apply(Op::Lt, {rest, module_.i32(0)}), builder_.add(rest, size), rest);
  }

  Value* has(SamplerFlag flag) {
    Value* flags = builder_.read(replacements_.at(instruction_.operand(1)).memory);
    return builder_.apply(Op::Ne, {builder_.apply(Op::And, {flags, module_.u32(flag)}), module_.u32(0)});
  }

  /// A position outside the texture, or a level that it lacks, gives an index outside the buffer.
  Value* checked_index() {
    Value* index = module_.i32(0);
    Value* is_inside = module_.boolean(true);
    if (instruction_.is(Op::ReadTexel)) {
      is_inside = builder_.apply(Op::Eq, {instruction_.operand(2), module_.zero(instruction_.operand(2)->type())});
    }
    for (size_t axis = sizes_.size(); axis-- > 0;) {
      Value* position = builder_.convert(component(instruction_.operand(1), axis), ScalarKind::I32);
      is_inside =
          builder_.apply(Op::And, {is_inside, builder_.apply(Op::Eq, {position, clamp(position, sizes_[axis])})});
      index = builder_.add(builder_.mul(index, sizes_[axis]), position);
    }
    return module_.has_checks ? with_checks(index) : builder_.select(is_inside, index, module_.i32(-1));
  }

  /// The same test, made so that an error can name the coordinate.
  Value* with_checks(Value* index) {
    auto check = [&](Value* position, Value* size, std::string what) {
      Value* is_inside = builder_.apply(
          Op::Lt, {builder_.convert(position, ScalarKind::U32), builder_.convert(size, ScalarKind::U32)});
      index = add_checked(builder_, index, is_inside, {Fault::Kind::Address, std::move(what)}, {position, size});
    };
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const char* extent = axis == shape_.axes ? "number of layers" : std::array{"width", "height", "depth"}[axis];
      check(component(instruction_.operand(1), axis), sizes_[axis],
            fmt::format("index $0 is out of range: the {} of '{}' is $1", extent, texture_.memory->name));
    }
    if (instruction_.is(Op::ReadTexel)) {
      check(instruction_.operand(2), module_.i32(1), "level $0 is out of range: an array has only level 0");
    }
    return index;
  }

  Value* real_like(const Value* model, double number) { return module_.real(model->type(), number); }

  /// Compares `x` with both infinities. It avoids `abs`, which has no derivative outside the prelude's function.
  Value* compare_with_infinities(Value* x, Op with_lower, Op join, Op with_upper) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    Value* lower = builder_.apply(with_lower, {x, real_like(x, -infinity)});
    return builder_.apply(join, {lower, builder_.apply(with_upper, {x, real_like(x, infinity)})});
  }

  Value* is_infinite(Value* x) { return compare_with_infinities(x, Op::Eq, Op::Or, Op::Eq); }
  Value* is_finite(Value* x) { return compare_with_infinities(x, Op::Gt, Op::And, Op::Lt); }

  /// Of a whole number. One that is far outside any texture, or a NaN, gives some position that is outside too.
  Value* to_position(Value* whole) {
    Value* raised = builder_.apply(Op::Max, {whole, real_like(whole, -far_outside)});
    return builder_.convert(builder_.apply(Op::Min, {raised, real_like(whole, far_outside)}), ScalarKind::I32);
  }

  /// The coordinate along an axis, in texels. Wrapping takes whole textures off first, which is exact.
  Value* place_along(size_t axis) {
    Value* coordinate = component(instruction_.operand(2), axis);
    Value* fraction = builder_.sub(coordinate, builder_.apply(Op::Trunc, {coordinate}));
    Value* within = builder_.select(has(ClampsCoordinates), coordinate, fraction);
    Value* scaled = builder_.mul(within, builder_.convert(sizes_[axis], ScalarKind::F32));
    // An infinity counts as a huge whole number.
    Value* far = builder_.convert(to_position(builder_.apply(Op::Trunc, {coordinate})), ScalarKind::F32);
    Value* is_far = builder_.apply(Op::Or, {is_infinite(coordinate), is_infinite(scaled)});
    return builder_.select(is_far, builder_.select(has(ClampsCoordinates), far, real_like(far, 0)), scaled);
  }

  Neighbours neighbours(size_t axis) {
    Value* size = sizes_[axis];
    Value* scaled = place_along(axis);
    Value* nearest = builder_.apply(Op::Floor, {scaled});
    Value* place = builder_.select(has(TakesNearestTexel), nearest, builder_.sub(scaled, real_like(scaled, 0.5)));
    Value* below = builder_.apply(Op::Floor, {place});

    Value* first = to_position(below);
    if (size_t offset = info(instruction_.op()).min_operands; offset < instruction_.operand_count()) {
      first = builder_.add(first, component(instruction_.operand(offset), axis));
    }
    auto inside = [&](Value* position) {
      return builder_.select(has(ClampsCoordinates), clamp(position, size), wrap(position, size));
    };
    return {inside(first), inside(builder_.add(first, module_.i32(1))), builder_.sub(place, below)};
  }

  /// A texel with no weight does not count, even if it is infinite or a NaN.
  Value* mix(Value* first, Value* second, Value* weight) {
    weight = builder_.splat(first->type(), builder_.convert(weight, first->type()->scalar));
    Value* difference = builder_.sub(second, first);
    Value* ordinary = builder_.add(first, builder_.mul(difference, weight));
    auto share = [&](Value* texel, Value* part) {
      Value* zero = module_.zero(part->type());
      return builder_.mul(builder_.apply(Op::Select, {builder_.apply(Op::Eq, {part, zero}), zero, texel}), part);
    };
    Value* of_first = share(first, builder_.sub(real_like(weight, 1), weight));
    Value* careful = builder_.add(of_first, share(second, weight));
    return builder_.apply(Op::Select, {is_finite(difference), ordinary, careful});
  }

  /// Blends along the first `axes.size()` axes, halves as floats. `outer` is the index along the others.
  Value* blend(ArrayRef<Neighbours> axes, Value* outer) {
    if (axes.empty()) {
      Value* texel = builder_.read(texture_.memory, {outer});
      return texel->type()->scalar == ScalarKind::F16 ? builder_.convert(texel, ScalarKind::F32) : texel;
    }
    Value* start = builder_.mul(outer, sizes_[axes.size() - 1]);
    Value* first = blend(axes.drop_back(), builder_.add(start, axes.back().first));
    Value* second = blend(axes.drop_back(), builder_.add(start, axes.back().second));
    return mix(first, second, axes.back().weight);
  }

  Value* sample() {
    if (!instruction_.type()->is_float()) refuse("samples of whole numbers");
    std::vector<Neighbours> axes;
    for (size_t axis = 0; axis < shape_.axes; ++axis) axes.push_back(neighbours(axis));
    Value* layer = module_.i32(0);
    if (shape_.is_array) {
      Value* nearest = builder_.apply(Op::Round, {component(instruction_.operand(2), shape_.axes)});
      layer = clamp(to_position(nearest), sizes_.back());
    }
    return builder_.convert(blend(axes, layer), instruction_.type()->scalar);
  }

  Instruction& instruction_;
  Module& module_;
  Builder builder_;
  const Replacements& replacements_;
  const Replacement& texture_;
  TextureShape shape_;
  Values sizes_;  ///< Width first, and the layers last.
};

Global* add_like(Module& module, const Global& original, Space space, const Type* contents) {
  Global* global = module.add_global(original.name, space, contents);
  global->location = original.location;
  global->is_differentiable = original.is_differentiable;
  return global;
}

void replace_globals(Module& module, const Global& texture, Replacements& replacements) {
  const Type* texels = module.types.unsized(texture.contents());
  Global* memory = add_like(module, texture, is_writable(texture.space()) ? Space::RWBuffer : Space::Buffer, texels);
  Global* shape = module.add_global(texture.name + "_shape", Space::Uniform, module.types.vector(ScalarKind::I32, 4));
  replacements[&texture] = {memory, shape};
  if (!texture.shadow) return;
  memory->shadow =
      add_like(module, *texture.shadow, texture.shadow->space(), module.types.unsized(texture.shadow->contents()));
  replacements[texture.shadow] = {memory->shadow};
}

}  // namespace

void emulate_textures(Module& module, std::vector<Slot>& slots) {
  Replacements replacements;
  for (const Global* global : host_globals(module)) {
    if (is_texture(global->space())) replace_globals(module, *global, replacements);
    if (is_sampler(global->space()))
      replacements[global] = {add_like(module, *global, Space::Uniform, module.types.u32())};
  }
  if (replacements.empty()) return;

  for (Function* function : module.functions()) {
    function->body().walk([&](Instruction& instruction) {
      if (info(instruction.op()).rule != TypeRule::Texture) return;
      instruction.replace_with(TextureAccess(instruction, replacements).rewrite());
    });
  }
  for (size_t at = 0, count = slots.size(); at < count; ++at) {
    auto found = replacements.find(slots[at].global);
    if (found == replacements.end()) continue;
    module.remove_global(*std::exchange(slots[at].global, found->second.memory));
    if (found->second.shape) slots.push_back({found->second.shape, Slot::Role::TextureShape, slots[at].index});
  }
}

}  // namespace ombre
