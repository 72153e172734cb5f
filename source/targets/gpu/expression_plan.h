#pragma once

#include <unordered_map>

#include "analysis/effects.h"
#include "ir/module.h"

namespace ombre::gpu {

/// Chooses the instructions that are printed inside their user's expression, and so need no variable.
///
/// A value that the programmer named keeps its variable. Another is folded if it has one use, nothing that it reads is
/// written on the way there, and the expression stays short. What costs nothing, such as `v.x`, is repeated at each
/// use.
class ExpressionPlan {
 public:
  /// `is_statement` names the instructions that the target cannot write as an expression. If it `keeps_lines`, work is
  /// folded only into a user on the same source line, since a statement has one `#line`.
  ExpressionPlan(ir::ArrayRef<ir::Function*> functions, bool (*is_statement)(const ir::Instruction&), bool keeps_lines);

  bool is_folded(const ir::Instruction& instruction) const { return folded_.contains(&instruction); }

 private:
  struct Place {
    uint32_t depth = 0;
    /// The number of effects between the statement that holds it and the end of its region.
    uint32_t later_effects = 0;
    bool is_repeated = false;
  };

  void plan(ir::Region& region);
  bool has_effects(const ir::Instruction& instruction);

  bool (*is_statement_)(const ir::Instruction&);
  bool keeps_lines_;
  Effects effects_;
  std::unordered_map<const ir::Instruction*, Place> folded_;
};

}  // namespace ombre::gpu
