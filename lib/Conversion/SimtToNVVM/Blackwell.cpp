// Lowers the ops that only Blackwell has to LLVM's intrinsics.

#include "Blackwell.h"

#include "Results.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tile/Dialect/Simt/IR/SimtOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::simt {
namespace {

constexpr unsigned kTensorSpace = 6;
constexpr llvm::StringLiteral kFamily = "llvm.nvvm.tcgen05.";

Values call(ScalarBuilder &b, const Twine &name, ValueRange operands = {}) {
  LLVM::CallIntrinsicOp::create(b, b.getStringAttr(kFamily + name), operands);
  return {};
}

Value toPointer(ScalarBuilder &b, Value address) {
  return LLVM::IntToPtrOp::create(b, b.getType<LLVM::LLVMPointerType>(kTensorSpace), address);
}

StringRef getGroup(bool isPaired) { return isPaired ? ".cg2" : ".cg1"; }

/// The shape and the count of a load or a store.
std::string nameTransfer(uint32_t columns, size_t words) {
  if (columns == 1)
    return llvm::formatv("32x32b.x{0}", words);
  return llvm::formatv("16x{0}b.x{1}", 32 * columns, 2 * words / columns);
}

Values lower(ScalarBuilder &b, TensorAllocOp op) {
  call(b, "alloc.shared" + getGroup(op.getPaired()), {op.getDestination(), b.i32(op.getColumns())});
  // Until then, no other CTA of the multiprocessor can allocate.
  return call(b, "relinq.alloc.permit" + getGroup(op.getPaired()));
}

Values lower(ScalarBuilder &b, TensorFreeOp op) {
  return call(b, "dealloc" + getGroup(op.getPaired()),
              {toPointer(b, op.getAddress()), b.i32(op.getColumns())});
}

Values lower(ScalarBuilder &b, TensorLoadOp op) {
  int64_t count = op.getNumResults();
  Type type = count == 1 ? Type(b.getI32Type()) : VectorType::get(count, b.getI32Type());
  Value words = b.intrinsic((kFamily + "ld." + nameTransfer(op.getColumns(), count)).str(), type,
                            {toPointer(b, op.getAddress()), b.integer(b.getI1Type(), 0)});
  return count == 1 ? Values{words} : b.split(words);
}

Values lower(ScalarBuilder &b, TensorStoreOp op) {
  ValueRange words = op.getValues();
  return call(b, "st." + nameTransfer(op.getColumns(), words.size()),
              {toPointer(b, op.getAddress()), words.size() == 1 ? words.front() : b.join(words),
               b.integer(b.getI1Type(), 0)});
}

Values lower(ScalarBuilder &b, TensorWaitOp op) {
  return call(b, op.getStores() ? "wait.st" : "wait.ld");
}

Values lower(ScalarBuilder &b, TensorFenceOp op) {
  return call(b, op.getAfter() ? "fence.after.thread.sync" : "fence.before.thread.sync");
}

Values lower(ScalarBuilder &b, TensorCommitOp op) {
  return call(
      b, Twine(op.getMulticast() ? "commit.mc.shared" : "commit.shared") + getGroup(op.getPaired()),
      op->getOperands());
}

/// The PTX ISA's instruction descriptor. Each family of kinds numbers its formats from 0.
uint32_t describe(TensorMmaOp op) {
  auto getFormat = [](OperandKind kind) -> uint32_t {
    using enum OperandKind;
    return llvm::is_contained({BF16, E5M2, S8, E2M1}, kind);
  };
  uint32_t common = getFormat(op.getAKind()) << 7 | getFormat(op.getBKind()) << 10 |
                    op.getATransposed() << 15 | op.getBTransposed() << 16 | op.getN() / 8 << 17 |
                    op.getM() / 16 << 24;
  if (op.getScaleKind())
    return common | op.getByte() << 4 | (op.getScaleKind() == ScaleKind::E8M0) << 23 |
           op.getByte() << 29;
  bool isInteger = op.getAKind() == OperandKind::S8 || op.getAKind() == OperandKind::U8;
  return common | (isInteger ? 2 : 1) << 4;
}

Values lower(ScalarBuilder &b, TensorMmaOp op) {
  bool isShared = op.getA().getType().isInteger(64);
  std::string name = isShared ? "mma.shared" : "mma.tensor";
  Values operands = {toPointer(b, op.getSums()), isShared ? op.getA() : toPointer(b, op.getA()),
                     op.getB(), b.i32(describe(op)), op.getAccumulate()};
  for (Value scales : op.getScales())
    operands.push_back(toPointer(b, scales));
  using enum OperandKind;
  if (!op.getScaleKind()) {
    // LLVM's numbers for the kinds f16, f8f6f4 and i8.
    operands.push_back(b.i32(llvm::is_contained({F16, BF16}, op.getAKind())    ? 0
                             : llvm::is_contained({E4M3, E5M2}, op.getAKind()) ? 2
                                                                               : 3));
  } else if (op.getScaleKind() == ScaleKind::E4M3) {
    name += ".mxf4nvf4.block_scale.block16";
  } else {
    name += op.getAKind() == E2M1 ? ".mxf4.block_scale" : ".mxf8f6f4.block_scale";
  }
  // The CTAs that take part, and no reuse of A.
  operands.append({b.i32(op.getM() == 256 ? 2 : 1), b.i32(0)});
  return call(b, name, operands);
}

Values lower(ScalarBuilder &b, ElectOp op) {
  return {
      callIntrinsic(b, "llvm.nvvm.elect.sync", {b.getI32Type(), op.getType()}, b.i32(-1)).back()};
}

Values lower(ScalarBuilder &b, ScaledMmaOp op) {
  bool isPower = op.getScaleKind() == ScaleKind::E8M0;
  StringRef form = op.getAKind() != OperandKind::E2M1 ? "k32.row.col.mxf8f6f4.scale.1x"
                   : isPower                          ? "k64.row.col.mxf4.scale.2x"
                                                      : "k64.row.col.mxf4nvf4.scale.4x";
  std::string name = llvm::formatv("llvm.nvvm.mma.block.scale.m16n8{0}.f32.{1}.{2}.f32.u{3}", form,
                                   stringifyEnum(op.getAKind()), stringifyEnum(op.getBKind()),
                                   stringifyEnum(op.getScaleKind()));
  Values operands(op->getOperands().drop_back(2));
  // The first lanes of each quad give the scales.
  for (Value scales : {op.getAScales(), op.getBScales()})
    operands.append(
        {scales, b.integer(b.getI16Type(), op.getByte()), b.integer(b.getI16Type(), 0)});
  return callIntrinsic(b, name, op.getResultTypes(), operands);
}

} // namespace

std::optional<Values> lowerBlackwell(ScalarBuilder &b, Operation *any) {
  return llvm::TypeSwitch<Operation *, std::optional<Values>>(any)
      .Case<TensorAllocOp, TensorFreeOp, TensorLoadOp, TensorStoreOp, TensorWaitOp, TensorFenceOp,
            TensorCommitOp, TensorMmaOp, ElectOp, ScaledMmaOp>(
          [&](auto op) { return lower(b, op); })
      .Default(std::nullopt);
}

} // namespace mlir::tile::simt
