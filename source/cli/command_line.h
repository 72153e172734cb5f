#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "compiler/host_interface.h"
#include "compiler/shader.h"
#include "compiler/target.h"

namespace ombre::cli {

/// The command line is wrong, or names a file that cannot be read or written.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CommandLine {
  std::string input;
  /// Only for a whole CUDA file.
  std::vector<std::string> more_inputs;
  std::string output;
  std::string reflection_path;
  /// None to only check the input.
  std::optional<Target> target;
  std::string entry;
  std::string stage;
  Mode mode = Mode::Primal;
  std::optional<std::vector<std::string>> wrt;

  ShaderOptions shader = {.matrix_layout = ir::MatrixLayout::ColumnMajor};  // slangc's default
  PipelineOptions pipeline;
  gpu::Options gpu;
  /// If set, these run in place of the pipeline.
  std::optional<std::vector<std::string>> passes;
  std::vector<std::string> dump_after;

  bool keeps_entry_name = false;
  bool reports_checkpoints = false;
  bool shows_help = false;
  bool shows_version = false;
};

/// `arguments` leaves out the program's name.
CommandLine parse_command_line(std::span<const std::string_view> arguments);

std::string help_text();

}  // namespace ombre::cli
