#include "python/block_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <new>

#include "ir/layout.h"

namespace ombre::python {
namespace {

constexpr size_t max_idle_bytes = size_t{512} << 20;
constexpr size_t max_idle_blocks = 64;
constexpr size_t page_bytes = 4096;

struct Pool {
  struct Mapping {
    void* data;
    size_t bytes;
  };
  std::deque<Mapping> idle;  // oldest first
  size_t idle_bytes = 0;
};

/// Never destroyed, since an array may outlive the program's statics.
Pool& pool() {
  static Pool* instance = new Pool;
  return *instance;
}

/// Sizes within an eighth of each other share blocks, so that a batch that varies a little still reuses them.
size_t capacity_for(size_t bytes) { return ir::round_up(bytes, std::max(std::bit_floor(bytes) / 8, page_bytes)); }

void* take(size_t capacity) {
  auto& idle = pool().idle;
  for (auto mapping = idle.rbegin(); mapping != idle.rend(); ++mapping) {
    if (mapping->bytes != capacity) continue;
    void* data = mapping->data;
    pool().idle_bytes -= capacity;
    idle.erase(std::next(mapping).base());
    return data;
  }
  void* data = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(data, capacity, MADV_HUGEPAGE);
#endif
  return data;
}

}  // namespace

Block::Block(size_t bytes) : data_(take(capacity_for(bytes))), bytes_(bytes) {}

Block::~Block() {
  auto& [idle, idle_bytes] = pool();
  idle.push_back({data_, capacity_for(bytes_)});
  idle_bytes += idle.back().bytes;
  while (idle_bytes > max_idle_bytes || idle.size() > max_idle_blocks) {
    munmap(idle.front().data, idle.front().bytes);
    idle_bytes -= idle.front().bytes;
    idle.pop_front();
  }
}

}  // namespace ombre::python
