#include "base/huge_pages.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <memory>

#include "base/units.hpp"

namespace warpstack {

void prefer_huge_pages() {
#if defined(__GLIBC__) && defined(MADV_HUGEPAGE) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  // Under `ulimit -v`, even untouched pages count.
  if (rlimit addresses{}; getrlimit(RLIMIT_AS, &addresses) != 0 || addresses.rlim_cur != RLIM_INFINITY) return;
  // Untouched pages take no memory. The padding makes the heap grow by this much at once and keep it.
  constexpr int padding = 128 * mib;
  constexpr int largest_from_heap = 4 * mib;
  if (mallopt(M_TOP_PAD, padding) == 0 || mallopt(M_MMAP_THRESHOLD, largest_from_heap) == 0) return;
  char* const old_end = static_cast<char*>(sbrk(0));
  const auto growth = std::make_unique_for_overwrite<volatile char[]>(largest_from_heap / 2);  // NOLINT(*-c-arrays)
  growth[0] = 0;
  madvise(old_end, static_cast<char*>(sbrk(0)) - old_end, MADV_HUGEPAGE);
#endif
}

}  // namespace warpstack
