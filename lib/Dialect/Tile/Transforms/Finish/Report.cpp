// Says what slows the accesses and the loops of a kernel, once no pass can change that.

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Alignment.h"
#include "tile/Analysis/Machine.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Planning/Phase.h"

namespace mlir::tile {

#define GEN_PASS_DEF_REPORTPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

/// Why an access moves single elements, and what to change.
StringRef findObstacle(AccessOpInterface access, const Alignment &alignment) {
  ArrayAlignment known = alignment.getAlignment(access.getArray());
  if (!known.unitAxis)
    return "no axis of the array has stride 1; make it contiguous";
  AxisIndex index = getAxisIndices(access)[*known.unitAxis];
  if (index.kind != AxisIndex::Span && !findRun(access))
    return "the axis with stride 1 is not indexed by neighbouring positions; give it a span";
  if (index.size > 1 && index.size % 2 != 0)
    return "the span's size is odd; make it a multiple of 16 bytes";
  if (alignment.getVectorization(access).width == 1 && index.size > 1)
    return "its rows do not start at multiples of 16 bytes; pad them";
  if (isa<AtomicOp>(*access))
    return "only additions of floats whose result is unused go by words, on some chips";
  return "each thread holds no neighbours along the axis with stride 1";
}

void report(AccessOpInterface access, const Alignment &alignment) {
  auto vector = access->getAttrOfType<IntegerAttr>(kVectorAttr);
  int64_t bytes = getElementBytes(access.getTileType());
  InFlightDiagnostic remark = emitRemark(access.getLoc());
  remark << (isa<LoadOp, CopyOp>(*access) ? "reads " : "writes ")
         << (vector ? vector.getInt() : 1) * bytes << "-byte words";
  if (!vector)
    remark << ": " << findObstacle(access, alignment);
  else if (alignment.getAlignment(access.getArray()).strideBytes < vector.getInt() * bytes)
    remark << " where its start has stepped back to one, and else " << bytes << " bytes at a time";
  else if (access->hasAttr(kTestAlignmentAttr))
    remark << " only where its start is aligned to them, and else " << bytes
           << " bytes at a time; `tw.require` that the start is a multiple of " << vector.getInt();
}

/// What a precise function costs and what its fast form would, if that is much less.
StringRef describeCost(Operation *op) {
  if (isa<math::ExpOp>(op))
    return "a precise exp takes 6 to 8 instructions, and one with `approx=True` 2";
  if (isa<math::TanhOp>(op))
    return "a precise tanh takes over 10 instructions, and one with `approx=True` 1";
  if (isa<arith::DivFOp>(op) && !hasExactInverse(op->getOperand(1)))
    return "a precise division takes 5 instructions or more, and a product with "
           "`tw.reciprocal(..., approx=True)` at most 2";
  return {};
}

void reportFunction(arith::ArithFastMathInterface op) {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  Type tile = op->getResult(0).getType();
  const Layout *layout = findLayout(tile);
  if (StringRef cost = describeCost(op);
      !cost.empty() && loop && !loop.getOps<MmaOp>().empty() && layout &&
      layout->getRegisterCount() >= 16 && !getElementTypeOrSelf(tile).isF64() &&
      !bitEnumContainsAny(op.getFastMathFlagsAttr().getValue(), arith::FastMathFlags::afn))
    emitRemark(op.getLoc()) << "the products wait for this: " << cost;
}

struct ReportPass : impl::ReportPassBase<ReportPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(checkPhase(kernel, Phase::Allocated)))
      return signalPassFailure();
    Alignment alignment(kernel);
    kernel.walk([&](AccessOpInterface access) {
      auto copy = dyn_cast<CopyOp>(*access);
      if (!access.getArray().getType().getShared() && !isa<CopyOutOp>(*access) &&
          !(copy && copy.getBulk()) &&
          ShapedType::getNumElements(getTileShape(access.getTileType())) > 1)
        report(access, alignment);
    });
    kernel.walk(reportFunction);
    Machine machine = Machine::of(kernel);
    std::string most = machine.chip.describeOccupancy(
        machine.threads.perCta() + (machine.producerWarps * machine.chip.warpSize), 0,
        kernel->getAttrOfType<IntegerAttr>(kSharedBytesAttr).getInt());
    if (!most.empty())
      emitRemark(kernel.getLoc()) << "by threads and shared memory alone: " << most;
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace mlir::tile
