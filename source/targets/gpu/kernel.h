#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/checks.h"
#include "ir/layout.h"
#include "ir/module.h"

namespace ombre::gpu {

enum class Target : uint8_t { Spirv, Hlsl, Cuda };

/// What an index outside a buffer does. One outside an array never leaves that array.
enum class IndexChecks : uint8_t {
  None,    ///< As in slangc: a buffer's index is left to the API's robustness rules.
  Zero,    ///< A read gives zero and a write is dropped.
  Report,  ///< The same, and the kernel records the fault in its status buffer.
};

struct Options {
  /// Empty for the target's default: "main" in SPIR-V, the entry function's name in HLSL and CUDA.
  std::string entry_name;
  /// Whether buffers are in C layout, as Python's arrays are, rather than as slangc lays them out for the target.
  bool c_layout = false;
  IndexChecks index_checks = IndexChecks::None;
  /// Whether the code says which line of the source each part came from.
  bool has_debug_info = false;

  /// Whether ombre's own runtime runs the kernel. It ignores the source's slots, passes the length of each buffer and
  /// the place of the dispatch in the grid, and does the kernel's printing.
  bool is_hosted = false;
  /// Whether SPIR-V finds its buffers through a table of 64-bit addresses, one for each resource, at binding zero.
  bool uses_buffer_addresses = false;
  /// Whether SPIR-V can add and exchange floats of 32 and of 64 bits atomically. Else compare-exchange is used.
  bool has_float_atomics = false;
  bool has_double_atomics = false;
  /// Whether gradients are summed across the wave before they are added.
  bool has_wave_operations = true;
  /// Whether the kernel checks that the driver ran its loops to their end, and says so in its status buffer.
  bool detects_cut_loops = false;
  /// Whether the driver is told to unroll no loop that the optimiser left.
  bool keeps_loops_rolled = false;
  /// Whether CUDA source waits for the host to define the macros of assumptions.h, once it has seen the arguments.
  bool makes_assumptions = false;
};

/// One thing that the host supplies, and where the kernel looks for it.
struct Parameter {
  enum class Role : uint8_t {
    Argument,    ///< The program's global number `argument`, among those that are supplied by the host.
    Length,      ///< A u32: the number of elements of the buffer that is global number `argument`.
    Status,      ///< The buffer in which the kernel reports faults; see `Status`.
    Scratch,     ///< The buffer that holds tapes of unknown length; see `Scratch`.
    SumsAside,   ///< Zeros like argument `argument`, which the host adds to that afterwards; see set_sums_aside.h.
    HalfSums,    ///< The same for an argument of halves, with two floats for each of them.
    FirstGroup,  ///< Three u32: where this dispatch starts, in a grid that is too large for one.
    GroupCount,  ///< Three u32: the size of that grid.
  };

  Role role = Role::Argument;
  size_t argument = 0;
  /// As declared, so its name, space and contents are the source's. It lives as long as the module.
  const ir::Global* global = nullptr;
  /// In bytes, inside a block.
  uint64_t offset = 0;
};

/// One slot of the kernel's interface: a descriptor, a register, or a parameter of a CUDA kernel.
struct Resource {
  enum class Kind : uint8_t {
    Buffer,          ///< A storage buffer that is only read; a `t` register; a pointer.
    RWBuffer,        ///< A storage buffer; a `u` register; a pointer.
    ConstantBuffer,  ///< A uniform buffer; a `b` register; a pointer.
    PushConstants,   ///< Only in SPIR-V.
    Value,           ///< A parameter of a CUDA kernel that is passed by value.
    Texture,         ///< A sampled image; a `t` register.
    RWTexture,       ///< A storage image; a `u` register.
    Sampler,         ///< A sampler; an `s` register.
  };

