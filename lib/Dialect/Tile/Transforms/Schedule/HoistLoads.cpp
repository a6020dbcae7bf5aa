// Starts loads before the stores that precede them, so that a thread waits for memory once.
//
// Unrolled code such as `for k in static_range(4): y[k] = f(x[k])` would make four round trips. The
// assembler cannot tell that the arrays are apart, and the compiler can.

#include "../Hoist.h"
#include "Rings.h"
#include "tile/Analysis/Registers.h"

using namespace mlir;
using namespace mlir::tile;

/// The registers that a stretch of code may spend on loads that start early.
static constexpr int64_t kMostEarly = 24;

static bool isFloatTile(Type type) {
  return isa<TensorType>(type) && isa<FloatType>(getElementTypeOrSelf(type));
}

/// Moves `load` before `place`, with the integers that it needs, unless it needs anything else.
static bool moveUp(LoadOp load, Operation *place) {
  return hoistBefore(load.getOperation(), place, [&](Operation *op) {
    return op == load || (isPure(op) && op->getNumRegions() == 0 &&
                          llvm::none_of(op->getResultTypes(), isFloatTile));
  });
}

static void hoistIn(Block &block, const Writes &writes, int64_t threads) {
  // In the current stretch of plain accesses and arithmetic: the op after its last load that no
  // store precedes, and whether a store has come.
  Operation *place = nullptr;
  bool hasStored = false;
  int64_t room = kMostEarly;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    auto access = dyn_cast<AccessOpInterface>(op);
    auto load = dyn_cast<LoadOp>(op);
    if (access ? !isa<LoadOp, StoreOp>(op) || access.getArray().getType().getShared()
               : !isMemoryEffectFree(op) || op->getNumRegions() != 0) {
      std::tie(place, hasStored, room) = std::tuple(nullptr, false, kMostEarly);
    } else if (isa<StoreOp>(op)) {
      place = place ? place : op;
      hasStored = true;
    } else if (load && !hasStored) {
      place = op->getNextNode();
    } else if (load && !writes.reach(load.getArray())) {
      int64_t needed = std::max<int64_t>(countRegisters(load.getType(), threads), 1);
      room -= needed <= room && moveUp(load, place) ? needed : 0;
    }
  }
}

void tile::hoistLoads(KernelOp kernel) {
  // A product's epilogue has no registers to spare.
  auto isProduct = [](Operation *op) {
    return isa<DotOp, MmaOp>(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (kernel.walk(isProduct).wasInterrupted())
    return;
  Writes writes(kernel);
  int64_t threads = Machine::of(kernel).threads.perCta();
  kernel.walk([&](Block *block) { hoistIn(*block, writes, threads); });
}
