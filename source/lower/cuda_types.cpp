#include "lower/cuda_types.h"

#include <fmt/core.h>

#include <cctype>

#include "base/diagnostics.h"
#include "lower/pointers.h"

namespace ombre::lower {
namespace {

using typed::TypeKind;

/// "ns.Pair<float>" gives "ns_Pair".
std::string stem_of(std::string_view name) {
  std::string stem(name.substr(0, name.find('<')));
  for (char& letter : stem) letter = std::isalnum(static_cast<unsigned char>(letter)) ? letter : '_';
  return stem;
}

/// Whether a field of this type makes its struct differ between the form and `Form::Value`.
bool is_changed_by(const typed::Type& type, CudaTypes::Form form) {
  if (type.kind == TypeKind::Array) return is_changed_by(*type.element, form);
  if (type.kind == TypeKind::Matrix) return form != CudaTypes::Form::Value;
  if (type.kind == TypeKind::Vector) return form == CudaTypes::Form::Packed;
  return llvm::any_of(type.fields, [&](const typed::Field& field) { return is_changed_by(*field.type, form); });
}

}  // namespace

std::string_view c_scalar_name(ScalarKind kind) {
  constexpr std::string_view names[] = {
      "bool",         "signed char",        "short",  "int",   "long long", "unsigned char", "unsigned short",
      "unsigned int", "unsigned long long", "__half", "float", "double"};
  return names[static_cast<size_t>(kind)];
}

std::string cuda_primitive_name(ScalarKind kind, uint32_t width) {
  constexpr std::string_view stems[] = {"bool",   "char", "short",     "int",    "longlong", "uchar",
                                        "ushort", "uint", "ulonglong", "__half", "float",    "double"};
  return width == 0 ? std::string(c_scalar_name(kind)) : fmt::format("::{}{}", stems[static_cast<size_t>(kind)], width);
}

std::string CudaTypes::name(const typed::Type& type, Form form) { return name(type, form, matrix_layout_); }

std::string CudaTypes::name(const typed::Type& type, Form form, ir::MatrixLayout layout) {
  if (type.kind == TypeKind::Void) return "void";
  if (type.is_numeric()) return number(type, form, layout);
  if (type.kind == TypeKind::Array)
    return fmt::format("::FixedArray<{}, {}>", name(*type.element, form, layout), type.length);
  if (is_tensor_view(type)) return "::TensorView";
  if (type.kind == TypeKind::Struct) return "::" + structure(type, form).name;
  if (type.intrinsic == "pointer") return name(*type.element, Form::Stored) + "*";
  ensure(is_structured_buffer(type), "a type that no CUDA host can give is named");
  return fmt::format("::{}StructuredBuffer<{}>", type.intrinsic == "buffer" ? "" : "RW",
                     name(*type.element, Form::Stored));
}

std::string CudaTypes::number(const typed::Type& type, Form form, ir::MatrixLayout layout) {
  if (type.scalar == ScalarKind::F16 && name_counts_["__half"]++ == 0) {
    declarations_ +=
        "#include <cuda_fp16.h>\n"
        "struct __align__(4) __half3 { __half x, y, z; };\nstruct __align__(4) __half4 { __half x, y, z, w; };\n\n";
  }
  if (type.kind == TypeKind::Scalar) return cuda_primitive_name(type.scalar, 0);
  if (form == Form::Packed) return "::" + packed_numbers(type).name;
  if (type.kind == TypeKind::Vector) return cuda_primitive_name(type.scalar, type.length);
  uint32_t count = type.length, width = type.element->length;
  if (form == Form::Stored && layout == ir::MatrixLayout::ColumnMajor) std::swap(count, width);
  return fmt::format("::MatrixOf<{}, {}>", cuda_primitive_name(type.scalar, width), count);
}

const CudaTypes::Declared& CudaTypes::packed_numbers(const typed::Type& type) {
  const char* order = matrix_layout_ == ir::MatrixLayout::ColumnMajor ? "_ColMajor" : "";
  const std::string stem = type.kind == TypeKind::Matrix ? "_MatrixStorage_" + stem_of(type.name) + order
                                                         : "_VectorStorage_" + stem_of(type.name);
  return declare(stem,
                 {{fmt::format("::FixedArray<{}, {}>", c_scalar_name(type.scalar), type.component_count()), "data"}});
}

const CudaTypes::Declared& CudaTypes::structure(const typed::Type& type, Form form) {
  Fields fields;
  bool is_as_value = true;
  for (const typed::Field& field : type.fields) {
    const ir::MatrixLayout layout = matrix_layout_of(field.annotations).value_or(matrix_layout_);
    fields.emplace_back(name(*field.type, form, layout), stem_of(field.name));
    is_as_value &= !is_changed_by(*field.type, form) || (form == Form::Stored && layout == ir::MatrixLayout::RowMajor);
  }
  const std::string stem = stem_of(type.name);
  return declare(is_as_value ? stem : form == Form::Packed ? "U_StructStorage_" + stem : stem + "_natural", fields);
}

const CudaTypes::Declared& CudaTypes::declare(const std::string& stem, const Fields& fields) {
  const auto [entry, is_new] = declared_.try_emplace({stem, fields});
  Declared& declared = entry->second;
  if (!is_new) return declared;
  declared.name = numbered(stem);
  declarations_ += fmt::format("struct {} {{\n", declared.name);
  for (const auto& [type, name] : fields)
    declarations_ += fmt::format("    {} {};\n", type, declared.fields.emplace_back(numbered(name)));
  declarations_ += "};\n\n";
  return declared;
}

std::string CudaTypes::numbered(const std::string& stem) { return fmt::format("{}_{}", stem, name_counts_[stem]++); }

std::string CudaTypes::member(const typed::Type& type, Form form, uint32_t index) {
  constexpr const char* tensor_members[] = {".data", ".strides", ".sizes", ".dimensionCount"};
  if (is_tensor_view(type)) return tensor_members[index];
  if (type.kind == TypeKind::Struct) return "." + structure(type, form).fields[index];
  if (form == Form::Packed) return fmt::format(".{}[{}]", packed_numbers(type).fields.front(), index);
  if (type.kind == TypeKind::Vector) return {'.', "xyzw"[index]};
  return fmt::format(".rows[{}].{}", index / type.element->length, "xyzw"[index % type.element->length]);
}

}  // namespace ombre::lower
