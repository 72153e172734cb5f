#include "lower/foreign.h"

#include <fmt/format.h>

#include <filesystem>

#include "base/diagnostics.h"
#include "base/embedded.h"
#include "lower/cuda_types.h"
#include "lower/numeric.h"
#include "syntax/parser.h"

namespace ombre::lower {
namespace {

using ir::Value;
using typed::TypeKind;

void declare_once(ir::Module& module, std::string declaration) {
  if (!llvm::is_contained(module.foreign_declarations, declaration))
    module.foreign_declarations.push_back(std::move(declaration));
}

void require_text_target(ir::Module& module, Location location) {
  if (module.target == "spirv" || module.target == "interpreter" || module.target == "ir") {
    fail(location, "unsupported", fmt::format("'{}' cannot run code in another language", module.target),
         "put it in a '__target_switch', with a 'default' case in Slang");
  }
  if (module.target == "cpp" || module.target == "cuda")
    declare_once(module, std::string(embedded_files().at("targets/foreign.h")));
}

/// A function in the target's language that holds the user's code, away from the names that ombre generates. It takes
/// the scalars of the inputs, and then a reference to each scalar of the outputs.
class ForeignFunction {
 public:
  ForeignFunction(Context& context, ir::Builder& builder)
      : context_(context), builder_(builder), is_hlsl_(context.module.target == "hlsl") {}

  void add_parameter(const typed::Variable& parameter, const Place& place) {
    if (is_output(parameter) && place.space) refuse("a reference to shared memory as an argument");
    const std::string name = fmt::format("argument{}", arguments_.size());
    const std::string type = types_.emplace_back(spell(*parameter.type));
    ir::Values scalars;
    append_scalars(builder_, place.load(builder_, context_.types.value(*parameter.type)), scalars);
    std::vector<std::string> inputs;
    for (Value* scalar : scalars) {
      inputs.push_back(fmt::format("in{}", operands_.size()));
      input_list_.push_back(spell(scalar->type()->scalar) + " " + inputs.back());
      operands_.push_back(builder_.convert(scalar, crossing_kind(scalar->type()->scalar)));
    }
    if (is_tensor_view(*parameter.type)) inputs.front() = "(unsigned char*)" + inputs.front();
    body_ += inputs.size() > 1 ? fmt::format("    {} {} = {{{}}};\n", type, name, fmt::join(inputs, ", "))
                               : fmt::format("    {0} {1} = ({0}){2};\n", type, name, inputs.front());
    arguments_.push_back(is_output(parameter) && !is_hlsl_ ? "(&" + name + ")" : name);
    if (is_output(parameter)) add_output(*parameter.type, name, &place);
  }

