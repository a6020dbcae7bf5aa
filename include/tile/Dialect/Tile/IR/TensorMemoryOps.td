// Internal ops on tensor memory, which holds the sums of Blackwell's products.

#ifndef TILE_DIALECT_TILE_IR_TENSORMEMORYOPS_TD
#define TILE_DIALECT_TILE_IR_TENSORMEMORYOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "tile/Dialect/Tile/IR/TileBase.td"

class Tile_TensorStep<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [MemoryEffects<[MemWrite]>]>;

def Tile_TensorMemoryOp : Tile_TensorStep<"tensor_memory"> {
  let summary = "Internal. Allocates the kernel's `tile.tensor_columns`, with all of its threads";
  let description = [{
    From column `first` on are two areas, each `width` columns wide, for the operands that come
    from registers. The products of the queue take turns at them.
  }];
  let arguments = (ins DefaultValuedAttr<I32Attr, "0">:$first,
                       DefaultValuedAttr<I32Attr, "0">:$width);
  let results = (outs Tile_TensorMemoryType:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_TensorFreeOp : Tile_TensorStep<"tensor_free"> {
  let summary = "Internal. Joins all of the kernel's threads, and frees their tensor memory";
  let arguments = (ins Tile_TensorMemoryType:$memory);
  let assemblyFormat = "$memory attr-dict";
}

def Tile_TensorMatrixOp : Tile_Op<"tensor_matrix", [Pure]> {
  let summary = "Internal. Names the matrix that starts at a column";
  let arguments = (ins Tile_TensorMemoryType:$memory, I32:$column);
  let results = (outs Tile_TensorMatrixType:$result);
  let assemblyFormat = "$memory `[` $column `]` attr-dict `:` qualified(type($result))";
}

def Tile_TensorLoadOp : Tile_TensorStep<"tensor_load"> {
  let summary = "Internal. Reads a matrix, each warp from the lanes that it can reach";
  let arguments = (ins Tile_TensorMatrixType:$matrix);
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = "$matrix attr-dict `:` qualified(type($matrix)) `->` type($result)";
}

def Tile_TensorStoreOp : Tile_TensorStep<"tensor_store"> {
  let summary = "Internal. The inverse of `tile.tensor_load`, also for operands and `scales`";
  let arguments = (ins Tile_Tensor:$value, Tile_TensorMatrixType:$matrix, UnitAttr:$scales);
  let assemblyFormat = "$value `,` $matrix attr-dict `:` type($value) `,` qualified(type($matrix))";
}

def Tile_TensorMmaOp : Tile_TensorStep<"tensor_mma", [AttrSizedOperandSegments]> {
  let summary = "Internal. Starts a product that adds to `sums`, or else overwrites them";
  let description = [{
    With a `ticket`, it starts once all consumers have handed that over, and a `tile.tensor_await`
    waits for it. Without one, rings order it. The issuer starts it, or with `by_consumer` the first
    of the consumers' warps. In a pair of CTAs, the first one does so for both.
  }];
  let arguments = (ins Tile_TensorMemoryType:$memory,
                       Arg<AnyTypeOf<[Tile_TensorMatrixType, Tile_SliceType]>, "", [MemRead]>:$a,
                       Arg<Tile_SliceType, "", [MemRead]>:$b, Tile_TensorMatrixType:$sums,
                       I1:$accumulate, Variadic<Tile_TensorMatrixType>:$scales,
                       Optional<I32>:$ticket, UnitAttr:$is_unsigned, UnitAttr:$by_consumer);
  let assemblyFormat = [{
    $memory (`[` $ticket^ `]`)? $a `,` $b `to` $sums `if` $accumulate
    (`scales` `(` $scales^ `:` qualified(type($scales)) `)`)? attr-dict
    `:` type($a) `,` qualified(type($b)) `->` qualified(type($sums))
  }];
}

//===------------------------------------------------------------------------------------------===//
// The queue of products that need something from the consumers
//===------------------------------------------------------------------------------------------===//

def Tile_TensorTicketOp : Tile_TensorStep<"tensor_ticket"> {
  let summary = "Internal. Numbers the next product, and waits for the last but one";
  let description = "If it is `passive`, another role does the waiting, and this one only counts.";
  let arguments = (ins Tile_TensorMemoryType:$memory, UnitAttr:$passive);
  let results = (outs I32:$ticket);
  let assemblyFormat = "$memory attr-dict";
}

def Tile_TensorHandOverOp : Tile_TensorStep<"tensor_hand_over"> {
  let summary = "Internal. Says that the warp has done all that a product has to come after";
  let arguments = (ins Tile_TensorMemoryType:$memory, I32:$ticket);
  let assemblyFormat = "$memory `[` $ticket `]` attr-dict";
}

def Tile_TensorAwaitOp : Tile_TensorStep<"tensor_await"> {
  let summary = "Internal. Waits until at most `pending` products of the queue are in flight";
  let arguments = (ins Tile_TensorMemoryType:$memory, I32Attr:$pending);
  let assemblyFormat = "$memory `,` $pending attr-dict";
}

#endif // TILE_DIALECT_TILE_IR_TENSORMEMORYOPS_TD
