// Accesses to memory as LLVM's own instructions, for any vendor. A predicate becomes a branch.

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tile/Conversion/SimtToLLVM.h"

namespace mlir::tile::simt {

using LLVM::AtomicBinOp;
using LLVM::AtomicOrdering;

static unsigned getWordBytes(Type word) {
  auto vector = dyn_cast<VectorType>(word);
  return vector ? 4 * vector.getNumElements() : word.getIntOrFloatBitWidth() / 8;
}

static AtomicOrdering convertOrdering(std::optional<Ordering> ordering) {
  if (!ordering)
    return AtomicOrdering::not_atomic;
  if (ordering == Ordering::Relaxed)
    return AtomicOrdering::monotonic;
  return ordering == Ordering::Acquire ? AtomicOrdering::acquire : AtomicOrdering::release;
}

static AtomicBinOp convertOperation(AtomicOp op) {
  switch (op.getKind()) {
  case AtomicOperation::Add:
    return op.getType().isInteger() ? AtomicBinOp::add : AtomicBinOp::fadd;
  case AtomicOperation::Max:
    return AtomicBinOp::max;
  case AtomicOperation::Min:
    return AtomicBinOp::min;
  case AtomicOperation::UMax:
    return AtomicBinOp::umax;
  case AtomicOperation::UMin:
    return AtomicBinOp::umin;
  case AtomicOperation::Exchange:
    return AtomicBinOp::xchg;
  case AtomicOperation::And:
    return AtomicBinOp::_and;
  case AtomicOperation::Or:
    return AtomicBinOp::_or;
  case AtomicOperation::Xor:
    return AtomicBinOp::_xor;
  }
  llvm_unreachable("unknown atomic operation");
}

/// The type in which a word moves. LLVM orders only accesses to scalars.
static Type getAccessType(Type word, std::optional<Ordering> ordering) {
  return ordering ? IntegerType::get(word.getContext(), 8 * getWordBytes(word)) : word;
}

Value VendorLowering::lower(ScalarBuilder &b, LoadOp op) {
  auto load = [&] {
    auto access = LLVM::LoadOp::create(b, getAccessType(op.getType(), op.getOrdering()),
                                       op.getAddress(), getWordBytes(op.getType()));
    access.setOrdering(convertOrdering(op.getOrdering()));
    if (op.getOrdering())
      access.setSyncscope(deviceScope);
    return Values{b.createOrFold<LLVM::BitcastOp>(op.getType(), access)};
  };
  if (!op.getPredicate())
    return load()[0];
  return b.choose(op.getPredicate(), op.getType(), load,
                  [&] { return Values{op.getOtherwise()}; })[0];
}

void VendorLowering::lower(ScalarBuilder &b, StoreOp op) {
  auto store = [&] {
    Type word = op.getValue().getType();
    Value value =
        b.createOrFold<LLVM::BitcastOp>(getAccessType(word, op.getOrdering()), op.getValue());
    auto access = LLVM::StoreOp::create(b, value, op.getAddress(), getWordBytes(word));
    access.setOrdering(convertOrdering(op.getOrdering()));
    if (op.getOrdering())
      access.setSyncscope(deviceScope);
    return Values();
  };
  if (op.getPredicate())
    b.choose(op.getPredicate(), {}, store, [] { return Values(); });
  else
    store();
}

Value VendorLowering::lower(ScalarBuilder &b, AtomicOp op) {
  return LLVM::AtomicRMWOp::create(b, convertOperation(op), op.getAddress(), op.getValue(),
                                   AtomicOrdering::monotonic, deviceScope);
}

void VendorLowering::lower(ScalarBuilder &b, AddWordOp op) {
  auto add = [&] {
    for (auto [index, value] : llvm::enumerate(op.getValues())) {
      Value address = LLVM::GEPOp::create(b, op.getAddress().getType(), value.getType(),
                                          op.getAddress(), b.i32(static_cast<int64_t>(index)));
      LLVM::AtomicRMWOp::create(b, AtomicBinOp::fadd, address, value, AtomicOrdering::monotonic,
                                deviceScope);
    }
    return Values();
  };
  b.choose(op.getPredicate(), {}, add, [] { return Values(); });
}

Value VendorLowering::lower(ScalarBuilder &b, CompareExchangeOp op) {
  Value pair = LLVM::AtomicCmpXchgOp::create(b, op.getAddress(), op.getExpected(), op.getValue(),
                                             AtomicOrdering::monotonic, AtomicOrdering::monotonic,
                                             deviceScope);
  return LLVM::ExtractValueOp::create(b, pair, ArrayRef<int64_t>{0});
}

void VendorLowering::lower(ScalarBuilder &b, FenceOp op) {
  AtomicOrdering ordering = AtomicOrdering::acq_rel;
  if (op.getOnlyAcquires() != op.getOnlyReleases())
    ordering = op.getOnlyAcquires() ? AtomicOrdering::acquire : AtomicOrdering::release;
  LLVM::FenceOp::create(b, ordering, deviceScope);
}

Value VendorLowering::declareSharedMemory(func::FuncOp kernel) {
  constexpr uint64_t kAlignment = 1024;
  int64_t bytes = getStaticSharedBytes();
  ScalarBuilder b(kernel);
  auto global = LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI8Type(), bytes), /*isConstant=*/false,
      bytes ? LLVM::Linkage::Internal : LLVM::Linkage::External,
      (kernel.getName() + "$shared").str(), Attribute(), kAlignment, kSharedSpace);
  b.setInsertionPointToStart(&kernel.front());
  return LLVM::AddressOfOp::create(b, global);
}

} // namespace mlir::tile::simt
