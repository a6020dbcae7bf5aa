// Where values meet: the results and arguments of branches, loops and combiners. Internal.

#ifndef TILE_ANALYSIS_JUNCTION_H
#define TILE_ANALYSIS_JUNCTION_H

#include "mlir/IR/Operation.h"

namespace mlir::tile {

/// Values that must have one element type, and the operands whose values they take.
struct Junction {
  SmallVector<Value, 3> members;
  SmallVector<OpOperand *, 2> incoming;
};

/// The junction of which `value` is a member, if any. A loop's counter has its bounds and step as
/// incoming operands.
std::optional<Junction> findJunction(Value value);

/// The op whose result or region argument this is.
Operation *getOwningOp(Value value);

/// The values from which `value` is computed, other than through memory.
SmallVector<Value> getInputs(Value value);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_JUNCTION_H
