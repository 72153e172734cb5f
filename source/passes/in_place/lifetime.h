#pragma once

#include <map>

#include "analysis/liveness.h"

namespace ombre::in_place {

/// When one piece of storage is in use, and by which of the arrays that share it.
class Lifetime {
 public:
  using Owner = size_t;

  /// It may overlap only what `owner` already has.
  void add(Interval interval, Owner owner);
  /// Takes over all of `other`, which must not overlap this one.
  void absorb(Lifetime& other);

  bool overlaps(const Lifetime& other) const;
  bool is_used_by_others(Interval interval, Owner owner) const;

 private:
  struct Span {
    Position end;
    Owner owner;
  };
  using Spans = std::map<Position, Span>;

  Spans::const_iterator first_ending_after(Position position) const;

  Spans spans_;
};

}  // namespace ombre::in_place
