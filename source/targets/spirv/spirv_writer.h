#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp11>
#include <string>
#include <string_view>
#include <vector>

#include "ir/layout.h"
#include "ir/module.h"

namespace ombre::spirv {

using Id = uint32_t;
using Words = std::vector<uint32_t>;

/// One of SPIR-V's enumerators, as an operand.
template <typename Enum>
constexpr uint32_t word(Enum value) {
  return static_cast<uint32_t>(value);
}

/// `head`, then `text` as a literal string.
Words with_string(Words head, std::string_view text);

void append(Words& section, spv::Op op, const Words& operands);

/// Builds a SPIR-V 1.3 module: hands out ids, makes each type and constant once, and keeps the sections in order.
class Writer {
 public:
  explicit Writer(ir::Module& module) : module_(module) {}

  Id new_id() { return next_id_++; }
  void require(spv::Capability capability) { capabilities_.insert(capability); }
  void require(const std::string& extension) { extensions_.insert(extension); }
  /// The id of a set of extended instructions.
  Id import(const std::string& set);
  Id string(const std::string& text);
  void name(Id id, std::string_view name);
  void decorate(Id id, spv::Decoration decoration, const Words& operands = {});
  void decorate_member(Id structure, uint32_t member, spv::Decoration decoration, const Words& operands = {});

  /// A type that has no decorations. `operands` follow the result id.
  Id plain_type(spv::Op op, const Words& operands = {});
  /// With `rules`, its arrays and structs say where their parts lie.
  Id type(const ir::Type* type, std::optional<ir::LayoutRules> rules = {});
  Id pointer_type(spv::StorageClass storage, Id pointee) {
    return plain_type(spv::Op::OpTypePointer, {word(storage), pointee});
  }
  Id constant(const ir::Constant& constant, bool is_specializable = false);
  Id u32(uint32_t value) { return constant(*module_.u32(value)); }
  /// Adds a type, constant or variable that is not shared. `type` is zero for a type.
  Id declare(spv::Op op, Id type, const Words& operands);

  /// The bytes of the whole module.
  std::string finish() const;

  /// The entry point and its execution modes.
  Words entry;
  /// The functions.
  Words code;

 private:
  Id scalar_type(ScalarKind kind);
  Id aggregate_type(const ir::Type* type, std::optional<ir::LayoutRules> rules);

  ir::Module& module_;
  Id next_id_ = 1;
  std::set<spv::Capability> capabilities_ = {spv::Capability::Shader};
  std::set<std::string> extensions_;
  std::map<std::string, Id> imports_;
  std::map<std::string, Id> string_ids_;
  std::map<std::pair<spv::Op, Words>, Id> plain_types_;
  std::map<std::pair<const ir::Type*, std::optional<ir::LayoutRules>>, Id> types_;
  std::map<const ir::Constant*, Id> constants_;
  Words strings_;
  Words names_;
  Words decorations_;
  Words declarations_;
};

/// The words of a scalar constant.
Words literal_words(const ir::Constant& constant);

}  // namespace ombre::spirv
