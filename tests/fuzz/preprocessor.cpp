#include "syntax/preprocessor.h"

#include "fuzz.h"

void ombre::read_fuzzed_text(const std::string& text) {
  syntax::Tree tree;
  tree.files.push_back(std::make_unique<SourceFile>("fuzzed.slang", text));
  Diagnostics diagnostics;
  syntax::preprocess(tree, {}, diagnostics);
  diagnostics.throw_if_errors();
}
