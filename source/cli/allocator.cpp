// Replaces operator new for ombrec, where glibc's allocator and its page faults took over a third of a compilation.
//
// The process is short, and its blocks are small and many. So each size has a free list, and new blocks are cut from
// one arena of huge pages, which is never given back. What does not fit there goes to malloc.

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace {

constexpr size_t arena_bytes = size_t{128} << 20;
constexpr size_t huge_page_bytes = size_t{2} << 20;
/// All the blocks of a slab have one size.
constexpr size_t slab_bytes = 8192;
constexpr size_t slab_count = arena_bytes / slab_bytes;

/// Sizes go up in granules to `largest_small`, and from there by doubling.
constexpr size_t granule = __STDCPP_DEFAULT_NEW_ALIGNMENT__;
constexpr size_t largest_small = 512;
constexpr size_t largest_block = size_t{1} << 20;
constexpr size_t small_classes = largest_small / granule;

constexpr size_t class_of(size_t bytes) {
  return bytes <= largest_small ? (bytes - 1) / granule
                                : small_classes - 1 + std::bit_width((bytes - 1) / largest_small);
}

constexpr size_t bytes_of(size_t size_class) {
  return size_class < small_classes ? (size_class + 1) * granule : largest_small << (size_class - small_classes + 1);
}

static_assert(bytes_of(class_of(largest_small)) == largest_small && bytes_of(class_of(largest_small + 1)) == 1024);

struct FreeBlock {
  FreeBlock* next;
};

thread_local FreeBlock* free_lists[class_of(largest_block) + 1];
uint8_t slab_classes[slab_count];
std::atomic<size_t> used_slabs;
/// Null until it is mapped, and if it cannot be.
char* arena;

/// Runs before the first thread starts.
[[gnu::constructor]] void map_arena() {
  size_t room = arena_bytes + huge_page_bytes;
  void* start = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return;
  arena = static_cast<char*>(std::align(huge_page_bytes, arena_bytes, start, room));
  madvise(arena, arena_bytes, MADV_HUGEPAGE);
}

/// Returns a list of new blocks, which is empty if the arena is full.
FreeBlock* cut_slab(size_t size_class) {
  size_t bytes = bytes_of(size_class);
  size_t slabs = std::max<size_t>(bytes / slab_bytes, 1);
  size_t first = arena ? used_slabs.fetch_add(slabs) : slab_count;
  if (first + slabs > slab_count) return nullptr;
  slab_classes[first] = size_class;
  FreeBlock* list = nullptr;
  for (size_t block = slabs * slab_bytes / bytes; block-- > 0;) {
    list = new (arena + first * slab_bytes + block * bytes) FreeBlock{list};
  }
  return list;
}

}  // namespace

void* operator new(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  if (bytes <= largest_block) {
    FreeBlock*& list = free_lists[class_of(bytes)];
    if (FreeBlock* block = list ? list : cut_slab(class_of(bytes))) {
      list = block->next;
      return block;
    }
  }
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}

void operator delete(void* block) noexcept {
  size_t offset = reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(arena);
  if (!arena || offset >= arena_bytes) return std::free(block);
  FreeBlock*& list = free_lists[slab_classes[offset / slab_bytes]];
  list = new (block) FreeBlock{list};
}

void operator delete(void* block, size_t) noexcept { operator delete(block); }
