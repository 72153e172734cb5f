#pragma once

#include <array>
#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "ir/instruction.h"

namespace ombre::ir {

/// How far a module has come. Each form keeps the promises of those before it, and the verifier holds it to them.
enum class Form : uint8_t {
  Lowered,         ///< As lowering leaves it.
  SingleExit,      ///< No `scope` or `leave`: every region runs to its `yield`.
  Values,          ///< No pointers. Local variables are SSA values, and other storage is read and written by path.
  Flat,            ///< No value holds a struct; only the contents of globals may.
  StaticMemory,    ///< No value is a handle but the globals, and those only name the memory of an access.
  Differentiated,  ///< No derivative ops, and no function has a rule.
  InPlace,         ///< No value is an array or a tape: they live in local memory, whose handles calls may pass.
};

enum class Inlining : uint8_t { ByCost, Always, Never };

/// What autodiff uses in place of a function's body. A call to a function that has any of these is neither inlined nor
/// folded before autodiff.
struct DerivativeRules {
  Function* forward = nullptr;     ///< Has the signature of a `forward_call`.
  Function* backward = nullptr;    ///< Has the signature of a `backward_call`.
  Function* substitute = nullptr;  ///< Has the function's own signature, and replaces it in differentiated code.
  /// The forward rule is the prelude's: pure, and the true derivative. Equal calls may be merged, and constant ones
  /// folded.
  bool is_builtin = false;

  bool any() const { return forward || backward || substitute; }
};

/// The source's `[PreferRecompute]` and `[PreferCheckpoint]`.
enum class CheckpointHint : uint8_t { None, Recompute, Store };

/// Its parameters are the arguments of its body, whose `yield` gives its results. There is no recursion.
class Function {
 public:
  Function(Module& module, std::string name) : name(std::move(name)), body_(module, nullptr, this) {}

  Module& module() const { return body_.module(); }
  Region& body() { return body_; }
  const Values& parameters() const { return body_.arguments(); }

  /// Not unique, and not always an identifier.
  std::string name;
  Location location;
  TypeList result_types;
  Inlining inlining = Inlining::ByCost;
  DerivativeRules rules;
  CheckpointHint checkpoint_hint = CheckpointHint::None;

 private:
  Region body_;
};

enum class Stage : uint8_t { Compute, Vertex, Fragment };

/// A function that the host starts. It has no parameters or results: it works on globals.
struct EntryPoint {
  Function* function = nullptr;
  Stage stage = Stage::Compute;
  std::array<uint32_t, 3> group_size = {1, 1, 1};
  /// Set for a mapped kernel: a uniform u32. The function runs once for each `element_index` below it, in any order and
  /// grouping, and the target keeps surplus invocations from running.
  Global* element_count = nullptr;

  uint32_t threads_in_group() const { return group_size[0] * group_size[1] * group_size[2]; }
};

/// One program for one target: what its entry point reaches.
class Module {
 public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  Constant* zero(const Type* type);
  /// A bool or an integer, wrapped to the type's range. A vector type gets the value in each component.
  Constant* integer(const Type* type, int64_t value);
  /// Rounded to the type's precision. A vector type gets the value in each component.
  Constant* real(const Type* type, double value);
  Constant* boolean(bool value) { return integer(types.boolean(), value); }
  Constant* i32(int64_t value) { return integer(types.i32(), value); }
  Constant* u32(int64_t value) { return integer(types.u32(), value); }
  Constant* aggregate(const Type* type, std::vector<Constant*> parts);
  Constant* part(const Constant* aggregate, size_t index);

  /// In declaration order, which is also the order in which devices take their arguments.
  const std::vector<Global*>& globals() const { return globals_; }
  Global* add_global(std::string name, Space space, const Type* contents);
  void remove_global(Global& global);
  /// For a global that nothing uses yet.
  void change_contents(Global& global, const Type* contents);

  const std::vector<Function*>& functions() const { return functions_; }
  /// The new function has an empty body.
  Function& add_function(std::string name, ArrayRef<const Type*> parameters = {}, TypeList results = {});
  void remove_functions_if(llvm::function_ref<bool(Function&)> is_unwanted);

  /// The new instruction is in no region. Most code wants a `Builder`.
  Instruction& make_instruction(Op op, Location location) { return instructions_.make(*this, op, location); }

  Types types;
  Form form = Form::Lowered;
  /// How buffers store the matrices whose field does not say.
  MatrixLayout matrix_layout = MatrixLayout::RowMajor;
  /// Chooses the cases of `__target_switch`: the name of a target, or "interpreter". Empty if it is not known yet.
  std::string target;
  /// Whether lowering and the passes add checks of what Slang leaves undefined: see ir/checks.h.
  bool has_checks = false;
  /// What the text of the `foreign` ops needs at the top of the file, in the target's language.
  std::vector<std::string> foreign_declarations;
  /// With no function, the module is a library, and passes keep every function that nothing calls.
  EntryPoint entry;

 private:
  friend class Instruction;
  friend class Region;
  Constant* intern(const Type* type, uint64_t bits, std::vector<Constant*> parts = {});

  std::vector<Global*> globals_;
  std::vector<Function*> functions_;
  std::map<std::tuple<const Type*, uint64_t, std::vector<Constant*>>, Constant> constants_;
  std::deque<Global> global_storage_;
  std::deque<Function> function_storage_;
  Pool<Instruction> instructions_;
  Pool<Region> regions_;
  Pool<Value> values_;
  Arena operand_lists_;
  Arena other_lists_;
};

}  // namespace ombre::ir
