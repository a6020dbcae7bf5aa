// Internal ops that stage matrix operands in shared memory, and multiply them there.

#ifndef TILE_DIALECT_TILE_IR_STAGINGOPS_TD
#define TILE_DIALECT_TILE_IR_STAGINGOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "tile/Dialect/Tile/IR/TileBase.td"

//===------------------------------------------------------------------------------------------===//
// Copies by the program's own threads
//===------------------------------------------------------------------------------------------===//

def Tile_CopyOp : Tile_Op<"copy", [AttrSizedOperandSegments, Tile_AccessOpInterface]> {
  let summary = "Internal. Starts to load a tile into one slot of a buffer";
  let description = [{
    It reads like a `tile.load` of type `tile` that fills with zero. `columns` is the linear map from
    the tile's index to the slot's, which does any reshape or transposition on the way. The slot is
    written at some time before the `tile.copy_wait`.

    With `refill`, a barrier is known to stand between this op and every use of the slot, on both
    sides. With `bulk`, the tensor mover makes the copy, which is then a group by itself.
  }];
  let arguments = (ins Arg<Tile_ArrayType, "", [MemRead]>:$array, Variadic<Tile_Positions>:$indices,
                       DenseBoolArrayAttr:$spans, Optional<Tile_Bools>:$mask,
                       Arg<Tile_ArrayType, "", [MemWrite]>:$buffer, I32:$slot,
                       TypeAttrOf<Tile_Tensor>:$tile, DenseI32ArrayAttr:$columns, UnitAttr:$refill,
                       UnitAttr:$bulk);
  let assemblyFormat = [{
    (`bulk` $bulk^)? $array `` custom<Indices>($indices, type($indices), $spans)
    (`mask` $mask^ `:` type($mask))?
    `as` $tile `to` $buffer `[` $slot `]` (`refill` $refill^)? attr-dict
    `:` qualified(type($array)) `,` qualified(type($buffer))
  }];
  let extraClassDeclaration = [{
    ::mlir::Type getTileType() { return getTile(); }
    ::mlir::tile::LinearMap getIndexMap();
  }];
  let hasVerifier = 1;
}

def Tile_CopyOutOp : Tile_Op<"copy_out", [Tile_AccessOpInterface]> {
  let summary = "Internal. Has the tensor mover store a buffer's one slot, and waits for it";
  let arguments = (ins Arg<Tile_ArrayType, "", [MemRead]>:$buffer,
                       Arg<Tile_ArrayType, "", [MemWrite]>:$array, Variadic<Tile_Position>:$indices,
                       DenseBoolArrayAttr:$spans);
  let assemblyFormat = [{
    $buffer `to` $array `` custom<Indices>($indices, type($indices), $spans) attr-dict
    `:` qualified(type($buffer)) `,` qualified(type($array))
  }];
  let extraClassDeclaration = [{
    ::mlir::Type getTileType();
    static ::mlir::Value getMask() { return {}; }
  }];
  let hasVerifier = 1;
}

def Tile_CopyCommitOp : Tile_Op<"copy_commit", [MemoryEffects<[MemWrite]>]> {
  let summary = "Internal. Closes a group of copies";
  let assemblyFormat = "attr-dict";
}

def Tile_CopyWaitOp : Tile_Op<"copy_wait", [MemoryEffects<[MemWrite]>]> {
  let summary = "Internal. Waits until at most `pending` groups of the thread's copies are in flight";
  let description = "`buffers` are those that it finishes, unless their copies were refills.";
  let arguments = (ins I32Attr:$pending, Arg<Variadic<Tile_ArrayType>, "", [MemWrite]>:$buffers);
  let assemblyFormat = "$pending (`for` $buffers^ `:` qualified(type($buffers)))? attr-dict";
}

//===------------------------------------------------------------------------------------------===//
// Products of a warp group
//===------------------------------------------------------------------------------------------===//

