// Turns one instantiated program into IR, in Form::Lowered.
#pragma once

#include <string>
#include <vector>

#include "check/typed_tree.h"
#include "ir/module.h"

namespace ombre {

/// Makes the program's root the entry point of the empty `module`, whose matrix layout must already be set.
///
/// The module gets every global that the host supplies, used or not, in declaration order, and then the root's uniform
/// parameters. A buffer or texture inside a struct or an array is a global of its own, named like "scene.lights[1]".
void lower_entry_point(const typed::Program& program, ir::Stage stage, ir::Module& module);

/// A function as the host calls it.
struct HostFunction {
  struct Parameter {
    std::string name;
    /// As the source would spell it.
    std::string type_name;
    const ir::Type* type = nullptr;
    typed::Direction direction = typed::Direction::In;
    bool is_differentiable = false;
    /// Takes nothing and gives the default value; null if there is none.
    ir::Function* default_value = nullptr;
  };

  /// Takes the `in` and `inout` parameters. Gives the return value, if any, then the `out` and `inout` parameters.
  ir::Function* function = nullptr;
  /// A method's first is `this`.
  std::vector<Parameter> parameters;
  bool has_return_value = false;
  bool is_return_value_differentiable = false;
};

/// Adds the program's root to the empty `module`, with only those globals that it reaches.
HostFunction lower_function(const typed::Program& program, ir::Module& module);

}  // namespace ombre
