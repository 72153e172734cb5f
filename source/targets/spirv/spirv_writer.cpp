#include "targets/spirv/spirv_writer.h"

#include <algorithm>
#include <bit>

#include "base/diagnostics.h"
#include "base/half.h"

namespace ombre::spirv {

using namespace ir;

namespace {

constexpr uint32_t version_1_3 = 0x00010300;
constexpr size_t most_words = 0xffff;
constexpr size_t longest_name = 255;

Words joined(Words head, const Words& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

}  // namespace

Words with_string(Words head, std::string_view text) {
  size_t start = head.size();
  head.resize(start + text.size() / 4 + 1);
  for (size_t at = 0; at < text.size(); ++at) head[start + at / 4] |= uint32_t(uint8_t(text[at])) << 8 * (at % 4);
  return head;
}

void append(Words& section, spv::Op op, const Words& operands) {
  if (operands.size() >= most_words) {
    fail({}, "too-large", "a constant array or a list is too long for one SPIR-V instruction",
         "pass large tables in a buffer");
  }
  section.push_back(uint32_t(operands.size() + 1) << spv::WordCountShift | word(op));
  section.insert(section.end(), operands.begin(), operands.end());
}

Words literal_words(const Constant& constant) {
  ScalarKind kind = constant.type()->scalar;
  if (kind == ScalarKind::F16) return {double_to_half(constant.as_real())};
  if (kind == ScalarKind::F32) return {std::bit_cast<uint32_t>(static_cast<float>(constant.as_real()))};
  uint64_t bits = kind == ScalarKind::F64 ? std::bit_cast<uint64_t>(constant.as_real()) : constant.as_integer();
  return byte_size(kind) == 8 ? Words{uint32_t(bits), uint32_t(bits >> 32)} : Words{uint32_t(bits)};
}

Id Writer::import(const std::string& set) {
  Id& id = imports_[set];
  return id ? id : id = new_id();
}

Id Writer::string(const std::string& text) {
  Id& id = string_ids_[text];
  if (!id) append(strings_, spv::Op::OpString, with_string({id = new_id()}, text));
  return id;
}

void Writer::name(Id id, std::string_view name) {
  if (!name.empty()) append(names_, spv::Op::OpName, with_string({id}, name.substr(0, longest_name)));
}

void Writer::decorate(Id id, spv::Decoration decoration, const Words& operands) {
  append(decorations_, spv::Op::OpDecorate, joined({id, word(decoration)}, operands));
}

void Writer::decorate_member(Id structure, uint32_t member, spv::Decoration decoration, const Words& operands) {
  append(decorations_, spv::Op::OpMemberDecorate, joined({structure, member, word(decoration)}, operands));
}

Id Writer::declare(spv::Op op, Id type, const Words& operands) {
  Id id = new_id();
  append(declarations_, op, joined(type ? Words{type, id} : Words{id}, operands));
  return id;
}

Id Writer::plain_type(spv::Op op, const Words& operands) {
  Id& id = plain_types_[{op, operands}];
  return id ? id : id = declare(op, 0, operands);
}

Id Writer::scalar_type(ScalarKind kind) {
  if (kind == ScalarKind::Bool) return plain_type(spv::Op::OpTypeBool);
  uint32_t bits = 8 * byte_size(kind);
  if (bits == 8) require(spv::Capability::Int8);
  if (bits == 16) require(is_float(kind) ? spv::Capability::Float16 : spv::Capability::Int16);
  if (bits == 64) require(is_float(kind) ? spv::Capability::Float64 : spv::Capability::Int64);
  return is_float(kind) ? plain_type(spv::Op::OpTypeFloat, {bits})
                        : plain_type(spv::Op::OpTypeInt, {bits, is_signed(kind)});
}

Id Writer::aggregate_type(const Type* aggregate, std::optional<LayoutRules> rules) {
  Layout layout(rules.value_or(LayoutRules::C));
  if (!aggregate->is_struct()) {
    Id element = type(aggregate->element, rules);
    Id array = aggregate->is_unsized()
                   ? declare(spv::Op::OpTypeRuntimeArray, 0, {element})
                   : declare(spv::Op::OpTypeArray, 0, {element, u32(std::max(aggregate->length, 1u))});
    if (rules) decorate(array, spv::Decoration::ArrayStride, {uint32_t(layout.stride(aggregate))});
    return array;
  }
  Words members;
  for (const Field& field : aggregate->fields) members.push_back(type(field.type, rules));
  Id structure = declare(spv::Op::OpTypeStruct, 0, members);
  name(structure, aggregate->name);
  for (uint32_t member = 0; member < members.size(); ++member) {
    append(names_, spv::Op::OpMemberName, with_string({structure, member}, aggregate->fields[member].name));
    if (!rules) continue;
    decorate_member(structure, member, spv::Decoration::Offset, {uint32_t(layout.field_offset(aggregate, member))});
  }
  return structure;
}

Id Writer::type(const Type* type, std::optional<LayoutRules> rules) {
  Id& id = types_[{type, rules}];
  if (id) return id;
  if (type->is_scalar()) return id = scalar_type(type->scalar);
  if (type->is_vector()) return id = plain_type(spv::Op::OpTypeVector, {scalar_type(type->scalar), type->length});
  if (type->is_memory()) return id = pointer_type(spv::StorageClass::Function, this->type(type->element));
  return id = aggregate_type(type, rules);
}

Id Writer::constant(const Constant& value, bool is_specializable) {
  Id unshared = 0;
  Id& id = is_specializable ? unshared : constants_[&value];
  if (id) return id;
  Id of_type = type(value.type());
  if (!value.type()->is_scalar()) {
    Words parts;
    for (const Constant* part : value.parts()) parts.push_back(constant(*part));
    return id = declare(value.is_zero() ? spv::Op::OpConstantNull : spv::Op::OpConstantComposite, of_type, parts);
  }
  if (!value.type()->is_bool()) {
    return id =
               declare(is_specializable ? spv::Op::OpSpecConstant : spv::Op::OpConstant, of_type, literal_words(value));
  }
  if (value.is_zero())
    return id = declare(is_specializable ? spv::Op::OpSpecConstantFalse : spv::Op::OpConstantFalse, of_type, {});
  return id = declare(is_specializable ? spv::Op::OpSpecConstantTrue : spv::Op::OpConstantTrue, of_type, {});
}

std::string Writer::finish() const {
  Words all = {spv::MagicNumber, version_1_3, 0, next_id_, 0};
  for (spv::Capability capability : capabilities_) append(all, spv::Op::OpCapability, {word(capability)});
  for (const std::string& extension : extensions_) append(all, spv::Op::OpExtension, with_string({}, extension));
  for (const auto& [set, id] : imports_) append(all, spv::Op::OpExtInstImport, with_string({id}, set));
  bool has_addresses = capabilities_.contains(spv::Capability::PhysicalStorageBufferAddresses);
  spv::AddressingModel addressing =
      has_addresses ? spv::AddressingModel::PhysicalStorageBuffer64 : spv::AddressingModel::Logical;
  append(all, spv::Op::OpMemoryModel, {word(addressing), word(spv::MemoryModel::GLSL450)});
  for (const Words* section : {&entry, &strings_, &names_, &decorations_, &declarations_, &code}) {
    all.insert(all.end(), section->begin(), section->end());
  }
  return std::string(reinterpret_cast<const char*>(all.data()), all.size() * sizeof(uint32_t));
}

}  // namespace ombre::spirv
