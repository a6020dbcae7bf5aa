// Hands stores to the copy engine, so that a program's results drain while the next one computes.

#include "BulkCopy.h"
#include "Rings.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Analysis/Effects.h"
#include "tile/Analysis/Machine.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Layout/Swizzle.h"

using namespace mlir;
using namespace mlir::tile;

/// Each warp has up to two boxes, and up to eight warps have them this large.
static constexpr int64_t kBoxBytes = 2048, kMostWarps = 8;

int64_t tile::getBulkStoreBytes(const Machine &machine) {
  return 2 * kBoxBytes * std::min(machine.threads.warps, kMostWarps);
}

/// The layout of the largest box that one warp holds in full, that takes all of its lanes, and that
/// is never part padding.
static std::optional<Layout> findWarpBox(Type tile, unsigned fastAxis) {
  const Layout &layout = *findLayout(tile);
  int64_t elementBytes = getElementBytes(tile);
  if (layout.getRank() != 2 || layout.getThreadMap().zeroBits() != 0)
    return std::nullopt;
  uint32_t held = layout[Level::Register].reach() | layout[Level::Lane].reach();
  auto run = [&](unsigned axis) {
    return std::min(int64_t{1} << llvm::countr_one<uint64_t>(layout.getCoordinate(held, axis)),
                    getEvenPart(getTileShape(tile)[axis]));
  };
  int64_t boxBytes = kBoxBytes * kMostWarps / std::max(layout.getThreads().warps, kMostWarps);
  Swizzle swizzle{fastAxis, std::min(run(fastAxis) * elementBytes, Swizzle::kMaxRowBytes),
                  elementBytes};
  SmallVector<int64_t> shape(2);
  shape[fastAxis] = swizzle.rowBytes / elementBytes;
  shape[1 - fastAxis] = std::min(run(1 - fastAxis), boxBytes / swizzle.rowBytes);
  if (swizzle.rowBytes < 2 * Swizzle::kChunkBytes ||
      layout.shrink(shape)[Level::Lane].zeroBits() != 0)
    return std::nullopt;
  return swizzle.getLayout(shape);
}

/// Whether the engine would store just what `store` does. It cannot start below zero, and it clips
/// a row only to the next multiple of 16 bytes.
static Value buildIsExact(OpBuilder &builder, StoreOp store, const BulkPlan &plan, int64_t size) {
  Location loc = store.getLoc();
  auto constant = [&](int64_t value) {
    return arith::ConstantIntOp::create(builder, loc, value, 64);
  };
  auto compare = [&](arith::CmpIPredicate predicate, Value a, Value b) -> Value {
    if (a.getType() != b.getType())
      a = arith::ExtSIOp::create(builder, loc, b.getType(), a);
    return arith::CmpIOp::create(builder, loc, predicate, a, b);
  };
  Value length = DimOp::create(builder, loc, plan.array, plan.axes.front());
  Value lastStart = arith::SubIOp::create(builder, loc, length, constant(size));
  int64_t chunk = Swizzle::kChunkBytes / getElementBytes(store.getTileType());
  Value rest = arith::AndIOp::create(builder, loc, length, constant(chunk - 1));
  Value inside = compare(arith::CmpIPredicate::sle, plan.starts.front(), lastStart);
  Value exact = arith::OrIOp::create(builder, loc, inside,
                                     compare(arith::CmpIPredicate::eq, rest, constant(0)));
  for (Value start : plan.starts)
    exact = arith::AndIOp::create(builder, loc, exact,
                                  compare(arith::CmpIPredicate::sge, start, constant(0)));
  if (plan.slice)
    exact = arith::AndIOp::create(builder, loc, exact,
                                  compare(arith::CmpIPredicate::eq,
                                          countWithinView(builder, loc, *plan.slice),
                                          constant(plan.slice->size)));
  return exact;
}

void tile::storeInBulk(RolesOp roles) {
  auto kernel = roles->getParentOfType<KernelOp>();
  Alignment alignment(kernel);
  SmallVector<StoreOp> stores;
  roles.walk([&](StoreOp store) {
    if (!store.getArray().getType().getShared() && isUnordered(store))
      stores.push_back(store);
  });

  ArrayType bufferType;
  Value buffer;
  for (StoreOp store : stores) {
    // Only a tile that would go through shared memory anyway has something to gain.
    auto convert = store.getValue().getDefiningOp<ConvertLayoutOp>();
    std::optional<unsigned> fastAxis = alignment.getVectorization(store).tileAxis;
    if (!convert || !convert->hasOneUse() || !fastAxis)
      continue;
    Value tile = convert.getSource();
    const Layout &layout = *findLayout(tile.getType());
    std::optional<Layout> box = findWarpBox(tile.getType(), *fastAxis);
    if (!box)
      continue;
    StringRef obstacle;
    std::optional<BulkPlan> plan = planBulkCopy(
        store, getShrinkMap(layout.getShape(), box->getShape()).rightInverse(box->getIndexBits()),
        *box, alignment, obstacle);
    if (!plan)
      emitRemark(store.getLoc()) << "TMA cannot make this store: " << obstacle;
    // The first store decides how many boxes a warp has, and has no use for more than it fills.
    int64_t filled = countWithPadding(tile.getType()) / llvm::product_of(box->getShape()) /
                     layout.getThreads().ctas;
    int64_t boxes =
        buffer ? bufferType.getShape()[0] : std::min(filled, 2 * layout.getThreads().warps);
    auto type =
        ArrayType::get(store.getContext(), {boxes, box->getShape()[0], box->getShape()[1]},
                       getElementTypeOrSelf(tile), true, LayoutAttr::get(store.getContext(), *box));
    if (!plan || !plan->steps.empty() || (buffer && type != bufferType))
      continue;

    Location loc = store.getLoc();
    OpBuilder builder(roles);
    bufferType = type;
    buffer = buffer ? buffer : SharedOp::create(builder, loc, type);
    builder.setInsertionPoint(store);
    Value exact = buildIsExact(builder, store, *plan, getTileShape(tile.getType())[*fastAxis]);
    auto branch = scf::IfOp::create(builder, loc, exact, /*withElseRegion=*/true);
    builder.setInsertionPointToStart(branch.thenBlock());
    Value map = buildTensorMap(builder, loc, *plan);
    BulkStoreOp::create(builder, loc, tile, map, plan->starts, buffer);
    emitRemark(loc) << "TMA makes the store";

    // The rare edge tile is stored straight from the registers.
    store->moveBefore(branch.elseYield());
    store.getValueMutable().set(tile);
    convert.erase();
    if (auto width = store->getAttrOfType<IntegerAttr>(kVectorAttr))
      store->setAttr(kVectorAttr, builder.getI64IntegerAttr(
                                      std::min(width.getInt(), layout.getContiguity(*fastAxis))));
  }
}
