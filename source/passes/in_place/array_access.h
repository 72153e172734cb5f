#pragma once

#include <unordered_map>

#include "analysis/addresses.h"
#include "ir/builder.h"

namespace ombre::in_place {

inline bool is_array(const ir::Value* value) { return value->type()->is_array_or_tape(); }

/// `place[path]`.
inline Address operator+(const Address& place, ir::ArrayRef<ir::Value*> path) {
  return {place.root, ir::concat(place.path, path)};
}

/// Emits `body` for each index of the array at `place`, as a loop unless the array is as small as a matrix.
void for_each_index(ir::Builder& builder, const Address& place,
                    llvm::function_ref<void(ir::Builder&, ir::Value* index)> body);

/// Moves the array at `from` piece by piece, with `write` or `accumulate` as the `op` that stores.
void transfer_elements(ir::Builder& builder, ir::Op op, const Address& to, const Address& from);

/// Makes one table for each constant array that needs an address.
class ConstantTables {
 public:
  explicit ConstantTables(ir::Module& module) : module_(module) {}
  ir::Global* operator[](ir::Constant* array);

 private:
  ir::Module& module_;
  std::unordered_map<const ir::Constant*, ir::Global*> tables_;
};

}  // namespace ombre::in_place
