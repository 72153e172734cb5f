#pragma once

#include <unordered_map>
#include <vector>

#include "analysis/effects.h"
#include "base/pointer_map.h"
#include "ir/clone.h"

namespace ombre::autodiff {

/// Knows what the backward sweep may run again, and makes it safe to: a replay gives the same results as the forward
/// sweep did, and repeats none of its effects.
class Replayer {
 public:
  /// `written` lists the globals that change between the start of the forward sweep and the end of the backward one.
  explicit Replayer(std::vector<ir::Global*> written) : written_(std::move(written)) {}

  ir::ArrayRef<ir::Global*> written() const { return written_; }
  bool can_replay(const ir::Instruction& instruction);
  /// `function`, or a copy of it without its effects.
  ir::Function& without_effects(ir::Function& function);

 private:
  bool can_replay(ir::Region& region);

  std::vector<ir::Global*> written_;
  Effects effects_;
  std::unordered_map<const ir::Function*, bool> replayable_;
  std::unordered_map<const ir::Function*, ir::Function*> copies_;
};

/// The part of a region that some values depend on. Of an `if` or a loop, it holds only what the needed results need.
class Slice {
 public:
  /// The slice ends at the values in `given`, at the region's arguments and at values from outside.
  explicit Slice(ir::Region& region, ir::ArrayRef<ir::Value*> given = {}) : region_(region) {
    for (const ir::Value* value : given) given_.insert(value);
  }

  void include(ir::ArrayRef<ir::Value*> values);
  /// For the body of a loop: also includes what each needed carried value needs from the trip before.
  void include_earlier_trips();

  bool contains(const ir::Value* value) const { return values_.contains(value); }
  /// The instructions that have no regions, in no set order.
  const std::vector<ir::Instruction*>& leaves() const { return leaves_; }

  /// `cloner` must already map the given values and the needed arguments.
  void clone(ir::Builder& builder, ir::Cloner& cloner, Replayer& replayer) const {
    clone_region(builder, cloner, replayer, region_);
  }

 private:
  void visit(ir::Value* value, ir::Values& pending);
  void clone_region(ir::Builder& builder, ir::Cloner& cloner, Replayer& replayer, ir::Region& region) const;
  void clone_control(ir::Builder& builder, ir::Cloner& cloner, Replayer& replayer, ir::Instruction& control) const;

  ir::Region& region_;
  PointerSet given_;
  PointerSet values_;
  PointerSet instructions_;
  std::vector<ir::Instruction*> leaves_;
  bool follows_earlier_trips_ = false;
};

}  // namespace ombre::autodiff
