#pragma once

#include <unordered_map>

#include "ir/module.h"

namespace ombre::cpu {

/// Bounds the instructions that code may run, to find the loops that must let the host interrupt them.
class Durations {
 public:
  /// Whether a few hundred packets might keep the host waiting.
  bool is_long(const ir::Instruction& loop) { return of(loop) > 200'000; }
  /// Whether a thousand trips through it would not.
  bool is_brief(ir::Region& body) { return of(body) <= 2000; }

 private:
  double of(const ir::Instruction& instruction);
  double of(ir::Region& region);

  std::unordered_map<const ir::Region*, double> regions_;
};

}  // namespace ombre::cpu
