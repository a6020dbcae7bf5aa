// Lowers the ops that stay within a thread: elementwise ops, constants and changes of shape.

#include "Patterns.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

#include <map>

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Repeats an elementwise op for each register, or a select of arrays for each of their parts.
struct ElementwiseLowering : OpTraitConversionPattern<OpTrait::Elementwise> {
  using OpTraitConversionPattern::OpTraitConversionPattern;

  LogicalResult matchAndRewrite(Operation *op, ArrayRef<ValueRange> operands,
                                ConversionPatternRewriter &rewriter) const override {
    SmallVector<SmallVector<Type>> types(op->getNumResults());
    for (auto [type, converted] : llvm::zip(op->getResultTypes(), types))
      if (failed(getTypeConverter()->convertType(type, converted)))
        return failure();

    // Registers that a broadcast made equal stay equal, which accesses rely on to see even masks.
    std::map<SmallVector<const void *>, Operation *> made;
    Replacements results(op->getNumResults());
    for (size_t reg = 0; reg < types.front().size(); ++reg) {
      auto scalars = llvm::map_to_vector(
          operands, [&](ValueRange values) { return values[values.size() == 1 ? 0 : reg]; });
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

/// The entry of `table` whose index is `index` xor the thread's part, found bit by bit.
static Value lookUp(Emitter &e, DenseElementsAttr table, uint32_t index,
                    ArrayRef<uint32_t> columns) {
  if (columns.empty() || table.isSplat())
    return e.create<arith::ConstantOp>(cast<TypedAttr>(table.getValues<Attribute>()[index]));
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
  lowerings.add(keepRegisters<ReshapeOp>);
  lowerings.add(keepRegisters<PermuteOp>);
}
