#pragma once

#include <llvm/ADT/STLExtras.h>

#include <cstdint>
#include <string>
#include <vector>

#include "targets/cpu/function_scope.h"

namespace ombre::cpu {

/// Where one access goes, and which lanes may go there. Its address is a uniform number of bytes plus, if an index
/// varies, a number of scalars for each lane.
class Access {
 public:
  /// Components of a value that are adjacent in memory.
  using Run = ir::ArrayRef<Expression>;

  /// Writes the checks that report an index, and makes room on a tape that is written.
  Access(const ir::Instruction& instruction, const ir::Value* memory, const ir::Values& path, FunctionScope& scope);

  /// Calls `emit` under the checks that skip the access for all lanes at once.
  void checked(llvm::function_ref<void()> emit) const;
  /// Likewise for each run of `components`, which also gets the bytes before it.
  void for_each_run(const std::vector<Expression>& components, llvm::function_ref<void(Run, uint64_t)> emit) const;

  /// The uniform part of the address, in units of `divisor` bytes of C layout, times `factor`.
  std::string uniform_offset(uint64_t skip, uint64_t divisor, uint64_t factor) const;
  /// The same as a pointer.
  std::string pointer(uint64_t skip) const;
  /// The scalars from there to each lane's place.
  std::string lane_offsets() const;
  /// If a reversed loop reads each lane's index from a tape here: the pointer for its next trip. Else empty.
  std::string pointer_for_next_trip() const;

  bool has_varying_index() const { return !varying_terms_.empty(); }
  bool is_in_step() const { return step != 0 && !is_per_lane && !is_tape_; }
  /// Whether `run` is all of a buffer's element, and each lane of a mapped kernel goes to its own.
  bool is_whole_own_element(Run run) const;
  /// `value`, with zero in the lanes that are off or out of range.
  std::string masked(const Expression& value) const;

  const ir::Instruction& instruction;
  const ir::Value* memory;
  /// The variable that points at the memory.
  std::string name;
  /// Whether each lane has contents of its own.
  bool is_per_lane;
  ir::ByteAddress address;
  /// Of the scalars there: their kind, their C++ type in memory and their size.
  ScalarKind kind;
  std::string type;
  uint64_t scalar_bytes;
  /// The lanes that are on and in range.
  std::string lanes;
  /// Null unless the access shares its checks and places with its neighbours.
  Neighbours::Group* group = nullptr;
  /// The scalars that probably lie between one lane's address and the next, or zero.
  uint64_t step = 0;
  /// If the lanes are in step: those that are in range, on or off. Reading them all keeps a partial mask on the fast
  /// path.
  std::string readable;
  /// A bound on what the indices add to the address.
  double last_byte = 0;
  /// A bound on the number of addresses that the indices reach.
  double address_count = 1;

 private:
  struct UniformTerm {
    std::string position;
    uint64_t stride;
  };

  void join_group(uint64_t stride);
  void find_places(const std::string& index, uint64_t stride);
  void check_member(const ir::Instruction& member, const std::string& position);
  void add_term(const ir::ByteAddress::Term& term);
  void check_term(const ir::ByteAddress::Term& term, const std::string& position);
  bool assume_in_range(const ir::Value* index);
  void add_check(const Expression& index, const std::string& position, const std::string& length,
                 bool is_assumed = false);
  void report_if_outside(const ir::Instruction& access, const std::string& position, bool is_varying,
                         const std::string& length, bool is_assumed);
  void extend_tape(const Expression& index, uint64_t entry_bytes);

  FunctionScope& scope_;
  bool is_tape_;
  /// Whether an index out of range is skipped, and not reported.
  bool is_forgiving_;
  /// The copies that memory holds of each scalar.
  uint64_t widening_;
  /// Whether the only index is that of a mapped kernel's element.
  bool is_own_element_ = false;
  std::vector<UniformTerm> uniform_terms_;
  std::vector<std::string> varying_terms_;
  std::vector<std::string> uniform_checks_;
};

/// A larger bound on an index more likely comes from its type than from the size of the buffer.
constexpr int64_t longest_assumed_length = 1 << 26;

inline bool is_local(const ir::Value* memory) { return memory->type()->space == ir::Space::Local; }

}  // namespace ombre::cpu
