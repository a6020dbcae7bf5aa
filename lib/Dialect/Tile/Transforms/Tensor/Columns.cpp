// Shares out the columns of tensor memory among a kernel's products.

#include "Columns.h"

#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/TensorMemoryOps.h"

using namespace mlir;
using namespace mlir::tile;

static TensorMatrixType placeSums(DotOp dot, const ProductPlan &plan) {
  return placeRows(plan, withLayout(dot.getType(), plan.accumulator));
}

static int64_t countOperandColumns(DotOp dot, const ProductPlan &plan, bool withLeft) {
  RankedTensorType left = dot.getA().getType();
  int64_t columns = 0;
  if (withLeft)
    columns = countColumns(
        placeRows(plan, withLayout(left, plan.getOperandLayout(kLeft, left.getDimSize(1)))));
  for (auto [side, scale] : llvm::zip(std::array{kLeft, kRight}, dot.getScales().getTypes())) {
    Layout layout = plan.getScaleLayout(side, getTileShape(scale)[getDepthAxis(side)]);
    columns += countColumns(placeScales(side, withLayout(scale, layout)));
  }
  return columns;
}

std::optional<int64_t> Columns::findPlace(DotOp dot, const ProductPlan &plan, bool withLeft) const {
  int64_t operands =
      kQueuedProducts * std::max(operandWidth, countOperandColumns(dot, plan, withLeft));
  if (!fitsTensorMemory(chip, used + operands))
    return std::nullopt;
  TensorMatrixType type = placeSums(dot, plan);
  // A product that adds to another's result finds it in place.
  auto convert = dot.getAcc().getDefiningOp<ConvertLayoutOp>();
  Operation *before = convert ? convert.getSource().getDefiningOp() : nullptr;
  if (std::optional<int64_t> column = before ? findColumn(before) : std::nullopt;
      column && convert->hasOneUse() &&
      convert.getSource().getType() == withLayout(dot.getType(), plan.accumulator) &&
      llvm::is_contained(sums, std::pair(*column, type)))
    return column;
  if (fitsTensorMemory(chip, used + countColumns(type) + operands))
    return used;
  const auto *like = llvm::find_if(sums, [&](const auto &known) { return known.second == type; });
  return like == sums.end() ? std::nullopt : std::optional(like->first);
}

bool Columns::hasRoom(DotOp dot, const ProductPlan &plan, bool withLeft) const {
  return findPlace(dot, plan, withLeft).has_value();
}

int64_t Columns::claim(DotOp dot, const ProductPlan &plan, bool withLeft) {
  int64_t column = *findPlace(dot, plan, withLeft);
  if (column == used)
    used += countColumns(sums.emplace_back(column, placeSums(dot, plan)).second);
  operandWidth = std::max(operandWidth, countOperandColumns(dot, plan, withLeft));
  return column;
}

void Columns::record(KernelOp kernel, bool isPaired) const {
  if (used == 0)
    return;
  auto builder = OpBuilder::atBlockBegin(&kernel.getBody()->back().getRegion(0).front());
  TensorMemoryOp::create(builder, kernel.getLoc(), used, operandWidth);
  kernel->setAttr(kTensorColumnsAttr,
                  builder.getI64IntegerAttr(used + (kQueuedProducts * operandWidth)));
  if (isPaired)
    kernel->setAttr(kPairedAttr, builder.getUnitAttr());
}

bool tile::canPairProducts(ArrayRef<DotOp> dots, const Machine &machine) {
  return machine.chip.tensorColumns != 0 && machine.threads.ctas == 2 &&
         llvm::all_of(dots, [&](DotOp dot) {
           return planProduct(dot, machine, {.paired = true}).usesTensorMemory() ||
                  !planProduct(dot, machine, {}).usesTensorMemory();
         });
}

bool tile::fitSideBySide(ArrayRef<DotOp> dots, const Machine &machine) {
  int64_t sums = 0, operands = 0;
  for (DotOp dot : dots) {
    int64_t most = 0;
    for (ProductOptions options : {ProductOptions{}, {.wholeRows = true}, {.paired = true}}) {
      ProductPlan plan = planProduct(dot, machine, options);
      if (!plan.usesTensorMemory())
        continue;
      most = std::max(most, countColumns(placeSums(dot, plan)));
      operands = std::max(operands, countOperandColumns(dot, plan, /*withLeft=*/false));
    }
    sums += most;
  }
  return fitsTensorMemory(machine.chip, sums + (kQueuedProducts * operands));
}