def Tile_SliceOp : Tile_Op<"slice", [Pure]> {
  let summary = "Internal. Names a matrix within a shared buffer";
  let description = [{
    There is an origin on every axis of the buffer. The slice is in bounds, and its origin on the
    last two axes is a multiple of its extents.
  }];
  let arguments = (ins Tile_ArrayType:$buffer, Variadic<Tile_Position>:$origin,
                       UnitAttr:$transposed);
  let results = (outs Tile_SliceType:$result);
  let assemblyFormat = [{
    $buffer `[` $origin `:` type($origin) `]` (`transposed` $transposed^)? attr-dict
    `:` qualified(type($buffer)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_MmaOp : Tile_Op<"mma", [AllTypesMatch<["acc", "result"]>]> {
  let summary = "Internal. A `tile.dot` by a grouped instruction, which reads slices in place";
  let description = [{
    If it is `async`, only another such op may use the result, and nothing may overwrite the slices,
    until a `tile.mma_wait`.
  }];
  let arguments = (ins Arg<AnyTypeOf<[Tile_Tensor, Tile_SliceType]>, "", [MemRead]>:$a,
                       Arg<Tile_SliceType, "", [MemRead]>:$b, Tile_Tensor:$acc,
                       Variadic<Tile_Tensor>:$scales, UnitAttr:$is_unsigned, UnitAttr:$async);
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = [{
    (`unsigned` $is_unsigned^)? (`async` $async^)? $a `,` $b `,` $acc
    (`scales` `(` $scales^ `:` type($scales) `)`)? attr-dict
    `:` type($a) `,` qualified(type($b)) `->` type($result)
  }];
}

def Tile_MmaWaitOp : Tile_Op<"mma_wait", [SameOperandsAndResultType, MemoryEffects<[MemWrite]>]> {
  let summary = "Internal. Waits until at most `pending` asynchronous products are in flight";
  let description = "The tile is computed before that, and its users come after it.";
  let arguments = (ins I32Attr:$pending, Tile_Tensor:$acc);
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = "$pending `for` $acc attr-dict `:` type($result)";
}

def Tile_TurnOp : Tile_Op<"turn", [MemoryEffects<[MemWrite]>]> {
  let summary = "Internal. Hands a turn round the CTA's warp groups";
  let description = [{
    `open` gives the turn to the first group. `take` waits for it, `pass` gives it to the next
    group, and `close` has the first take it for good. It orders no access to memory.
  }];
  let arguments = (ins Tile_TurnStep:$step);
  let assemblyFormat = "$step attr-dict";
}

//===------------------------------------------------------------------------------------------===//
// Rings that a producer fills
//===------------------------------------------------------------------------------------------===//

def Tile_RolesOp : Tile_Op<"roles", [NoTerminator, SingleBlock, NoRegionArguments,
                                     RecursiveMemoryEffects]> {
  let summary = "Internal. Splits a CTA into one thread that fills rings and the warps that compute";
  let description = [{
    All regions follow the same control flow. The producer holds no tiles, and runs in the first of
    the kernel's `tile.producer_warps`. Nor does the issuer, which is the second of those warps, and
    starts the products in tensor memory. Rings are made just before this op.
  }];
  let regions = (region SizedRegion<1>:$producer, SizedRegion<1>:$consumer,
                        MaxSizedRegion<1>:$issuer);
  let assemblyFormat = [{
    attr-dict-with-keyword `producer` $producer `consumer` $consumer (`issuer` $issuer^)?
  }];
}

def Tile_RingOp : Tile_Op<"ring"> {
  let summary = "Internal. A ring whose slots are all free";
  let description = [{
    Each slot goes round acquire, fill, wait and release, in order. A ring remembers how far each of
    those has come, so its slots stay in use across loops and programs.
  }];
  let results = (outs Res<Tile_RingType, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

class Tile_RingStep<string mnemonic> : Tile_Op<mnemonic, [MemoryEffects<[MemWrite]>]> {
  let arguments = (ins Tile_RingType:$ring);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($ring))";
}

def Tile_RingAcquireOp : Tile_RingStep<"ring_acquire"> {
  let summary = "Internal. Waits until the next slot is free, and announces any bytes that fill it";
  let arguments = (ins Tile_RingType:$ring, I32Attr:$bytes);
  let results = (outs I32:$slot);
}

def Tile_BulkLoadOp : Tile_Op<"bulk_load", [MemoryEffects<[MemWrite]>]> {
  let summary = "Internal. Has the copy engine fill a slot that was acquired";
  let description = [{
    `starts` are in the order of the map's axes. The slot takes several boxes, one after another.
    `steps` holds, for each bit of a box's number and then of the CTA's, the distance it moves along
    each axis. The CTAs that differ only in the bits `sharers` need the same boxes, so each loads
    some of them for all. Those of its own whose bits are set in `idle` are padding, and left out.
  }];
  let arguments = (ins Tile_TensorMapType:$map, Variadic<Tile_Position>:$starts,
                       Tile_ArrayType:$buffer, I32:$slot, Tile_RingType:$ring,
                       DenseI64ArrayAttr:$steps, DefaultValuedAttr<I32Attr, "0">:$sharers,
                       DefaultValuedAttr<I32Attr, "0">:$idle);
  let assemblyFormat = [{
    $map `[` $starts `:` type($starts) `]` `to` $buffer `[` $slot `]` `on` $ring attr-dict
    `:` qualified(type($buffer)) `,` qualified(type($ring))
  }];
  let hasVerifier = 1;
}

def Tile_BulkStoreOp : Tile_Op<"bulk_store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Internal. Has the copy engine store a matrix, some time before the kernel ends";
  let description = [{
    `starts` are in the order of the map's axes, whose first two are the tile's. Each warp sends its
    own part, a box at a time, through one or two slots of `buffer` that only it uses. No barrier is
    needed.
  }];
  let arguments = (ins Tile_Tensor:$value, Tile_TensorMapType:$map, Variadic<Tile_Position>:$starts,
                       Arg<Tile_ArrayType, "", [MemWrite]>:$buffer);
  let assemblyFormat = [{
    $value `,` $map `[` $starts `:` type($starts) `]` `through` $buffer attr-dict
    `:` type($value) `,` qualified(type($buffer))
  }];
  let hasVerifier = 1;
}

def Tile_RingCommitOp : Tile_RingStep<"ring_commit"> {
  let summary = "Internal. Has a slot of sums become full when the products so far have ended";
}

def Tile_RingWaitOp : Tile_RingStep<"ring_wait"> {
  let summary = "Internal. Waits until the next slot is full";
  let description = "If it is `passive`, another role does the waiting, and this one only counts.";
  let arguments = (ins Tile_RingType:$ring, UnitAttr:$passive);
  let results = (outs I32:$slot);
}

def Tile_RingReleaseOp : Tile_RingStep<"ring_release"> {
  let summary = "Internal. Frees the oldest slot that was waited for";
  let description = [{
    With `proxy`, threads have read the slot, and the copy engine could overtake them. A slot of
    operands becomes free when the products so far have ended.
  }];
  let arguments = (ins Tile_RingType:$ring, UnitAttr:$proxy);
}

#endif // TILE_DIALECT_TILE_IR_STAGINGOPS_TD
