#pragma once

#include <map>

#include "runtime/interpreter/trace.h"
#include "runtime/program.h"

namespace ombre::runtime::interpreter {

/// Where the scalars of a type lie in the host's memory.
struct HostShape {
  struct Part;

  /// The type as it is stored.
  const ir::Type* type = nullptr;
  uint64_t size = 0;
  /// Between the elements of a vector or an array.
  uint64_t stride = 0;
  /// One for each field, or one for all elements.
  std::vector<Part> parts;
};

struct HostShape::Part {
  uint64_t offset;
  HostShape shape;
};

/// C layout. Under `Precision::Float64` every float is stored as an f64.
HostShape host_shape(ir::Module& module, const ir::Type* contents, ir::Precision precision);

/// One argument of one run.
class HostMemory {
 public:
  /// `trace` may be null.
  HostMemory(const HostShape& shape, Argument argument, uint32_t number, Trace* trace)
      : shape_(&shape), argument_(argument), number_(number), trace_(trace) {}

  /// The elements of a buffer.
  uint64_t length() const { return shape_->stride ? argument_.bytes / shape_->stride : 0; }

  std::optional<BadIndex> read(Path path, Datum& value) const;
  std::optional<BadIndex> write(Path path, const Datum& value);
  /// Sums in float64 on the side, since a float32 sum of a million terms loses three digits.
  std::optional<BadIndex> accumulate(Path path, const Datum& value);
  /// Counts an addition to each float32 at `path`, and after every 256 moves it into those sums.
  void set_aside_if_busy(Path path);
  /// Undoes that, so that they can be read.
  void give_back(Path path);
  /// Adds those sums to the host's memory.
  void finish();

 private:
  struct Place {
    const HostShape* shape;
    uint64_t offset;

    Place part(uint32_t index) const;
  };
  using ScalarVisitor = llvm::function_ref<void(uint64_t offset, ir::Scalar value, NodeId node)>;

  std::optional<BadIndex> follow(Path path, Place& place) const;
  double& sum_at(uint64_t offset, ScalarKind kind);
  void load(Place place, Datum& value) const;
  static void for_each_scalar(Place place, const Datum& value, ScalarVisitor visit);
  ir::Scalar load_scalar(uint64_t offset, ScalarKind kind) const;
  void store_scalar(uint64_t offset, ir::Scalar value);

  const HostShape* shape_;
  Argument argument_;
  uint32_t number_;
  Trace* trace_;
  /// For each kind of float, the sum at each multiple of its size.
  std::map<ScalarKind, std::vector<double>> sums_;
  /// For each float32, modulo 256.
  std::vector<uint8_t> additions_;
};

}  // namespace ombre::runtime::interpreter
