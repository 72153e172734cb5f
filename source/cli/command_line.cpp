// The flags are slangc's, with one dash before a long name, which the usual option libraries do not parse.

#include "cli/command_line.h"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "ir/spelling.h"

namespace ombre::cli {
namespace {

using Text = const std::string&;

struct Flag {
  std::string_view name;
  /// What follows the flag, if anything.
  std::string_view operand;
  /// Empty for a second spelling, which the help leaves out.
  std::string_view help;
  void (*apply)(CommandLine&, Text operand);
};

void set_once(std::string& setting, Text value, std::string_view flag) {
  if (!setting.empty()) throw UsageError(fmt::format("{} is given twice; one run compiles one entry point", flag));
  setting = value;
}

void set_target(CommandLine& line, Text name) {
  if (line.target) throw UsageError("-target is given twice; one run writes one target");
  line.target = find_target(name);
  if (!line.target) throw UsageError(fmt::format("there is no target '{}'; choose {}", name, target_names()));
}

void set_stage(CommandLine& line, Text name) {
  set_once(line.stage, name == "pixel" ? "fragment" : name, "-stage");
  if (llvm::is_contained(ir::spelling::stages, line.stage)) return;
  throw UsageError(
      fmt::format("the stage '{}' is not supported; choose from {}", name, fmt::join(ir::spelling::stages, ", ")));
}

void add_define(CommandLine& line, Text text) {
  size_t equals = text.find('=');
  if (equals == 0) throw UsageError(fmt::format("-D needs a name before '=', in '{}'", text));
  line.shader.defines[text.substr(0, equals)] = equals == std::string::npos ? "1" : text.substr(equals + 1);
}

void add_specialization(CommandLine& line, Text text) {
  size_t equals = std::min(text.find('='), text.size());
  std::string value = text.substr(std::min(equals + 1, text.size()));
  if (value == "true" || value == "false") value = value == "true" ? "1" : "0";
  char* end = nullptr;
  double number = std::strtod(value.c_str(), &end);
  if (equals == 0 || value.empty() || *end != 0) {
    throw UsageError(fmt::format("-specialization-constant takes NAME=NUMBER, not '{}'", text));
  }
  if (!line.pipeline.specializations) line.pipeline.specializations.emplace();
  (*line.pipeline.specializations)[text.substr(0, equals)] = number;
}

void set_mode(CommandLine& line, Text name) {
  const auto* found = llvm::find(mode_names, name);
  if (found == mode_names.end()) {
    throw UsageError(fmt::format("there is no mode '{}'; choose from {}", name, fmt::join(mode_names, ", ")));
  }
  line.mode = static_cast<Mode>(found - mode_names.begin());
}

void set_memory_budget(CommandLine& line, Text text) {
  const char* last = text.data() + text.size();
  auto [end, error] = std::from_chars(text.data(), last, line.pipeline.differentiation.memory_budget);
  if (error == std::errc() && end == last) return;
  throw UsageError(fmt::format("-memory-budget takes a number of bytes, not '{}'", text));
}

std::vector<std::string> split_at_commas(Text list) {
  std::vector<std::string> items;
  for (size_t start = 0; start < list.size(); start += items.back().size() + 1) {
    items.push_back(list.substr(start, list.find(',', start) - start));
  }
  return items;
}

void add_pass_names(std::vector<std::string>& names, Text list) {
  for (Text name : split_at_commas(list)) {
    if (!llvm::is_contained(pass_names(), name)) {
      throw UsageError(fmt::format("there is no pass '{}'; choose from {}", name, fmt::join(pass_names(), ", ")));
    }
    names.push_back(name);
  }
}

void add_capability(CommandLine& line, Text name) {
  if (name != "spvAtomicFloat32AddEXT" && name != "SPV_EXT_shader_atomic_float_add") {
    throw UsageError(fmt::format("the capability '{}' is not supported; the only one is spvAtomicFloat32AddEXT", name));
  }
  line.gpu.has_float_atomics = true;
}

template <int Level>
void set_level(CommandLine& line, Text) {
  line.pipeline.optimization.level = Level;
}

void set_passes(CommandLine& line, Text list) { add_pass_names(line.passes.emplace(), list); }
void dump_all(CommandLine& line, Text) {
  for (std::string_view name : pass_names()) line.dump_after.emplace_back(name);
}
void keep_locations(CommandLine& line, Text) { line.gpu.has_debug_info = true; }
void verify(CommandLine& line, Text) { line.pipeline.verifies = true; }
void show_help(CommandLine& line, Text) { line.shows_help = true; }
void show_version(CommandLine& line, Text) { line.shows_version = true; }

constexpr Flag flags[] = {
    {"-o", "FILE", "where to write; text goes to standard output without it",
     [](CommandLine& line, Text path) { set_once(line.output, path, "-o"); }},
    {"-target", "NAME", "spirv, hlsl, cuda, cpp or ir; by default from the extension of -o", set_target},
    {"-entry", "NAME", "the entry point; by default the one that [shader] or [numthreads] marks",
     [](CommandLine& line, Text name) { set_once(line.entry, name, "-entry"); }},
    {"-stage", "NAME", "compute, vertex or fragment; by default as [shader(...)] says", set_stage},
    {"-mode", "NAME", "primal, or the forward or backward derivative of the whole kernel", set_mode},
    {"-wrt", "A,B", "the parameters that have derivatives; by default all that can",
     [](CommandLine& line, Text list) { line.wrt = split_at_commas(list); }},
    {"-I", "FOLDER", "search here for #include and import",
     [](CommandLine& line, Text path) { line.shader.include_dirs.push_back(path); }},
    {"-D", "NAME[=VALUE]", "define a macro", add_define},
    {"-O0", "", "inline and unroll only where the source asks, but inline functions that pass arrays", set_level<0>},
    {"-O1", "", "also where it is cheap", set_level<1>},
    {"-O2", "", "more freely (the default)", set_level<2>},
    {"-O3", "", "most freely", set_level<3>},
    {"-O", "", "", set_level<2>},
    {"-g", "", "keep source lines in the output", keep_locations},
    {"-g0", "", "", [](CommandLine& line, Text) { line.gpu.has_debug_info = false; }},
    {"-g1", "", "", keep_locations},
    {"-g2", "", "", keep_locations},
    {"-g3", "", "", keep_locations},
    {"-line-directive-mode", "NAME", "",
     [](CommandLine& line, Text mode) { line.gpu.has_debug_info = mode == "standard"; }},
    {"-matrix-layout-column-major", "", "store matrices by columns (the default)",
     [](CommandLine& line, Text) { line.shader.matrix_layout = ir::MatrixLayout::ColumnMajor; }},
    {"-matrix-layout-row-major", "", "store matrices by rows",
     [](CommandLine& line, Text) { line.shader.matrix_layout = ir::MatrixLayout::RowMajor; }},
    {"-fvk-use-c-layout", "", "pack buffers as C does", [](CommandLine& line, Text) { line.gpu.c_layout = true; }},
    {"-fvk-use-entrypoint-name", "", "keep the entry point's name in SPIR-V, in place of 'main'",
     [](CommandLine& line, Text) { line.keeps_entry_name = true; }},
    {"-capability", "NAME", "spvAtomicFloat32AddEXT: SPIR-V adds floats with the device's own atomics", add_capability},
    {"-specialization-constant", "NAME=NUMBER", "freeze a specialization constant", add_specialization},
    {"-memory-budget", "BYTES", "what one GPU thread may spend on a differentiated loop", set_memory_budget},
    {"-reflection-json", "FILE", "write the bindings and layouts",
     [](CommandLine& line, Text path) { set_once(line.reflection_path, path, "-reflection-json"); }},
    {"-report-checkpoint-intermediates", "", "list what backward sweeps save and recompute",
     [](CommandLine& line, Text) { line.reports_checkpoints = true; }},
    {"-passes", "A,B", "run just these passes; needs -target ir", set_passes},
    {"-dump-ir", "", "print the IR after every pass, to standard error", dump_all},
    {"-dump-ir-after", "A,B", "print the IR after these passes",
     [](CommandLine& line, Text list) { add_pass_names(line.dump_after, list); }},
    {"-verify-ir", "", "verify the IR after every pass", verify},
    {"-validate-ir", "", "", verify},
    {"-help", "", "show this text", show_help},
    {"-h", "", "", show_help},
    {"--help", "", "", show_help},
    {"-version", "", "show the version", show_version},
    {"-v", "", "", show_version},
    {"--version", "", "", show_version},
};

/// -I and -D may be joined to their operand.
const Flag& find_flag(std::string_view argument) {
  bool may_be_joined = argument.starts_with("-I") || argument.starts_with("-D");
  for (const Flag& flag : flags) {
    if (flag.name == (may_be_joined ? argument.substr(0, 2) : argument)) return flag;
  }
  throw UsageError(fmt::format("there is no flag '{}'; 'ombrec -help' lists them", argument));
}

void settle_target(CommandLine& line) {
  if (!line.target && !line.output.empty()) {
    line.target = find_target_by_extension(std::filesystem::path(line.output).extension().string());
    if (!line.target) {
      throw UsageError(fmt::format("'{}' does not tell the target; add -target {}", line.output, target_names()));
    }
  }
  if (line.target == Target::Spirv && line.output.empty() && line.reflection_path.empty()) {
    throw UsageError("SPIR-V is binary; name a file for it with -o");
  }
  if (!line.more_inputs.empty() && line.target != Target::Cuda)
    throw UsageError("there is more than one input file; let one import the others");
  if (line.wrt && line.mode == Mode::Primal) throw UsageError("-wrt needs -mode forward or -mode backward");
  if (line.passes && line.target != Target::Ir) throw UsageError("-passes needs -target ir");
  if (!line.reflection_path.empty() && !(line.target && is_gpu(*line.target))) {
    throw UsageError("-reflection-json needs -target spirv, hlsl or cuda");
  }
}

}  // namespace

CommandLine parse_command_line(std::span<const std::string_view> arguments) {
  CommandLine line;
  for (size_t at = 0; at < arguments.size(); ++at) {
    std::string_view argument = arguments[at];
    if (!argument.starts_with('-')) {
      (line.input.empty() ? line.input : line.more_inputs.emplace_back()) = argument;
      continue;
    }
    const Flag& flag = find_flag(argument);
    std::string operand(argument.substr(flag.name.size()));
    if (!flag.operand.empty() && operand.empty()) {
      if (++at == arguments.size()) throw UsageError(fmt::format("{} needs {} after it", flag.name, flag.operand));
      operand = arguments[at];
    }
    flag.apply(line, operand);
  }
  if (line.shows_help || line.shows_version) return line;
  if (line.input.empty()) throw UsageError("there is no input file; 'ombrec -help' says how to give one");
  for (Text path : {line.output, line.reflection_path}) {
    std::error_code absent;
    auto is_same_file = [&](Text input) { return std::filesystem::equivalent(path, input, absent); };
    if (is_same_file(line.input) || llvm::any_of(line.more_inputs, is_same_file))
      throw UsageError(fmt::format("'{}' is the input file", path));
  }
  settle_target(line);
  return line;
}

std::string help_text() {
  std::string text =
      "usage: ombrec FILE [flags]\n\n"
      "Compiles a Slang file, or IR text if its name ends in .ir. With no target, only checks it.\n\n";
  for (const Flag& flag : flags) {
    if (!flag.help.empty())
      text += fmt::format("  {:<38}{}\n", fmt::format("{} {}", flag.name, flag.operand), flag.help);
  }
  return text + "\nExit status: 0 on success, 1 for errors in the source, 2 for a wrong command line.\n";
}

}  // namespace ombre::cli
