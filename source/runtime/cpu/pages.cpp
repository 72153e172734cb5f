#include "runtime/cpu/pages.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <tuple>

#include "runtime/program.h"

namespace ombre::runtime {

Pages::Pages(size_t bytes) { grow(bytes); }

void Pages::grow(size_t bytes) {
  if (bytes <= size()) return;
  void* memory = memory_ ? mremap(data(), size(), bytes, MREMAP_MAYMOVE)
                         : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw RunError(fmt::format("there is no room for {} MiB of scratch memory", bytes >> 20));
  std::ignore = memory_.release();
  memory_ = {static_cast<char*>(memory), Unmap{bytes}};
#ifdef MADV_HUGEPAGE
  // Scattered additions to a large table otherwise spend their time on address translation.
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
}

void Pages::Unmap::operator()(char* memory) const { munmap(memory, bytes); }

}  // namespace ombre::runtime
