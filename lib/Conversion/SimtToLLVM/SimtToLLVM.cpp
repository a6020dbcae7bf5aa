// The steps from a kernel at the per-thread level to an `llvm.func`, for any vendor.

#include "tile/Conversion/SimtToLLVM.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/DialectConversion.h"
#include "tile/Conversion/KernelSymbol.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "llvm/ADT/FloatingPointMode.h"

namespace mlir::tile::simt {

/// C's name for the function that `op` computes, if that takes more than an exact instruction.
static std::optional<StringRef> getElementaryFunction(Operation *op) {
  using namespace math;
  if (isa<arith::RemFOp>(op))
    return "fmod";
  if (isa<PowFOp>(op))
    return "pow";
  if (auto own = dyn_cast<MathOp>(op))
    return stringifyMathFunction(own.getFunction());
  if (isa<AcosOp, AcoshOp, AsinOp, AsinhOp, AtanOp, Atan2Op, AtanhOp, CbrtOp, CosOp, CoshOp, ErfOp,
          ErfcOp, ExpOp, Exp2Op, ExpM1Op, LogOp, Log10Op, Log1pOp, Log2Op, RsqrtOp, SinOp, SinhOp,
          TanOp, TanhOp>(op))
    return op->getName().stripDialect();
  return std::nullopt;
}

static Value callLibrary(ScalarBuilder &b, Operation *op, StringRef name) {
  Values operands(op->getOperands());
  if (auto own = dyn_cast<MathOp>(op); own && own.getFunction() == MathFunction::Ldexp)
    operands[1] = b.intrinsic("llvm.fptosi.sat", b.getI32Type(), operands[1]);
  SmallVector<Type> parameters(ValueRange(operands).getTypes());
  FailureOr<LLVM::LLVMFuncOp> function = LLVM::lookupOrCreateFn(
      b, op->getParentOfType<ModuleOp>(), name, parameters, op->getResult(0).getType());
  return LLVM::CallOp::create(b, *function, operands).getResult();
}

/// libdevice's `hypot` may be an ulp too large, which at the greatest number is an overflow.
static Value limitToSum(ScalarBuilder &b, Operation *op, Value length) {
  Value first = LLVM::FAbsOp::create(b, op->getOperand(0));
  Value second = LLVM::FAbsOp::create(b, op->getOperand(1));
  return LLVM::MinNumOp::create(b, length, LLVM::FAddOp::create(b, first, second));
}

std::optional<Values> VendorLowering::lowerCommon(ScalarBuilder &b, Operation *op) {
  if (std::optional<StringRef> function = getElementaryFunction(op)) {
    bool isDouble = op->getResult(0).getType().isF64();
    if (!isDouble && isNative(op))
      return std::nullopt;
    Value result = callLibrary(b, op, getLibraryName(*function, isDouble));
    return Values{isDouble && *function == "hypot" ? limitToSum(b, op, result) : result};
  }
  if (auto call = dyn_cast<ExternOp>(op))
    return Values{callLibrary(b, op, call.getSymbol())};
  if (isa<math::IsInfOp, math::IsNormalOp>(op))
    return Values{LLVM::IsFPClass::create(b, b.getI1Type(), op->getOperand(0),
                                          isa<math::IsInfOp>(op) ? llvm::fcInf : llvm::fcNormal)};
  return dispatch<LoadOp, StoreOp, AtomicOp, AddWordOp, CompareExchangeOp, FenceOp>(*this, b, op);
}

/// Passes each `i1` as a byte, as launchers do.
static void widenBooleanParameters(func::FuncOp kernel) {
  ScalarBuilder b(&kernel.front().front());
  for (BlockArgument parameter : kernel.getArguments()) {
    if (!parameter.getType().isInteger(1))
      continue;
    parameter.setType(b.getI8Type());
    Value flag = b.compare(arith::CmpIPredicate::ne, parameter, 0);
    parameter.replaceAllUsesExcept(flag, flag.getDefiningOp());
  }
  kernel.setType(b.getFunctionType(kernel.front().getArgumentTypes(), {}));
}

/// Keeps only the parameters' attributes that LLVM IR has a place for.
static void dropForeignParameterAttributes(func::FuncOp kernel) {
  for (unsigned index : llvm::seq(kernel.getNumArguments()))
    for (NamedAttribute attribute : function_interface_impl::getArgAttrs(kernel, index))
      if (isa_and_nonnull<TileDialect, SimtDialect>(attribute.getNameDialect()))
        kernel.removeArgAttr(index, attribute.getName());
}

/// An allocation outside the entry block would grow the stack each time that it runs.
static void hoistAllocations(func::FuncOp kernel) {
  kernel.walk([&](LLVM::AllocaOp allocation) {
    if (!matchPattern(allocation.getArraySize(), m_Constant()))
      return;
    auto b = OpBuilder::atBlockBegin(&kernel.front());
    Operation *size = b.clone(*allocation.getArraySize().getDefiningOp());
    allocation.getArraySizeMutable().assign(size->getResult(0));
    allocation->moveAfter(size);
  });
}

LogicalResult VendorLowering::rewriteKernel(func::FuncOp kernel) {
  FailureOr<KernelShape> checked = checkKernel(kernel, chip);
  if (failed(checked))
    return failure();
  shape = *checked;

  kernel.setName(getKernelSymbol(kernel.getName()));
  widenBooleanParameters(kernel);
  hoistAllocations(kernel);

  // The shorter forms need a second copy of the code, which pays where `wgmma` waits for it.
  bool isGrouped = kernel.walk([](GroupMmaOp) { return WalkResult::interrupt(); }).wasInterrupted();
  Pieces pieces;
  if (isGrouped)
    expandExponentials(kernel, pieces);
  fuseMultiplyAdds(kernel);
  legalizeFloatOps(kernel);
  expandDivisions(kernel, /*byAnyValues=*/isGrouped, pieces);
  orderByPiece(std::move(pieces));
  expandIntegerOps(kernel);
  // LLVM widens the packed `bf16` arithmetic of AMD's chips again.
  if (chip.vendor == Vendor::Nvidia)
    computeInPairs(kernel);
  convertSmallIntegers(kernel);
  expandCasts(kernel, chip.hasFp8Conversions ? &fp8 : nullptr);
  keepPairsPacked(kernel);
  expandFloatAtomics(kernel);

  prepareKernel(kernel);
  dropForeignParameterAttributes(kernel);

  Value sharedBase;
  kernel.walk([&](Operation *op) {
    if (isa<SharedBaseOp>(op)) {
      if (!sharedBase)
        sharedBase = declareSharedMemory(kernel);
      return replace(op, sharedBase);
    }
    ScalarBuilder b(op);
    std::optional<Values> results = lowerOwn(b, op);
    if (results || (results = lowerCommon(b, op)))
      replace(op, *results);
  });
  return success();
}

static bool isVendorLevel(Operation *op) {
  return llvm::is_contained({"llvm", "nvvm", "rocdl", "ptx"}, op->getName().getDialectNamespace());
}

/// Lowering a branch or a loop moves the rest of its block to a new one. From last to first, no op
/// is moved twice.
static void lowerControlFlow(func::FuncOp kernel) {
  RewritePatternSet patterns(kernel.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  FrozenRewritePatternSet frozen(std::move(patterns));
  PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();

  SmallVector<Operation *> ops;
  kernel.walk<WalkOrder::PreOrder, ReverseIterator>(
      [&](RegionBranchOpInterface op) { ops.push_back(op); });
  PatternRewriter rewriter(kernel.getContext());
  // The conversion that follows reports an op that stays.
  for (Operation *op : ops)
    (void)applicator.matchAndRewrite(op, rewriter);
}

static LogicalResult applyUpstreamConversions(ArrayRef<Operation *> kernels, MLIRContext *context) {
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);

  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal(isVendorLevel);
  ConversionConfig config;
  config.allowPatternRollback = false;
  return applyFullConversion(kernels, target, std::move(patterns), config);
}

LogicalResult VendorLowering::run(ModuleOp module) {
  for (KernelOp kernel : module.getOps<KernelOp>())
    return emitError(kernel.getLoc(),
                     "the kernel works on tiles; run --convert-tile-to-simt first");

  SmallVector<Operation *> kernels;
  for (func::FuncOp kernel : module.getOps<func::FuncOp>()) {
    if (failed(rewriteKernel(kernel)))
      return failure();
    lowerControlFlow(kernel);
    kernels.push_back(kernel);
  }
  return applyUpstreamConversions(kernels, module.getContext());
}

} // namespace mlir::tile::simt
