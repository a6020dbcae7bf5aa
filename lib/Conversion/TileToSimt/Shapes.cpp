// Lowers the ops that stay within a thread: elementwise ops, constants and changes of shape.

#include "Addressing.h"
#include "Patterns.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

#include <map>

using namespace mlir;
using namespace mlir::tile;

namespace {

/// The bits of a register's number on which the condition does not depend, if `op` selects what a
/// load's mask keeps.
unsigned getEvenRegisters(Operation *op) {
  auto select = dyn_cast<arith::SelectOp>(op);
  auto load = select ? select.getTrueValue().getDefiningOp<LoadOp>() : nullptr;
  const Layout *layout = load ? findLayout(load.getType()) : nullptr;
  return layout && load.getMask() == select.getCondition()
             ? getRegisterBits(*layout, getIndexBitSet(load, kEvenMaskAttr))
             : 0;
}

/// Repeats an elementwise op for each register, or a select of arrays for each of their parts.
struct ElementwiseLowering : OpTraitConversionPattern<OpTrait::Elementwise> {
  using OpTraitConversionPattern::OpTraitConversionPattern;

  LogicalResult matchAndRewrite(Operation *op, ArrayRef<ValueRange> operands,
                                ConversionPatternRewriter &rewriter) const override {
    if (isa<RandomOp>(op))
      return failure();
    SmallVector<SmallVector<Type>> types(op->getNumResults());
    for (auto [type, converted] : llvm::zip(op->getResultTypes(), types))
      if (failed(getTypeConverter()->convertType(type, converted)))
        return failure();

    // Registers that a broadcast made equal stay equal, which accesses rely on to see even masks.
    std::map<SmallVector<const void *>, Operation *> made;
    Replacements results(op->getNumResults());
    unsigned even = getEvenRegisters(op);
    for (size_t reg = 0; reg < types.front().size(); ++reg) {
      // Padding repeats the first register, which costs nothing and is within the tile's bounds.
      size_t own = isPadding(op->getResult(0).getType(), reg) ? 0 : reg;
      auto scalars = llvm::map_to_vector(
          operands, [&](ValueRange values) { return values[values.size() == 1 ? 0 : own]; });
      if (even != 0)
        scalars.front() = operands.front()[own & ~even];
      Operation *&scalar = made[llvm::map_to_vector(
          scalars, [](Value value) -> const void * { return value.getAsOpaquePointer(); })];
      if (!scalar) {
        scalar = op->clone();
        scalar->setOperands(scalars);
        for (auto [result, converted] : llvm::zip(scalar->getResults(), types))
          result.setType(converted[reg]);
        rewriter.insert(scalar);
      }
      for (auto [values, result] : llvm::zip(results, scalar->getResults()))
        values.push_back(result);
    }
    rewriter.replaceOpWithMultiple(op, std::move(results));
    return success();
  }
};

} // namespace

/// The entry of `table` at an index that counts padding, which repeats other entries.
static Attribute getEntry(DenseElementsAttr table, uint32_t index) {
  ArrayRef<int64_t> shape = table.getType().getShape();
  Layout layout(shape);
  SmallVector<uint64_t> coordinates;
  for (auto [axis, extent] : llvm::enumerate(shape))
    coordinates.push_back(layout.getCoordinate(index, axis) % extent);
  return table.getValues<Attribute>()[coordinates];
}

/// The entry of `table` whose index is `index` xor the thread's part, found bit by bit.
static Value lookUp(Emitter &e, DenseElementsAttr table, uint32_t index,
                    ArrayRef<uint32_t> columns) {
  if (columns.empty() || table.isSplat())
    return e.create<arith::ConstantOp>(cast<TypedAttr>(getEntry(table, index)));
  Value clear = lookUp(e, table, index, columns.drop_back());
  if (columns.back() == 0)
    return clear;
  return e.select(e.isFirstAmong(1U << (columns.size() - 1)), clear,
                  lookUp(e, table, index ^ columns.back(), columns.drop_back()));
}

