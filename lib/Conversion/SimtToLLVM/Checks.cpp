// Checks that a chip can run a kernel at the per-thread level.

#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Analysis/Machine.h"
#include "tile/Conversion/SimtToLLVM.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

namespace mlir::tile::simt {
namespace {

InFlightDiagnostic reject(Operation *op) {
  return emitError(op->getLoc()) << "'" << op->getName() << "' ";
}

MatrixInput getInput(OperandKind kind) {
  switch (kind) {
  case OperandKind::F16:
    return MatrixInput::F16;
  case OperandKind::BF16:
    return MatrixInput::BF16;
  case OperandKind::E4M3:
  case OperandKind::E5M2:
    return MatrixInput::Fp8;
  case OperandKind::S8:
  case OperandKind::U8:
    return MatrixInput::Int8;
  case OperandKind::TF32:
    return MatrixInput::TF32;
  case OperandKind::F32:
    return MatrixInput::F32;
  case OperandKind::F64:
    return MatrixInput::F64;
  case OperandKind::E2M1:
    return MatrixInput::ScaledFp4;
  }
  llvm_unreachable("unknown operand kind");
}

int64_t getBytes(MatrixInput input) {
  if (input == MatrixInput::Fp8 || input == MatrixInput::Int8)
    return 1;
  if (input == MatrixInput::F16 || input == MatrixInput::BF16)
    return 2;
  return input == MatrixInput::F64 ? 8 : 4;
}

LogicalResult checkRegisters(Operation *op, StringRef what, TypeRange types, int64_t count,
                             Type type) {
  if (llvm::count(types, type) == count && std::ssize(types) == count)
    return success();
  return reject(op) << "needs " << count << " of " << type << " as " << what;
}

template <typename Op>
bool isBox(Op op) {
  size_t rank = op.getBox().size();
  return rank <= kMaxBoxRank && op.getExtents().size() == rank &&
         op.getStrides().size() + 1 == rank &&
         llvm::is_contained({1U, 2U, 4U, 8U}, op.getElementBytes()) &&
         llvm::all_of(op.getBox(), [](int64_t side) { return side >= 1 && side <= kMaxBoxSide; });
}

class Checker {
public:
  explicit Checker(const Chip &chip) : chip(chip), instructions(chip.getMatrixInstructions()) {}

  LogicalResult check(Operation *op, const KernelShape &shape) {
    if (failed(checkTypes(op)))
      return failure();
    if (!isAvailable(op, shape))
      return reject(op) << "is not available on " << chip.name;
    return checkOperands(op, shape);
  }

private:
  static LogicalResult checkTypes(Operation *op) {
    bool isArithmetic =
        isa_and_nonnull<arith::ArithDialect, math::MathDialect, TileDialect>(op->getDialect()) &&
        !isa<arith::ConstantOp, arith::SelectOp>(op);
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
      Type type = value.getType();
      if (isArithmetic && !isElementType(type) && !type.isIndex())
        return reject(op) << "has no lowering for " << type;
    }
    return success();
  }

  /// For an op that may have block scales, and whose depth follows from its kinds.
  template <typename Op>
  bool hasInstruction(Op op, bool usesTensorMemory, int64_t m, int64_t n) const {
    std::optional<ScaleKind> scale = op.getScaleKind();
    MatrixInput input = getInput(op.getAKind());
    if (input != getInput(op.getBKind()) ||
        (scale == ScaleKind::E4M3 && input != MatrixInput::ScaledFp4))
      return false;
    input = scale && input == MatrixInput::Fp8 ? MatrixInput::ScaledFp8 : input;
    return scale.has_value() == hasBlockScales(input) &&
           llvm::any_of(instructions, [&](const MatrixInstruction &row) {
             return row.usesTensorMemory == usesTensorMemory && row.input == input && row.m == m &&
                    row.n == roundUp(n) && n % getWidthStep(row, n) == 0;
           });
  }

