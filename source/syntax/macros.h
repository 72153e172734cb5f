#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <bitset>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/diagnostics.h"
#include "syntax/token.h"
#include "syntax/tree.h"

namespace ombre::syntax {

/// The macros that are defined, and their expansion by the rules of C.
class Macros {
 public:
  /// Text that expansion makes up is kept in `tree`.
  Macros(Tree& tree, Diagnostics& diagnostics) : tree_(tree), diagnostics_(diagnostics) {}

  /// `definition` is what follows `#define`, and starts with an identifier.
  void define(llvm::ArrayRef<Token> definition);
  /// The caller gave this macro, so the source may not define it otherwise.
  void protect(std::string_view name);
  void undefine(std::string_view name) { macros_.erase(name); }
  bool is_defined(std::string_view name) const;

  /// Appends `tokens` to `output` with every macro replaced. Throws past the limits on depth and size.
  void expand(llvm::ArrayRef<Token> tokens, std::vector<Token>& output);

 private:
  struct Macro {
    Location location;
    bool takes_arguments = false;
    /// The last parameter takes all remaining arguments.
    bool is_variadic = false;
    bool is_expanding = false;
    std::vector<std::string_view> parameters;
    std::vector<Token> body;
  };
  class Input;
  using Arguments = std::vector<std::vector<Token>>;

  void check_redefinition(const Token& name, llvm::ArrayRef<Token> body);
  bool read_parameters(llvm::ArrayRef<Token>& tokens, Macro& macro);
  bool read_arguments(Input& input, const Macro& macro, const Token& name, Arguments& arguments);
  std::vector<Token> substitute(const Macro& macro, const Token& name, const Arguments& arguments);
  void paste(std::vector<Token>& output, const Token& right);
  Token quote(llvm::ArrayRef<Token> tokens, Location location);
  Token expand_builtin(Token token);
  void count_tokens(size_t count, const Token& name);

  Tree& tree_;
  Diagnostics& diagnostics_;
  std::unordered_map<std::string_view, Macro> macros_;
  /// The bodies that the caller gave.
  std::unordered_map<std::string_view, std::vector<Token>> protected_;
  /// The first bytes of their names. Most identifiers then need no look-up.
  std::bitset<256> initials_;
  int depth_ = 0;
  size_t token_count_ = 0;
};

}  // namespace ombre::syntax
