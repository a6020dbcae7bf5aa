// The one definition of the pipeline.

#include "tile/Compiler/Pipeline.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "tile/Conversion/Passes.h"
#include "tile/Dialect/Simt/IR/SimtOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Target/Chip.h"
#include "tile/Triton/Passes.h"

using namespace mlir;

void tile::registerDialects(DialectRegistry &registry) {
  registry.insert<TileDialect, simt::SimtDialect>();
  registry.insert<arith::ArithDialect, math::MathDialect, scf::SCFDialect>();
  registry.insert<cf::ControlFlowDialect, func::FuncDialect, LLVM::LLVMDialect>();
  // The vendors' dialects have huge headers, which only these passes include.
  createConvertSimtToNVVMPass()->getDependentDialects(registry);
  createConvertSimtToROCDLPass()->getDependentDialects(registry);
}

void tile::buildPlanningPipeline(OpPassManager &passes, StringRef arch) {
  passes.addPass(createOutlineGridsPass());
  passes.addNestedPass<KernelOp>(createFuseSumsPass());
  passes.addPass(createSetTargetPass({.arch = arch.str()}));

  OpPassManager &kernel = passes.nest<KernelOp>();
  kernel.addPass(createCanonicalizerPass());
  kernel.addPass(createCSEPass());
  kernel.addPass(createPoisonSharedPass());
  kernel.addPass(createLowerMessagesPass());
  kernel.addPass(createExpandOpsPass());
  kernel.addPass(createRecoverMatricesPass());
  kernel.addPass(createRaiseAccessesPass());
  kernel.addPass(createRemoveMasksPass());
  kernel.addPass(createTransposeProductsPass());
  kernel.addPass(createCanonicalizerPass());
  kernel.addPass(createSkipMasksPass());
  kernel.addPass(createHoistDoublesPass());
  kernel.addPass(createChainScansPass());
  kernel.addPass(createCapGridPass());
  kernel.addPass(createSelectIndexWidthPass());
  kernel.addPass(createGuardReachPass());
  kernel.addPass(createGuardWordsPass());
  kernel.addPass(createExpandCoordinatesPass());
  kernel.addPass(createNormalizeLoopsPass());
  kernel.addPass(createCSEPass());
  kernel.addPass(createStageOperandsPass());
  kernel.addPass(createAssignLayoutsPass());
  kernel.addPass(createReconcileSharedPass());
  kernel.addPass(createPipelineLoopsPass());
  kernel.addPass(createCSEPass());
  kernel.addPass(createSpreadBanksPass());
  kernel.addPass(createAllocateSharedPass());
  kernel.addPass(createInsertBarriersPass());
  kernel.addPass(createTakeTurnsPass());
  kernel.addPass(createAddExchangeSpacePass());
  kernel.addPass(createReportPass());
  kernel.addPass(createUseTensorMemoryPass());

  passes.addPass(createBuildPlanPass());
}

void tile::buildDevicePipeline(OpPassManager &passes, StringRef arch) {
  passes.addPass(createConvertTileToSimtPass());
  // --tile-set-target refuses an unknown chip.
  const Chip *chip = findChip(arch);
  passes.addPass(chip && chip->vendor == Vendor::Amd ? createConvertSimtToROCDLPass()
                                                     : createConvertSimtToNVVMPass());
}

void tile::buildLoweringPipeline(OpPassManager &passes, StringRef arch) {
  buildPlanningPipeline(passes, arch);
  buildDevicePipeline(passes, arch);
}

namespace {

struct LowerOptions : PassPipelineOptions<LowerOptions> {
  Option<std::string> arch{*this, "arch", llvm::cl::desc("The chip to compile for"),
                           llvm::cl::init("sm_90a")};
};

} // namespace

void tile::registerPasses() {
  registerImportTritonPass();
  registerOutlineGridsPass();
  registerFuseSumsPass();
  registerSetTargetPass();
  registerPoisonSharedPass();
  registerLowerMessagesPass();
  registerExpandOpsPass();
  registerBuildPlanPass();
  registerRecoverMatricesPass();
  registerRaiseAccessesPass();
  registerRemoveMasksPass();
  registerTransposeProductsPass();
  registerSkipMasksPass();
  registerHoistDoublesPass();
  registerChainScansPass();
  registerCapGridPass();
  registerSelectIndexWidthPass();
  registerGuardReachPass();
  registerGuardWordsPass();
  registerExpandCoordinatesPass();
  registerNormalizeLoopsPass();
  registerPrintBoundsPass();
  registerStageOperandsPass();
  registerAssignLayoutsPass();
  registerReconcileSharedPass();
  registerPipelineLoopsPass();
  registerSpreadBanksPass();
  registerAllocateSharedPass();
  registerInsertBarriersPass();
  registerTakeTurnsPass();
  registerAddExchangeSpacePass();
  registerReportPass();
  registerUseTensorMemoryPass();
  registerConvertTileToSimtPass();
  registerConvertSimtToNVVMPass();
  registerConvertSimtToROCDLPass();
  registerPrintCodePass();
  PassPipelineRegistration<LowerOptions>("tile-lower",
                                         "Lower tile kernels to the dialects of one chip's vendor",
                                         [](OpPassManager &passes, const LowerOptions &options) {
                                           buildLoweringPipeline(passes, options.arch);
                                         });
}
