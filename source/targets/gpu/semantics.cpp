#include "targets/gpu/semantics.h"

#include <fmt/core.h>

#include <cctype>
#include <set>

#include "base/diagnostics.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;

enum Place : uint8_t { VertexIn = 1, VertexOut = 2, FragmentIn = 4, FragmentOut = 8 };

struct SystemSemantic {
  std::string_view name;
  SystemValue value;
  uint8_t places;
  /// `U32` stands for either 32-bit integer.
  ScalarKind scalar;
  uint32_t width;
};

constexpr SystemSemantic system_semantics[] = {
    {"SV_POSITION", SystemValue::Position, VertexOut | FragmentIn, ScalarKind::F32, 4},
    {"SV_POINTSIZE", SystemValue::PointSize, VertexOut, ScalarKind::F32, 1},
    {"SV_VERTEXID", SystemValue::VertexId, VertexIn, ScalarKind::U32, 1},
    {"SV_INSTANCEID", SystemValue::InstanceId, VertexIn, ScalarKind::U32, 1},
    {"SV_VULKANVERTEXID", SystemValue::VulkanVertexId, VertexIn, ScalarKind::U32, 1},
    {"SV_VULKANINSTANCEID", SystemValue::VulkanInstanceId, VertexIn, ScalarKind::U32, 1},
    {"SV_ISFRONTFACE", SystemValue::IsFrontFace, FragmentIn, ScalarKind::Bool, 1},
    {"SV_PRIMITIVEID", SystemValue::PrimitiveId, FragmentIn, ScalarKind::U32, 1},
    {"SV_SAMPLEINDEX", SystemValue::SampleIndex, FragmentIn, ScalarKind::U32, 1},
    {"SV_DEPTH", SystemValue::Depth, FragmentOut, ScalarKind::F32, 1},
    {"SV_DEPTHGREATEREQUAL", SystemValue::DepthAtLeast, FragmentOut, ScalarKind::F32, 1},
    {"SV_DEPTHLESSEQUAL", SystemValue::DepthAtMost, FragmentOut, ScalarKind::F32, 1},
};

/// "SV_Target2" is "SV_TARGET" and 2.
struct Semantic {
  explicit Semantic(std::string_view text) {
    size_t digits = text.find_last_not_of("0123456789") + 1;
    for (char c : text.substr(0, digits)) name += static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    for (char digit : text.substr(digits, 6)) index = 10 * index + (digit - '0');
  }

  std::string name;
  uint32_t index = 0;
};

const SystemSemantic* find_system_semantic(const Global& global) {
  std::string name = Semantic(global.semantic).name;
  auto found = llvm::find_if(system_semantics, [&](const SystemSemantic& row) { return row.name == name; });
  return found == std::end(system_semantics) ? nullptr : found;
}

void check_system_value(const Global& global, const SystemSemantic& semantic, Place place) {
  if (!(semantic.places & place)) {
    fail(global.location, "wrong-semantic",
         fmt::format("'{}' cannot be an {} of this stage", global.semantic,
                     global.space() == Space::Input ? "input" : "output"));
  }
  const Type* type = global.contents();
  ScalarKind scalar = type->scalar == ScalarKind::I32 ? ScalarKind::U32 : type->scalar;
  if (!type->is_primitive() || scalar != semantic.scalar || type->width() != semantic.width) {
    Type expected = {semantic.width > 1 ? TypeKind::Vector : TypeKind::Scalar, semantic.scalar, {}, semantic.width};
    fail(global.location, "wrong-semantic",
         fmt::format("'{}' must have the type '{}'", global.semantic, primitive_name(&expected)));
  }
}

/// The location that the source asks for, if any.
std::optional<uint32_t> named_location(const Global& global, Place place) {
  Semantic semantic(global.semantic);
  bool is_target = semantic.name == "SV_TARGET" && place == FragmentOut;
  if (semantic.name.starts_with("SV_") && !is_target) {
    fail(global.location, "unsupported", fmt::format("the semantic '{}' is not supported here", global.semantic));
  }
  const Type* component = global.contents()->innermost();
  if (!component->is_primitive() || component->is_bool() || byte_size(component->scalar) > 4) {
    fail(global.location, "unsupported", "passing this type between stages is not supported",
         "use numbers of at most 32 bits");
  }
  if (global.vulkan_binding) return global.vulkan_binding->index;
  return is_target ? std::optional(semantic.index) : std::nullopt;
}

uint32_t location_count(const Type* type) {
  return type->is_array() ? type->length * location_count(type->element) : 1;
}

class Locations {
 public:
  bool is_free(uint32_t first, uint32_t count) const {
    auto next = taken_.lower_bound(first);
    return next == taken_.end() || *next - first >= count;
  }

  void take(const Global& global, uint32_t first) {
    uint32_t count = location_count(global.contents());
    if (count > most_locations || first > most_locations - count) {
      fail(global.location, "location", fmt::format("a stage has at most {} locations", most_locations));
    }
    if (!is_free(first, count)) fail(global.location, "location", fmt::format("location {} is used twice", first));
    for (uint32_t offset = 0; offset < count; ++offset) taken_.insert(first + offset);
  }

 private:
  static constexpr uint32_t most_locations = 256;
  std::set<uint32_t> taken_;
};

}  // namespace

std::optional<SystemValue> system_value(const Global& global) {
  const SystemSemantic* semantic = find_system_semantic(global);
  return semantic ? std::optional(semantic->value) : std::nullopt;
}

std::vector<Numbered> assign_locations(const Module& module, Space space) {
  Place place = module.entry.stage == Stage::Vertex ? (space == Space::Input ? VertexIn : VertexOut)
                                                    : (space == Space::Input ? FragmentIn : FragmentOut);
  std::vector<Numbered> variables;
  Locations locations;
  for (const Global* global : module.globals()) {
    if (global->space() != space) continue;
    Numbered& variable = variables.emplace_back(Numbered{global});
    if (const SystemSemantic* semantic = find_system_semantic(*global)) {
      check_system_value(*global, *semantic, place);
    } else if ((variable.number = named_location(*global, place))) {
      locations.take(*global, *variable.number);
    }
  }
  for (Numbered& variable : variables) {
    if (variable.number || system_value(*variable.global)) continue;
    uint32_t first = 0;
    while (!locations.is_free(first, location_count(variable.global->contents()))) ++first;
    locations.take(*variable.global, first);
    variable.number = first;
  }
  return variables;
}

bool is_flat(const Global& global) {
  return global.interpolation == Interpolation::Flat || global.contents()->innermost()->is_integer();
}

}  // namespace ombre::gpu