  Kind kind = Kind::Buffer;
  std::string name;
  /// The binding and set in SPIR-V, the register and space in HLSL, the position among the parameters in CUDA.
  ir::Binding slot;
  /// The binding and set when compiled for Vulkan. In SPIR-V it equals `slot`.
  ir::Binding vulkan_slot;
  ir::LayoutRules rules = ir::LayoutRules::C;
  /// What it holds: the contents of its one parameter or, for a block, a struct with a field for each.
  const ir::Type* contents = nullptr;
  /// Whether it gathers loose uniforms.
  bool is_block = false;
  std::vector<Parameter> parameters;
};

/// A specialization constant and its id, or a stage's input or output and its location. A built-in has no location.
struct Numbered {
  const ir::Global* global = nullptr;
  std::optional<uint32_t> number;
};

/// The words of the status buffer, which the host sets to these values before a run.
struct Status {
  /// One more than the position in `Interface::checked_accesses` of one that failed, then the two words of its fault.
  uint32_t failed_access = 0;
  uint32_t index = 0;
  uint32_t bound = 0;
  /// The trips of a last loop that tests the driver, which no compiler can know.
  uint32_t test_trips = 2;
  uint32_t loop_was_cut = 0;
  /// The words of the log that the kernel wanted. The log follows, with room for `log_capacity` of them. An entry is a
  /// position in `Interface::prints`, then each value, widened to 32 bits, or as two words if it has 64.
  uint32_t log_words = 0;

  static constexpr uint32_t log_capacity = 1 << 20;
};

/// The first words of the scratch buffer, which the host sets before a run. `lanes * rows * Interface::scratch_words`
/// words follow. The result is wrong, with NaN for the floats that were lost, if `needed_rows` is not zero afterwards.
struct Scratch {
  uint32_t next_lane = 0;
  /// At least the number of invocations.
  uint32_t lanes = 0;
  /// The length that each tape may reach.
  uint32_t rows = 0;
  uint32_t needed_rows = 0;
};

/// A `printf` that writes to the log.
struct LoggedPrint {
  std::string format;
  std::vector<ScalarKind> kinds;
};

/// An access whose index the kernel checks, or another check.
struct CheckedAccess {
  Location location;
  ir::Fault fault;
  /// The position in `Interface::assumptions` of one under which it cannot fail.
  std::optional<size_t> assumption;
};

/// That a buffer is long enough for some of its indices. Where that holds, their checks are compiled away, and a kernel
/// with no check left has nothing to tell the host.
struct LengthAssumption {
  size_t argument = 0;
  /// None stands for the element count of a mapped kernel.
  std::optional<uint32_t> least_length;
};

/// All that a host needs to know to run a kernel. Its pointers live as long as the module.
///
/// A mapped kernel computes element `(group.y * groups.x + group.x) * group_size.x + thread.x`, so that a dispatch can
/// be wider than the limit of one axis. HLSL cannot ask for `groups.x`, so every target takes it to be
/// `mapped_groups_per_row`: dispatch one row of any length, or several full ones.
struct Interface {
  static constexpr uint32_t mapped_groups_per_row = 32768;

  std::string entry_name;
  ir::Stage stage = ir::Stage::Compute;
  std::array<uint32_t, 3> group_size = {1, 1, 1};
  ir::MatrixLayout matrix_layout = ir::MatrixLayout::RowMajor;
  std::vector<Resource> resources;
  std::vector<Numbered> specialization_constants;
  std::vector<Numbered> inputs;
  std::vector<Numbered> outputs;
  std::vector<CheckedAccess> checked_accesses;
  std::vector<LengthAssumption> assumptions;
  std::vector<LoggedPrint> prints;
  /// The words of scratch that one invocation needs for each element of its tapes; zero if it has none.
  uint32_t scratch_words = 0;
  uint64_t group_memory_bytes = 0;
  /// For a mapped kernel, the number of the argument that is its element count.
  std::optional<size_t> element_count_argument;
};

struct Kernel {
  /// Source text, or the bytes of a SPIR-V module.
  std::string code;
  Interface interface;
};

}  // namespace ombre::gpu
