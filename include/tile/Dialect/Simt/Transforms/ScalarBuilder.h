// A terse builder for arithmetic on one thread's scalars. Internal.

#ifndef TILE_DIALECT_SIMT_TRANSFORMS_SCALARBUILDER_H
#define TILE_DIALECT_SIMT_TRANSFORMS_SCALARBUILDER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace mlir::tile::simt {

using Values = SmallVector<Value>;

class ScalarBuilder : public ImplicitLocOpBuilder {
public:
  /// Builds just before `op`, with its location.
  explicit ScalarBuilder(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  /// The low bits of `value`.
  Value integer(Type type, int64_t value);
  Value i32(int64_t value) { return integer(getI32Type(), value); }
  Value real(Type type, double value);

  /// `Op(lhs, rhs)`, folded. A constant takes the other operand's type.
  template <typename Op>
  Value apply(Value lhs, Value rhs) {
    return createOrFold<Op>(lhs, rhs);
  }
  template <typename Op>
  Value apply(Value lhs, int64_t rhs) {
    return apply<Op>(lhs, integer(lhs.getType(), rhs));
  }

  Value compare(arith::CmpIPredicate predicate, Value lhs, int64_t rhs);
  Value compare(arith::CmpFPredicate predicate, Value lhs, double rhs);
  Value select(Value condition, Value a, Value b);
  /// Truncates or zero-extends.
  Value resize(Value value, Type type);

  /// The same bits as another scalar type, or as an integer.
  Value bitcast(Value value, Type type);
  Value bits(Value value);

  /// A vector of these scalars, and back.
  Value join(ValueRange elements);
  /// A word with one byte at the bottom of each half.
  Value joinBytes(Value low, Value high);
  Values split(Value vector);

  Value intrinsic(StringRef name, Type result, ValueRange operands);

  /// The values of `then` or `otherwise`; only one of them runs.
  Values choose(Value condition, TypeRange types, function_ref<Values()> then,
                function_ref<Values()> otherwise);
};

/// The value of an integer constant, read as unsigned.
std::optional<uint64_t> getConstant(Value value);

/// Replaces the results of `op`, and erases it.
void replace(Operation *op, ValueRange values);

} // namespace mlir::tile::simt

#endif // TILE_DIALECT_SIMT_TRANSFORMS_SCALARBUILDER_H
