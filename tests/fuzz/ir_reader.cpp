#include "base/diagnostics.h"
#include "fuzz.h"
#include "ir/parser.h"
#include "ir/printer.h"

void ombre::read_fuzzed_text(const std::string& text) {
  SourceFile given("fuzzed.ir", text);
  SourceFile printed("printed.ir", ir::print(*ir::parse(given)));
  try {
    ir::parse(printed);
  } catch (const CompileError& error) {
    throw InternalError(std::string("printed IR does not read back: ") + error.what());
  }
}
