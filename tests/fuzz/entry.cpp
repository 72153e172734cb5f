#include <csignal>
#include <cstddef>
#include <cstdint>

#include "base/diagnostics.h"
#include "fuzz.h"

/// scripts/fuzz limits CPU time, which a busy machine does not shorten. libFuzzer ends its run on SIGUSR1.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string text(reinterpret_cast<const char*>(data), size);
  // An include or an import has to stay inside the fuzzer's own folder.
  for (const char* way_out : {"\"/", "</", "../", "..\\"}) {
    if (text.find(way_out) != std::string::npos) return 0;
  }
  try {
    ombre::read_fuzzed_text(text);
  } catch (const ombre::CompileError&) {
    return 0;
  }
  return 0;
}
