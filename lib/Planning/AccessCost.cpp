// What accesses, conversions and folds cost in a layout.

#include "AccessCost.h"

#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Layout/SharedTransfer.h"
#include "tile/Planning/ConversionPlan.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kSectorBytes = 32;
static constexpr double kGlobalInstructionCost = 20;
static constexpr double kSectorCost = 0.5;
static constexpr double kSharedInstructionCost = 12;
static constexpr double kBarrierCost = 64;
static constexpr double kPartialResultCost = 3;
static constexpr double kCrossCtaFactor = 4;

double tile::getConversionCost(const Layout &from, const Layout &to, int64_t elementBytes) {
  if (from.getThreadMap() == to.getThreadMap())
    return 0;
  int64_t words = llvm::divideCeil((from.getRegisterCount() + to.getRegisterCount()) * elementBytes,
                                   kMaxVectorBytes);
  double cost = kBarrierCost + (static_cast<double>(words) * kSharedInstructionCost);
  return from[Level::Cta] == to[Level::Cta] ? cost : cost * kCrossCtaFactor;
}

double tile::getFoldCost(const Layout &layout, unsigned axis) {
  double cost = 0;
  auto partials = static_cast<double>(layout.getRegisterCount());
  for (uint32_t column : getAxisColumns(layout, axis)) {
    if (column & layout[Level::Register].reach())
      partials /= 2;
    else
      cost += partials * kPartialResultCost;
  }
  return cost;
}

double tile::getReductionCost(const Layout &layout, unsigned axis) {
  uint32_t mask = layout.getAxisMask(axis);
  auto count = [&](Level level) { return llvm::popcount(layout[level].reach() & mask); };
  auto partials = static_cast<double>(layout.getRegisterCount() >> count(Level::Register));
  return (partials * (count(Level::Lane) + count(Level::Warp)) * kPartialResultCost) +
         (count(Level::Warp) != 0 ? kBarrierCost : 0);
}

Layout tile::getRowLayout(Layout layout, unsigned axis, unsigned keptLanes) {
  uint32_t mask = layout.getAxisMask(axis);
  if (!(layout[Level::Lane][0] & mask))
    return layout;
  Columns registers(layout[Level::Register].getColumns());
  for (Level level : {Level::Warp, Level::Lane}) {
    Columns columns(layout[level].getColumns());
    for (uint32_t &column :
         llvm::reverse(MutableArrayRef(columns).drop_front(level == Level::Lane ? keptLanes : 0))) {
      auto *other = llvm::find_if(registers, [&](uint32_t own) { return !(own & mask); });
      if ((column & mask) && other != registers.end())
        std::swap(column, *other);
    }
    layout[level] = LinearMap(columns);
  }
  layout[Level::Register] = LinearMap(registers);
  return layout;
}

Layout tile::getFoldLayout(Layout layout, unsigned axis, bool staysCoalesced) {
  // Lanes that start along the axis are there to coalesce accesses, and so keep their columns.
  uint32_t mask = layout.getAxisMask(axis);
  SmallVector<Level> levels = {Level::Register, Level::Warp};
  if (!staysCoalesced || !(layout[Level::Lane][0] & mask))
    levels = {Level::Register, Level::Lane, Level::Warp};
  return renumber(layout, axis, levels);
}

/// The cta columns, in the access's tile, under which each CTA touches all of a buffer that it
/// holds.
static LinearMap getBufferCtas(AccessOpInterface access, ArrayType buffer, Threads threads) {
  LinearMap ctas;
  if (buffer.getLayout()) {
    const Layout &layout = buffer.getLayout().getValue();
    if (auto copy = dyn_cast<CopyOp>(*access))
      ctas = layout[Level::Cta].then(copy.getIndexMap().rightInverse(layout.getIndexBits()));
    else if (layout[Level::Cta].reach() != 0)
      ctas = layout.shrink(getTileShape(access.getTileType()))[Level::Cta];
  }
  while (ctas.count() < threads.ctas)
    ctas.append(0);
  return ctas;
}

/// If a copy transposes, gives each thread neighbours in the buffer too, in place of its registers
/// beyond the first `vector`. It then writes words there rather than elements. If the registers run
/// out, lanes that memory serves together take the rest of each 16 bytes, and so can fill the
/// banks.
static void gatherForBuffer(Layout &layout, CopyOp copy, int64_t vector, int64_t elementBytes) {
  const Layout &buffer = copy.getBuffer().getType().getLayout().getValue();
  LinearMap wanted =
      buffer[Level::Offset].then(copy.getIndexMap().rightInverse(buffer.getIndexBits()));
  auto replace = [&](Level level, unsigned bit, uint32_t column) {
    SmallVector<uint32_t> columns(layout[level].getColumns());
    uint32_t old = std::exchange(columns[bit], column);
    layout[level] = LinearMap(columns);
    return old;
  };
  constexpr unsigned kPhaseBits = 5, kChunksPerPhaseBits = 3;
  unsigned spare = llvm::Log2_64(vector), left = llvm::Log2_64(kMaxVectorBytes / elementBytes);
  std::optional<unsigned> lane;
  for (uint32_t column : wanted.getColumns().take_front(left)) {
    std::optional<std::pair<Level, unsigned>> owner = layout.findColumn(column);
    if (!owner || owner->first == Level::Cta ||
        (owner->first == Level::Register && owner->second < spare))
      return;
    bool hasRegister = spare < layout[Level::Register].size();
    if (!hasRegister && !lane)
      lane = std::min(kChunksPerPhaseBits, kPhaseBits - left);
    replace(owner->first, owner->second,
            hasRegister ? replace(Level::Register, spare++, column)
                        : replace(Level::Lane, (*lane)++, column));
    --left;
  }
}

