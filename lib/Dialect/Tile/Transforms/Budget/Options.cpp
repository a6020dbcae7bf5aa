// Chooses the options that a kernel leaves out, and that must be known before its layouts.

#include "Options.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Junction.h"
#include "tile/Analysis/Registers.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tile;

/// With this many threads or fewer, each may have all the registers that it can name.
static constexpr int64_t kProductThreads = 256;
/// The sums that those threads can hold, beside what else they need.
static constexpr int64_t kMaxSums = 128 * kProductThreads;
/// The rows that the smallest grouped instruction gives a warp, as `mma.sync` does.
static constexpr int64_t kWarpRows = 16;
/// Bands this high keep both operands of a wave of products in the second-level cache.
static constexpr int64_t kGroupRows = 8;

/// Padding is free in registers, but only a few of a tile's columns can be there.
static int64_t countElements(Type tile) {
  return std::max(ShapedType::getNumElements(getTileShape(tile)), countWithPadding(tile) / 2);
}

static int64_t getNearestPowerOfTwo(int64_t count) {
  return static_cast<int64_t>(llvm::bit_floor<uint64_t>(count + (count / 2)));
}

namespace {

struct Sizes {
  int64_t largest = 1;
  /// The most registers that one product's sums take, and the fewest rows.
  int64_t sums = 0, rows = kMaxTileElements;
  /// The most sums of a product whose operands a grouped instruction takes.
  int64_t groupedSums = 0;
  const Layout *written = nullptr;

  explicit Sizes(KernelOp kernel) {
    (void)visitValues(kernel, [&](Value value) {
      largest = std::max(largest, countElements(value.getType()));
      written = written ? written : findLayout(value.getType());
      return success();
    });
    kernel.walk([&](DotOp dot) {
      // Warps share out the rows, padding and all.
      ArrayRef<int64_t> matrix = dot.getType().getShape().take_back(2);
      int64_t count = roundUp(matrix[0]) * matrix[1];
      sums = std::max(sums, count * getElementBytes(dot.getType()) / 4);
      if (getElementBytes(dot.getA().getType()) <= 2)
        groupedSums = std::max(groupedSums, count);
      rows = std::min(rows, roundUp(matrix[0]));
    });
  }
};

} // namespace

/// From 64 to 128 sums for each thread, and fewer if the kernel holds several tiles at once. Warps
/// that would have to share rows exchange data, so they are added only to avoid spills.
static int64_t chooseProductThreads(KernelOp kernel, const Chip &chip, const Sizes &sizes,
                                    int64_t ctas) {
  constexpr int64_t kComfortable = 160;
  int64_t threads = std::clamp<int64_t>(sizes.sums / ctas / 64, 4 * chip.warpSize, kProductThreads);
  threads = getNearestPowerOfTwo(std::max(threads, sizes.largest / ctas / 128));
  if (threads >= kProductThreads)
    return threads;
  bool hasRows = sizes.rows / ctas >= 2 * threads / chip.warpSize * kWarpRows;
  int64_t limit = hasRows ? kComfortable : chip.maxRegisters - kScalarRegisters;
  return getPeakRegisters(kernel, threads * ctas) > limit ? 2 * threads : threads;
}