  bool isAvailable(Operation *any, const KernelShape &shape) const {
    auto isReachable = [&](Type type) {
      auto pointer = dyn_cast<LLVM::LLVMPointerType>(type);
      return !pointer ||
             llvm::is_contained({0U, kGlobalSpace, kSharedSpace}, pointer.getAddressSpace()) ||
             (pointer.getAddressSpace() == kPeerSpace && chip.hasPeerShared);
    };
    if (!llvm::all_of(any->getOperandTypes(), isReachable) ||
        !llvm::all_of(any->getResultTypes(), isReachable))
      return false;
    return llvm::TypeSwitch<Operation *, bool>(any)
        .Case<ClusterArriveOp, ClusterWaitOp>([&](auto) { return chip.maxCluster > 1; })
        .Case([&](AsmOp) { return chip.vendor == Vendor::Nvidia; })
        .Case([&](ExternOp op) {
          return op.getSymbol().starts_with(chip.vendor == Vendor::Nvidia ? "__nv_" : "__ocml_");
        })
        .Case([&](SharedFenceOp) { return chip.hasPeerShared; })
        .Case<CopyAsyncOp, CopyCommitOp, CopyWaitOp>([&](auto) { return chip.hasAsyncCopy; })
        .Case([&](LoadMatrixOp) { return chip.hasLoadMatrix; })
        .Case([&](LoadTransposedOp) { return chip.hasTransposingLoad; })
        .Case<BufferLoadOp, BufferStoreOp>([&](auto) { return chip.bufferFlags.has_value(); })
        .Case<WarpIdOp, BoxLoadOp, BoxStoreOp, BoxWaitOp>([&](auto) { return chip.hasTensorMover; })
        .Case([&](StoreMatrixOp) { return chip.hasStoreMatrix; })
        .Case<MbarrierInitOp, MbarrierArriveOp, MbarrierWaitOp, BulkLoadOp, BulkStoreOp,
              BulkCommitOp, BulkWaitOp, ProxyFenceOp>([&](auto) { return chip.hasBulkCopy; })
        .Case([&](NamedBarrierOp) { return chip.hasPartialBarrier; })
        .Case([&](SetRegistersOp) { return chip.hasRegisterHandoff; })
        .Case([&](MatrixDescriptorOp) { return chip.hasGroupedProducts(); })
        .Case<GroupMmaOp, GroupMmaFenceOp, GroupMmaCommitOp, GroupMmaWaitOp>(
            [&](auto) { return chip.hasGroupedProducts() && chip.tensorColumns == 0; })
        .Case<ElectOp, TensorAllocOp, TensorFreeOp, TensorLoadOp, TensorStoreOp, TensorWaitOp,
              TensorFenceOp, TensorCommitOp>([&](auto) { return chip.tensorColumns != 0; })
        .Case([&](TensorMmaOp op) { return hasInstruction(op, true, op.getM(), op.getN()); })
        .Case([&](ScaledMmaOp op) { return hasInstruction(op, false, 16, 8); })
        .Case([&](BarrierOp op) {
          return chip.hasPartialBarrier || op.getThreads().value_or(shape.threads) == shape.threads;
        })
        .Default(true);
  }

