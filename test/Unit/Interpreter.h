// Runs kernels of scalar integers, with `i32` cut down to 8 bits so that overflow is within reach.

#ifndef TILE_TEST_UNIT_INTERPRETER_H
#define TILE_TEST_UNIT_INTERPRETER_H

#include "tile/Dialect/Tile/IR/TileOps.h"

#include <set>

namespace mlir::tile {

inline constexpr unsigned kTestBits = 8;

/// Arguments are scalars, or the lengths of dense one-dimensional arrays.
class Interpreter {
public:
  Interpreter(KernelOp kernel, ArrayRef<int64_t> arguments);

  /// Evaluates the prologue, and says whether the requirements hold.
  bool runPrologue();
  void runPrograms();
  int64_t get(Value value) const { return values.at(value); }

  std::set<Assumption> failedGuards;
  /// The index and value of each store, in range or not.
  std::multiset<std::pair<int64_t, int64_t>> stores;
  /// Called for each integer as it is computed.
  std::function<void(Value, int64_t)> observe;
  /// The first op whose flags, stamps or preconditions were false.
  Operation *broken = nullptr;

private:
  SmallVector<int64_t> run(Block &block, ArrayRef<int64_t> arguments);
  SmallVector<int64_t> run(Operation *op, ArrayRef<int64_t> operands);
  __int128 compute(Operation *op, int64_t a, int64_t b);
  void runGrid(GridOp grid, SmallVector<int64_t> point);
  void checkStamps(AccessOpInterface access);
  void set(ValueRange targets, ArrayRef<int64_t> numbers);
  void expect(Operation *op, bool holds) { broken = broken || holds ? broken : op; }

  KernelOp kernel;
  DenseMap<Value, int64_t> values;
  bool refused = false;
};

} // namespace mlir::tile

#endif // TILE_TEST_UNIT_INTERPRETER_H
