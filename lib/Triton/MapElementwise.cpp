// Spells `tt.map_elementwise` with ops on whole tiles. Both sides of each branch are computed.

#include "Ttir.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Tile/Transforms/TileBuilder.h"

namespace mlir::tile::triton {
namespace {

struct Lifter {
  TileBuilder b;
  Shape shape;
  IRMapping tiles;

  Type lift(Type type) { return RankedTensorType::get(shape, type); }

  Value get(Value scalar) {
    Value tile = tiles.lookupOrDefault(scalar);
    return isa<TensorType>(tile.getType()) ? tile
                                           : createOp(b, "tt.splat", tile, lift(tile.getType()));
  }

  FailureOr<SmallVector<Value>> lift(Block &block) {
    for (Operation &op : llvm::drop_end(block))
      if (failed(lift(op)))
        return failure();
    return llvm::map_to_vector(block.back().getOperands(), [&](Value value) { return get(value); });
  }

  LogicalResult lift(Operation &op) {
    b.setLoc(op.getLoc());
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      SmallVector<SmallVector<Value>> sides;
      for (Region &region : op.getRegions())
        for (Block &block : region) {
          FailureOr<SmallVector<Value>> side = lift(block);
          if (failed(side))
            return failure();
          sides.push_back(*side);
        }
      for (auto [result, then, otherwise] : llvm::zip(op.getResults(), sides.front(), sides.back()))
        tiles.map(result, arith::SelectOp::create(b, get(branch.getCondition()), then, otherwise));
      return success();
    }
    bool isArithmetic = op.hasTrait<OpTrait::Elementwise>() || is(&op, "tt.bitcast") ||
                        is(&op, "tt.extern_elementwise") || is(&op, "tt.fp_to_fp");
    if (!isArithmetic && (op.getNumOperands() != 0 || op.getNumRegions() != 0))
      return refuse(&op) << "'" << op.getName() << "' within map_elementwise";
    auto operands = llvm::map_to_vector(op.getOperands(), [&](Value value) { return get(value); });
    Operation *copy = b.clone(op, tiles);
    copy->setOperands(operands);
    for (Value result : isArithmetic ? ValueRange(copy->getResults()) : ValueRange())
      result.setType(lift(result.getType()));
    return success();
  }
};

} // namespace

LogicalResult expandElementwiseMap(Operation *op) {
  int64_t pack = getNumber(op, "pack", 1);
  Shape whole = getShape(op->getOperand(0));
  int64_t count = ShapedType::getNumElements(whole);
  if (count % pack != 0 || !llvm::all_of(op->getOperandTypes(), isTileTensor))
    return refuse(op) << "map_elementwise on pointers, or on fewer elements than it packs";
  Lifter lifter{TileBuilder(op), pack == 1 ? whole : Shape{count / pack}};
  TileBuilder &b = lifter.b;
  Block &body = op->getRegion(0).front();
  for (auto [number, argument] : llvm::enumerate(body.getArguments())) {
    Value tile = op->getOperand(number / pack);
    lifter.tiles.map(argument, pack == 1 ? tile
                                         : b.extract(b.reshape(tile, count), 0,
                                                     static_cast<int64_t>(number) % pack,
                                                     count / pack, pack));
  }
  FailureOr<SmallVector<Value>> tiles = lifter.lift(body);
  if (failed(tiles))
    return failure();
  for (auto [number, result] : llvm::enumerate(op->getResults())) {
    ArrayRef<Value> parts = ArrayRef(*tiles).slice(number * pack, pack);
    result.replaceAllUsesWith(pack == 1 ? parts.front() : b.reshape(b.interleave(parts), whole));
  }
  op->erase();
  return success();
}

} // namespace mlir::tile::triton