  LogicalResult checkOperands(Operation *any, const KernelShape &shape) const {
    auto require = [&](bool holds, StringRef rule) -> LogicalResult {
      return holds ? success() : reject(any) << rule;
    };
    if (auto add = dyn_cast<AddWordOp>(any)) {
      TypeRange types = add.getValues().getTypes();
      return require(llvm::isPowerOf2_64(types.size()) && llvm::all_equal(types) &&
                         types.size() * types.front().getIntOrFloatBitWidth() <= 128,
                     "needs elements of one type that fill a word");
    }
    auto checkOrdering = [&](std::optional<Ordering> ordering, Ordering wrong, Type word) {
      auto vector = dyn_cast<VectorType>(word);
      return require(!ordering || (ordering != wrong && (!vector || vector.getNumElements() == 2)),
                     "cannot have this ordering on this word");
    };
    auto checkMatrices = [&](size_t count) {
      return require(count == 1 || count == 2 || count == 4, "moves 1, 2 or 4 matrices");
    };
    auto checkBlocks = [&](uint32_t columns, size_t words) {
      return require(llvm::is_contained({1U, 4U, 8U}, columns) && llvm::isPowerOf2_64(words) &&
                         words >= columns / 2 && words <= 128,
                     "moves a power of two of blocks, which are 1, 4 or 8 columns wide");
    };
    return llvm::TypeSwitch<Operation *, LogicalResult>(any)
        .Case([&](TensorLoadOp op) { return checkBlocks(op.getColumns(), op.getNumResults()); })
        .Case([&](TensorStoreOp op) { return checkBlocks(op.getColumns(), op.getValues().size()); })
        .Case([&](TensorMmaOp op) {
          return require(op.getScales().size() == (op.getScaleKind() ? 2 : 0),
                         "takes the scales of both operands or of none");
        })
        .Case([&](ScaledMmaOp op) {
          return require(op.getA().size() == 4 && op.getB().size() == 2 &&
                             op.getAcc().size() == 4 && op.getNumResults() == 4,
                         "needs 4 words of 'a', 2 of 'b' and 4 sums");
        })
        .Case([&](LoadOp op) {
          return checkOrdering(op.getOrdering(), Ordering::Release, op.getType());
        })
        .Case([&](StoreOp op) {
          return checkOrdering(op.getOrdering(), Ordering::Acquire, op.getValue().getType());
        })
        .Case([&](AtomicOp op) {
          return require(op.getType().getIntOrFloatBitWidth() > 16 ||
                             op.getKind() == AtomicOperation::Add,
                         "can only add 16-bit floats");
        })
        .Case([&](BarrierOp op) {
          int64_t threads = op.getThreads().value_or(shape.threads);
          return require(threads > 0 && threads <= shape.threads && threads % chip.warpSize == 0,
                         "joins whole warps of the CTA");
        })
        .Case([&](MbarrierArriveOp op) {
          return require(!op.getBytes() ||
                             op.getBarrier().getType() ==
                                 LLVM::LLVMPointerType::get(op.getContext(), kSharedSpace),
                         "cannot expect bytes at a peer's barrier");
        })
        .Case([&](BoxLoadOp op) {
          int64_t gap = op.getGap(), interval = op.getInterval();
          return require(isBox(op) && (gap == 0 || (gap % 4 == 0 && gap >= 8 && gap <= 512 &&
                                                    llvm::isPowerOf2_64(interval) &&
                                                    interval >= 16 && interval <= kMaxPadInterval)),
                         "has a box or gaps that the tensor mover cannot describe");
        })
        .Case([&](BoxStoreOp op) {
          return require(isBox(op), "has a box that the tensor mover cannot describe");
        })
        .Case([&](BoxWaitOp op) {
          return require(op.getPending() <= kMaxPendingBoxes, "counts at most 63 boxes");
        })
        .Case([&](LoadMatrixOp op) { return checkMatrices(op.getNumResults()); })
        .Case([&](StoreMatrixOp op) { return checkMatrices(op.getValues().size()); })
        .Case([&](MatrixDescriptorOp op) {
          return require(llvm::is_contained({0U, 32U, 64U, 128U}, op.getSwizzle()),
                         "swizzles 0, 32, 64 or 128 bytes");
        })
        .Case([&](GroupMmaWaitOp op) {
          return require(op.getValues().getTypes() == op.getResultTypes(),
                         "returns the types that it takes");
        })
        .Case<MmaOp, GroupMmaOp>([&](auto op) { return checkProduct(op); })
        .Case([&](arith::TruncFOp op) {
          auto nearest = arith::RoundingMode::to_nearest_even;
          return require(op.getRoundingmode().value_or(nearest) == nearest,
                         "can only round to nearest even");
        })
        .Default(success());
  }

  template <typename Op>
  LogicalResult checkProduct(Op op) const {
    constexpr bool kGrouped = std::is_same_v<Op, GroupMmaOp>;
    MatrixInput input = getInput(op.getAKind());
    // A grouped instruction also comes in widths between those of the table.
    SmallVector<int64_t> shape(op.getShape());
    if (kGrouped && shape.size() == 3 && shape[1] > 0)
      shape[1] = roundUp(shape[1]);
    const MatrixInstruction *row = findInstruction(instructions, kGrouped, op.getAKind(), shape);
    if (!row || getInput(op.getBKind()) != input || hasBlockScales(input) ||
        op.getShape()[1] % getWidthStep(*row, op.getShape()[1]) != 0)
      return reject(op) << "of shape [" << op.getShape() << "] on " << stringifyEnum(op.getAKind())
                        << " and " << stringifyEnum(op.getBKind()) << " is not available on "
                        << chip.name;

    Builder types(op.getContext());
    Type word = input == MatrixInput::F64 ? Type(types.getF64Type()) : types.getI32Type();
    Type sum = input == MatrixInput::F64 || input == MatrixInput::Int8 ? word : types.getF32Type();
    auto checkFragment = [&](StringRef what, TypeRange fragment, const Layout &layout) {
      int64_t count = layout.getRegisterCount() * getBytes(input) / getElementBytes(word);
      return checkRegisters(op, what, fragment, count, word);
    };
    int64_t sums = row->accumulator.getRegisterCount() * op.getShape()[1] / row->n;
    if (failed(checkRegisters(op, "'acc'", op.getAcc().getTypes(), sums, sum)) ||
        failed(checkRegisters(op, "its results", op.getResultTypes(), sums, sum)))
      return failure();
    if constexpr (kGrouped) {
      if (op.getA().size() == 1 && op.getA().front().getType().isInteger(64))
        return success();
    } else if (failed(checkFragment("'b'", op.getB().getTypes(), row->b))) {
      return failure();
    }
    return checkFragment("'a'", op.getA().getTypes(), row->a);
  }

