// Turns accesses at flat offsets into spans of a matrix, whose edges stand in for their masks.
//
// An offset is `origin + row * pitch + column`, where the origin and the pitch are the same for the
// whole launch. A term that is no evident multiple of the pitch, such as a batch's stride, is split
// between row and column by the launcher. The access is then the same if each element that its mask
// keeps is in the matrix just where it is in the vector, and the mask drops just what is outside.

#include "Edges.h"
#include "LaunchRanges.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Analysis/Alignment.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Analysis/Machine.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Planning/Phase.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile {

#define GEN_PASS_DEF_RECOVERMATRICESPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

/// Whether the tile goes into a product as it is, or transposed.
bool isOperand(Value tile) {
  return llvm::any_of(tile.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    return isa<PermuteOp>(user) ? isOperand(user->getResult(0))
                                : isa<DotOp>(user) && use.getOperandNumber() < 2;
  });
}

Polynomial getInvariant(const Polynomial &sum) { return sum - sum.with(Factor::Variant); }

/// The rows or the columns of one access.
struct Side {
  int64_t size;
  Edges edges;
  /// The tile's start as its mask sees it, and what else the offset adds to that.
  Polynomial start, shift;
  /// Further variants, each with the launcher's share of its stride.
  SmallVector<std::pair<Polynomial, Value>> shares;
};

/// One access as spans of a matrix.
class Recovery {
public:
  Recovery(AccessOpInterface access, Expander &expander, LaunchRanges &host,
           const Alignment &alignment)
      : access(access), expander(expander), host(host), alignment(alignment),
        feedsProduct(isa<LoadOp>(*access) && isOperand(access->getResult(0))) {}

  /// Says why it cannot be, or nothing.
  StringRef plan() {
    host.setLoc(access.getLoc());
    SmallVector<Wrap> wraps;
    std::optional<Polynomial> offset = expander.expand(access.getIndices().front(), {0, 1}, &wraps);
    if (!offset || !findPitch(*offset))
      return "its offsets are not a start plus row * pitch + column";
    TileEdges edges;
    if (access.getMask() && !addEdges(access.getMask(), {0, 1}, expander, edges))
      return "its mask does more than bound the rows and the columns";
    for (const Wrap &wrap : wraps)
      if (!cutOff(wrap, edges))
        return "its positions wrap round, and no store's mask is seen to drop those that do";
    ArrayRef<int64_t> shape = getTileShape(access.getTileType());
    rows = {shape[rowAxis], edges[rowAxis]};
    columns = {shape[1 - rowAxis], edges[1 - rowAxis]};
    Polynomial first = offset->collect(Factor::Coordinate)[{}];
    if (!requireAlignment(first))
      return "its rows are not known to start at multiples of 16 bytes";
    if (!split(first) || !requireSameElements())
      return "loaded values decide its columns, or where its rows begin";
    return {};
  }

  bool isWorthIt() const { return feedsProduct && access->getParentOfType<scf::ForOp>(); }

  void apply() {
    host.setLoc(access.getLoc());
    auto vector = cast<BlockArgument>(access.getArray());
    GuardOp::create(host, Assumption::Bulk, host.all(conditions),
                    llvm::formatv("the tiles of '{0}' lie in a matrix whose rows are aligned to 16 "
                                  "bytes, and are masked only at its edges",
                                  getArgumentName(vector))
                        .str());
    Value matrix = MatrixOp::create(
        host, ArrayType::get(2, access.getArray().getType().getElementType()), vector,
        host.evaluate(origin), rowCount, columnCount, host.evaluate(pitch));

    TileBuilder b(access);
    if (rows.edges.end && isShifted(rows))
      matrix = ViewOp::create(
          b, matrix.getType(), matrix,
          ValueRange{b.constant(0), build(b, rows, rows.start + *rows.edges.end)}, ArrayRef{true});
    // The guard has shown this to change nothing, and it tells later passes.
    Value column = b.apply<arith::AndIOp>(build(b, columns, columns.start), -getWordElements());
    SmallVector<Value> starts = {build(b, rows, rows.start), column};
    Type type = getTileType({rows.size, columns.size}, getElementTypeOrSelf(access.getTileType()));
    auto turn = [&](Value tile, Type to) -> Value {
      return rowAxis == 0 ? tile : PermuteOp::create(b, to, tile, ArrayRef<int64_t>{1, 0});
    };
    if (auto load = dyn_cast<LoadOp>(*access))
      load.replaceAllUsesWith(turn(
          LoadOp::create(b, type, matrix, starts, ArrayRef{true, true}, load.getFill(), Value()),
          load.getType()));
    else
      StoreOp::create(b, turn(cast<StoreOp>(*access).getValue(), type), matrix, starts,
                      ArrayRef{true, true}, Value());
    access.erase();
  }

private:
  int64_t getWordElements() { return kMaxVectorBytes / getElementBytes(access.getTileType()); }

