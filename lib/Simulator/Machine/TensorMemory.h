// A CTA's tensor memory, and the order of the `tcgen05` instructions that use it.
//
// By the PTX ISA's memory consistency model, one of them comes before another only through all of:
//
//   after a load or a store       after a product
//   tcgen05.wait                  tcgen05.commit
//   fence::before_thread_sync
//   a barrier                     a wait at the mbarrier
//   fence::after_thread_sync      fence::after_thread_sync
//
// Within a warp the first step is enough for loads and stores, and a thread's products of one shape
// on the same sums need none. Each operation records how far it has come, so a report can name the
// step that is missing.

#ifndef TILE_SIMULATOR_MACHINE_TENSORMEMORY_H
#define TILE_SIMULATOR_MACHINE_TENSORMEMORY_H

#include "Machine/Clock.h"
#include "Machine/Program.h"

#include <array>

namespace mlir::tile::sim {

struct TensorOperation : llvm::RefCountedBase<TensorOperation> {
  enum Kind : uint8_t { Load, Store, Product, Free };
  /// A product is released by its commit.
  enum Stage : uint8_t { Started, Waited, Released };

  TensorOperation(Kind kind, const Thread &thread, const Site &site)
      : kind(kind), thread(&thread), location(site.location) {}

  Kind kind;
  /// For a warp's operation, any of its lanes.
  const Thread *thread;
  uint32_t location;
  /// The sums and the shape of a product.
  uint64_t pipeline = 0;
  Stage stage = Started;
  /// What a clock must have seen to come after it, once it is released.
  uint32_t agent = 0, time = 0;
};
using TensorOperationRef = llvm::IntrusiveRefCntPtr<TensorOperation>;

class TensorMemory {
public:
  static constexpr uint32_t kLanes = 128, kColumns = 512;

  /// Forgets an earlier CTA.
  void reset();

  /// Gives the first of the columns.
  uint32_t allocate(Thread &thread, const Site &site, uint32_t columns);
  void deallocate(Thread &thread, const Site &site, uint32_t column, uint32_t columns);
  void relinquish() { mayAllocate = false; }
  /// Fails unless all of the CTA's instructions name the same number of CTAs.
  void checkGroup(Thread &thread, const Site &site, uint32_t ctas);
  /// Fails if anything is still allocated.
  void checkFreed(Thread &thread) const;

  /// Checks and records that `operation` uses some columns of 16 lanes.
  void use(Thread &thread, const Site &site, const TensorOperationRef &operation, uint32_t lane,
           uint32_t column, uint32_t columns, bool writes);

  uint32_t *at(uint32_t lane, uint32_t column) { return &words[size_t(lane) * kColumns + column]; }

private:
  /// No instruction takes fewer lanes.
  static constexpr uint32_t kBand = 16;

  struct Allocation {
    uint32_t column, columns;
    const Site *site;
  };
  struct History {
    TensorOperationRef write;
    std::array<TensorOperationRef, 2> reads;
  };

  std::vector<uint32_t> words;
  std::vector<History> histories;
  std::vector<Allocation> allocations;
  uint32_t ctaGroup = 0;
  bool mayAllocate = true;
};

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MACHINE_TENSORMEMORY_H
