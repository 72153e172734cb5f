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
  /// The number of fences that any thread had passed. The detector sets it.
  uint64_t fences = 0;
};

/// Throws a `RunError` where two invocations touch one scalar, one of them changes it, and no barrier lies between.
/// Stores of equal values do not race, and nor do atomics among themselves. In a buffer a read may meet an atomic,
/// because that is how `Atomic<T>.load` and compare-exchange loops start. It may not meet an update, which is the
/// source's
/// `+=` or its kin (analysis/updates.h), and nor may an update of another kind, since their order would show.
///
/// A fence and then an atomic publish what their group did before the fence, which then races with nothing.
///
/// Each `path` must be in range.
class RaceDetector {
 public:
  /// Each element of a mapped kernel is a group of one thread.
  explicit RaceDetector(bool is_mapped) : is_mapped_(is_mapped) {}

  static bool watches(const Root& root) {
    return is_writable(root.space) && root.home != Root::Home::Invocation && !root.is_by_element;
  }

  void read(const Root& root, Path path, const Access& now);
  void write(const Root& root, Path path, const Datum& before, const Datum& after, const Access& now);
  void atomic(const Root& root, Path path, const Access& now);
  void update(const Root& root, Path path, ir::Op op, const Access& now);
  void fence(const Access& now);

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
    Witnesses updates;
    /// Of the last update.
    ir::Op update_op = ir::Op::AtomicAdd;
  };

  /// A group's last fence, and the last one that an atomic has followed, as numbers of fences.
  struct Release {
    uint64_t fenced = 0;
    uint64_t published = 0;
  };

  bool is_concurrent(const Root& root, const Access& earlier, const Access& now) const;
  void add(const Root& root, Witnesses& witnesses, const Access& now) const;
  void forbid(const Root& root, const Witnesses& earlier, const char* did, const Access& now, const char* does) const;

  std::string name_of(const Access& access) const;

  bool is_mapped_;
  /// By root, then by the number of a scalar within it.
  std::unordered_map<const Root*, std::unordered_map<uint64_t, History>> histories_;
  /// By group, for those that have passed a fence.
  std::unordered_map<uint32_t, Release> releases_;
  uint64_t fences_ = 0;
};

}  // namespace ombre::runtime::interpreter
