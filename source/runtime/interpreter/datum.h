#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ir/evaluate.h"

namespace ombre::runtime::interpreter {

/// A scalar's place in a `Trace`; zero for one that is not followed.
using NodeId = uint32_t;

struct Datum;

struct Parts {
  /// Elements or fields; of a pointer, its path.
  std::vector<Datum> items;
  /// A tape of scalars or vectors can be long, so it has no items, but only their lanes, end to end.
  size_t packed_count = 0;
  std::vector<int64_t> lanes;
  /// As far as any of those lanes has a node.
  std::vector<NodeId> nodes;
};

/// A value at run time. The default one is the zero of every type.
struct Datum {
  /// The components of a scalar or a vector, as `ir::Scalar` holds them. Of a handle or a pointer, its root's number.
  int64_t lanes[4] = {};
  /// Copies share them until one is written.
  std::shared_ptr<Parts> parts;
  NodeId nodes[4] = {};

  size_t part_count() const { return parts ? parts->items.size() : 0; }
  /// Of an array or a tape, whether it is packed or not.
  size_t length() const { return parts ? parts->items.size() + parts->packed_count : 0; }
  /// Zero past the parts that are held.
  const Datum& part(size_t index) const;
  /// Makes the parts its own, and at least `count` of them.
  std::vector<Datum>& own_parts(size_t count);

  ir::Scalar scalar(ScalarKind kind, uint32_t lane = 0) const { return {kind, {lanes[lane]}}; }
  void copy_lane(uint32_t to, const Datum& other, uint32_t from) {
    lanes[to] = other.lanes[from];
    nodes[to] = other.nodes[from];
  }
};

using Path = ir::ArrayRef<uint32_t>;

/// The first index of a path that is out of range.
struct BadIndex {
  uint32_t index;
  uint64_t length;
};

/// `part` is zero on entry. Past the end of a tape is zero, and no fault.
std::optional<BadIndex> read_part(const Datum& whole, const ir::Type* type, Path path, Datum& part);
/// Takes constant time unless `whole` shares its parts. A tape grows as needed.
std::optional<BadIndex> write_part(Datum& whole, const ir::Type* type, Path path, Datum part);

Datum to_datum(const ir::Constant& constant);
ir::Constant* to_constant(ir::Module& module, const Datum& datum, const ir::Type* type);

}  // namespace ombre::runtime::interpreter
