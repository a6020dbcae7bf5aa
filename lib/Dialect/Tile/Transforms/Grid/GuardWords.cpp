// Finds the accesses whose words no row's end can cut, so that they need no path for single
// elements.

#include "tile/Analysis/Alignment.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Analysis/Machine.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Planning/Phase.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile {

#define GEN_PASS_DEF_GUARDWORDSPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

/// An access that moves words along the rows of a global array.
struct RowAccess {
  AccessOpInterface op;
  unsigned axis;
  AxisIndex span;
  /// The elements of a word.
  int64_t width;
};

bool isMultiple(const Interval &extent, int64_t width) {
  return extent.lo == extent.hi && !extent.lo.isUnknown() && extent.lo.getOffset() % width == 0 &&
         llvm::all_of(extent.lo.getTerms(),
                      [&](const Expr::Term &term) { return term.factor % width == 0; });
}

/// Such a tile hardly notices the test. Without that branch, ptxas spends so many registers on its
/// schedule that fewer CTAs are resident.
bool isLarge(RowAccess access) {
  constexpr int64_t kElements = 64;
  auto kernel = access.op->getParentOfType<KernelOp>();
  int64_t threads = Machine::of(kernel).threads.perCta() * Machine::of(kernel).threads.ctas;
  return ShapedType::getNumElements(getTileShape(access.op.getTileType())) >= kElements * threads &&
         !kernel.walk([](DotOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// The author of such a kernel has sized its tiles for code without the branch.
bool hasStorages(KernelOp kernel) {
  return llvm::any_of(llvm::seq(kernel.getNumArguments()),
                      [&](unsigned number) { return kernel.getArgAttr(number, kStorageAttr); });
}

/// The argument that has the same rows as `array`, whose unit stride is on `axis`.
BlockArgument findArgument(Value array, unsigned axis, const Alignment &alignment) {
  while (auto view = array.getDefiningOp<ViewOp>()) {
    array = view.getArray();
    axis = *alignment.getAlignment(array).unitAxis;
    if (axis < view.getSlices().size())
      return {};
  }
  auto argument = dyn_cast<BlockArgument>(array);
  return argument && isa<KernelOp>(argument.getOwner()->getParentOp()) ? argument : BlockArgument();
}

/// Whether the array is a whole storage, and nothing else gives the access a path for single
/// elements.
bool isWorthGuarding(const RowAccess &access, BlockArgument array, const Alignment &alignment) {
  AccessOpInterface op = access.op;
  Vectorization words = alignment.getVectorization(op);
  uint32_t word = (words.width - 1)
                  << Layout(getTileShape(op.getTileType())).getAxisShift(*words.tileAxis);
  return op->getParentOfType<KernelOp>().getArgAttr(array.getArgNumber(), kStorageAttr) &&
         words.provenWidth == words.width &&
         (!op.getMask() || (getIndexBitSet(op, kEvenMaskAttr) & word) == word);
}

struct GuardWordsPass : impl::GuardWordsPassBase<GuardWordsPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(checkPhase(kernel, Phase::Targeted)))
      return signalPassFailure();
    Alignment alignment(kernel);
    SmallVector<RowAccess> accesses;
    kernel.walk([&](AccessOpInterface access) {
      int64_t width = alignment.getVectorization(access).width;
      if (access.getArray().getType().getShared() || width == 1)
        return;
      // Where rows start inside words, the words at their ends are cut, whatever their length.
      ArrayAlignment known = alignment.getAlignment(access.getArray());
      if (known.strideBytes < width * getElementBytes(access.getTileType()))
        return;
      unsigned axis = *known.unitAxis;
      if (AxisIndex span = getAxisIndices(access)[axis]; !span.belowExtent)
        accesses.push_back({access, axis, span, width});
    });
    bool mayGuard = kernel->removeAttr(kMayGuardWordsAttr) != nullptr;
    auto stamp = [&](const RowAccess &access) {
      access.op->setAttr(kWholeWordsAttr, UnitAttr::get(&getContext()));
    };
    if (!accesses.empty() && !kernel.getOps<RequireOp>().empty()) {
      Bounds bounds(kernel);
      for (RowAccess &access : accesses)
        if (isMultiple(bounds.getExtent(access.op.getArray(), access.axis), access.width))
          stamp(access);
    }
    if (!mayGuard || (!hasStorages(kernel) && llvm::any_of(accesses, isLarge)))
      return;

    // Dense rows that are aligned are whole words too. A vector has no such promise, unless it goes
    // with a matrix's rows, as a bias does.
    DenseMap<std::pair<Value, int64_t>, int64_t> rows;
    for (RowAccess &access : accesses)
      if (auto array = findArgument(access.op.getArray(), access.axis, alignment);
          array && cast<ArrayType>(array.getType()).getRank() > 1)
        rows[{access.span.value, access.span.size}] = access.width;
    DenseSet<std::pair<Value, int64_t>> guarded;
    for (RowAccess &access : accesses) {
      BlockArgument array = findArgument(access.op.getArray(), access.axis, alignment);
      if (!array || access.op->hasAttr(kWholeWordsAttr) ||
          (cast<ArrayType>(array.getType()).getRank() == 1 &&
           rows.lookup({access.span.value, access.span.size}) < access.width &&
           !isWorthGuarding(access, array, alignment)))
        continue;
      stamp(access);
      if (guarded.insert({array, access.width}).second)
        guard(array, *alignment.getAlignment(array).unitAxis, access);
    }
  }

  void guard(BlockArgument array, unsigned axis, const RowAccess &access) {
    IntegerBuilder b(getProgramOp(getOperation()));
    b.setLoc(access.op->getLoc());
    Value rest =
        arith::AndIOp::create(b, DimOp::create(b, array, axis), b.constant(access.width - 1));
    GuardOp::create(b, Assumption::WholeWords,
                    b.compare(arith::CmpIPredicate::eq, rest, b.constant(0)),
                    llvm::formatv("the rows of '{0}' have a multiple of {1} elements",
                                  tile::getArgumentName(array), access.width)
                        .str());
  }
};

} // namespace
} // namespace mlir::tile
