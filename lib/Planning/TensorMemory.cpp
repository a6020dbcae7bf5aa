// Where a product's matrices lie in tensor memory, as the PTX ISA's data path layouts A, D and F
// and its layouts of scale factors have it.

#include "tile/Planning/TensorMemory.h"

#include "tile/Dialect/Tile/IR/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Hands out the steps along each axis of a CTA's part of a matrix, from the lowest. Beyond that
/// part, a step is zero.
class Placer {
public:
  Placer(Type tile, const LinearMap &ctas)
      : tile(cast<RankedTensorType>(tile).dropEncoding()), layout(getTileShape(tile)) {
    layout[Level::Cta] = ctas;
  }

  Placer &take(Level level, unsigned axis, int64_t count) {
    for (; count > 1; count /= 2)
      layout[level].append(hasNext(axis) ? 1U << (layout.getAxisShift(axis) + taken[axis]++) : 0);
    return *this;
  }

  Placer &skip(int64_t lanes) {
    for (; lanes > 1; lanes /= 2)
      layout[Level::Lane].append(0);
    return *this;
  }

  Placer &rest(unsigned axis) {
    while (hasNext(axis))
      take(Level::Offset, axis, 2);
    return *this;
  }

  TensorMatrixType getType() const {
    return TensorMatrixType::get(tile.getContext(), tile,
                                 LayoutAttr::get(tile.getContext(), layout));
  }

private:
  bool hasNext(unsigned axis) const {
    uint32_t step = 1U << (layout.getAxisShift(axis) + taken[axis]);
    return (step & layout.getAxisMask(axis) & ~layout[Level::Cta].reach()) != 0;
  }

  RankedTensorType tile;
  Layout layout;
  std::array<unsigned, 2> taken = {};
};

} // namespace

TensorMatrixType tile::placeRows(const ProductPlan &plan, Type tile) {
  bool isHalf = plan.instruction->m == 64;
  return Placer(tile, (*findLayout(tile))[Level::Cta])
      .take(Level::Lane, 0, 16)
      .skip(isHalf ? 2 : 1)
      .take(Level::Lane, 0, isHalf ? 4 : 8)
      .rest(1)
      .rest(0)
      .getType();
}

TensorMatrixType tile::placeScales(Side side, Type tile) {
  // A word holds four scales along k, and each further 32 rows or columns take the next word.
  return Placer(tile, (*findLayout(tile))[Level::Cta])
      .take(Level::Lane, side, 32)
      .skip(4)
      .take(Level::Offset, getDepthAxis(side), 4)
      .take(Level::Offset, side, 4)
      .rest(side)
      .rest(getDepthAxis(side))
      .getType();
}

int64_t tile::countColumns(TensorMatrixType matrix) {
  constexpr int64_t kAlignment = 16;
  int64_t bytes =
      matrix.getLayout().getValue()[Level::Offset].count() * getElementBytes(matrix.getTile());
  return std::max(bytes / 4, kAlignment);
}

LinearMap tile::getTensorPlaces(TensorMatrixType matrix) {
  const Layout &layout = matrix.getLayout().getValue();
  LinearMap bytes(SmallVector<uint32_t>(llvm::Log2_64(getElementBytes(matrix.getTile())), 0));
  LinearMap indices = layout[Level::Lane].concat(bytes).concat(layout[Level::Offset]), places;
  // What only the CTAs tell apart is at the same place in each.
  for (unsigned bit : llvm::seq(layout.getIndexBits()))
    places.append(indices.preimage(1U << bit).value_or(0));
  return places;
}

int64_t tile::getAllocatedColumns(int64_t used) {
  constexpr int64_t kUnit = 32;
  return used == 0 ? 0 : std::max(roundUp(used), kUnit);
}

bool tile::fitsTensorMemory(const Chip &chip, int64_t used, int64_t ctas) {
  return ctas * getAllocatedColumns(used) <= chip.tensorColumns;
}

std::optional<int64_t> tile::findColumn(Operation *op) {
  auto column = op->getAttrOfType<IntegerAttr>(kColumnAttr);
  return column ? std::optional(column.getInt()) : std::nullopt;
}
