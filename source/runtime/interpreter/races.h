#pragma once

#include <unordered_map>

#include "runtime/interpreter/code.h"

namespace ombre::runtime::interpreter {

/// Who touched memory, and when.
struct Access {
  const ir::Instruction* source = nullptr;
  uint32_t group = 0;
  uint32_t thread = 0;
  /// The number of barriers that the group has passed.
  uint32_t phase = 0;
};

/// Throws a `RunError` where two invocations touch one scalar, one of them changes it, and no barrier lies between.
/// Stores of equal values do not race, and nor do atomics among themselves. In a buffer a read may meet an atomic,
/// because that is how `Atomic<T>.load` and compare-exchange loops start.
///
/// Each `path` must be in range.
class RaceDetector {
 public:
  static bool watches(const Root& root) { return is_writable(root.space) && root.home != Root::Home::Invocation; }

  void read(const Root& root, Path path, const Access& now);
  void write(const Root& root, Path path, const Datum& before, const Datum& after, const Access& now);
  void atomic(const Root& root, Path path, const Access& now);

 private:
  /// The last access of one kind, and an earlier one by someone else: a later access is concurrent with one of them
  /// if it is with any.
  struct Witnesses {
    Access last;
    Access other;
  };

  struct History {
    Witnesses reads;
    Witnesses writes;
    Witnesses atomics;
  };

  static void add(const Root& root, Witnesses& witnesses, const Access& now);
  static void forbid(const Root& root, const Witnesses& earlier, const char* did, const Access& now, const char* does);

  /// By root, then by the number of a scalar within it.
  std::unordered_map<const Root*, std::unordered_map<uint64_t, History>> histories_;
};

}  // namespace ombre::runtime::interpreter