  const Chip &chip;
  std::vector<MatrixInstruction> instructions;
};

/// Reads an attribute of a kernel into `value`, which stays as it is if there is none.
LogicalResult readAttribute(func::FuncOp kernel, StringRef name, int64_t least, int64_t most,
                            int64_t &value) {
  if (Attribute attribute = kernel->getAttr(name)) {
    auto integer = dyn_cast<IntegerAttr>(attribute);
    value = integer ? integer.getValue().trySExtValue().value_or(-1) : -1;
  }
  if (value >= least && value <= most)
    return success();
  return emitError(kernel.getLoc())
         << "the kernel needs '" << name << "' to be between " << least << " and " << most;
}

/// PTX lays the parameters out in order, each at a multiple of its alignment.
LogicalResult checkPtxParameters(func::FuncOp kernel) {
  constexpr uint64_t kMaxBytes = 32764, kTensorMapBytes = 128, kTensorMapAlignment = 64;
  uint64_t total = 0;
  for (auto [number, type] : llvm::enumerate(kernel.getArgumentTypes())) {
    uint64_t bytes = type.isIntOrFloat() ? llvm::divideCeil(type.getIntOrFloatBitWidth(), 8) : 8;
    total = kernel.getArgAttr(number, kTensorMapAttr)
                ? llvm::alignTo(total, kTensorMapAlignment) + kTensorMapBytes
                : llvm::alignTo(total, std::max<uint64_t>(bytes, 1)) + bytes;
  }
  if (total <= kMaxBytes)
    return success();
  return emitError(kernel.getLoc())
         << "the kernel's parameters take " << total << " bytes, but NVIDIA's GPUs allow "
         << kMaxBytes
         << "; an array takes 8 bytes and 16 more for each axis, so pass fewer in one call, or "
            "gather the values in one array";
}

} // namespace

const MatrixInstruction *findInstruction(ArrayRef<MatrixInstruction> instructions, bool grouped,
                                         OperandKind kind, ArrayRef<int64_t> shape) {
  const auto *found = llvm::find_if(instructions, [&](const MatrixInstruction &row) {
    return row.grouped == grouped && row.input == getInput(kind) &&
           shape == ArrayRef<int64_t>{row.m, row.n, row.k};
  });
  return found == instructions.end() ? nullptr : found;
}

const Chip *getChipOf(ModuleOp module, Vendor vendor) {
  const Chip *chip = getTargetChip(module);
  if (!chip || chip->vendor == vendor)
    return chip;
  emitError(module.getLoc()) << chip->name << " needs --convert-simt-to-"
                             << (chip->vendor == Vendor::Nvidia ? "nvvm" : "rocdl");
  return nullptr;
}

FailureOr<KernelShape> checkKernel(func::FuncOp kernel, const Chip &chip) {
  if (kernel.isExternal() || kernel.getNumResults() != 0)
    return emitError(kernel.getLoc(), "a kernel needs a body, and returns nothing");

  if (chip.vendor == Vendor::Nvidia && failed(checkPtxParameters(kernel)))
    return failure();

  KernelShape shape{.threads = 0, .cluster = 1, .sharedBytes = 0, .minCtas = 0};
  if (failed(readAttribute(kernel, kThreadsAttr, 1, chip.maxThreadsPerCta, shape.threads)) ||
      failed(readAttribute(kernel, kClusterAttr, 1, chip.maxCluster, shape.cluster)) ||
      failed(
          readAttribute(kernel, simt::kSharedBytesAttr, 0, chip.sharedBytes, shape.sharedBytes)) ||
      failed(readAttribute(kernel, kMinCtasAttr, 0, INT32_MAX, shape.minCtas)))
    return failure();

  Checker checker(chip);
  WalkResult result =
      kernel.walk([&](Operation *op) -> WalkResult { return checker.check(op, shape); });
  if (result.wasInterrupted())
    return failure();
  return shape;
}

} // namespace mlir::tile::simt
