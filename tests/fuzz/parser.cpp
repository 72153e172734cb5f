#include "syntax/parser.h"

#include "fuzz.h"

void ombre::read_fuzzed_text(const std::string& text) {
  Diagnostics diagnostics;
  syntax::parse(std::make_unique<SourceFile>("fuzzed.slang", text), {}, diagnostics);
  diagnostics.throw_if_errors();
}
