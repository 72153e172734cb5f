#pragma once

#include <unordered_map>
#include <vector>

#include "ir/module.h"

namespace ombre::in_place {

/// How a function that has been rewritten passes arrays. Each array parameter is a handle to storage of the caller's,
/// and more such parameters follow for the results that need their own. Numbers refer to the old results.
struct Signature {
  struct Result {
    enum class Kind : uint8_t {
      NotArray,
      Unchanged,  ///< It is `parameter` as that came in.
      Updated,    ///< It is left in the storage of `parameter`.
      Separate,   ///< It is written to an added parameter.
    };
    Kind kind = Kind::NotArray;
    size_t parameter = 0;
  };

  /// For each of the old parameters, whether the function may overwrite it. No other argument may share such storage.
  std::vector<bool> overwrites;
  std::vector<Result> results;
};

using Signatures = std::unordered_map<const ir::Function*, Signature>;

/// Whether `use` gives an array to a callee that only reads it.
inline bool is_lent(const ir::Use& use, const Signatures& signatures) {
  return use.user()->is(ir::Op::Call) && !signatures.at(use.user()->attributes.callee).overwrites[use.index()];
}

}  // namespace ombre::in_place
