#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/source_file.h"

namespace ombre {

enum class Severity { Error, Warning, Note };

std::string_view severity_name(Severity severity);

/// A message about a place in the source. It copies what it needs, so it may outlive the file.
struct Diagnostic {
  /// `code` names the kind of fault in a few hyphenated words, such as "lost-derivative".
  Diagnostic(Severity severity, Location location, std::string_view code, std::string message);

  /// Points at a second place that explains this one.
  Diagnostic& note(Location location, std::string message);
  /// Says how to fix the fault.
  Diagnostic& help(std::string text);

  /// "file:line:column: error: message [code]", the source line with a caret, then the notes and the fix.
  std::string to_string() const;

  Severity severity;
  std::string code;
  std::string message;
  std::string file;
  LineColumn position;
  std::string excerpt;
  std::vector<Diagnostic> notes;
  std::string fix;
};

/// Collects the diagnostics of one compilation.
class Diagnostics {
 public:
  /// The result is valid until the next report. Past a hundred errors, throws what it has.
  Diagnostic& error(Location location, std::string_view code, std::string message);
  Diagnostic& warning(Location location, std::string_view code, std::string message);

  size_t error_count() const { return error_count_; }
  bool has_errors() const { return error_count_ != 0; }
  const std::vector<Diagnostic>& all() const { return all_; }
  void throw_if_errors() const;

 private:
  std::vector<Diagnostic> all_;
  size_t error_count_ = 0;
};

/// The user's program is wrong, unsupported or past a limit.
class CompileError : public std::runtime_error {
 public:
  explicit CompileError(std::vector<Diagnostic> diagnostics);
  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }

 private:
  std::vector<Diagnostic> diagnostics_;
};

/// The compiler broke one of its own rules.
class InternalError : public std::logic_error {
 public:
  explicit InternalError(const std::string& message) : std::logic_error("internal error in ombre: " + message) {}
};

/// Stops the compilation with one error; for stages that cannot go on after a fault.
[[noreturn]] void fail(Location location, std::string_view code, std::string message, std::string fix = {});

/// An assertion that stays on in release builds.
inline void ensure(bool holds, const char* what) {
  if (!holds) throw InternalError(what);
}

}  // namespace ombre
