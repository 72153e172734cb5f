// What xla_handler.h passes to source/python/xla_launch.cpp: a call from XLA, without XLA's types.
#ifndef OMBRE_XLA_ABI_H  // not a pragma, since this text is also pasted into the handler's
#define OMBRE_XLA_ABI_H

#include <stddef.h>
#include <stdint.h>

namespace ombre::xla {

struct Buffer {
  void* data;
  size_t elements;
};

struct Call {
  /// Names the launch; it has no terminator.
  const char* key;
  size_t key_length;
  /// The results, then the operands.
  const Buffer* buffers;
  size_t buffer_count;
  /// The CUDA device that holds them, and its stream. Negative for the host.
  int32_t ordinal;
  void* stream;
};

struct Outcome {
  /// Null for a success. Valid until the thread's next call.
  const char* error;
  bool is_bad_index;
};

using RunFunction = Outcome(const Call& call);

}  // namespace ombre::xla

#endif
