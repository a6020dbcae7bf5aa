// Lowers the per-thread level to the nvvm and ptx dialects.

#include "Blackwell.h"
#include "GroupOperands.h"
#include "Results.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Conversion/Passes.h"
#include "tile/Conversion/SimtToLLVM.h"
#include "tile/Dialect/Ptx/IR/PtxOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile {
#define GEN_PASS_DEF_CONVERTSIMTTONVVMPASS
#include "tile/Conversion/ConversionPasses.h.inc"
} // namespace mlir::tile

namespace mlir::tile::simt {
namespace {

constexpr int64_t kAllLanes = -1;
constexpr int64_t kTensorMapBytes = 128;
constexpr int64_t kTensorMapAlignment = 64;

constexpr FastIntrinsics kFastForms = {.exp2 = "llvm.nvvm.ex2.approx.ftz",
                                       .log2 = "llvm.nvvm.lg2.approx.ftz.f",
                                       .sqrt = "llvm.nvvm.sqrt.approx.ftz.f",
                                       .rsqrt = "llvm.nvvm.rsqrt.approx.ftz.f",
                                       .reciprocal = "llvm.nvvm.rcp.approx.ftz.f"};

constexpr Fp8Instructions kFp8 = {
    .narrow = [](ScalarBuilder &b, Value first, Value second, Type fp8) -> Value {
      // The instruction's first operand becomes the upper byte.
      return NVVM::ConvertF32x2ToF8x2Op::create(b, VectorType::get(2, b.getI8Type()), second, first,
                                                NVVM::FPRoundingMode::RN,
                                                NVVM::SaturationMode::SATFINITE, false, fp8);
    },
    .widen = [](ScalarBuilder &b, Value pair, Type fp8) -> Value {
      // ptxas lets the instruction read a word's upper half, and then reads 0x1F there if it finds
      // the word to be zero. So the pair moves to a register of its own.
      Value word = b.resize(LLVM::BitcastOp::create(b, b.getI16Type(), pair), b.getI32Type());
      word = ptx::PinOp::create(b, word.getType(), word);
      pair = LLVM::BitcastOp::create(b, pair.getType(), b.resize(word, b.getI16Type()));
      return NVVM::ConvertF8x2ToF16x2Op::create(b, VectorType::get(2, b.getF16Type()), pair, false,
                                                fp8);
    }};

unsigned getSpace(Value address) {
  return cast<LLVM::LLVMPointerType>(address.getType()).getAddressSpace();
}

/// Whether all its bytes come from memory as they are.
bool isLoaded(Value value) {
  Operation *source = value.getDefiningOp();
  if (auto insert = dyn_cast_if_present<LLVM::InsertElementOp>(source))
    return isLoaded(insert.getValue()) && isLoaded(insert.getVector());
  if (isa_and_present<LLVM::ExtractValueOp, LLVM::ExtractElementOp, LLVM::BitcastOp,
                      arith::BitcastOp>(source))
    return isLoaded(source->getOperand(0));
  return isa_and_present<NVVM::LdMatrixOp, LLVM::LoadOp, LLVM::PoisonOp>(source);
}

/// From sm_90 on, ptxas widens the 8-bit operands of `mma.sync`, with the fault above. It cannot
/// know that the launch has one dimension, or what memory holds.
Value hideZero(ScalarBuilder &b, Value word) {
  if (isLoaded(word))
    return word;
  return b.apply<arith::OrIOp>(word, NVVM::BlockIdYOp::create(b, b.getI32Type()).getResult());
}

NVVM::MMATypes convertKind(OperandKind kind) {
  return kind == OperandKind::F32 ? NVVM::MMATypes::tf32
                                  : *NVVM::symbolizeMMATypes(stringifyEnum(kind));
}

NVVM::MMALayout getMatrixLayout(bool transposed) {
  return transposed ? NVVM::MMALayout::col : NVVM::MMALayout::row;
}

/// One instruction for `x & mask | bits` or `x & mask ^ bits`, where that makes a float of a field.
/// LLVM has nothing more to gain from the two, and would leave them apart.
Value lowerMask(ScalarBuilder &b, Operation *op) {
  if (!isa<arith::OrIOp, arith::XOrIOp>(op) || !op->getResult(0).getType().isInteger(32) ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<arith::BitcastOp, LLVM::BitcastOp, ptx::PinOp>))
    return {};
  auto keep = op->getOperand(0).getDefiningOp<arith::AndIOp>();
  std::optional<uint64_t> mask = keep ? getConstant(keep.getRhs()) : std::nullopt;
  std::optional<uint64_t> bits = getConstant(op->getOperand(1));
  if (!mask || !bits)
    return {};
  // To set a bit is to clear it, and then flip it.
  uint64_t kept = isa<arith::OrIOp>(op) ? *mask & ~*bits : *mask;
  return ptx::MaskOp::create(b, keep.getType(), keep.getLhs(), b.i32(static_cast<int32_t>(kept)),
                             op->getOperand(1));
}

Values lowerAssembly(ScalarBuilder &b, AsmOp op) {
  auto assembly = LLVM::InlineAsmOp::create(
      b, packTypes(op.getResultTypes()), op.getInputs(), op.getText(), op.getConstraints(),
      /*has_side_effects=*/!op.getPure(), /*is_align_stack=*/false,
      LLVM::tailcallkind::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  return unpack(b, assembly.getRes());
}

class NvidiaLowering : public VendorLowering {
public:
  explicit NvidiaLowering(const Chip &chip) : VendorLowering(chip, "device", kFp8) {}

  void prepareKernel(func::FuncOp kernel) override {
    using NVVM::NVVMDialect;
    pinGroupOperands(kernel);
    Builder b(kernel.getContext());
    auto alongX = [&](int64_t count) {
      return b.getDenseI32ArrayAttr({static_cast<int32_t>(count), 1, 1});
    };
    kernel->setAttr(NVVMDialect::getKernelFuncAttrName(), b.getUnitAttr());
    kernel->setAttr(NVVMDialect::getReqntidAttrName(), alongX(shape.threads));
    if (shape.cluster > 1)
      kernel->setAttr(NVVMDialect::getClusterDimAttrName(), alongX(shape.cluster));

    // ptxas ignores `setmaxnreg` unless it is told how many CTAs share the registers.
    int64_t minCtas = shape.minCtas;
    kernel.walk([&](SetRegistersOp) { minCtas = std::max<int64_t>(minCtas, 1); });
    if (minCtas)
      kernel->setAttr(NVVMDialect::getMinctasmAttrName(),
                      b.getI32IntegerAttr(static_cast<int32_t>(minCtas)));

    for (unsigned index : llvm::seq(kernel.getNumArguments())) {
      if (!kernel.getArgAttr(index, kTensorMapAttr))
        continue;
      kernel.setArgAttr(index, LLVM::LLVMDialect::getByValAttrName(),
                        TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), kTensorMapBytes)));
      kernel.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(),
                        b.getI64IntegerAttr(kTensorMapAlignment));
      kernel.setArgAttr(index, NVVMDialect::getGridConstantAttrName(), b.getUnitAttr());
    }

    // No load is marked invariant, so none can move above this.
    if (chip.hasDependentLaunch) {
      auto entry = OpBuilder::atBlockBegin(&kernel.front());
      NVVM::GriddepcontrolOp::create(entry, kernel.getLoc(), NVVM::GridDepActionKind::wait);
      kernel->setAttr(kAwaitsStreamAttr, b.getUnitAttr());
    }
  }

  int64_t getStaticSharedBytes() override { return 0; }

  bool isNative(Operation *op) override {
    return isApproximate(op) && isa<math::SinOp, math::CosOp, math::TanhOp>(op);
  }

  std::string getLibraryName(StringRef function, bool isDouble) override {
    return ("__nv_" + function + (isDouble ? "" : "f")).str();
  }

  std::optional<Values> lowerOwn(ScalarBuilder &b, Operation *op) override {
    if (Value result = lowerFastForm(b, op, kFastForms))
      return Values{result};
    if (auto assembly = dyn_cast<AsmOp>(op))
      return lowerAssembly(b, assembly);
    // The PTX ISA bounds the errors of these by 2 ulp, and without `.ftz` they keep subnormals.
    if (isa<math::Exp2Op, math::RsqrtOp>(op) && op->getResult(0).getType().isF32())
      return Values{
          b.intrinsic(isa<math::Exp2Op>(op) ? "llvm.nvvm.ex2.approx" : "llvm.nvvm.rsqrt.approx.f",
                      b.getF32Type(), op->getOperands())};
    // Assembly would hide a generic access from the analysis that turns a stack into registers.
    if (auto load = dyn_cast<LoadOp>(op);
        load && load.getPredicate() && getSpace(load.getAddress()))
      return Values{ptx::LoadOp::create(b, load.getType(), load.getAddress(), load.getPredicate(),
                                        load.getOtherwise(), load.getOrderingAttr())};
    if (auto store = dyn_cast<StoreOp>(op);
        store && store.getPredicate() && getSpace(store.getAddress())) {
      ptx::StoreOp::create(b, store.getValue(), store.getAddress(), store.getPredicate(),
                           store.getOrderingAttr());
      return Values();
    }
    if (Value masked = lowerMask(b, op))
      return Values{masked};
    if (auto add = dyn_cast<AddWordOp>(op);
        add && chip.hasWordAtomics && add.getValues().size() > 1) {
      ptx::AddWordOp::create(b, add.getAddress(), add.getPredicate(), add.getValues());
      return Values();
    }
    if (std::optional<Values> values = lowerBlackwell(b, op))
      return values;
    return dispatch<ThreadIdOp, CtaIdOp, PeerAddressOp, ShuffleOp, BallotOp, WarpBarrierOp,
                    BarrierOp, NamedBarrierOp, ClusterArriveOp, ClusterWaitOp, SharedFenceOp,
                    PauseOp, SetRegistersOp, ProxyFenceOp, CopyAsyncOp, CopyCommitOp, CopyWaitOp,
                    MbarrierInitOp, MbarrierArriveOp, MbarrierWaitOp, BulkLoadOp, BulkStoreOp,
                    BulkCommitOp, BulkWaitOp, LoadMatrixOp, StoreMatrixOp, MmaOp,
                    MatrixDescriptorOp, GroupMmaOp, GroupMmaFenceOp, GroupMmaCommitOp,
                    GroupMmaWaitOp>(*this, b, op);
  }

  // Position.

  Value lower(ScalarBuilder &b, ThreadIdOp op) const {
    return NVVM::ThreadIdXOp::create(b, op.getType(),
                                     b.getAttr<LLVM::ConstantRangeAttr>(32, 0, shape.threads));
  }

  Value lower(ScalarBuilder &b, CtaIdOp op) const {
    return NVVM::BlockIdXOp::create(b, op.getType(),
                                    b.getAttr<LLVM::ConstantRangeAttr>(32, 0, chip.maxCtas));
  }

  static Value lower(ScalarBuilder &b, PeerAddressOp op) {
    return NVVM::MapaOp::create(b, op.getType(), op.getAddress(), op.getRank());
  }

  // Cooperation.

  Value lower(ScalarBuilder &b, ShuffleOp op) const {
    auto kind = op.getMode() == ShuffleMode::Xor ? NVVM::ShflKind::bfly : NVVM::ShflKind::idx;
    return NVVM::ShflOp::create(b, op.getType(), b.i32(kAllLanes), op.getValue(), op.getLane(),
                                b.i32(chip.warpSize - 1), kind, UnitAttr());
  }

  static Value lower(ScalarBuilder &b, BallotOp op) {
    return b.resize(NVVM::VoteSyncOp::create(b, b.getI32Type(), b.i32(kAllLanes), op.getPredicate(),
                                             NVVM::VoteSyncKind::ballot),
                    op.getType());
  }

  static void lower(ScalarBuilder &b, WarpBarrierOp) {
    NVVM::SyncWarpOp::create(b, b.i32(kAllLanes));
  }

  void lower(ScalarBuilder &b, BarrierOp op) const {
    int64_t threads = op.getThreads().value_or(shape.threads);
    // The other threads may already be waiting at barrier 0 for the whole CTA.
    if (threads == shape.threads)
      NVVM::BarrierOp::create(b);
    else
      NVVM::BarrierOp::create(b, Type(), b.i32(1), b.i32(threads), NVVM::BarrierReductionAttr(),
                              Value());
  }

  static void lower(ScalarBuilder &b, NamedBarrierOp op) {
    LLVM::CallIntrinsicOp::create(b,
                                  b.getStringAttr(op.getArrive()
                                                      ? "llvm.nvvm.barrier.cta.arrive.aligned.count"
                                                      : "llvm.nvvm.barrier.cta.sync.aligned.count"),
                                  ValueRange{op.getId(), b.i32(op.getThreads())});
  }

  static void lower(ScalarBuilder &b, ClusterArriveOp op) {
    if (op.getRelaxed())
      NVVM::ClusterArriveRelaxedOp::create(b, /*aligned=*/b.getUnitAttr());
    else
      NVVM::ClusterArriveOp::create(b, /*aligned=*/b.getUnitAttr());
  }

  static void lower(ScalarBuilder &b, ClusterWaitOp) {
    NVVM::ClusterWaitOp::create(b, /*aligned=*/b.getUnitAttr());
  }

  static void lower(ScalarBuilder &b, SharedFenceOp) {
    NVVM::FenceSyncRestrictOp::create(b, NVVM::MemOrderKind::RELEASE);
  }

  static void lower(ScalarBuilder &b, PauseOp) {
    constexpr int64_t kNanoseconds = 40;
    NVVM::NanosleepOp::create(b, b.i32(kNanoseconds));
  }

  static void lower(ScalarBuilder &b, SetRegistersOp op) {
    using Action = NVVM::SetMaxRegisterAction;
    NVVM::SetMaxRegisterOp::create(b, op.getCount(),
                                   op.getRaise() ? Action::increase : Action::decrease);
  }

  // Asynchronous copies.

  static void lower(ScalarBuilder &b, ProxyFenceOp) {
    NVVM::FenceProxyOp::create(b, NVVM::ProxyKind::async_shared,
                               b.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
  }

  static void lower(ScalarBuilder &b, CopyAsyncOp op) {
    // Only the widest copy can bypass the first-level cache.
    using Cache = NVVM::LoadCacheModifierKind;
    bool isWhole = getConstant(op.getValid()) == op.getBytes();
    NVVM::CpAsyncOp::create(b, op.getDestination(), op.getSource(), op.getBytes(),
                            op.getBytes() == 16 ? Cache::CG : Cache::CA,
                            isWhole ? Value() : op.getValid());
  }

  static void lower(ScalarBuilder &b, CopyCommitOp) { NVVM::CpAsyncCommitGroupOp::create(b); }

  static void lower(ScalarBuilder &b, CopyWaitOp op) {
    NVVM::CpAsyncWaitGroupOp::create(b, op.getPending());
  }

  static void lower(ScalarBuilder &b, MbarrierInitOp op) {
    NVVM::MBarrierInitOp::create(b, op.getBarrier(), b.i32(op.getCount()), Value());
    // One fence covers all the barriers that a stretch of code sets up.
    Operation *next = op->getNextNode();
    while (next && isMemoryEffectFree(next))
      next = next->getNextNode();
    if (!isa_and_nonnull<MbarrierInitOp>(next))
      NVVM::FenceMbarrierInitOp::create(b);
  }

  static void lower(ScalarBuilder &b, MbarrierArriveOp op) {
    if (std::optional<uint32_t> bytes = op.getBytes())
      NVVM::MBarrierArriveExpectTxOp::create(b, Type(), op.getBarrier(), b.i32(*bytes),
                                             NVVM::MemScopeKind::CTA, /*relaxed=*/false, Value());
    else
      NVVM::MBarrierArriveOp::create(b, Type(), op.getBarrier(), Value(), NVVM::MemScopeKind::CTA,
                                     /*relaxed=*/false);
  }

  static void lower(ScalarBuilder &b, MbarrierWaitOp op) {
    ptx::MbarrierWaitOp::create(b, op.getBarrier(), op.getParity());
  }

  void lower(ScalarBuilder &b, BulkLoadOp op) const {
    bool isLocal = chip.needsLocalBulkLoads && !op.getMulticast();
    Value destination = op.getDestination();
    if (!isLocal)
      destination = LLVM::AddrSpaceCastOp::create(b, b.getType<LLVM::LLVMPointerType>(kPeerSpace),
                                                  destination);
    NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
        b, destination, op.getMap(), op.getCoordinates(), op.getBarrier(), ValueRange(),
        op.getMulticast(), Value(), NVVM::TMALoadMode::TILE, /*isCTAOnly=*/isLocal,
        NVVM::CTAGroupKindAttr(), Value());
  }

  static void lower(ScalarBuilder &b, BulkStoreOp op) {
    NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(b, op.getMap(), op.getSource(),
                                                       op.getCoordinates(), Value(),
                                                       NVVM::TMAStoreMode::TILE, Value());
  }

  static void lower(ScalarBuilder &b, BulkCommitOp) { NVVM::CpAsyncBulkCommitGroupOp::create(b); }

  static void lower(ScalarBuilder &b, BulkWaitOp op) {
    NVVM::CpAsyncBulkWaitGroupOp::create(b, op.getPending(), /*read=*/b.getUnitAttr());
  }

  // Matrix units.

  static Values lower(ScalarBuilder &b, LoadMatrixOp op) {
    return unpack(b, NVVM::LdMatrixOp::create(
                         b, packTypes(op.getResultTypes()), op.getAddress(), op.getNumResults(),
                         getMatrixLayout(op.getTransposed()),
                         b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8), NVVM::LdStMatrixEltType::B16));
  }

  static void lower(ScalarBuilder &b, StoreMatrixOp op) {
    NVVM::StMatrixOp::create(
        b, op.getAddress(), op.getValues(), getMatrixLayout(op.getTransposed()),
        b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8), NVVM::LdStMatrixEltType::B16);
  }

  static Values lower(ScalarBuilder &b, MmaOp op) {
    // Upstream's op refuses 8-bit floats.
    if (op.getAKind() == OperandKind::E4M3 || op.getAKind() == OperandKind::E5M2) {
      std::string name = llvm::formatv("llvm.nvvm.mma.m16n8k32.row.col.f32.{0}.{1}.f32",
                                       stringifyEnum(op.getAKind()), stringifyEnum(op.getBKind()));
      Values operands;
      for (Value word : llvm::concat<Value>(op.getA(), op.getB()))
        operands.push_back(hideZero(b, word));
      llvm::append_range(operands, op.getAcc());
      return callIntrinsic(b, name, op.getResultTypes(), operands);
    }
    // Of the shapes for `f64`, it knows only the smallest.
    if (ArrayRef<int64_t> shape = op.getShape(); op.getAKind() == OperandKind::F64) {
      std::string name = llvm::formatv("llvm.nvvm.mma.m{0}n8k{1}.row.col.f64", shape[0], shape[2]);
      return callIntrinsic(b, name, op.getResultTypes(), op.getOperands());
    }
    // The instruction takes `f16` in pairs, and every other narrow type as plain words.
    auto getFragment = [&](ValueRange words) {
      Values fragment = words;
      if (op.getAKind() == OperandKind::F16)
        for (Value &word : fragment)
          word = LLVM::BitcastOp::create(b, VectorType::get(2, b.getF16Type()), word);
      return fragment;
    };
    Values lhs = getFragment(op.getA());
    Values rhs = getFragment(op.getB());
    std::optional<NVVM::MMAIntOverflow> overflow;
    if (op.getAcc().front().getType().isInteger())
      overflow = NVVM::MMAIntOverflow::wrapped;
    return unpack(
        b, NVVM::MmaOp::create(b, packTypes(op.getResultTypes()), lhs, rhs, op.getAcc(),
                               op.getShape(), std::nullopt, overflow,
                               std::array{convertKind(op.getAKind()), convertKind(op.getBKind())},
                               std::array{NVVM::MMALayout::row, NVVM::MMALayout::col}));
  }

  /// The PTX ISA's matrix descriptor: three 14-bit fields that count 16 bytes, and the swizzle.
  /// That of `tcgen05.mma` has one more bit set.
  Value lower(ScalarBuilder &b, MatrixDescriptorOp op) const {
    constexpr uint64_t kField = 0x3FFF;
    uint64_t swizzle = op.getSwizzle() ? 8 - llvm::Log2_32(op.getSwizzle()) : 0;
    uint64_t fixed = (op.getLeading() >> 4 & kField) << 16 | (op.getStride() >> 4 & kField) << 32 |
                     uint64_t{chip.tensorColumns != 0} << 46 | swizzle << 62;
    Value address = LLVM::PtrToIntOp::create(b, b.getI32Type(), op.getAddress());
    Value start = b.apply<arith::AndIOp>(b.apply<arith::ShRUIOp>(address, 4), kField);
    return b.apply<arith::OrIOp>(b.resize(start, op.getType()), static_cast<int64_t>(fixed));
  }

  static Values lower(ScalarBuilder &b, GroupMmaOp op) {
    return ptx::WgmmaOp::create(b, op.getResultTypes(), op.getShape(), op.getAKind(), op.getBKind(),
                                op.getA(), op.getB(), op.getAcc(), op.getAccumulate(),
                                op.getATransposed(), op.getBTransposed())
        .getResults();
  }

  static void lower(ScalarBuilder &b, GroupMmaFenceOp) { NVVM::WgmmaFenceAlignedOp::create(b); }

  static void lower(ScalarBuilder &b, GroupMmaCommitOp) {
    NVVM::WgmmaGroupSyncAlignedOp::create(b);
  }

  static Values lower(ScalarBuilder &b, GroupMmaWaitOp op) {
    return ptx::WgmmaWaitOp::create(b, op.getResultTypes(), op.getPending(), op.getValues())
        .getResults();
  }
};

struct ConvertSimtToNVVM : tile::impl::ConvertSimtToNVVMPassBase<ConvertSimtToNVVM> {
  void runOnOperation() override {
    const Chip *chip = getChipOf(getOperation(), Vendor::Nvidia);
    if (!chip || failed(NvidiaLowering(*chip).run(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::tile::simt
