// Turns laid-out kernels into functions that one thread runs.

#include "Cluster.h"
#include "Patterns.h"
#include "Rounding.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "tile/Conversion/Passes.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TensorMemoryOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Planning/Barriers.h"
#include "tile/Planning/Mover.h"
#include "tile/Planning/Phase.h"
#include "tile/Planning/Product.h"

namespace mlir::tile {

#define GEN_PASS_DEF_CONVERTTILETOSIMTPASS
#include "tile/Conversion/ConversionPasses.h.inc"

namespace {

class ThreadTypeConverter : public TypeConverter {
public:
  explicit ThreadTypeConverter(MLIRContext *context) {
    auto pointerTo = [context](unsigned space) {
      return LLVM::LLVMPointerType::get(context, space);
    };
    addConversion([](Type type) { return type; });
    addConversion([](RankedTensorType tile, SmallVectorImpl<Type> &types) {
      types.append(findLayout(tile)->getRegisterCount(), tile.getElementType());
      return success();
    });
    addConversion([=](ArrayType array, SmallVectorImpl<Type> &types) {
      types.push_back(pointerTo(array.getShared() ? simt::kSharedSpace : simt::kGlobalSpace));
      types.append(size_t{2} * array.getRank(), IntegerType::get(context, 64));
      return success();
    });
    addConversion([=](SliceType) { return pointerTo(simt::kSharedSpace); });
    addConversion([=](TensorMapType) { return pointerTo(0); });
    // The barriers, and the thread's private counters.
    addConversion([=](RingType, SmallVectorImpl<Type> &types) {
      types.append({pointerTo(simt::kSharedSpace), pointerTo(0)});
      return success();
    });
    // The same, and the address of its first column.
    addConversion([=](TensorMemoryType, SmallVectorImpl<Type> &types) {
      types.append({pointerTo(simt::kSharedSpace), pointerTo(0), IntegerType::get(context, 32)});
      return success();
    });
    addConversion([=](TensorMatrixType) { return IntegerType::get(context, 32); });
  }
};

/// Converts the kernel's arguments. The op itself stays, since its body's lowerings ask about it.
struct ArgumentLowering : OpConversionPattern<KernelOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult matchAndRewrite(KernelOp kernel, OneToNOpAdaptor /*adaptor*/,
                                ConversionPatternRewriter &rewriter) const override {
    rewriter.modifyOpInPlace(kernel, [] {});
    return rewriter.convertRegionTypes(&kernel.getBodyRegion(), *getTypeConverter());
  }
};

void replaceWithFunction(KernelOp kernel, Machine machine) {
  IRRewriter rewriter(kernel);
  auto function =
      func::FuncOp::create(rewriter, kernel.getLoc(), kernel.getSymName(),
                           rewriter.getFunctionType(kernel.getBody()->getArgumentTypes(), {}));
  function.getBody().takeBody(kernel.getBodyRegion());
  rewriter.setInsertionPointToEnd(&function.front());
  func::ReturnOp::create(rewriter, kernel.getLoc());

  auto set = [&](StringRef name, int64_t value) {
    function->setAttr(name, rewriter.getI32IntegerAttr(static_cast<int32_t>(value)));
  };
  Threads threads = machine.threads;
  set(simt::kThreadsAttr, (threads.warps + machine.producerWarps) * threads.lanes);
  set(simt::kClusterAttr, machine.isClustered() ? threads.ctas : 1);
  set(simt::kSharedBytesAttr, kernel->getAttrOfType<IntegerAttr>(kSharedBytesAttr).getInt());
  if (machine.producerWarps != 0)
    set(simt::kMinCtasAttr, machine.residentCtas);
  for (auto [number, type] : llvm::enumerate(function.getArgumentTypes()))
    if (type == LLVM::LLVMPointerType::get(kernel.getContext()))
      function.setArgAttr(number, simt::kTensorMapAttr, rewriter.getUnitAttr());
  rewriter.eraseOp(kernel);
}

/// Puts the launch's body in the kernel's, since only the device's code is left.
void inlineLaunch(KernelOp kernel, Machine machine) {
  auto launch = cast<LaunchOp>(kernel.getBody()->back());
  IRRewriter rewriter(launch);
  Emitter e(rewriter, launch, machine);
  Value cluster =
      e.shift(e.create<simt::CtaIdOp>(), -static_cast<int>(llvm::Log2_64(machine.threads.ctas)));
  rewriter.inlineBlockBefore(launch.getBody(), launch, e.resize(cluster, rewriter.getI64Type()));
  rewriter.eraseOp(launch);

  // LLVM drops this call. The simulator takes it as the start of a program.
  kernel.walk([&](scf::ForOp loop) {
    rewriter.setInsertionPointToStart(loop.getBody());
    if (loop->hasAttr(kGridLoopAttr))
      e.create<LLVM::CallIntrinsicOp>(rewriter.getStringAttr("llvm.donothing"), ValueRange());
  });
}

LogicalResult makeReady(KernelOp kernel) {
  if (failed(checkPhase(kernel, Phase::Allocated)))
    return failure();
  // Without them the code would be wrong, and nothing would say so.
  if (!kernel->hasAttr(kOrderedAttr))
    insertBarriers(kernel);
  WalkResult walk = kernel.walk([](Operation *op) -> WalkResult {
    auto needs = [&](StringRef pass) {
      return emitError(op->getLoc())
             << "'" << op->getName() << "' cannot be lowered yet; run --" << pass << " first";
    };
    if (isa<DotOp, MmaOp>(op) && !hasProductLayouts(op))
      return needs("tile-stage-operands");
    if (auto copy = dyn_cast<CopyOp>(op);
        (copy ? copy.getBulk() : isa<CopyOutOp>(op)) && !planMove(cast<AccessOpInterface>(op)))
      return emitError(op->getLoc(), "the tensor mover cannot make this copy");
    if (isa<TensorMemoryOp>(op) && llvm::none_of(op->getUsers(), llvm::IsaPred<TensorFreeOp>))
      return needs("tile-use-tensor-memory");
    if (isa<GridOp>(op))
      return needs("tile-cap-grid");
    if (isa<AssertOp, PrintOp>(op))
      return needs("tile-lower-messages");
    if (isa<CoordinatesOp>(op))
      return needs("tile-expand-coordinates");
    if (isa<CapOp, DivisorOp, GuardOp, RequireOp, TensorMapOp, WorkspaceOp>(op))
      return needs("tile-build-plan");
    return success();
  });
  return failure(walk.wasInterrupted());
}

struct ConvertTileToSimtPass : impl::ConvertTileToSimtPassBase<ConvertTileToSimtPass> {
  void runOnOperation() override {
    for (auto kernel : llvm::make_early_inc_range(getOperation().getOps<KernelOp>()))
      if (failed(makeReady(kernel)) || failed(convert(kernel)))
        return signalPassFailure();
  }

