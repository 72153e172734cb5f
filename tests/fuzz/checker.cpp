#include "compiler/shader.h"
#include "fuzz.h"
#include "ir/verifier.h"

// Generics are instantiated while lowering, and what the checker accepts has to give valid IR.
void ombre::read_fuzzed_text(const std::string& text) {
  Shader shader("fuzzed.slang", text, {});
  for (const check::FunctionHandle& function : shader.functions()) {
    try {
      ir::verify(function.stage.empty() ? *shader.lower_function(function).module
                                        : *shader.lower_entry_point(function.name));
    } catch (const CompileError&) {
      continue;  // A host goes on to other functions too.
    }
  }
}
