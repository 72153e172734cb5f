// Memory for objects that die together. They lie in the order in which they were made, which is mostly the order in
// which they are visited, so the processor fetches them ahead once they outgrow its caches.
#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

namespace ombre {

class Arena {
 public:
  struct Block {
    std::unique_ptr<std::byte[]> bytes;
    size_t size;
    size_t used = 0;
  };

  template <typename T>
  T* allocate(size_t count) {
    static_assert(alignof(T) == alignof(void*));
    size_t size = count * sizeof(T);  // NOLINT(bugprone-sizeof-expression): `T` may well be a pointer
    if (blocks_.empty() || blocks_.back().size - blocks_.back().used < size) add_block(size);
    Block& block = blocks_.back();
    return reinterpret_cast<T*>(block.bytes.get() + std::exchange(block.used, block.used + size));
  }

  const std::vector<Block>& blocks() const { return blocks_; }

 private:
  void add_block(size_t least_size);

  std::vector<Block> blocks_;
};

/// Objects of one type, which never move.
template <typename T>
class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    for (const Arena::Block& block : arena_.blocks()) {
      std::destroy_n(reinterpret_cast<T*>(block.bytes.get()), block.used / sizeof(T));
    }
  }

  /// The constructor must not throw.
  template <typename... Arguments>
  T& make(Arguments&&... arguments) {
    T* place = arena_.allocate<T>(1);
    ++size_;
    return *new (place) T(std::forward<Arguments>(arguments)...);
  }

  size_t size() const { return size_; }

 private:
  Arena arena_;
  size_t size_ = 0;
};

/// A vector whose elements are in an arena. The room that it outgrows is not used again.
template <typename T>
class ArenaVector {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  size_t size() const { return size_; }
  T& operator[](size_t index) const {
    assert(index < size_);
    return data_[index];
  }

  void reserve(Arena& arena, size_t capacity) {
    if (capacity <= capacity_) return;
    T* larger = arena.allocate<T>(capacity);
    std::uninitialized_move(begin(), end(), larger);
    data_ = larger;
    capacity_ = capacity;
  }

  template <typename... Arguments>
  T& emplace_back(Arena& arena, Arguments&&... arguments) {
    if (size_ == capacity_) reserve(arena, size_ == 0 ? 1 : 2 * size());
    return *new (data_ + size_++) T(std::forward<Arguments>(arguments)...);
  }

  void erase(size_t index) {
    assert(index < size_);
    for (--size_; index < size_; ++index) data_[index] = std::move(data_[index + 1]);
  }

  void clear() { size_ = 0; }

 private:
  T* data_ = nullptr;
  uint32_t size_ = 0;
  uint32_t capacity_ = 0;
};

}  // namespace ombre
