#include <fmt/format.h>

#include <cstdio>

#include "base/diagnostics.h"
#include "cli/command_line.h"
#include "cli/files.h"
#include "compiler/active_globals.h"
#include "compiler/cuda_file.h"
#include "compiler/entry_derivative.h"
#include "compiler/large_stack.h"
#include "compiler/reflection.h"
#include "ir/parser.h"
#include "ir/printer.h"
#include "targets/names.h"

namespace ombre::cli {
namespace {

enum ExitStatus { Success = 0, SourceError = 1, WrongCommandLine = 2, Fault = 3 };

void print_to(std::FILE* stream, std::string_view text) { std::fwrite(text.data(), 1, text.size(), stream); }

std::vector<bool> choose_active(const ir::Module& module, const CommandLine& line) {
  for (const std::string& name : line.wrt.value_or(std::vector<std::string>())) {
    auto is_it = [&](const ir::Global* global) { return global->name == name && can_have_derivative(*global); };
    if (llvm::none_of(host_globals(module), is_it))
      throw UsageError(fmt::format("-wrt: no differentiable parameter is named '{}'", name));
  }
  return active_globals(module, line.wrt);
}

PipelineOptions pipeline_options(const CommandLine& line, CheckpointReport& report) {
  PipelineOptions options = line.pipeline;
  // An engine that runs a shader written for slangc binds no scratch buffer.
  options.differentiation.trusts_max_iters = line.mode == Mode::Primal;
  if (line.reports_checkpoints) options.differentiation.report = &report;
  options.after_pass = [&](std::string_view pass, ir::Module& state) {
    if (!llvm::is_contained(line.dump_after, pass)) return;
    print_to(stderr, fmt::format("// after {}\n{}\n", pass, ir::print(state)));
  };
  return options;
}

gpu::Kernel compile(ir::Module& module, const CommandLine& line) {
  if (!module.entry.function && (line.target != Target::Ir || line.mode != Mode::Primal)) {
    fail({}, "no-entry-point", "the IR has no entry point");
  }
  if (line.mode != Mode::Primal) differentiate_entry_point(module, line.mode, choose_active(module, line));
  CheckpointReport report;
  PipelineOptions options = pipeline_options(line, report);
  gpu::Kernel kernel;
  if (line.passes) {
    run_passes(module, *line.passes, options);
    kernel.code = ir::print(module);
  } else {
    gpu::Options gpu_options = line.gpu;
    if (line.keeps_entry_name && module.entry.function) gpu_options.entry_name = module.entry.function->name;
    kernel = compile_for(*line.target, module, options, gpu_options);
  }
  if (line.reports_checkpoints) print_to(stderr, report.to_string());
  return kernel;
}

void write_outputs(const gpu::Kernel& kernel, const CommandLine& line) {
  std::vector<OutputFile> files;
  if (!line.output.empty()) files.push_back({line.output, kernel.code});
  if (!line.reflection_path.empty()) {
    files.push_back({line.reflection_path, reflection_json(*line.target, kernel.interface)});
  }
  write_files(files);
  if (!line.output.empty() || line.target == Target::Spirv) return;
  print_to(stdout, kernel.code);
  if (std::fflush(stdout) != 0 || std::ferror(stdout)) throw UsageError("cannot write to standard output");
}

void run_on_ir(const CommandLine& line) {
  SourceFile file(line.input, read_file(line.input));
  std::unique_ptr<ir::Module> module = ir::parse(file);
  if (line.target) write_outputs(compile(*module, line), line);
}

/// Returns false, and does nothing, if what is asked for is one entry point and no more.
bool write_cuda_file(Shader& shader, std::vector<std::string> entries, const CommandLine& line) {
  if (line.mode != Mode::Primal || (!line.reflection_path.empty() && entries.size() == 1)) return false;
  std::vector<check::FunctionHandle> functions = cuda_functions(shader);
  std::erase_if(functions, [&](const check::FunctionHandle& function) {
    return !function.stage.empty() || (!line.entry.empty() && function.name != line.entry);
  });
  if (functions.empty() && entries.size() <= 1) return false;
  if (!line.reflection_path.empty())
    throw UsageError("-reflection-json describes one entry point; choose it with -entry");
  if (!line.entry.empty()) entries.clear();
  CheckpointReport report;
  std::string code = compile_cuda_file(shader, functions, entries, pipeline_options(line, report), line.gpu);
  if (line.reports_checkpoints) print_to(stderr, report.to_string());
  write_outputs({.code = std::move(code)}, line);
  return true;
}

/// Several inputs are modules of their own, which one more imports.
Shader load_inputs(const CommandLine& line) {
  if (line.more_inputs.empty()) return {line.input, read_file(line.input), line.shader};
  std::string imports = fmt::format("import {};\n", quote_string(line.input));
  for (const std::string& input : line.more_inputs) imports += fmt::format("import {};\n", quote_string(input));
  return {"<command line>", imports, line.shader};
}

void run_on_source(CommandLine line) {
  Shader shader = load_inputs(line);
  for (const Diagnostic& warning : shader.warnings()) print_to(stderr, warning.to_string());

  std::vector<std::string> entries = line.entry.empty() ? shader.entry_point_names() : std::vector{line.entry};
  if (!line.target || (entries.empty() && line.target == Target::Ir)) {
    for (const std::string& entry : entries) shader.lower_entry_point(entry, line.stage);
    return;
  }
  if (line.target == Target::Cuda && write_cuda_file(shader, entries, line)) return;
  if (entries.empty()) {
    fail({}, "no-entry-point", fmt::format("'{}' marks no entry point", line.input),
         "mark a function [shader(\"compute\")], or name one with -entry");
  }
  if (entries.size() > 1) {
    throw UsageError(fmt::format("there are several entry points; choose with -entry: {}", fmt::join(entries, ", ")));
  }
  write_outputs(compile(*shader.lower_entry_point(entries.front(), line.stage, name_of(*line.target)), line), line);
}

void run(const CommandLine& line) {
  if (line.shows_help) return print_to(stdout, help_text());
  if (line.shows_version) return print_to(stdout, "ombrec " OMBRE_VERSION "\n");
  run_on_large_stack([&] { line.input.ends_with(".ir") ? run_on_ir(line) : run_on_source(line); });
}

}  // namespace
}  // namespace ombre::cli

int main(int count, char** arguments) {
  using namespace ombre::cli;
  try {
    run(parse_command_line(std::vector<std::string_view>(arguments + 1, arguments + count)));
    return Success;
  } catch (const ombre::CompileError& error) {
    print_to(stderr, fmt::format("{}\n", error.what()));
    return SourceError;
  } catch (const UsageError& error) {
    print_to(stderr, fmt::format("ombrec: error: {}\n", error.what()));
    return WrongCommandLine;
  } catch (const std::exception& error) {
    print_to(stderr, fmt::format("ombrec: {}\n", error.what()));
    return Fault;
  }
}
