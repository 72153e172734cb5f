#include "base/diagnostics.h"

#include <fmt/core.h>

#include <algorithm>

namespace ombre {
namespace {

constexpr size_t max_errors = 100;
constexpr size_t excerpt_reach = 160;  // bytes shown on each side of the caret, for generated one-line files

std::string printable(std::string_view text) {
  std::string result;
  for (char byte : text) {
    bool is_control = static_cast<unsigned char>(byte) < ' ';
    result += byte == '\t' ? std::string(4, ' ') : std::string(1, is_control ? '?' : byte);
  }
  return result;
}

std::string excerpt_of(Location location, LineColumn position) {
  std::string_view line = location.file->line(position.line);
  size_t start = std::min<size_t>(location.file->text().data() + location.offset - line.data(), line.size());
  size_t shown_before = std::min(start, excerpt_reach);
  std::string before = printable(line.substr(start - shown_before, shown_before));
  std::string_view rest = line.substr(start, excerpt_reach);
  uint32_t width = std::max(count_characters(printable(rest.substr(0, location.length))), 1U);
  return fmt::format("{:>5} | {}{}\n      | {}^{}\n", position.line, before, printable(rest),
                     std::string(count_characters(before), ' '), std::string(width - 1, '~'));
}

std::string join(const std::vector<Diagnostic>& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) text += diagnostic.to_string();
  if (!text.empty()) text.pop_back();
  return text;
}

}  // namespace

std::string_view severity_name(Severity severity) {
  return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "note";
}

Diagnostic::Diagnostic(Severity severity, Location location, std::string_view code, std::string message)
    : severity(severity), code(code), message(std::move(message)) {
  if (!location) return;
  file = location.file->path();
  position = location.file->position(location.offset);
  excerpt = excerpt_of(location, position);
}

Diagnostic& Diagnostic::note(Location location, std::string text) {
  notes.emplace_back(Severity::Note, location, "", std::move(text));
  return *this;
}

Diagnostic& Diagnostic::help(std::string text) {
  fix = std::move(text);
  return *this;
}

std::string Diagnostic::to_string() const {
  std::string text = position.line ? fmt::format("{}:{}:{}: ", file, position.line, position.column) : "";
  text += fmt::format("{}: {}{}\n{}", severity_name(severity), message, code.empty() ? "" : " [" + code + "]", excerpt);
  for (const Diagnostic& note : notes) text += note.to_string();
  return fix.empty() ? text : text + "help: " + fix + "\n";
}

Diagnostic& Diagnostics::error(Location location, std::string_view code, std::string message) {
  if (error_count_++ == max_errors) throw CompileError(all_);
  return all_.emplace_back(Severity::Error, location, code, std::move(message));
}

Diagnostic& Diagnostics::warning(Location location, std::string_view code, std::string message) {
  return all_.emplace_back(Severity::Warning, location, code, std::move(message));
}

void Diagnostics::throw_if_errors() const {
  if (has_errors()) throw CompileError(all_);
}

CompileError::CompileError(std::vector<Diagnostic> diagnostics)
    : std::runtime_error(join(diagnostics)), diagnostics_(std::move(diagnostics)) {}

void fail(Location location, std::string_view code, std::string message, std::string fix) {
  throw CompileError({Diagnostic(Severity::Error, location, code, std::move(message)).help(std::move(fix))});
}

}  // namespace ombre
