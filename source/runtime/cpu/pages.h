#pragma once

#include <cstddef>
#include <memory>

namespace ombre::runtime {

/// Memory straight from the system: aligned, zero at first, and costing nothing until it is touched.
class Pages {
 public:
  Pages() = default;
  /// Throws a `RunError` if there is too little memory.
  explicit Pages(size_t bytes);

  /// Keeps the contents, which may get another address, but are not copied. Throws as the constructor does.
  void grow(size_t bytes);

  char* data() const { return memory_.get(); }
  size_t size() const { return memory_.get_deleter().bytes; }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(char* memory) const;
  };

  std::unique_ptr<char, Unmap> memory_{nullptr, Unmap{0}};
};

}  // namespace ombre::runtime
