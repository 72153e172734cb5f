#include "check/entry_points.h"

#include <algorithm>

#include "check/attributes.h"
#include "check/signatures.h"

namespace ombre::check {
namespace {

constexpr std::string_view stages[] = {"compute",      "vertex", "fragment",   "hull",          "domain",
                                       "geometry",     "mesh",   "task",       "amplification", "raygeneration",
                                       "intersection", "anyhit", "closesthit", "miss",          "callable"};

enum Port : uint8_t { ComputeIn = 1, ComputeOut = 2, VertexIn = 4, VertexOut = 8, FragmentIn = 16, FragmentOut = 32 };

enum class Holds : uint8_t { Integer, Integers, Bool, Float, Position, Anything };

struct SystemValue {
  std::string_view name;
  uint8_t ports;
  Holds holds;
};

/// Those of Slang, whether or not a target of ours has them. One with no port belongs to other stages.
constexpr SystemValue system_values[] = {
    {"SV_DispatchThreadID", ComputeIn, Holds::Integers},
    {"SV_GroupThreadID", ComputeIn, Holds::Integers},
    {"SV_GroupID", ComputeIn, Holds::Integers},
    {"SV_GroupIndex", ComputeIn, Holds::Integer},
    {"SV_Position", VertexIn | VertexOut | FragmentIn, Holds::Position},
    {"SV_VertexID", VertexIn, Holds::Integer},
    {"SV_VulkanVertexID", VertexIn, Holds::Integer},
    {"SV_InstanceID", VertexIn | VertexOut | FragmentIn, Holds::Integer},
    {"SV_VulkanInstanceID", VertexIn, Holds::Integer},
    {"SV_StartVertexLocation", VertexIn, Holds::Integer},
    {"SV_StartInstanceLocation", VertexIn, Holds::Integer},
    {"SV_DrawIndex", VertexIn, Holds::Integer},
    {"SV_ViewID", VertexIn | FragmentIn, Holds::Integer},
    {"SV_DeviceIndex", ComputeIn | VertexIn | FragmentIn, Holds::Integer},
    {"SV_PointSize", VertexOut | FragmentIn, Holds::Float},
    {"SV_ClipDistance", VertexIn | VertexOut | FragmentIn, Holds::Anything},
    {"SV_CullDistance", VertexIn | VertexOut | FragmentIn, Holds::Anything},
    {"SV_RenderTargetArrayIndex", VertexOut | FragmentIn, Holds::Integer},
    {"SV_ViewportArrayIndex", VertexOut | FragmentIn, Holds::Integer},
    {"SV_ShadingRate", VertexOut | FragmentIn, Holds::Integer},
    {"SV_IsFrontFace", FragmentIn, Holds::Bool},
    {"SV_PrimitiveID", FragmentIn, Holds::Integer},
    {"SV_SampleIndex", FragmentIn, Holds::Integer},
    {"SV_InnerCoverage", FragmentIn, Holds::Anything},
    {"SV_Barycentrics", FragmentIn, Holds::Anything},
    {"SV_PointCoord", FragmentIn, Holds::Anything},
    {"SV_Coverage", FragmentIn | FragmentOut, Holds::Integer},
    {"SV_Target", FragmentOut, Holds::Anything},
    {"SV_Depth", FragmentOut, Holds::Float},
    {"SV_DepthGreaterEqual", FragmentOut, Holds::Float},
    {"SV_DepthLessEqual", FragmentOut, Holds::Float},
    {"SV_StencilRef", FragmentOut, Holds::Integer},
    {"SV_CullPrimitive", 0, Holds::Anything},
    {"SV_DomainLocation", 0, Holds::Anything},
    {"SV_GSInstanceID", 0, Holds::Anything},
    {"SV_InsideTessFactor", 0, Holds::Anything},
    {"SV_OutputControlPointID", 0, Holds::Anything},
    {"SV_TessFactor", 0, Holds::Anything},
};

/// What `type` should have been; empty if it fits.
std::string_view wanted_instead(const Type* type, Holds holds) {
  bool is_vector = type->is(TypeKind::Vector);
  const Type* element = is_vector ? type->element() : type;
  bool is_number = element->is(TypeKind::Scalar);
  bool is_whole = is_number && is_integer(element->scalar), is_real = is_number && is_float(element->scalar);
  switch (holds) {
    case Holds::Integer: return is_whole && !is_vector ? "" : "an integer";
    case Holds::Integers: return is_whole && (!is_vector || type->length()->value <= 3) ? "" : "up to three integers";
    case Holds::Bool: return type->is_scalar(ScalarKind::Bool) ? "" : "a bool";
    case Holds::Float: return is_real && !is_vector ? "" : "a float";
    case Holds::Position: return is_real && is_vector ? "" : "a vector of floats";
    case Holds::Anything: return "";
  }
  return "";
}

/// Checks what goes into, or comes out of, one entry point.
class SemanticCheck {
 public:
  SemanticCheck(Checker& c, const Function& function, std::string_view stage, bool is_output)
      : c_(c), function_(function), stage_(stage), is_output_(is_output) {
    port_ = (stage == "compute" ? ComputeIn : stage == "vertex" ? VertexIn : FragmentIn) << is_output;
  }

