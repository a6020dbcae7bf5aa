// Registration of the tile dialect, and the checks of its annotations.

#include "tile/Dialect/Tile/IR/TileDialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/Messages.h"

using namespace mlir;
using namespace mlir::tile;

#include "tile/Dialect/Tile/IR/TileDialect.cpp.inc"
#include "tile/Dialect/Tile/IR/TileEnums.cpp.inc"
#include "tile/Dialect/Tile/IR/TileInterfaces.cpp.inc"

namespace {

/// Prints each layout once, at the top of the file.
struct LayoutAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    auto layout = dyn_cast<LayoutAttr>(attribute);
    if (!layout)
      return AliasResult::NoAlias;
    const Layout &map = layout.getValue();
    os << (map.isDistributed() ? "layout" : map[Level::Lane].size() != 0 ? "lanes" : "shared");
    return AliasResult::FinalAlias;
  }
};

} // namespace

void TileDialect::initialize() {
  addTypesAndAttributes();
  addTileOps();
  addLaunchOps();
  addPlanOps();
  addExchangeOps();
  addStagingOps();
  addTensorMemoryOps();
  addInterfaces<LayoutAliases>();
}

Operation *TileDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                            Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

LogicalResult TileDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  StringRef name = attribute.getName();
  auto expect = [&](bool holds, StringRef what) -> LogicalResult {
    return holds ? success() : op->emitOpError() << "expects '" << name << "' to be " << what;
  };
  Attribute value = attribute.getValue();
  if (name == kTargetAttr || name == kInstructionAttr)
    return expect(isa<StringAttr>(value), "a string");
  if (llvm::is_contained(kFlagAttrs, name))
    return expect(isa<UnitAttr>(value), "a flag, with no value");
  if (llvm::is_contained(kCountAttrs, name)) {
    auto count = dyn_cast<IntegerAttr>(value);
    return expect(count && count.getType().isSignlessInteger() && count.getValue().isIntN(62),
                  "an integer that is not negative");
  }
  if (name == kRunAttr) {
    auto access = dyn_cast<AccessOpInterface>(op);
    auto run = dyn_cast<DenseI32ArrayAttr>(value);
    return expect(access && run && run.size() == 3 &&
                      static_cast<size_t>(run[0]) < getTileShape(access.getTileType()).size() &&
                      llvm::all_of(run.asArrayRef().drop_front(), llvm::isPowerOf2_32),
                  "an axis of the access's tile, and two powers of two");
  }
  if (name == kNonNegativeAttr || name == kBelowExtentAttr) {
    auto access = dyn_cast<AccessOpInterface>(op);
    auto proven = dyn_cast<DenseBoolArrayAttr>(attribute.getValue());
    if (!access || !proven || proven.asArrayRef().size() != access.getSpans().size())
      return op->emitOpError() << "expects '" << name << "' to hold one i1 for each index";
  }
  return success();
}

LogicalResult TileDialect::verifyRegionArgAttribute(Operation *op, unsigned /*regionIndex*/,
                                                    unsigned argIndex, NamedAttribute attribute) {
  StringRef name = attribute.getName();
  auto error = [&] {
    return op->emitOpError() << "argument " << argIndex << ": '" << name << "' ";
  };
  auto array = dyn_cast<ArrayType>(cast<FunctionOpInterface>(op).getArgumentTypes()[argIndex]);
  if (name == kNameAttr || name == kProvidedAttr)
    return isa<StringAttr>(attribute.getValue()) ? success() : error() << "must be a string";
  if (name == kStorageAttr || name == kUnboundedAttr)
    return array && array.getRank() == 1 ? success() : error() << "applies only to vectors";
  if (name == kAlignedAttr)
    return array ? success() : error() << "applies only to arrays";
  if (name != kUnitStrideAttr)
    return error() << "is not an attribute of arguments";
  auto axis = dyn_cast<IntegerAttr>(attribute.getValue());
  if (!array || !axis || !axis.getType().isSignlessInteger() ||
      axis.getValue().uge(array.getRank()))
    return error() << "must be an axis of an array";
  return success();
}