  LogicalResult convert(KernelOp kernel) {
    MLIRContext *context = &getContext();
    Machine machine = Machine::of(kernel);
    markRoundedProducts(kernel);
    inlineLaunch(kernel, machine);
    if (failed(hoistExchangeSpace(kernel)))
      return failure();
    waitForReaders(kernel, machine);
    kernel.walk([&](RolesOp roles) { inlineRoles(roles, machine); });

    ThreadTypeConverter converter(context);
    ConversionTarget target(*context);
    target.markUnknownOpDynamicallyLegal([&](Operation *op) { return converter.isLegal(op); });
    target.addDynamicallyLegalDialect<TileDialect>([&](Operation *op) {
      return op->hasTrait<OpTrait::Elementwise>() && !isa<RandomOp>(op) && converter.isLegal(op);
    });
    target.addDynamicallyLegalOp<KernelOp>(
        [&](KernelOp op) { return converter.isLegal(&op.getBodyRegion()); });
    target.addLegalDialect<simt::SimtDialect, LLVM::LLVMDialect>();

    RewritePatternSet patterns(context);
    patterns.add<ArgumentLowering>(converter, context);
    scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns, target);
    Lowerings lowerings(converter, patterns, machine);
    addShapeLowerings(lowerings);
    addArrayLowerings(lowerings);
    addAccessLowerings(lowerings);
    addProductLowerings(lowerings);
    addRingLowerings(lowerings);
    addTensorMemoryLowerings(lowerings);
    addTensorAccessLowerings(lowerings);
    addCollectiveLowerings(lowerings);
    addSortLowering(lowerings);
    addRandomLowering(lowerings);
    if (failed(applyFullConversion(kernel, target, std::move(patterns),
                                   {.foldingMode = DialectConversionFoldingMode::Never})))
      return failure();
    replaceWithFunction(kernel, machine);
    return success();
  }
};

} // namespace
} // namespace mlir::tile