/// From one 16-byte word to 32 elements of the largest tile for each thread, and half as many if
/// the kernel holds so many tiles that few warps would be resident.
static int64_t choosePlainThreads(KernelOp kernel, const Sizes &sizes, int64_t ctas) {
  constexpr int64_t kComfortable = 128;
  int64_t perWord = 4;
  kernel.walk([&](AccessOpInterface access) {
    Type tile = access.getTileType();
    if (countElements(tile) == sizes.largest)
      perWord = std::max(perWord, 16 / getElementBytes(tile));
  });
  int64_t elements = sizes.largest / ctas;
  // A sort is quickest within a thread, but its code grows with the thread's share.
  constexpr int64_t kLongSort = 8192;
  if (kernel.walk([](SortOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return getNearestPowerOfTwo(elements / (elements > kLongSort ? 16 : 32));
  int64_t threads = getNearestPowerOfTwo(
      std::max({std::min<int64_t>(elements / perWord, 128), elements / 32, int64_t{1}}));
  bool canSplit = elements / perWord > threads;
  return canSplit && getPeakRegisters(kernel, threads * ctas) > kComfortable ? 2 * threads
                                                                             : threads;
}

static void chooseThreads(KernelOp kernel, const Chip &chip) {
  Sizes sizes(kernel);
  if (sizes.written)
    return kernel.setNumWarps(sizes.written->getThreads().warps);
  if (!kernel.getNumCtas() && chip.hasGroupedProducts() && sizes.groupedSums > kMaxSums)
    kernel.setNumCtas(std::min<int64_t>(roundUp(sizes.groupedSums) / kMaxSums, 8));
  auto ctas = static_cast<int64_t>(kernel.getNumCtas().value_or(1));
  int64_t threads = sizes.sums != 0 ? chooseProductThreads(kernel, chip, sizes, ctas)
                                    : choosePlainThreads(kernel, sizes, ctas);
  kernel.setNumWarps(std::clamp(threads, chip.warpSize, chip.maxThreadsPerCta) / chip.warpSize);
}

/// `values` and all that they are computed from, if need be through the indices of loads.
static SetVector<Value> getSources(ValueRange values, bool throughLoads) {
  SetVector<Value> sources(llvm::from_range, values);
  for (size_t next = 0; next < sources.size(); ++next) {
    sources.insert_range(getInputs(sources[next]));
    if (auto load = sources[next].getDefiningOp<LoadOp>(); load && throughLoads)
      sources.insert_range(load->getOperands());
  }
  return sources;
}

/// Whether the loop reads one matrix that a row of programs shares, and one that a column does. A
/// table may choose the second matrix for each row, since neighbouring rows tend to get the same.
static bool sharesBothWays(scf::ForOp loop, Value row, Value column) {
  bool alongRow = false, alongColumn = false;
  loop.walk([&](LoadOp load) {
    if (getTileShape(load.getType()).size() < 2)
      return;
    SetVector<Value> all = getSources(load->getOperands(), /*throughLoads=*/true);
    alongRow |= all.contains(row) && !all.contains(column);
    alongColumn |= all.contains(column) &&
                   !getSources(load->getOperands(), /*throughLoads=*/false).contains(row);
  });
  return alongRow && alongColumn;
}

static bool holdsProduct(Region &region) {
  return region.walk([](DotOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// Whether some programs skip this loop and have no other product to make.
static bool maySkip(scf::ForOp loop) {
  auto branch = dyn_cast<scf::IfOp>(loop->getParentOp());
  return branch && isa<GridOp>(branch->getParentOp()) &&
         !(holdsProduct(branch.getThenRegion()) && holdsProduct(branch.getElseRegion()));
}

static void chooseOrder(KernelOp kernel, GridOp grid, const Chip &chip) {
  SetVector<scf::ForOp> loops;
  grid.walk([&](DotOp dot) {
    if (auto loop = dot->getParentOfType<scf::ForOp>())
      loops.insert(loop);
  });
  if (loops.empty())
    return;
  ValueRange point = grid.getBody()->getArguments();
  if (!kernel.getGroup() && point.size() >= 2 && llvm::any_of(loops, [&](scf::ForOp loop) {
        return sharesBothWays(loop, point.drop_back().back(), point.back());
      }))
    kernel.setGroup(kGroupRows);

  // A producer warp can load one program's first operands during the previous one's epilogue, if
  // CTAs stay for many programs. Where data decides which programs have work, the hardware shares
  // them out better.
  if (!chip.hasBulkCopy || kernel.getNumStages() == 1 || kernel->hasAttr(kNoBulkAttr) ||
      kernel->hasAttr(kWavesAttr) || llvm::all_of(loops, maySkip))
    return;
  Builder builder(kernel);
  kernel->setAttr(kWavesAttr, builder.getI64IntegerAttr(1));
  if (!point.empty() && llvm::any_of(loops, [&](scf::ForOp loop) {
        return getSources(loop.getInductionVar(), /*throughLoads=*/false).contains(point.back());
      }))
    kernel->setAttr(kAlternateAttr, builder.getUnitAttr());
}

void tile::chooseOptions(KernelOp kernel, const Chip &chip) {
  if (!kernel.getNumWarps())
    chooseThreads(kernel, chip);
  if (auto grid = dyn_cast<GridOp>(kernel.getBody()->back()))
    chooseOrder(kernel, grid, chip);
}