  void check(const Decl& decl, const Type* type) {
    Nesting nesting(c_, decl.location);
    while (type->is(TypeKind::Array) || c_.is_known(type, "Conditional")) type = type->element();
    if (type->has_error) return;
    syntax::Name semantic = semantic_of(decl);
    if (type->is(TypeKind::Struct)) {
      if (!visited_.insert(type).second) return;
      for (Variable* field : fields_of(c_, type)) check(*field, field_type(c_, type, *field));
    } else if (is_same_word(semantic.text.substr(0, 3), "SV_")) {
      check_system_value(semantic, type);
    }
  }

 private:
  void check_system_value(syntax::Name semantic, const Type* type) {
    std::string_view name = semantic.text.substr(0, semantic.text.find_last_not_of("0123456789") + 1);
    auto known = std::find_if(std::begin(system_values), std::end(system_values),
                              [&](const SystemValue& each) { return is_same_word(each.name, name); });
    if (known == std::end(system_values)) {
      c_.error(semantic.location, "wrong-semantic", "there is no system value '{}'", semantic.text);
    } else if (!(known->ports & port_)) {
      c_.error(semantic.location, "wrong-semantic", "'{}' cannot be an {} of a {} shader", known->name,
               is_output_ ? "output" : "input", stage_);
    } else if (std::string_view wanted = wanted_instead(type, known->holds); !wanted.empty()) {
      c_.error(semantic.location, "wrong-semantic", "'{}' holds {}, not a '{}'", known->name, wanted, to_string(type));
    } else if (known->name.starts_with("SV_Depth")) {
      if (depth_) {
        c_.error(function_.location, "wrong-semantic", "'{}' has more than one depth output", function_.name)
            .note(depth_, "one is here")
            .note(semantic.location, "another is here");
      }
      depth_ = semantic.location;
    }
  }

  Checker& c_;
  const Function& function_;
  std::string_view stage_;
  bool is_output_;
  uint8_t port_;
  Location depth_;
  std::set<const Type*> visited_;
};

}  // namespace

std::string declared_stage(Checker& c, Function& function) {
  for (const Attribute& attribute : attributes_of(c, function)) {
    if (attribute.name != "shader") continue;
    const std::string& written = attribute.arguments.front().text;
    if (is_same_word(written, "pixel")) return "fragment";
    for (std::string_view stage : stages) {
      if (is_same_word(stage, written)) return std::string(stage);
    }
    c.error(attribute.location, "unknown-stage", "there is no stage '{}'", written)
        .help("ombre compiles \"compute\", \"vertex\" and \"fragment\" shaders");
    return {};
  }
  return function.attribute("numthreads") ? "compute" : "";
}

void check_entry_point(Checker& c, const Callee& callee, std::string_view stage) {
  if (stage != "compute" && stage != "vertex" && stage != "fragment") return;
  Function& function = *callee.function;
  Signature signature = signature_of(c, callee);
  if (signature.has_self) {
    c.error(function.location, "entry-point", "an entry point cannot be a method").help("make it 'static'");
    return;
  }
  SemanticCheck inputs(c, function, stage, false), outputs(c, function, stage, true);
  for (const Parameter& parameter : signature.parameters) {
    if (parameter.decl->has(syntax::Modifier::Uniform)) continue;
    if (parameter.direction != Direction::Out) inputs.check(*parameter.decl, parameter.type);
    if (parameter.direction != Direction::In) outputs.check(*parameter.decl, parameter.type);
  }
  if (!signature.result->is(TypeKind::Void)) outputs.check(function, signature.result);
}

}  // namespace ombre::check
