#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/uniformity.h"

namespace ombre::cpu {

/// Finds the gathers, or the scattered sums, in straight-line code whose indices into one buffer differ by constants,
/// like the corners of a grid's cell. Such a group checks only its two extremes, and finds each lane's place once.
class Neighbours {
 public:
  struct Member {
    const ir::Instruction* access;
    /// From the group's base.
    int64_t offset;
  };

  struct Group {
    const ir::Value* base;
    /// In the order in which they run.
    std::vector<Member> members;
    /// The emitter's name for the lanes' places, or for their queue of sums.
    std::string name;

    const Member& least() const;
    const Member& greatest() const;
    size_t position_of(const ir::Instruction& access) const;
  };

  Neighbours(ir::Function& function, const Uniformity& uniformity) : uniformity_(uniformity) {
    search(function.body());
  }

  /// Null for any other kind of access. A group may have one member.
  Group* group_of(const ir::Instruction& access) const;

 private:
  void search(ir::Region& region);

  const Uniformity& uniformity_;
  std::deque<Group> groups_;
  std::unordered_map<const ir::Instruction*, Group*> group_of_;
};

}  // namespace ombre::cpu
