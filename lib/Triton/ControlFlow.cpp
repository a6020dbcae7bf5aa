// Branches, loops and combiners. All the parts of an item pass through them side by side.

#include "Translator.h"

#include "tile/Analysis/Bounds.h"
#include "tile/Dialect/Tile/IR/Annotations.h"

namespace mlir::tile::triton {

void Translator::addControlFlow(Rules &rules) {
  rules["scf.if"] = &Translator::translateIf;
  rules["scf.for"] = &Translator::translateFor;
  rules["scf.while"] = &Translator::translateWhile;
  rules["arith.select"] = &Translator::translateSelect;
  rules["tt.reduce"] = rules["tt.scan"] = &Translator::translateFold;
}

SmallVector<Value> Translator::getParts(ValueRange values) const {
  SmallVector<Value> parts;
  for (Value value : values)
    llvm::append_range(parts, llvm::concat<const Value>(get(value).tiles, get(value).scalars));
  return parts;
}

SmallVector<Type> Translator::getPartTypes(TypeRange types) {
  SmallVector<Type> parts;
  for (Type type : types) {
    Item like = makeZeros(type);
    for (Value part : llvm::concat<Value>(like.tiles, like.scalars))
      parts.push_back(part.getType());
  }
  return parts;
}

void Translator::defineParts(ValueRange values, ValueRange parts) {
  for (Value value : values) {
    Item item = makeZeros(value.getType());
    for (Value &part : llvm::concat<Value>(item.tiles, item.scalars)) {
      part = parts.front();
      parts = parts.drop_front();
    }
    items[value] = std::move(item);
  }
}

/// Translates a block of a branch or a loop, whose `arguments` have these parts.
LogicalResult Translator::fill(Block &block, Block &source, ValueRange arguments,
                               ValueRange parts) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(&block);
  defineParts(arguments, parts);
  if (failed(translate(source)))
    return failure();
  if (auto test = dyn_cast<scf::ConditionOp>(source.back()))
    scf::ConditionOp::create(b, getExact(test.getCondition()), getParts(test.getArgs()));
  else
    scf::YieldOp::create(b, getParts(source.back().getOperands()));
  return success();
}

LogicalResult Translator::translateIf(Operation *op) {
  auto branch = scf::IfOp::create(b, getPartTypes(op->getResultTypes()),
                                  getExact(op->getOperand(0)), /*addThenBlock=*/true,
                                  /*addElseBlock=*/!op->getRegion(1).empty());
  for (auto [own, source] : llvm::zip_equal(branch->getRegions(), op->getRegions()))
    if (!source.empty() && failed(fill(own.front(), source.front(), {}, {})))
      return failure();
  defineParts(op->getResults(), branch.getResults());
  return success();
}

LogicalResult Translator::translateFor(Operation *op) {
  auto source = cast<scf::ForOp>(op);
  if (getNumber(op, "tt.num_stages") > 1)
    kernel->removeAttr(kShortLoopsAttr);
  unsigned bits = getIntegerWidth(source.getInductionVar().getType());
  auto getBound = [&](Value bound) {
    return source.getUnsignedCmp() ? b.toWidth(getBits(bound), 64, false) : getExact(bound);
  };
  Value first = getBound(source.getLowerBound()), end = getBound(source.getUpperBound());
  auto loop = scf::ForOp::create(
      b, first, end, getBound(source.getStep()), getParts(source.getInitArgs()),
      [](OpBuilder &, Location, Value, ValueRange) {}, source.getUnsignedCmp() && bits == 64);
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    Item counter = makeItem(b.toWidth(loop.getInductionVar(), bits, true));
    if (bits >= 32)
      counter.tiles.back() = loop.getInductionVar();
    items[source.getInductionVar()] = counter;
  }
  if (failed(fill(*loop.getBody(), *source.getBody(), source.getRegionIterArgs(),
                  loop.getRegionIterArgs())))
    return failure();
  defineParts(op->getResults(), loop.getResults());
  return success();
}

LogicalResult Translator::translateWhile(Operation *op) {
  auto loop = scf::WhileOp::create(b, getPartTypes(op->getResultTypes()),
                                   getParts(op->getOperands()), nullptr, nullptr);
  for (auto [own, source] : llvm::zip_equal(loop->getRegions(), op->getRegions()))
    if (failed(fill(own.front(), source.front(), source.getArguments(), own.getArguments())))
      return failure();
  defineParts(op->getResults(), loop.getResults());
  // Programs may be waiting for each other, so they start in Triton's order.
  kernel.setGroup(1);
  return success();
}

LogicalResult Translator::translateSelect(Operation *op) {
  Value condition = op->getOperand(0);
  bool isPointer = Pointee::of(op->getResult(0).getType()).has_value();
  if (isPointer && !isa<TensorType>(condition.getType())) {
    SmallVector<Value> parts = getParts(op->getOperand(1));
    for (auto [part, other] : llvm::zip_equal(parts, getParts(op->getOperand(2))))
      part = b.select(getExact(condition), part, other);
    defineParts(op->getResults(), parts);
    return success();
  }
  bool isFirst = !isPointer;
  return define(op, rearrange(op->getOperands().drop_front(), [&](ArrayRef<Value> sides) {
                  Value own =
                      std::exchange(isFirst, false) ? getBits(condition) : getExact(condition);
                  return b.select(own, sides[0], sides[1]);
                }));
}

LogicalResult Translator::translateFold(Operation *op) {
  if (!llvm::all_of(op->getOperandTypes(), isTileTensor))
    return refuse(op) << "reductions or scans of pointers";
  SmallVector<Value> sources = getBits(op->getOperands());
  int64_t axis = getNumber(op, "axis");
  Operation *fold = is(op, "tt.reduce") ? ReduceOp::create(b, op->getResultTypes(), sources, axis)
                                        : ScanOp::create(b, op->getResultTypes(), sources, Value(),
                                                         axis, getNumber(op, "reverse") != 0)
                                              .getOperation();
  {
    OpBuilder::InsertionGuard guard(b);
    Block &source = op->getRegion(0).front();
    Block *body = b.createBlock(&fold->getRegion(0), {}, source.getArgumentTypes(),
                                SmallVector<Location>(source.getNumArguments(), op->getLoc()));
    for (auto [argument, own] : llvm::zip_equal(source.getArguments(), body->getArguments()))
      items[argument] = makeItem(own);
    if (failed(translate(source)))
      return failure();
    YieldOp::create(b, getBits(source.back().getOperands()));
  }
  b.setLoc(op->getLoc());
  return define(op, fold->getResults());
}

} // namespace mlir::tile::triton
