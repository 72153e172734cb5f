#include "base/arena.h"

#include <sys/mman.h>

#include <algorithm>

namespace ombre {
namespace {

constexpr size_t first_block_size = size_t{16} << 10;
constexpr size_t largest_usual_block_size = size_t{16} << 20;

/// They spare a large arena most of its page faults, and of the time for translating addresses.
void ask_for_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr size_t huge_page_size = size_t{2} << 20;
  if (std::align(huge_page_size, huge_page_size, start, size)) madvise(start, size & -huge_page_size, MADV_HUGEPAGE);
#endif
}

}  // namespace

void Arena::add_block(size_t least_size) {
  size_t usual = blocks_.empty() ? first_block_size : std::min(4 * blocks_.back().size, largest_usual_block_size);
  size_t size = std::max(usual, least_size);
  blocks_.push_back({std::make_unique_for_overwrite<std::byte[]>(size), size});
  ask_for_huge_pages(blocks_.back().bytes.get(), size);
}

}  // namespace ombre
