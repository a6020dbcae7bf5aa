// What the patterns of `--convert-tile-to-simt` share.

#ifndef TILE_LIB_CONVERSION_TILETOSIMT_PATTERNS_H
#define TILE_LIB_CONVERSION_TILETOSIMT_PATTERNS_H

#include "Emitter.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::tile {

/// The values that replace each of an op's results.
using Replacements = SmallVector<SmallVector<Value>>;

/// The patterns for one kernel.
class Lowerings {
public:
  Lowerings(const TypeConverter &converter, RewritePatternSet &patterns, Machine machine)
      : converter(converter), patterns(patterns), machine(machine) {}

  /// Adds a function that lowers one kind of op. The op still has its laid-out types, and the
  /// adaptor has the thread's values for each operand. Verified IR always lowers, so it cannot
  /// fail.
  template <typename Op>
  void add(Replacements (*lower)(Op, typename Op::template GenericAdaptor<ArrayRef<ValueRange>>,
                                 Emitter &)) {
    patterns.add<Pattern<Op>>(converter, patterns.getContext(), machine, lower);
  }

  const TypeConverter &converter;
  RewritePatternSet &patterns;
  Machine machine;

private:
  template <typename Op>
  struct Pattern : OpConversionPattern<Op> {
    using Adaptor = typename OpConversionPattern<Op>::OneToNOpAdaptor;
    using Function = Replacements (*)(Op, Adaptor, Emitter &);

    Pattern(const TypeConverter &converter, MLIRContext *context, Machine machine, Function lower)
        : OpConversionPattern<Op>(converter, context), machine(machine), lower(lower) {}

    LogicalResult matchAndRewrite(Op op, Adaptor adaptor,
                                  ConversionPatternRewriter &rewriter) const override {
      Emitter emitter(rewriter, op, machine);
      rewriter.replaceOpWithMultiple(op, lower(op, adaptor, emitter));
      return success();
    }

    Machine machine;
    Function lower;
  };
};

template <typename Op>
using Operands = typename Op::template GenericAdaptor<ArrayRef<ValueRange>>;

void addShapeLowerings(Lowerings &lowerings);
void addArrayLowerings(Lowerings &lowerings);
void addAccessLowerings(Lowerings &lowerings);
void addProductLowerings(Lowerings &lowerings);
void addRingLowerings(Lowerings &lowerings);
void addTensorMemoryLowerings(Lowerings &lowerings);
void addTensorAccessLowerings(Lowerings &lowerings);
/// Layout conversions, spreads, barriers, reductions and scans.
void addCollectiveLowerings(Lowerings &lowerings);
void addSortLowering(Lowerings &lowerings);
void addRandomLowering(Lowerings &lowerings);

/// Replaces a `tile.roles` by a branch on the thread's number.
void inlineRoles(Operation *roles, Machine machine);

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_TILETOSIMT_PATTERNS_H
