#include "targets/gpu/bindings.h"

#include <map>
#include <set>
#include <utility>

#include "base/diagnostics.h"
#include "targets/gpu/semantics.h"
#include "targets/gpu/support.h"

namespace ombre::gpu {
namespace {

using namespace ir;
using Kind = Resource::Kind;

/// The numbers of one kind of slot, in set zero.
class Slots {
 public:
  void take(const std::optional<Binding>& binding) {
    if (binding && binding->set == 0) taken_.insert(binding->index);
  }

  Binding given_or_next(const std::optional<Binding>& binding) {
    if (binding) return *binding;
    while (!taken_.insert(next_).second) ++next_;
    return {next_};
  }

 private:
  std::set<uint32_t> taken_;
  uint32_t next_ = 0;
};

class Binder {
 public:
  Binder(Module& module, Target target, const Options& options, std::vector<Resource>& resources)
      : module_(module), target_(target), options_(options), resources_(resources) {}

  std::vector<Global*> bind(const std::vector<Parameter>& parameters) {
    std::vector<Parameter> of_module;
    std::vector<Parameter> of_entry;
    for (const Parameter& parameter : parameters) {
      auto is_added_to_it = [&](const Parameter& sums) {
        return sums.role == Parameter::Role::HalfSums && sums.argument == parameter.argument;
      };
      bool gets_sums = parameter.role == Parameter::Role::Argument && llvm::any_of(parameters, is_added_to_it);
      if (options_.is_hosted && !parameter.global->has_uses() && !gets_sums) continue;
      bool is_apart = parameter.global->is_entry_point_parameter && !options_.c_layout;
      (is_apart ? of_entry : of_module).push_back(parameter);
    }
    add_scope(of_module, "globals", false);
    add_scope(of_entry, "parameters", true);
    check_push_constants();
    number_slots();
    return memories_;
  }

 private:
  /// Parameters show their globals as constant to the host, but the module is this pass's to change.
  Global* global_of(const Parameter& parameter) const { return const_cast<Global*>(parameter.global); }

  void add_scope(const std::vector<Parameter>& parameters, const char* block_name, bool is_of_entry) {
    auto is_gathered = [&](const Parameter& parameter) {
      return target_ != Target::Cuda && parameter.global->space() == Space::Uniform;
    };
    std::vector<Parameter> gathered;
    llvm::copy_if(parameters, std::back_inserter(gathered), is_gathered);
    if (!gathered.empty()) add_block(std::move(gathered), block_name, is_of_entry);
    for (const Parameter& parameter : parameters) {
      if (!is_gathered(parameter)) add_resource(*global_of(parameter), {parameter});
    }
  }

  void add_block(std::vector<Parameter> members, const char* name, bool is_push_constant) {
    std::vector<Field> fields;
    for (const Parameter& member : members) fields.push_back({member.global->name, member.global->contents()});
    const Type* contents = module_.types.structure(is_push_constant ? "Parameters" : "Globals", std::move(fields));
    Global* block = module_.add_global(name, Space::ConstantBuffer, contents);
    block->is_push_constant = is_push_constant;
    block->location = members.front().global->location;
    Resource& resource = add_resource(*block, std::move(members));
    resource.is_block = true;
    Layout layout(resource.rules, module_.matrix_layout);
    for (size_t field = 0; field < resource.parameters.size(); ++field) {
      Parameter& member = resource.parameters[field];
      member.offset = layout.field_offset(contents, field);
      std::vector<Instruction*> reads;
      for (Use* use : member.global->uses()) reads.push_back(use->user());
      for (Instruction* read : reads) read->set_operands(concat({block, module_.i32(field)}, read->path()));
    }
  }

  Resource& add_resource(Global& global, std::vector<Parameter> parameters) {
    Kind kind = kind_of(global);
    memories_.push_back(&global);
    return resources_.emplace_back(Resource{.kind = kind,
                                            .name = global.name,
                                            .rules = rules_of(kind),
                                            .contents = global.contents(),
                                            .parameters = std::move(parameters)});
  }

