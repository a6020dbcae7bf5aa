// Maps memory without reserving it.

#include "Machine/Pages.h"

#include "llvm/Support/Errno.h"
#include "llvm/Support/FormatVariadic.h"

#include <sys/mman.h>

namespace mlir::tile::sim {

runtime::Result<Pages> allocatePages(uint64_t bytes) {
  size_t size = std::max<uint64_t>(bytes, 1);
  void *start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    return runtime::Error{runtime::Error::Launch,
                          llvm::formatv("the simulator cannot allocate {0} bytes: {1}", bytes,
                                        llvm::sys::StrError())};
  // A huge page for the top of each stack would make all of it real.
  madvise(start, size, MADV_NOHUGEPAGE);
  return Pages(static_cast<std::byte *>(start), [size](std::byte *pages) { munmap(pages, size); });
}

} // namespace mlir::tile::sim
