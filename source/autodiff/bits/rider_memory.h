#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "autodiff/bits/field_flow.h"
#include "ir/builder.h"
#include "ir/loss.h"

namespace ombre::autodiff {

/// The type of the rider of `field`, for an integer or a global's contents of type `bits`.
const ir::Type* rider_type(ir::Types& types, const ir::Type* bits, BitField field);
/// Marks `rider` as lost.
ir::Value* lost_rider(ir::Builder& builder, ir::Value* rider, ir::Loss reason, std::string subject = {});

/// Where riders go when their integers are stored: a stand-in global for each field of each global.
///
/// The shadow of a byte-address buffer has the gradient of each float at that float's own offset. It passes to a
/// stand-in that is an array of such floats.
class RiderMemory {
 public:
  explicit RiderMemory(ir::Module& module) : module_(module) {}

  /// Gives the stand-in that takes over the shadow of `bytes`.
  ir::Global* adopt_shadow(ir::Global& bytes, const std::set<FloatFormat>& formats);

  /// The rider of one field of what `access` reads.
  ir::Value* read(ir::Builder& builder, const ir::Instruction& access, BitField field);
  /// Does to one field's stand-in what `access` does to the memory. A null `rider` is zero.
  void write(ir::Builder& builder, const ir::Instruction& access, BitField field, ir::Value* rider);

  std::vector<ir::Global*> stand_ins;

 private:
  struct Floats {
    ir::Global* stand_in;
    std::set<FloatFormat> formats;
  };

  /// The floats of the memory of `access`, if the host's shadow serves `field`.
  const Floats* floats_for(const ir::Instruction& access, BitField field) const;
  ir::Global* stand_in_for(const ir::Global& memory, BitField field);
  ir::Global* add_stand_in(const ir::Global& memory, const ir::Type* contents);
  void write_float(ir::Builder& builder, const ir::Instruction& access, ir::Op op, BitField field, ir::Value* rider);

  ir::Module& module_;
  std::unordered_map<const ir::Global*, Floats> floats_;
  std::map<std::pair<const ir::Global*, BitField>, ir::Global*> of_fields_;
};

}  // namespace ombre::autodiff
