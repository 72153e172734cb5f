// Side tables for passes that mark most of a function. `std::unordered_map` would spend more on its nodes, and on
// the cache misses that they cause in a long function, than the pass does on its work. These cannot be iterated over.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <utility>
#include <variant>
#include <vector>

namespace ombre {

/// Spreads the bits of a number that was an address, whose lowest and highest say little.
inline size_t hash_address(uintptr_t address) {
  size_t product = address * 0x9E3779B97F4A7C15;
  return product ^ product >> 29;
}

inline size_t hash_pointer(const void* pointer) { return hash_address(reinterpret_cast<uintptr_t>(pointer)); }

/// A map from addresses other than null, in one flat table. Adding a key moves the entries.
template <typename Mapped>
class PointerMap {
 public:
  bool contains(const void* key) const { return find(key) != nullptr; }

  /// Null if there is no such key.
  const Mapped* find(const void* key) const {
    if (table_.empty()) return nullptr;
    const Entry& entry = table_[place_of(key)];
    return entry.key ? &entry.mapped : nullptr;
  }

  Mapped get(const void* key, Mapped otherwise = {}) const {
    const Mapped* found = find(key);
    return found ? *found : otherwise;
  }

  const Mapped& at(const void* key) const {
    const Mapped* found = find(key);
    if (!found) throw std::out_of_range("PointerMap::at");
    return *found;
  }

  Mapped& operator[](const void* key) {
    if (2 * size_ >= table_.size()) grow();
    Entry& entry = table_[place_of(key)];
    size_ += entry.key == nullptr;
    entry.key = key;
    return entry.mapped;
  }

  size_t size() const { return size_; }

 private:
  struct Entry {
    const void* key = nullptr;
    [[no_unique_address]] Mapped mapped = {};
  };

  /// Where `key` is, or else where it would go. Objects that were made one after another are mostly looked up so too.
  /// So those of one kilobyte get places side by side, and all take the same odd step away from places that are full.
  size_t place_of(const void* key) const {
    auto address = reinterpret_cast<uintptr_t>(key);
    size_t hash = hash_address(address / 1024);
    size_t mask = table_.size() - 1;
    size_t place = (hash + address % 1024 / 64) & mask;
    while (table_[place].key && table_[place].key != key) place = (place + (hash >> 32 | 1)) & mask;
    return place;
  }

  void grow() {
    size_t places = std::max<size_t>(2 * table_.size(), 32);
    for (Entry& entry : std::exchange(table_, std::vector<Entry>(places))) {
      if (entry.key) table_[place_of(entry.key)] = std::move(entry);
    }
  }

  std::vector<Entry> table_;
  size_t size_ = 0;
};

class PointerSet {
 public:
  bool contains(const void* pointer) const { return members_.contains(pointer); }

  /// Returns whether `pointer` is new.
  bool insert(const void* pointer) {
    size_t old_size = members_.size();
    members_[pointer] = {};
    return members_.size() != old_size;
  }

 private:
  PointerMap<std::monostate> members_;
};

}  // namespace ombre