  Kind kind_of(const Global& global) const {
    Space space = global.space();
    if (is_sampler(space)) return Kind::Sampler;
    if (is_texture(space)) return is_writable(space) ? Kind::RWTexture : Kind::Texture;
    if (is_writable(space)) return Kind::RWBuffer;
    if (space == Space::Uniform && global.contents()->is_primitive()) return Kind::Value;
    // Only a storage buffer can be in C layout.
    if (space == Space::Buffer || space == Space::Bytes || options_.c_layout) return Kind::Buffer;
    return global.is_push_constant && target_ == Target::Spirv ? Kind::PushConstants : Kind::ConstantBuffer;
  }

  LayoutRules rules_of(Kind kind) const {
    if (options_.c_layout) return LayoutRules::C;
    bool is_constant = kind == Kind::ConstantBuffer;
    switch (target_) {
      case Target::Spirv: return is_constant ? LayoutRules::Std140 : LayoutRules::Std430;
      case Target::Hlsl: return is_constant ? LayoutRules::D3DConstantBuffer : LayoutRules::C;
      default: return LayoutRules::Cuda;
    }
  }

  void check_push_constants() const {
    bool has_one = false;
    for (size_t index = 0; index < resources_.size(); ++index) {
      if (resources_[index].kind != Kind::PushConstants || !memories_[index]->has_uses()) continue;
      if (std::exchange(has_one, true)) {
        fail(memories_[index]->location, "push-constants", "an entry point can use only one block of push constants",
             "its uniform parameters are push constants too; gather them all in one place");
      }
    }
  }

  std::optional<Binding> named_register(size_t index) const {
    // A constant buffer in C layout moves to the `t` registers, where its number may be another's.
    bool has_moved = memories_[index]->space() == Space::ConstantBuffer && resources_[index].kind == Kind::Buffer;
    return options_.is_hosted || has_moved ? std::nullopt : memories_[index]->hlsl_register;
  }

  std::optional<Binding> named_binding(size_t index) const {
    if (options_.is_hosted) return std::nullopt;
    return memories_[index]->vulkan_binding ? memories_[index]->vulkan_binding : memories_[index]->hlsl_register;
  }

  void number_slots() {
    Slots bindings;
    std::map<char, Slots> registers;
    for (size_t index = 0; index < resources_.size(); ++index) {
      bindings.take(named_binding(index));
      registers[register_class(resources_[index].kind)].take(named_register(index));
    }
    for (uint32_t index = 0; index < resources_.size(); ++index) {
      Resource& resource = resources_[index];
      if (resource.kind != Kind::PushConstants) resource.vulkan_slot = bindings.given_or_next(named_binding(index));
      Binding in_register = registers[register_class(resource.kind)].given_or_next(named_register(index));
      resource.slot = target_ == Target::Spirv  ? resource.vulkan_slot
                      : target_ == Target::Hlsl ? in_register
                                                : Binding{index};
    }
  }

  Module& module_;
  Target target_;
  const Options& options_;
  std::vector<Resource>& resources_;
  std::vector<Global*> memories_;
};

std::vector<Numbered> number_specialization_constants(const Module& module) {
  auto is_constant = [](const Global* global) { return global->space() == Space::Specialization; };
  Slots ids;
  std::vector<Numbered> constants;
  for (const Global* global : llvm::make_filter_range(module.globals(), is_constant)) ids.take(global->vulkan_binding);
  for (const Global* global : llvm::make_filter_range(module.globals(), is_constant)) {
    constants.push_back({global, ids.given_or_next(global->vulkan_binding).index});
  }
  return constants;
}

}  // namespace

char register_class(Kind kind) {
  switch (kind) {
    case Kind::Buffer:
    case Kind::Texture: return 't';
    case Kind::RWBuffer:
    case Kind::RWTexture: return 'u';
    case Kind::Sampler: return 's';
    default: return 'b';
  }
}

std::vector<Global*> assign_bindings(Module& module, const std::vector<Parameter>& parameters, Target target,
                                     const Options& options, Interface& interface) {
  interface.specialization_constants = number_specialization_constants(module);
  interface.inputs = assign_locations(module, Space::Input);
  interface.outputs = assign_locations(module, Space::Output);
  return Binder(module, target, options, interface.resources).bind(parameters);
}

}  // namespace ombre::gpu
