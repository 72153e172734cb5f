#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace ombre {

/// Spreads the bits of an address, whose lowest and highest say little.
inline size_t hash_pointer(const void* pointer) {
  size_t product = reinterpret_cast<uintptr_t>(pointer) * 0x9E3779B97F4A7C15;
  return product ^ product >> 29;
}

/// A set of addresses other than null, in one flat table. It is for passes that mark most of a function, where
/// `std::unordered_set` would spend more on nodes and divisions than the pass does on its work.
class PointerSet {
 public:
  bool contains(const void* pointer) const { return table_[place_of(pointer)] != nullptr; }

  /// Returns whether `pointer` is new.
  bool insert(const void* pointer) {
    const void*& entry = table_[place_of(pointer)];
    if (entry) return false;
    entry = pointer;
    if (2 * ++size_ > table_.size()) grow();
    return true;
  }

 private:
  /// Where `pointer` is, or else where it would go.
  size_t place_of(const void* pointer) const {
    size_t mask = table_.size() - 1;
    size_t place = hash_pointer(pointer) & mask;
    while (table_[place] && table_[place] != pointer) place = (place + 1) & mask;
    return place;
  }

  void grow() {
    for (const void* pointer : std::exchange(table_, std::vector<const void*>(4 * table_.size()))) {
      if (pointer) table_[place_of(pointer)] = pointer;
    }
  }

  std::vector<const void*> table_ = std::vector<const void*>(64);
  size_t size_ = 0;
};

}  // namespace ombre
