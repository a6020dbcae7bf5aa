// Moves tiles between registers and tensor memory. The two layouts together give each instruction's
// shape, address and registers.

#include "MatrixOperands.h"
#include "Patterns.h"
#include "tile/Dialect/Tile/IR/TensorMemoryOps.h"
#include "tile/Planning/Budget.h"
#include "tile/Planning/TensorMemory.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// The instructions with which a warp moves its part of a matrix.
class Transfer {
public:
  Transfer(Emitter &e, Type tile, TensorMatrixType matrix, Value base)
      : e(e), tile(tile), layout(*findLayout(tile)), addresses(getAddresses(matrix)),
        perWord(4 / getElementBytes(tile)) {
    const Layout &place = matrix.getLayout().getValue();
    ArrayRef<uint32_t> offsets = place[Level::Offset].getColumns();
    ArrayRef<uint32_t> words = offsets.drop_front(llvm::Log2_64(perWord));
    within = LinearMap(offsets.drop_back(words.size()));
    // Unless each thread has a lane, four share a block's columns, and each takes two of its lanes.
    if (layout[Level::Lane][0] != place[Level::Lane][0]) {
      blockColumns = layout[Level::Lane][0] == words[0] ? 4 : 8;
      if (blockColumns == 8)
        within.append(words[0]);
      within.append(place[Level::Lane][3]);
    }
    for (uint32_t step : words.drop_front(llvm::Log2_64(blockColumns))) {
      if (within.count() / perWord == kMostWords || !canExtendBy(step))
        break;
      within.append(step);
    }

    // A warp's lanes follow from its number, also where the matrix is the same in all of them.
    LinearMap warps(SmallVector<uint32_t>(layout[Level::Lane].size(), 0));
    for (auto [bit, step] : llvm::enumerate(layout[Level::Warp]))
      warps.append(1 << bit < kGroupWarps ? e.machine.threads.lanes << (kLaneShift + bit)
                                          : addresses(step));
    origin = e.add(base, e.apply(warps, getFirstOfWarp(e)));
  }

  /// Calls `move(address, registers)` for each instruction that moves more than padding.
  void forEach(function_ref<void(Value, ArrayRef<unsigned>)> move) const {
    LinearMap registerOf = layout.getRegisterMap();
    for (uint32_t first = 0; first < layout.getRegisterCount(); ++first) {
      uint32_t index = layout[Level::Register](first);
      if ((index & within.reach()) != 0 || isPadding(tile, first))
        continue;
      SmallVector<unsigned> registers;
      for (uint32_t element = 0; element < within.count(); ++element)
        registers.push_back(registerOf(index | within(element)));
      move(e.add(origin, addresses(index)), registers);
    }
  }

  int64_t getBlockColumns() const { return blockColumns; }

private:
  static constexpr unsigned kLaneShift = 16;
  /// The assembler needs an instruction's registers in one run.
  static constexpr int64_t kMostWords = 32;

  static LinearMap getAddresses(TensorMatrixType matrix) {
    LinearMap addresses;
    for (uint32_t place : getTensorPlaces(matrix))
      addresses.append(place % (1 << kTensorLaneBits) << kLaneShift |
                       place >> kTensorLaneBits >> 2);
    return addresses;
  }

  /// Whether the thread holds the elements a step further on, and no instruction then spans both
  /// these and padding.
  bool canExtendBy(uint32_t step) const {
    return (step & ~layout[Level::Register].reach()) == 0 &&
           llvm::all_of(llvm::enumerate(getTileShape(tile)), [&](auto axis) {
             return layout.getCoordinate(step, axis.index()) < getEvenPart(axis.value());
           });
  }

  Emitter &e;
  Type tile;
  const Layout &layout;
  LinearMap addresses;
  int64_t perWord, blockColumns = 1;
  /// From an element's place among an instruction's registers to its index.
  LinearMap within;
  Value origin;
};

} // namespace

static Replacements lowerLoad(TensorLoadOp op, Operands<TensorLoadOp> in, Emitter &e) {
  Type element = op.getType().getElementType();
  Transfer transfer(e, op.getType(), op.getMatrix().getType(), in.getMatrix().front());
  Registers values(findLayout(op.getType())->getRegisterCount(), e.zero(element));
  e.create<simt::TensorFenceOp>(/*after=*/true);
  // Only sums are loaded, each of which is a word.
  transfer.forEach([&](Value address, ArrayRef<unsigned> registers) {
    auto load =
        e.create<simt::TensorLoadOp>(SmallVector<Type>(registers.size(), e.builder.getI32Type()),
                                     address, transfer.getBlockColumns());
    for (auto [reg, word] : llvm::zip_equal(registers, load.getResults()))
      values[reg] = e.unpack(word, element).front();
  });
  e.create<simt::TensorWaitOp>();
  return {values};
}

static Replacements lowerStore(TensorStoreOp op, Operands<TensorStoreOp> in, Emitter &e) {
  Type tile = op.getValue().getType();
  Transfer transfer(e, tile, op.getMatrix().getType(), in.getMatrix().front());
  // Of the warps that hold the same elements and reach the same lanes, the first stores them.
  int64_t replicas =
      ((*findLayout(tile))[Level::Warp].zeroBits() & -kGroupWarps) * e.machine.threads.lanes;
  Value isFirst = e.compare(arith::CmpIPredicate::eq, e.bitAnd(getFirstOfWarp(e), replicas), 0);
  e.when(isFirst, [&] {
    e.create<simt::TensorFenceOp>(/*after=*/true);
    transfer.forEach([&](Value address, ArrayRef<unsigned> registers) {
      Registers values = pickRegisters(in.getValue(), registers), words;
      for (size_t first = 0; op.getScales() && first < values.size(); first += 4)
        words.push_back(packScales(e, ArrayRef(values).slice(first, 4)));
      e.create<simt::TensorStoreOp>(address, transfer.getBlockColumns(),
                                    op.getScales() ? words : e.packWords(values));
    });
    e.create<simt::TensorWaitOp>(/*stores=*/true);
  });
  return {};
}

void tile::addTensorAccessLowerings(Lowerings &lowerings) {
  lowerings.add(lowerLoad);
  lowerings.add(lowerStore);
}
