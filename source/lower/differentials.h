#pragma once

#include "check/typed_tree.h"
#include "ir/builder.h"
#include "lower/type_map.h"

namespace ombre::lower {

/// Converts between the language's `Differential` values and the IR's tangents, which have their primal's type.
/// In each method `type` is the primal's.
class Differentials {
 public:
  Differentials(ir::Builder& builder, TypeMap& types) : builder_(builder), types_(types) {}

  ir::Value* to_tangent(const typed::Type& type, ir::Value* differential);
  /// `primal` gives the tags. It may be null if the type has none.
  ir::Value* to_differential(const typed::Type& type, ir::Value* tangent, ir::Value* primal);

  /// An `IDifferentiablePtrType` has no tangent: its value carries the other half of its pair along.
  ir::Value* join_pointers(const typed::Type& type, ir::Value* primal, ir::Value* differential);
  ir::Value* differential_pointer(const typed::Type& type, ir::Value* joined);

 private:
  using ElementMaker = llvm::function_ref<ir::Value*(Differentials& inside, ir::Value* index)>;

  ir::Value* map_array(const ir::Type* result, ElementMaker element);
  ir::Value* part(ir::Value* aggregate, ir::Value* index) {
    return aggregate ? builder_.extract(aggregate, {index}) : nullptr;
  }
  ir::Value* part_at(ir::Value* aggregate, size_t index) { return part(aggregate, builder_.module().i32(index)); }
  ir::Values parts(ir::Value* aggregate);
  ir::Value* carried(const typed::Type& type, ir::Value* value);

  ir::Builder& builder_;
  TypeMap& types_;
};

}  // namespace ombre::lower
