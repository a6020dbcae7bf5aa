// How a kernel with a producer shares a multiprocessor's registers and shared memory. Internal.

#ifndef TILE_PLANNING_BUDGET_H
#define TILE_PLANNING_BUDGET_H

#include "tile/Analysis/Machine.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"

namespace mlir::tile {

/// Warps get their registers, and hand them over, in groups of this many.
inline constexpr int64_t kGroupWarps = 4;

/// What each CTA has if `machine.residentCtas` of them share a multiprocessor.
struct Budget {
  explicit Budget(const Machine &machine, bool isProducerBusy = false);
  /// The same once the roles are known. A producer with much to compute gets what the consumers can
  /// spare.
  static Budget of(RolesOp roles);

  int64_t sharedBytes;
  /// The registers of each thread when it starts.
  int64_t launchRegisters;
  /// Those of a consumer and of a producer, once a group of producers has handed its own over.
  int64_t registers, producerRegisters;
};

/// The registers that a thread must start with for the assembler to accept this instruction,
/// with a left operand that takes `operandRegisters`.
int64_t getLeastRegisters(const MatrixInstruction &instruction, int64_t operandRegisters = 4);

} // namespace mlir::tile

#endif // TILE_PLANNING_BUDGET_H