  bool findPitch(const Polynomial &offset) {
    std::map<Monomial, Polynomial> parts = offset.collect(Factor::Coordinate);
    parts.erase(Monomial());
    std::array strides = {parts[{{Factor::Coordinate, 0, {}}}],
                          parts[{{Factor::Coordinate, 1, {}}}]};
    rowAxis = strides[1] == 1 ? 0 : 1;
    pitch = strides[rowAxis];
    return parts.size() == 2 && strides[1 - rowAxis] == 1 && pitch != 0 &&
           !pitch.has(Factor::Variant);
  }

  /// Leaves out the elements that may wrap, if the stores do so too.
  bool cutOff(const Wrap &wrap, TileEdges &edges) {
    auto load = dyn_cast<LoadOp>(*access);
    for (auto [axis, own] : llvm::enumerate(edges)) {
      Polynomial first = wrap.position - Polynomial({{Factor::Coordinate, axis, {}}});
      if (!load || own.end || first.has(Factor::Coordinate))
        continue;
      std::optional<Polynomial> end = findStoredEnd(load, axis, expander);
      if (!end || (first + *end).has(Factor::Variant) || !isSameAtStores(first))
        return false;
      // In the load's own atoms, since the stores' come later.
      own.end = (first + *end) - first;
      conditions.push_back(host.isAtLeast(host.get(wrap.limit - (first + *end)), 0));
      if (wrap.isRemainder)
        conditions.push_back(host.isAtLeast(host.get(first), 0));
      return true;
    }
    return false;
  }

  /// Whether no loop that carries a tile can give `position` another value before that is stored.
  static bool isSameAtStores(const Polynomial &position) {
    for (const auto &[variants, stride] : position.collect(Factor::Variant))
      for (Factor factor : variants)
        for (Operation *op = factor.value.getParentBlock()->getParentOp(); op;
             op = op->getParentOp())
          if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
            return false;
    return true;
  }

  /// Only a product's operand is worth a guard that may fail for this.
  bool requireAlignment(const Polynomial &first) {
    if (alignment.getAlignment(access.getArray()).baseBytes < kMaxVectorBytes)
      return false;
    auto countZeroBits = [&](const Monomial &factors) {
      unsigned bits = 0;
      for (const Factor &factor : factors)
        bits += alignment.getZeroBits(factor.value);
      return std::min(bits, 8U);
    };
    for (const Polynomial &sum : {first, pitch})
      for (const auto &[variants, stride] : sum.collect(Factor::Variant)) {
        int64_t mask = (getWordElements() - 1) >> countZeroBits(variants);
        if (llvm::all_of(stride.getTerms(), [&](const auto &term) {
              return (term.second & (mask >> countZeroBits(term.first))) == 0;
            }))
          continue;
        if (!feedsProduct || !stride.has(Factor::Invariant))
          return false;
        conditions.push_back(host.compare(
            arith::CmpIPredicate::eq, host.apply<arith::AndIOp>(host.evaluate(stride), mask), 0));
      }
    return true;
  }

  /// Shares out the offset of the tile's first element.
  bool split(const Polynomial &first) {
    for (Side *side : {&rows, &columns})
      side->start =
          0 - side->edges.end.value_or(side->edges.begin.value_or(0)).with(Factor::Variant);
    origin = getInvariant(first);
    Polynomial rest = first - origin - (rows.start * pitch) - columns.start;
    for (const auto &[variants, stride] : rest.collect(Factor::Variant)) {
      Polynomial variant(variants);
      if (std::optional<Polynomial> count = stride.divide(pitch)) {
        rows.shift = rows.shift + (variant * *count);
        continue;
      }
      if (!stride.has(Factor::Invariant) && matchPattern(host.get(variant).isKnown, m_Zero()))
        return false;
      Value own = host.evaluate(stride), length = host.evaluate(pitch);
      rows.shares.emplace_back(variant, host.apply<DivOp>(own, length));
      columns.shares.emplace_back(variant, host.apply<ModOp>(own, length));
    }
    return true;
  }

  static bool isShifted(const Side &side) { return side.shift != 0 || !side.shares.empty(); }

  /// The range, and the value, of a position as the mask sees it, in the matrix.
  LaunchRange getRange(const Side &side, const Polynomial &position) {
    LaunchRange range = host.get(position + side.shift);
    for (const auto &[variant, share] : side.shares)
      range = host.sum(range, host.scale(host.get(variant), share));
    return range;
  }

  Value build(TileBuilder &b, const Side &side, const Polynomial &position) {
    Value total = host.evaluate(position + side.shift, b);
    for (const auto &[variant, share] : side.shares)
      total = b.add(total, b.mul(host.evaluate(variant, b), share));
    return total;
  }

  Value isUnshifted(const Side &side) {
    LaunchRange shift = getRange(side, 0);
    return host.all({host.isAtLeast(shift, 0), host.isAtMost(shift, host.constant(0))});
  }

