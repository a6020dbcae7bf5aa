// The walk over a Triton kernel, its arguments, and the ops that are about the program itself.

#include "Translator.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/Annotations.h"

namespace mlir::tile::triton {

static constexpr unsigned kGridAxes = 3;

/// The first axis runs fastest in Triton, and the last one here.
static GridOp createGrid(KernelOp kernel, Operation *function, Parameters &parameters) {
  std::array<bool, kGridAxes> isUsed = {true};
  function->walk([&](Operation *op) {
    if (is(op, "tt.get_program_id") || is(op, "tt.get_num_programs"))
      isUsed[static_cast<uint64_t>(getNumber(op, "axis")) % kGridAxes] = true;
  });
  SmallVector<Value> extents;
  for (unsigned axis : llvm::seq(kGridAxes))
    if (isUsed[axis] || !parameters.expectUnit(axis))
      extents.insert(extents.begin(), parameters.getGrid(axis));
  auto builder = ImplicitLocOpBuilder::atBlockEnd(kernel.getLoc(), kernel.getBody());
  auto grid = GridOp::create(builder, extents);
  builder.createBlock(&grid.getBodyRegion(), {}, ValueRange(extents).getTypes(),
                      SmallVector<Location>(extents.size(), kernel.getLoc()));
  return grid;
}

Translator::Translator(KernelOp kernel, Operation *function, Parameters &parameters, bool check)
    : kernel(kernel), function(function), parameters(parameters), check(check), hashes(function),
      grid(createGrid(kernel, function, parameters)), b(grid) {
  rules = {{"tt.get_program_id", &Translator::translateProgram},
           {"tt.get_num_programs", &Translator::translateProgram},
           {"tt.assert", &Translator::translateAssert},
           {"tt.print", &Translator::translatePrint},
           {"tt.undefined", &Translator::translateUndefined},
           {"ub.poison", &Translator::translateUndefined}};
  // A program's accesses are in order anyway, launches do not overlap, and a false hint must not
  // cost the guarantee.
  for (StringRef name : {"gpu.barrier", "ttg.barrier", "tt.grid_dependency_wait",
                         "tt.grid_dependency_launch_dependents", "llvm.intr.assume"})
    rules[name] = &Translator::ignore;
  for (auto add : {addControlFlow, addIntegers, addFloats, addShapes, addProducts, addForeign,
                   addPointers, addWindows, addAccesses})
    add(rules);
}

LogicalResult Translator::run() {
  if (failed(defineArguments()))
    return failure();
  // Authors size a block to hold most of a row, and ask for stages where a loop is long.
  kernel->setAttr(kShortLoopsAttr, b.getUnitAttr());
  b.setInsertionPointToStart(grid.getBody());
  return translate(function->getRegion(0).front());
}

LogicalResult Translator::defineArguments() {
  SmallVector<BlockArgument> descriptors;
  for (BlockArgument argument : function->getRegion(0).getArguments()) {
    unsigned number = argument.getArgNumber();
    std::optional<Pointee> pointee = Pointee::of(argument.getType());
    if (isElementType(argument.getType()))
      items[argument] = makeItem(parameters.get(Role::Value, number, argument.getType()));
    else if (!pointee || !isElementType(pointee->element) || isa<TensorType>(argument.getType()))
      return refuse(function) << "arguments of type " << argument.getType();
    else if (pointee->block.empty())
      items[argument] = makePointer(static_cast<int>(number),
                                    parameters.get(Role::Origin, number, b.getI64Type()))
                            .toItem();
    else
      descriptors.push_back(argument);
  }
  return success(llvm::all_of(
      descriptors, [&](BlockArgument argument) { return succeeded(defineDescriptor(argument)); }));
}

LogicalResult Translator::translate(Block &block) {
  for (Operation &op : block) {
    bool isEnd =
        op.hasTrait<OpTrait::IsTerminator>() || op.getName().getStringRef().ends_with(".return");
    if (!isEnd && failed(translate(&op)))
      return failure();
  }
  return success();
}

LogicalResult Translator::translate(Operation *op) {
  b.setLoc(op->getLoc());
  for (Type type : op->getResultTypes()) {
    std::optional<Pointee> pointee = Pointee::of(type);
    if (!isElementType(pointee ? pointee->element : getElementTypeOrSelf(type)))
      return refuse(op) << "values of type " << type;
  }
  if (Rule rule = rules.lookup(op->getName().getStringRef()))
    return (this->*rule)(op);
  if (isa_and_present<arith::ArithDialect, math::MathDialect, TileDialect>(op->getDialect()))
    return copy(op);
  return refuse(op) << "translation of '" << op->getName() << "'";
}

static bool hasExactForm(Type type) {
  return llvm::is_contained({1U, 32U, 64U}, getIntegerWidth(type));
}

Item Translator::makeItem(Value bits) {
  if (!hasExactForm(bits.getType()))
    return {{bits}};
  return {{bits, getIntegerWidth(bits.getType()) == 1 ? bits : b.toWidth(bits, 64, true)}};
}

Item Translator::makeZeros(Type type) {
  std::optional<Pointee> pointee = Pointee::of(type);
  if (!pointee)
    return makeItem(b.zeros(type));
  Value zero = b.constant(0);
  Pointer pointer = makePointer(kAnywhere, zero);
  if (SmallVector<Value> zeros(pointee->block.size(), zero); !zeros.empty())
    return Window{pointer, zeros, zeros, zeros, b.zeros(b.getI1Type())}.toItem();
  Item item = pointer.toItem();
  for (Value &tile : item.tiles)
    tile = b.broadcast(tile, getTileShape(type));
  return item;
}

SmallVector<Value> Translator::getBits(ValueRange values) const {
  return llvm::map_to_vector(values, [&](Value value) { return getBits(value); });
}

Value Translator::getExact(Value value) {
  return hasExactForm(value.getType()) ? get(value).tiles.back()
                                       : b.toWidth(getBits(value), 64, true);
}

LogicalResult Translator::define(Operation *op, Item item) {
  items[op->getResult(0)] = std::move(item);
  return success();
}

LogicalResult Translator::define(Operation *op, ValueRange bits) {
  for (auto [result, own] : llvm::zip_equal(op->getResults(), bits))
    items[result] = makeItem(own);
  return success();
}

/// The same op on the operands' bits.
LogicalResult Translator::copy(Operation *op) {
  Operation *own = b.cloneWithoutRegions(*op);
  own->setOperands(getBits(op->getOperands()));
  own->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  return define(op, own->getResults());
}

LogicalResult Translator::ignore(Operation * /*op*/) { return success(); }

LogicalResult Translator::translateUndefined(Operation *op) {
  return define(op, makeZeros(op->getResult(0).getType()));
}

Value Translator::getProgram(unsigned axis) {
  for (auto [extent, coordinate] :
       llvm::zip_equal(grid.getExtents(), grid.getBody()->getArguments()))
    if (parameters.isGrid(extent, axis))
      return coordinate;
  return b.constant(0);
}

LogicalResult Translator::translateProgram(Operation *op) {
  auto axis = static_cast<uint64_t>(getNumber(op, "axis"));
  if (axis >= kGridAxes)
    return refuse(op) << "grid of more than three axes";
  Value exact = is(op, "tt.get_program_id") ? getProgram(axis) : parameters.getGrid(axis);
  return define(op, Item{{b.toWidth(exact, 32, true), exact}});
}

LogicalResult Translator::translateAssert(Operation *op) {
  AssertOp::create(b, getExact(op->getOperand(0)), getText(op, "message"));
  return success();
}

LogicalResult Translator::translatePrint(Operation *op) {
  if (getNumber(op, "hex") != 0)
    return refuse(op) << "printing in hexadecimal";
  SmallVector<Value> values = {getProgram(0), getProgram(1), getProgram(2)};
  SmallVector<bool> isUnsigned(kGridAxes, false);
  SmallVector<std::string> texts = {"pid (", ", ", ", ", (")" + getText(op, "prefix")).str()};
  for (auto [value, isSigned] : llvm::zip(op->getOperands(), getNumbers(op, "isSigned"))) {
    texts.back() += values.size() == kGridAxes ? "" : ", ";
    texts.emplace_back();
    values.push_back(Pointee::of(value.getType()) ? getAddress(value) : getBits(value));
    isUnsigned.push_back(isSigned == 0);
  }
  texts.back() += "\n";
  PrintOp::create(b, b.getStrArrayAttr(llvm::to_vector_of<StringRef>(texts)), values,
                  b.getDenseBoolArrayAttr(isUnsigned));
  return success();
}

Value findUniform(TileBuilder &b, Value tile) {
  tile = findSource(tile);
  if (SplatElementsAttr constant; matchPattern(tile, m_Constant(&constant)))
    return arith::ConstantOp::create(b, constant.getSplatValue<TypedAttr>());
  return isa<TensorType>(tile.getType()) ? Value() : tile;
}

} // namespace mlir::tile::triton
