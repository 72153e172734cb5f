#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/source_file.h"

namespace ombre::ir {

/// A name in IR text: `spelling` tells things apart, and `name` is what the IR keeps of it.
struct SpelledName {
  std::string_view spelling;
  std::string name;
  Location location;
};

/// Reads the tokens of IR text. It skips spaces and `//` comments, but not line ends, which end instructions.
/// Copy it to come back to a place.
class Scanner {
 public:
  explicit Scanner(const SourceFile& file) : file_(&file), text_(file.text()) {}

  /// The next character, or zero at the end.
  char peek();
  /// The next run of letters, digits and underscores.
  std::string_view peek_word();
  /// The place of the next token.
  Location here();
  bool at_end();

  /// Takes `token` if it is next. A word must match whole.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skip_lines();
  /// From an opening brace to just past the one that closes it.
  void skip_braces();

  std::string_view word();
  /// The text of a number with its sign and suffix, or of a word such as `-inf` or `true`.
  std::string_view literal();
  int64_t integer();
  uint32_t count();
  std::string string();
  /// With no sigil, the name of a field.
  SpelledName name(std::string_view sigil);

  /// Takes the next word if it is in `table`, and gives the enumerator at its position.
  template <class Enum, class Table>
  std::optional<Enum> accept_one_of(const Table& table) {
    for (size_t index = 0; index < table.size(); ++index) {
      if (accept(table[index])) return static_cast<Enum>(index);
    }
    return std::nullopt;
  }

  template <class Enum, class Table>
  Enum one_of(const Table& table, std::string_view what) {
    if (std::optional<Enum> found = accept_one_of<Enum>(table)) return *found;
    expected(what);
  }

  [[noreturn]] void expected(std::string_view what);

 private:
  const SourceFile* file_;
  std::string_view text_;
  uint32_t offset_ = 0;
};

/// The two's complement bits of a whole decimal number in the range of i64 or u64.
std::optional<int64_t> read_integer(std::string_view text);

[[noreturn]] void reject_text(Location location, std::string message);

}  // namespace ombre::ir
