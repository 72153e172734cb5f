#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "analysis/uniformity.h"

namespace ombre::cpu {

/// Finds the gathers, or the scattered sums, of one region whose indices into one buffer differ by constants, like the
/// corners of a grid's cell. Such a group checks only its two extremes, and finds each lane's place once.
class Neighbours {
 public:
  struct Member {
    const ir::Instruction* access;
    int64_t offset;
  };
  struct Group {
    const ir::Value* base;
    /// The members with the least and the greatest offset from the base, and the first to run.
    Member least, greatest;
    const ir::Instruction* first;
    /// The emitter's variable for the lanes' places.
    std::string places;
  };

  Neighbours(ir::Function& function, const Uniformity& uniformity);

  /// Null for any other kind of access. A group may have one member.
  Group* group_of(const ir::Instruction& access) const;
  /// The elements from its group's least member to `access`.
  int64_t distance(const ir::Instruction& access) const;

 private:
  std::deque<Group> groups_;
  std::unordered_map<const ir::Instruction*, Group*> group_of_;
};

}  // namespace ombre::cpu