AccessCost::AccessCost(AccessOpInterface access, const Alignment &alignment, const Machine &machine)
    : chip(machine.chip), isShared(access.getArray().getType().getShared()),
      elementBytes(getElementBytes(access.getTileType())),
      vectorization(alignment.getVectorization(access)),
      repeats(getIndexBitSet(access, kRepeatsAttr)) {
  Threads threads = machine.threads;
  if (isa<AtomicOp>(*access) && !(chip.hasWordAtomics && onlyAdds(access)))
    vectorization.width = 1;
  ArrayRef<int64_t> shape = getTileShape(access.getTileType());
  order = llvm::to_vector(llvm::reverse(llvm::seq<unsigned>(shape.size())));
  llvm::sort(order, [&](unsigned a, unsigned b) {
    return std::tuple(shape[a] == 1, a != vectorization.tileAxis, b) <
           std::tuple(shape[b] == 1, b != vectorization.tileAxis, a);
  });
  fastAxis = order.front();
  movesMatrices = isa<LoadOp>(*access) ? chip.hasLoadMatrix : chip.hasStoreMatrix;
  if ((isa<LoadOp>(*access) || (isa<StoreOp>(*access) && movesMatrices)) &&
      access.getArray().getType().getLayout() && !access.getMask() &&
      vectorization.provenWidth * elementBytes == kMaxVectorBytes) {
    rowOffsets.emplace();
    for (uint32_t offset : getPermuteMap(shape, llvm::to_vector_of<int64_t>(llvm::reverse(order))))
      rowOffsets->append(offset * elementBytes);
  }

  if (auto copy = dyn_cast<CopyOp>(*access)) {
    requiredCtas = getBufferCtas(access, copy.getBuffer().getType(), threads);
  } else if (isShared) {
    LinearMap ctas = getBufferCtas(access, access.getArray().getType(), threads);
    if (ctas.reach() != 0 || !isa<LoadOp>(*access))
      requiredCtas = ctas;
  }

  // Narrower words are better than idle threads.
  int64_t ctas = requiredCtas ? int64_t{1} << requiredCtas->rank() : threads.ctas;
  int64_t perThread = static_cast<int64_t>(
      llvm::bit_floor<uint64_t>(ShapedType::getNumElements(shape) / ctas / threads.perCta()));
  word = std::clamp<int64_t>(perThread, 1, vectorization.width);
  preferred = requiredCtas ? Layout::blocked(shape, order, word, threads, *requiredCtas)
                           : Layout::blocked(shape, order, word, threads);
  if (auto copy = dyn_cast<CopyOp>(*access); copy && word > 1)
    gatherForBuffer(preferred, copy, word, elementBytes);
}

double AccessCost::getDirectCost(const Layout &layout) const {
  int64_t vector = std::min(vectorization.width, layout.getContiguity(fastAxis));
  if (rowOffsets)
    vector = std::max<int64_t>(vector, SharedTransfer::plan(layout, *rowOffsets, elementBytes,
                                                            movesMatrices, chip.hasTransposingLoad)
                                           .within.count());
  int64_t elements =
      layout.getRegisterCount() >> llvm::popcount(layout[Level::Register].reach() & repeats);
  auto instructions = static_cast<double>(elements) / static_cast<double>(vector);
  if (isShared)
    return instructions * kSharedInstructionCost / 2;
  int64_t sectors = 1;
  for (uint32_t column : layout[Level::Lane]) {
    int64_t bytes = layout.getCoordinate(column, fastAxis) * elementBytes;
    if ((column & ~repeats) != 0 && (bytes == 0 || bytes >= kSectorBytes))
      sectors *= 2;
  }
  return instructions * (kGlobalInstructionCost + (static_cast<double>(sectors) * kSectorCost));
}

std::pair<Layout, double> AccessCost::plan(const Layout &layout) const {
  auto through = [&](const Layout &other) {
    return std::pair(other, getDirectCost(other) + getConversionCost(layout, other, elementBytes));
  };
  std::pair<Layout, double> converting = through(preferred);
  if (requiredCtas && layout[Level::Cta] != *requiredCtas)
    return converting;
  // If each CTA keeps its part, none waits for another.
  if (!requiredCtas && layout[Level::Cta] != preferred[Level::Cta])
    converting = std::min(converting,
                          through(Layout::blocked(layout.getShape(), order, word,
                                                  layout.getThreads(), layout[Level::Cta])),
                          llvm::less_second());
  // A conversion would only go through shared memory once more.
  double direct = getDirectCost(layout);
  if (isShared || direct <= converting.second)
    return {layout, direct};
  return converting;
}
