#include "passes/in_place/lifetime.h"

#include <algorithm>

namespace ombre::in_place {

Lifetime::Spans::const_iterator Lifetime::first_ending_after(Position position) const {
  auto span = spans_.upper_bound(position);
  return span != spans_.begin() && std::prev(span)->second.end > position ? std::prev(span) : span;
}

void Lifetime::add(Interval interval, Owner owner) {
  auto span = first_ending_after(interval.begin);
  while (span != spans_.end() && span->first < interval.end) {
    interval = {std::min(interval.begin, span->first), std::max(interval.end, span->second.end)};
    span = spans_.erase(span);
  }
  spans_[interval.begin] = {interval.end, owner};
}

void Lifetime::absorb(Lifetime& other) {
  if (other.spans_.size() > spans_.size()) spans_.swap(other.spans_);
  spans_.merge(other.spans_);
}

bool Lifetime::overlaps(const Lifetime& other) const {
  if (other.spans_.size() > spans_.size()) return other.overlaps(*this);
  return llvm::any_of(other.spans_, [&](const auto& theirs) {
    auto span = first_ending_after(theirs.first);
    return span != spans_.end() && span->first < theirs.second.end;
  });
}

bool Lifetime::is_used_by_others(Interval interval, Owner owner) const {
  for (auto span = first_ending_after(interval.begin); span != spans_.end() && span->first < interval.end; ++span) {
    if (span->second.owner != owner) return true;
  }
  return false;
}

}  // namespace ombre::in_place