  /// Whether the mask drops just what is below 0. If it has no such test, `isSafeBelow` tells
  /// whether all of that is outside the vector anyway.
  Value beginsAtZero(const Side &side, Value isSafeBelow) {
    Value keepsAll = host.isAtMost(host.get(side.edges.begin.value_or(0)), host.constant(0));
    Value isAbove = host.isAtLeast(getRange(side, side.start), 0);
    Value holds = host.all({keepsAll, host.any({isAbove, isSafeBelow})});
    bool isTested = side.edges.begin && *side.edges.begin + side.start == 0;
    return isTested ? host.any({holds, isUnshifted(side)}) : holds;
  }

  bool requireSameElements() {
    Value first = host.evaluate(origin), length = host.evaluate(pitch), one = host.constant(1);
    Value available = host.sub(DimOp::create(host, access.getArray(), 0), first);
    conditions.append({host.isAtMost(host.constant(0), first), host.isAtMost(one, length)});

    // The columns end at the mask's edge, or else past every tile.
    LaunchRange ends = getRange(columns, columns.start + columns.size);
    Value endsRight = ends.isKnown;
    columnCount = ends.hi;
    if (const std::optional<Polynomial> &end = columns.edges.end) {
      Value isEdge = isUnshifted(columns);
      endsRight =
          host.any({isEdge, host.all({endsRight, host.isAtLeast(host.get(*end), columns.size)})});
      columnCount = host.select(isEdge, host.evaluate(getInvariant(*end)), columnCount);
    }
    conditions.append({endsRight, beginsAtZero(columns, host.truth(false)),
                       host.isAtMost(one, columnCount), host.isAtMost(columnCount, available)});

    // The rows end with the vector at the latest. One that is only partly in it must not be
    // reached.
    rowCount = host.add(host.apply<DivOp>(host.sub(available, columnCount), length), one);
    SmallVector<Value> ways = {host.isAtMost(available, host.mul(rowCount, length)),
                               host.isAtMost(getRange(rows, rows.start + rows.size), rowCount)};
    if (const std::optional<Polynomial> &end = rows.edges.end) {
      ways.push_back(host.isAtMost(getRange(rows, rows.start + *end), rowCount));
      if (!isShifted(rows))
        rowCount = host.min(rowCount, host.evaluate(getInvariant(*end)));
    }
    conditions.append({host.any(ways), host.isAtMost(one, rowCount),
                       beginsAtZero(rows, host.isAtMost(host.add(first, columnCount), length))});
    return !matchPattern(host.all(conditions), m_Zero());
  }

  AccessOpInterface access;
  Expander &expander;
  LaunchRanges &host;
  const Alignment &alignment;
  bool feedsProduct;

  unsigned rowAxis = 0;
  Polynomial origin, pitch;
  Side rows, columns;
  Value rowCount, columnCount;
  SmallVector<Value> conditions;
};

bool isCandidate(AccessOpInterface access, KernelOp kernel) {
  auto vector = dyn_cast<BlockArgument>(access.getArray());
  ArrayRef<int64_t> shape = getTileShape(access.getTileType());
  return vector && vector.getOwner() == kernel.getBody() &&
         kernel.getArgAttr(vector.getArgNumber(), kStorageAttr) &&
         kernel.getArgAttr(vector.getArgNumber(), kUnitStrideAttr) &&
         isa<LoadOp, StoreOp>(*access) && shape.size() == 2 && !llvm::is_contained(shape, 1) &&
         !findLayout(access.getTileType());
}

struct RecoverMatricesPass : impl::RecoverMatricesPassBase<RecoverMatricesPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(checkPhase(kernel, Phase::Targeted)))
      return signalPassFailure();
    SmallVector<AccessOpInterface> accesses;
    bool hasProduct = false;
    kernel.walk([&](Operation *op) {
      hasProduct |= isa<DotOp>(op) && op->getParentOfType<scf::ForOp>();
      if (auto access = dyn_cast<AccessOpInterface>(op); access && isCandidate(access, kernel))
        accesses.push_back(access);
    });
    if (!hasProduct || accesses.empty() || !Machine::of(kernel).chip.hasBulkCopy ||
        kernel->hasAttr(kNoBulkAttr))
      return markAllAnalysesPreserved();

    Alignment alignment(kernel);
    Expander expander(kernel);
    LaunchRanges host(kernel, expander);
    std::vector<Recovery> recoveries;
    for (AccessOpInterface access : accesses) {
      Recovery recovery(access, expander, host, alignment);
      if (StringRef obstacle = recovery.plan(); obstacle.empty())
        recoveries.push_back(std::move(recovery));
      else if (recovery.isWorthIt())
        emitRemark(access.getLoc()) << "TMA cannot make this load: " << obstacle;
    }
    if (llvm::any_of(recoveries, std::mem_fn(&Recovery::isWorthIt)))
      llvm::for_each(recoveries, std::mem_fn(&Recovery::apply));
    IRRewriter rewriter(kernel);
    (void)runRegionDCE(rewriter, kernel->getRegions());
  }
};

} // namespace
} // namespace mlir::tile
