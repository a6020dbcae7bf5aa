// What a kernel may hold when it enters the pipeline.

#include "CheckInput.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/Messages.h"

using namespace mlir;
using namespace mlir::tile;

/// Passes recurse into regions, and go over a loop's body once for each loop around it.
constexpr unsigned kMaxRegionDepth = 200;
constexpr unsigned kMaxLoopDepth = 32;
constexpr unsigned kMaxLocationParts = 512;
constexpr int64_t kMaxWaves = 1024;

static InFlightDiagnostic refuseInternal(Location loc, const Twine &what) {
  return emitError(loc) << what << " is internal; only the compiler's passes may write it";
}

static LogicalResult checkKind(Operation *op) {
  if (auto scan = dyn_cast<ScanOp>(op);
      scan && scan.getAcross() && isa<ArrayType>(scan.getAcross().getType()))
    return refuseInternal(op->getLoc(), "a scan across an array");
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && !isa<IntegerAttr, FloatAttr, DenseElementsAttr>(constant.getValue()))
    return emitError(op->getLoc(), "expected a constant to be a number or 'dense<...>'");
  if (isa<math::IPowIOp, arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
    return emitError(op->getLoc()) << "no target has '" << op->getName() << "'";
  if (isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp, ConvertLayoutOp,
#define GET_OP_LIST
#include "tile/Dialect/Tile/IR/TileOps.cpp.inc"
          >(op))
    return success();
  if (isa_and_present<TileDialect>(op->getDialect()))
    return refuseInternal(op->getLoc(), "'" + op->getName().getStringRef() + "'");
  return emitError(op->getLoc())
         << "a kernel cannot hold '" << op->getName()
         << "'; it takes tile, arith and math ops, scf.for, scf.if and scf.while";
}

static LogicalResult checkAnnotations(Operation *op) {
  // The launcher checks the facts, and doing without an assumption is always safe.
  static constexpr std::array kOfKernels = {kDisjointAttr, kWideOffsetsAttr,   kWideValuesAttr,
                                            kStridedAttr,  kShortLoopsAttr,    kNoBulkAttr,
                                            kWavesAttr,    kMayGuardWordsAttr, kNoViewMapsAttr};
  for (NamedAttribute attribute : op->getDiscardableAttrs()) {
    StringRef name = attribute.getName();
    if (!name.starts_with("tile.") && !name.starts_with("simt."))
      continue;
    if (!isa<KernelOp>(op) || !llvm::is_contained(kOfKernels, name))
      return refuseInternal(op->getLoc(), "the attribute '" + name + "'");
    auto waves = dyn_cast<IntegerAttr>(attribute.getValue());
    if (name == kWavesAttr && (!waves || !waves.getType().isSignlessInteger(64) ||
                               waves.getInt() < 1 || waves.getInt() > kMaxWaves))
      return emitError(op->getLoc())
             << "expected '" << name << "' to be an i64 from 1 to " << kMaxWaves;
  }
  return success();
}

/// Aliases let a short text hold a location of any depth, and of exponential size.
static LogicalResult checkLocation(Operation *op) {
  unsigned parts = 0;
  SmallVector<Attribute> rest = {LocationAttr(op->getLoc())};
  for (; !rest.empty() && parts < kMaxLocationParts; ++parts)
    rest.pop_back_val().walkImmediateSubElements(
        [&](Attribute part) {
          if (isa<LocationAttr>(part))
            rest.push_back(part);
        },
        [](Type) {});
  if (rest.empty())
    return success();
  return emitError(UnknownLoc::get(op->getContext()))
         << "the location of a '" << op->getName() << "' has more than " << kMaxLocationParts
         << " parts";
}

static LogicalResult checkOp(Operation *op, unsigned regions, unsigned loops) {
  if (failed(checkLocation(op)) || failed(checkKind(op)) || failed(checkAnnotations(op)))
    return failure();
  // Canonicalisation would delete such a loop without a word.
  if (auto loop = dyn_cast<scf::ForOp>(op))
    if (std::optional<APInt> step = loop.getConstantStep();
        step && (loop.getUnsignedCmp() ? step->isZero() : step->isNonPositive()))
      return emitError(op->getLoc()) << "expected a positive step, found " << step->getSExtValue();
  loops += isa<scf::ForOp, scf::WhileOp>(op);
  regions += op->getNumRegions() != 0 && !isa<KernelOp, GridOp>(op);
  if (loops > kMaxLoopDepth)
    return emitError(op->getLoc()) << "loops are nested more than " << kMaxLoopDepth << " deep";
  if (regions > kMaxRegionDepth)
    return emitError(op->getLoc())
           << "branches and loops are nested more than " << kMaxRegionDepth << " deep";
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      if (failed(checkOp(&inner, regions, loops)))
        return failure();
  return success();
}

static LogicalResult checkType(Value value) {
  Type type = value.getType();
  auto array = dyn_cast<ArrayType>(type);
  // Each CTA would hold a part, and nothing keeps an access to its own.
  if (array && array.getLayout() && array.getLayout().getValue()[Level::Cta].size() != 0)
    return refuseInternal(value.getLoc(), "a buffer's layout with the level 'cta'");
  if (array &&
      (array.getPadding() || (array.getLayout() && array.getLayout().getValue().getShape() !=
                                                       array.getShape().take_back(2))))
    return refuseInternal(value.getLoc(), "a buffer's padding");
  if (isElementType(type) || isTileTensor(type) || array)
    return success();
  if (isa<TileDialect>(type.getDialect()))
    return refuseInternal(value.getLoc(), "the type of this value");
  return emitError(value.getLoc())
         << "a kernel cannot hold a value of type " << type
         << (type.isIndex() ? "; positions are i64"
                            : "; a tile has static extents and at most 2^24 elements, which are "
                              "signless integers or floats of 8 to 64 bits, or i1");
}

LogicalResult tile::checkInput(KernelOp kernel) {
  for (BlockArgument argument : kernel.getArguments())
    if (kernel.getArgAttr(argument.getArgNumber(), kProvidedAttr))
      return refuseInternal(argument.getLoc(), "the attribute '" + kProvidedAttr + "'");
  return failure(failed(checkOp(kernel, 0, 0)) || failed(visitValues(kernel, checkType)));
}
