// The host passes one array for each *leaf*. A struct's leaves are those of its fields, in order. An array of structs
// has the leaves of its element, each with the array's axis in front. Anything else, a buffer too, is one leaf.
#pragma once

#include <string>
#include <vector>

#include "ir/builder.h"

namespace ombre {

struct Leaf {
  std::string name;
  const ir::Type* type;
};

/// Appends the leaves of a value called `name`. Fails at `location` if the host cannot pass one.
void collect_leaves(ir::Types& types, const ir::Type* type, const std::string& name, Location location,
                    std::vector<Leaf>& leaves);
/// Likewise, for their types alone.
ir::TypeList leaf_types(ir::Types& types, const ir::Type* type, Location location);

/// Makes a value of `type` from the first of `leaves`, and drops those from the list.
ir::Value* assemble(ir::Builder& builder, const ir::Type* type, ir::ArrayRef<ir::Value*>& leaves);
/// The leaves of `value`.
ir::Values take_apart(ir::Builder& builder, ir::Value* value);

}  // namespace ombre