static Replacements lowerConstant(arith::ConstantOp op, Operands<arith::ConstantOp> /*in*/,
                                  Emitter &e) {
  Layout layout = e.machine.getLayout(op.getType());
  auto table = cast<DenseElementsAttr>(op.getValue());
  Registers values;
  for (uint32_t reg = 0; reg < layout.getRegisterCount(); ++reg)
    values.push_back(reg > 0 && table.isSplat() ? values.front()
                                                : lookUp(e, table, layout[Level::Register](reg),
                                                         layout.getThreadMap().getColumns()));
  return {values};
}

static Replacements lowerIota(IotaOp op, Operands<IotaOp> /*in*/, Emitter &e) {
  Layout layout = e.machine.getLayout(op.getType());
  Value first = e.resize(e.apply(layout.getThreadMap(), e.thread()), op.getType().getElementType());
  Registers values;
  for (uint32_t reg = 0; reg < layout.getRegisterCount(); ++reg)
    values.push_back(e.add(first, layout[Level::Register](reg)));
  return {values};
}

static Replacements lowerSplat(SplatOp op, Operands<SplatOp> in, Emitter &e) {
  return {Registers(e.machine.getLayout(op.getType()).getRegisterCount(), in.getSource().front())};
}

static Replacements lowerBroadcast(BroadcastOp op, Operands<BroadcastOp> in, Emitter &e) {
  Layout from = e.machine.getLayout(op.getSource().getType());
  Layout to = e.machine.getLayout(op.getType());
  LinearMap source = to[Level::Register]
                         .then(getShrinkMap(to.getShape(), from.getShape()))
                         .then(from.getRegisterMap());
  Registers values;
  for (uint32_t reg = 0; reg < source.count(); ++reg)
    values.push_back(in.getSource()[source(reg)]);
  return {values};
}

static Replacements lowerSplice(SpliceOp op, Operands<SpliceOp> in, Emitter &e) {
  Layout to = e.machine.getLayout(op.getType());
  Layout block = to.resize(op.getAxis(), op.getBlockAttr().getInt());
  SmallVector<Registers> blocks;
  for (auto [source, values] : llvm::zip_equal(op.getSources(), in.getSources())) {
    const Layout &from = *findLayout(source.getType());
    LinearMap registerOf = from.getRegisterMap();
    SmallVector<int64_t> shape(from.getShape());
    shape[op.getAxis()] = std::min(shape[op.getAxis()], block.getShape()[op.getAxis()]);
    LinearMap within =
        block[Level::Register]
            .then(getShrinkMap(block.getShape(), shape))
            .then(getShrinkMap(from.getShape(), shape).rightInverse(Layout(shape).getIndexBits()));
    for (int64_t number : llvm::seq(op.countBlocks(source))) {
      uint32_t first = number * op.getBlock() << from.getAxisShift(op.getAxis());
      Registers &held = blocks.emplace_back();
      for (uint32_t reg = 0; reg < within.count(); ++reg)
        held.push_back(values[registerOf(first | within(reg))]);
    }
  }
  LinearMap intoBlock = getShrinkMap(to.getShape(), block.getShape()).then(block.getRegisterMap());
  Registers values;
  for (uint32_t reg = 0; reg < to.getRegisterCount(); ++reg) {
    uint32_t index = to[Level::Register](reg);
    size_t number = to.getCoordinate(index, op.getAxis()) / op.getBlock();
    values.push_back(blocks[op.getPicks()[number % op.getPicks().size()]][intoBlock(index)]);
  }
  return {values};
}

/// The result's layout says where the elements went; they stay in their registers.
template <typename Op>
static Replacements keepRegisters(Op /*op*/, Operands<Op> in, Emitter & /*e*/) {
  return {Registers(in.getSource())};
}

void tile::addShapeLowerings(Lowerings &lowerings) {
  lowerings.patterns.add<ElementwiseLowering>(lowerings.converter, lowerings.patterns.getContext());
  lowerings.add(lowerConstant);
  lowerings.add(lowerIota);
  lowerings.add(lowerSplat);
  lowerings.add(lowerBroadcast);
  lowerings.add(lowerSplice);
  lowerings.add(keepRegisters<ReshapeOp>);
  lowerings.add(keepRegisters<PermuteOp>);
}