  Value* call(const typed::Type& result, const std::string& code) {
    const bool has_result = result.kind != TypeKind::Void;
    const std::string type = has_result ? spell(result) : "void";
    body_ += fmt::format("    {}{};\n", has_result ? type + " result = " : "", expand(code, type));
    if (has_result) add_output(result, "result", nullptr);

    std::vector<std::string> references;
    while (references.size() < operands_.size() + result_types_.size())
      references.push_back(fmt::format("${}", references.size()));
    const std::string text = fmt::format("{}({});", define(), fmt::join(references, ", "));
    ir::ArrayRef<Value*> scalars = builder_.create(ir::Op::Foreign, operands_, result_types_, {.text = text}).results();
    for (const auto& [output_type, place] : outputs_) {
      const ir::Type* crossed = builder_.types().vector(crossing_kind(output_type->scalar), output_type->width());
      Value* value = builder_.convert(take_scalars(builder_, crossed, scalars), output_type->scalar);
      if (!place) return value;
      place->store(builder_, value);
    }
    return builder_.module().zero(context_.types.value(result));
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const {
    fail(builder_.location, "unsupported", fmt::format("'__intrinsic_asm' does not support {}", what));
  }

  std::string spell(ScalarKind kind) const {
    const bool has_halves = is_hlsl_ || context_.types.addressing == Addressing::Native;
    if (kind == ScalarKind::F16 && !has_halves) refuse("'half' here");
    return is_hlsl_ && kind == ScalarKind::U32 ? "uint" : std::string(c_scalar_name(crossing_kind(kind)));
  }

  std::string spell(const typed::Type& type) {
    if (is_hlsl_ && (type.kind == TypeKind::Scalar || type.kind == TypeKind::Vector)) return type.name;
    const bool is_native = context_.types.addressing == Addressing::Native;
    if (is_native && is_tensor_view(type)) return "::TensorView";
    const bool is_pointer = is_native && type.intrinsic == "pointer";
    const typed::Type& number = is_pointer ? *type.element : type;
    const bool is_vector = number.kind == TypeKind::Vector && context_.module.target != "cpp";
    if (number.kind != TypeKind::Scalar && !is_vector) refuse(fmt::format("the type '{}' here", type.name));
    if (number.scalar == ScalarKind::F16) declare_once(context_.module, "#include <cuda_fp16.h>");
    return cuda_primitive_name(number.scalar, is_vector ? number.length : 0) + (is_pointer ? "*" : "");
  }

  void add_output(const typed::Type& type, const std::string& variable, const Place* place) {
    const ir::Type* value = context_.types.value(type);
    if (!value->is_primitive()) refuse(fmt::format("giving a '{}'", type.name));
    outputs_.emplace_back(value, place);
    for (uint32_t i = 0; i < value->width(); ++i) {
      const std::string name = fmt::format("out{}", result_types_.size()), scalar = spell(value->scalar);
      output_list_.push_back(is_hlsl_ ? fmt::format("out {} {}", scalar, name) : fmt::format("{}& {}", scalar, name));
      ending_ += fmt::format("    {} = ({}){}{};\n", name, scalar, variable,
                             value->is_vector() ? std::string{'.', "xyzw"[i]} : "");
      result_types_.push_back(context_.module.types.scalar(crossing_kind(value->scalar)));
    }
  }

  /// `$0` is the first argument, `$T0` its type, and `$TR` the type of the result.
  std::string expand(std::string_view code, const std::string& result_type) const {
    std::string expanded;
    for (size_t at = code.find('$'); at != std::string_view::npos; at = code.find('$')) {
      const bool is_type = code.substr(at).starts_with("$T");
      const std::string_view whole = code.substr(at, is_type ? 3 : 2);
      const auto number = static_cast<size_t>(whole.back() - '0');
      if (whole != "$TR" && (number > 9 || number >= arguments_.size())) refuse(fmt::format("'{}' here", whole));
      expanded += code.substr(0, at);
      expanded += whole == "$TR" ? result_type : is_type ? types_[number] : arguments_[number];
      code.remove_prefix(at + whole.size());
    }
    return expanded + std::string(code);
  }

  /// Returns its name, which follows from its text, so that several modules can share a file.
  std::string define() {
    llvm::append_range(input_list_, output_list_);
    const std::string rest = fmt::format("({})\n{{\n{}{}}}", fmt::join(input_list_, ", "), body_, ending_);
    std::string name = fmt::format("intrinsic_{:016x}", std::hash<std::string>()(rest));
    declare_once(context_.module, fmt::format("{}void {}{}", is_hlsl_ ? "" : "static inline __device__ ", name, rest));
    return name;
  }

  Context& context_;
  ir::Builder& builder_;
  bool is_hlsl_;
  /// What stands for each parameter in the user's code, and its type.
  std::vector<std::string> arguments_;
  std::vector<std::string> types_;
  std::vector<std::string> input_list_;
  std::vector<std::string> output_list_;
  std::string body_;
  std::string ending_;
  ir::Values operands_;
  ir::TypeList result_types_;
  /// The result comes last, and has no place.
  std::vector<std::pair<const ir::Type*, const Place*>> outputs_;
};

}  // namespace

size_t choose_target_case(const ir::Module& module, std::string_view cases, Location location) {
  const std::string& target = module.target;
  const std::string_view last_resort = target == "cpp" || target == "interpreter" ? "cuda" : "default";
  for (const std::string_view name : {std::string_view(target), std::string_view("default"), last_resort}) {
    // No name of a target is a part of another.
    const size_t found = name.empty() ? std::string_view::npos : cases.find(name);
    if (found != std::string_view::npos) return llvm::count(cases.substr(0, found), ';');
  }
  if (target.empty()) return 0;
  fail(location, "unsupported", fmt::format("this '__target_switch' has no case that '{}' can take", target),
       "add a 'default' case");
}

void add_foreign_declaration(Context& context, std::string code, Location location) {
  require_text_target(context.module, location);
  // A kernel that ombre builds is cached by its text, so that must hold a header that lies beside the source.
  constexpr std::string_view include = "#include \"";
  const bool is_one_include = code.starts_with(include) && code.find('"', include.size()) == code.size() - 1;
  if (is_one_include && context.types.addressing != Addressing::Native) {
    const std::filesystem::path folder = std::filesystem::path(location.file->path()).parent_path();
    const std::string name = code.substr(include.size(), code.size() - include.size() - 1);
    if (const auto header = syntax::read_source_file((folder / name).string())) code = header->text();
  }
  declare_once(context.module, std::move(code));
}

Value* call_foreign_code(Context& context, ir::Builder& builder, const typed::Function& function,
                         ir::ArrayRef<Place> parameters, const std::string& code) {
  require_text_target(context.module, builder.location);
  ForeignFunction foreign(context, builder);
  for (size_t i = 0; i < parameters.size(); ++i) foreign.add_parameter(*function.parameters[i], parameters[i]);
  return foreign.call(*function.result, code);
}

}  // namespace ombre::lower
