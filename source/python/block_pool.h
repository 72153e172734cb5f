#pragma once

#include <cstddef>

namespace ombre::python {

/// Memory for a large result, with undefined contents.
///
/// The system's allocator hands such memory back at once, and faulting it in again costs more than a short kernel. So
/// a block that dies is kept for the next of its size, within a budget for the whole process. Use it only under the
/// GIL.
class Block {
 public:
  explicit Block(size_t bytes);
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void* data() const { return data_; }
  size_t bytes() const { return bytes_; }

 private:
  void* data_;
  size_t bytes_;
};

}  // namespace ombre::python
