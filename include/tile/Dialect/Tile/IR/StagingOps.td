// Internal ops that stage matrix operands in shared memory.

#ifndef TILE_DIALECT_TILE_IR_STAGINGOPS_TD
#define TILE_DIALECT_TILE_IR_STAGINGOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "tile/Dialect/Tile/IR/TileBase.td"

def Tile_CopyCommitOp : Tile_Op<"copy_commit", [MemoryEffects<[MemWrite]>]> {
  let summary = "Internal. Closes a group of asynchronous copies";
  let assemblyFormat = "attr-dict";
}

#endif // TILE_DIALECT_TILE_IR_STAGINGOPS_TD
