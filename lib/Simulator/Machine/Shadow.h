// The history that the race detector keeps for each word of memory.
//
// A word remembers two writes and two reads. Forgetting the others can hide a race, and cannot
// invent one.

#ifndef TILE_SIMULATOR_MACHINE_SHADOW_H
#define TILE_SIMULATOR_MACHINE_SHADOW_H

#include "Machine/Clock.h"

#include "llvm/ADT/DenseMap.h"

#include <array>

namespace mlir::tile::sim {

/// The kinds of access are sets of these. An asynchronous one goes through the async proxy.
enum AccessKind : uint32_t { kRead = 0, kWrite = 1, kAtomic = 2, kAsync = 4 };

/// One access to some bytes of a word. All zeros is no access.
struct Record {
  static constexpr unsigned kLocationBits = 16;

  uint64_t bytes : 4;
  uint64_t kind : 3;
  uint64_t agent : 15;
  uint64_t location : kLocationBits;
  uint64_t time : kTimeBits;
};

struct Cell {
  std::array<Record, 2> writes, reads;
};

/// The cells of the global memory that one group of CTAs has lately touched.
class SparseShadow {
public:
  static constexpr uint64_t kLineBytes = 32;

  /// The cells from `address` to the end of its line. Different programs are unordered by design,
  /// so a line forgets what another program did to it.
  Cell *getCells(uint64_t address, uint32_t program);

  void clear() {
    numbers.clear();
    lines.clear();
  }

private:
  static constexpr size_t kMaxLines = 1 << 16;

  struct Line {
    std::array<Cell, kLineBytes / 4> cells;
    uint32_t program;
  };
  llvm::DenseMap<uint64_t, uint32_t> numbers;
  std::vector<Line> lines;
};

/// An earlier access that is not ordered before a new one.
struct Conflict {
  Record earlier;
  /// Whether all that is missing is a proxy fence.
  bool lacksProxyFence;
};

/// Compares an access to `size` bytes, from byte `offset` of `cells` on, with their history. The
/// proxy fence that there is covers shared memory only.
std::optional<Conflict> findConflict(const Cell *cells, uint32_t offset, uint32_t size,
                                     Record access, const View &view, bool isShared);

/// Adds the access to the history.
void remember(Cell *cells, uint32_t offset, uint32_t size, Record access);

/// Dates the accesses that the viewing thread has in flight in these bytes.
void complete(Cell *cells, uint32_t offset, uint32_t size, const View &view);

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MACHINE_SHADOW_H
