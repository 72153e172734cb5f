#pragma once

#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "check/typed_tree.h"
#include "ir/builder.h"
#include "lower/host_commands.h"
#include "lower/place.h"
#include "lower/pointers.h"
#include "lower/type_map.h"
#include "lower/uniforms.h"

namespace ombre::lower {

/// For each parameter, where the argument lives if it is passed by address. Others are copied in and out.
struct Address {
  /// None for a local variable.
  std::optional<ir::Space> space;

  auto operator<=>(const Address&) const = default;
};
using Addresses = std::vector<std::optional<Address>>;

/// What all the functions of one program share: types, globals, and the list of functions still to be lowered.
///
/// An IR function takes the `in` and `inout` parameters. It gives the return value, then the `out` and `inout`
/// parameters and then, if it throws, whether it did and the error.
class Context {
 public:
  /// Declares the program's globals.
  Context(const typed::Program& program, ir::Module& module, Addressing addressing = Addressing::Bound);

  /// Its body is lowered later, by `finish`, so a deep call graph needs no deep stack.
  ir::Function& function(const typed::Function& source, Addresses addresses = {});
  /// A function with no parameters that gives the value of `expr`.
  ir::Function& thunk(const std::string& name, const typed::Expr& expr, const ir::Type* type);
  void finish();

  Place global(ir::Builder& builder, const typed::Variable& variable);
  /// Stores to the static variables whose initial values are not constant.
  void initialize_statics(ir::Builder& builder);
  bool has_static_initializers() const { return !static_initializers_.empty(); }

  /// Atomics work on the original, never on a copy.
  bool needs_address(const typed::Variable& parameter);

  ir::Module& module;
  /// The last place in the user's code on the way to what is being lowered, for errors inside the prelude.
  Location user_location;
  TypeMap types;
  Uniforms uniforms;
  Pointers pointers;
  /// Only in a `[TorchEntryPoint]`.
  std::optional<HostCommands> commands;

 private:
  struct Pending {
    const typed::Function* source;
    Addresses addresses;
    ir::Function* function;
    Location first_use;
  };

  /// A native host binds nothing, so there the root copies each uniform to a static variable.
  bool is_bound(const typed::Variable& variable) const {
    return variable.storage == typed::Storage::Uniform && types.addressing != Addressing::Native;
  }
  void declare_global(const typed::Variable& variable);
  /// The value of a global's initializer, or else the function that gives it.
  std::pair<ir::Constant*, ir::Function*> initial_value(const typed::Variable& variable, const ir::Type* type);
  void define(const Pending& pending);

  std::map<std::pair<const typed::Function*, Addresses>, ir::Function*> functions_;
  std::deque<Pending> pending_;
  std::map<const typed::Variable*, ir::Global*> storage_;
  std::map<const typed::Variable*, std::pair<ir::Constant*, ir::Function*>> constants_;
  std::vector<std::pair<ir::Global*, ir::Function*>> static_initializers_;
  std::vector<ir::Function*> folded_thunks_;
};

inline bool is_input(const typed::Variable& parameter) { return parameter.direction != typed::Direction::Out; }
inline bool is_output(const typed::Variable& parameter) { return parameter.direction != typed::Direction::In; }
inline bool returns_value(const typed::Function& function) { return function.result->kind != typed::TypeKind::Void; }
inline bool has_rules(const typed::Function& function) {
  return function.forward_rule || function.backward_rule || function.substitute;
}

}  // namespace ombre::lower
