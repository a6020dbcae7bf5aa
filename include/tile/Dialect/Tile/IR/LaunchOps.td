// Internal ops that describe a launch. All but `tile.coordinates` stand in the prologue.

#ifndef TILE_DIALECT_TILE_IR_LAUNCHOPS_TD
#define TILE_DIALECT_TILE_IR_LAUNCHOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "tile/Dialect/Tile/IR/TileBase.td"

def Tile_StrideOp : Tile_Op<"stride", [Pure]> {
  let summary = "Internal. The signed stride of one axis of an array, in elements";
  let arguments = (ins Tile_ArrayType:$array, I64Attr:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$array `,` $axis attr-dict `:` qualified(type($array))";
  let hasVerifier = 1;
}

def Tile_MatrixOp : Tile_Op<"matrix", [Pure]> {
  let summary = "Internal. Rows of a contiguous vector, which start `pitch` elements apart";
  let description = [{
    Nothing is clamped: a guard must show that all of it is within the vector, and that the offset
    and the pitch are multiples of 16 bytes.
  }];
  let arguments = (ins Tile_ArrayType:$array, I64:$offset, I64:$rows, I64:$columns, I64:$pitch);
  let results = (outs Tile_ArrayType:$result);
  let assemblyFormat = [{
    $array `from` $offset `shape` $rows `,` $columns `pitch` $pitch attr-dict
    `:` qualified(type($array)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_GuardOp : Tile_Op<"guard", [MemoryEffects<[MemWrite]>]> {
  let summary = "Internal. A condition under which this variant may run";
  let description = [{
    If the condition is false, or its arithmetic overflows, the launcher takes a variant that was
    compiled without the assumption. `reason` says, for `explain`, what must hold.
  }];
  let arguments = (ins Tile_Assumption:$assumption, I1:$condition, StrAttr:$reason);
  let assemblyFormat = "$assumption $condition `,` $reason attr-dict";
}

def Tile_CapOp : Tile_Op<"cap", [Pure]> {
  let summary = "Internal. How many clusters the launcher starts for a count of programs";
  let description = [{
    The least of `programs`, `limit` and, if `waves` is given, that multiple of the clusters that
    the device holds at once, which is known only after assembly. With `cooperative`, the launch
    must make all of them resident together.
  }];
  let arguments = (ins I64:$programs, I64Attr:$limit, OptionalAttr<I64Attr>:$waves,
                       UnitAttr:$cooperative);
  let results = (outs I64:$result);
  let assemblyFormat = [{
    $programs `limit` $limit (`waves` $waves^)? (`cooperative` $cooperative^)? attr-dict
  }];
}

def Tile_LaunchOp : Tile_Op<"launch", [NoTerminator, SingleBlock, MemoryEffects<[MemWrite]>]> {
  let summary = "Internal. The code that each cluster runs";
  let description = [{
    What `tile.grid` becomes: a one-dimensional launch of `clusters` times `num_ctas` CTAs, or none
    if that is zero. The block argument is the cluster's number. `programs` is the logical count.
  }];
  let arguments = (ins I64:$clusters, I64:$programs);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$clusters `for` $programs attr-dict-with-keyword $bodyRegion";
  let hasVerifier = 1;
}

def Tile_CoordinatesOp : Tile_Op<"coordinates", [Pure]> {
  let summary = "Internal. The grid point of a program's number";
  let description = [{
    The last axis varies fastest. With `group`, the last two axes are walked in bands of that many
    rows. The extents are prologue values whose product is the launch's count of programs, and
    `program` is below that.
  }];
  let arguments = (ins Tile_Position:$program, Variadic<I64>:$extents,
                       OptionalAttr<I64Attr>:$group);
  let results = (outs Variadic<Tile_Position>:$results);
  let assemblyFormat = [{
    $program `in` ` ` `(` $extents `)` (`group` $group^)? attr-dict
    `:` type($program) `->` type($results)
  }];
  let hasVerifier = 1;
}

def Tile_DivisorOp : Tile_Op<"divisor", [Pure]> {
  let summary = "Internal. The constants that turn a division into a multiplication";
  let description = [{
    For a divisor d of at least 1 and any n in [0, 2^(bits-1)), n / d is
    `(mulhi_unsigned(n, multiplier) + n) >> shift` at a width of `bits`.
  }];
  let arguments = (ins I64:$divisor, I64Attr:$bits);
  let results = (outs I64:$multiplier, I64:$shift);
  let assemblyFormat = "$divisor `bits` $bits attr-dict";
}

def Tile_TensorMapOp : Tile_Op<"tensor_map", [Pure]> {
  let summary = "Internal. Describes a kernel argument, or a view or `tile.matrix` of one, to the copy engine";
  let description = [{
    `axes` lists the array's axes from the one with unit stride outwards, and `box` the extents of
    one copy in that order. `swizzle` is 0, 32, 64 or 128 bytes. Elements out of range read as zero.
    An array that the engine cannot encode fails the variant's `bulk` assumption.
  }];
  let arguments = (ins Tile_ArrayType:$array, DenseI64ArrayAttr:$axes, DenseI64ArrayAttr:$box,
                       I64Attr:$swizzle);
  let results = (outs Tile_TensorMapType:$result);
  let assemblyFormat = [{
    $array `axes` $axes `box` $box `swizzle` $swizzle attr-dict `:` qualified(type($array))
  }];
}

#endif // TILE_DIALECT_TILE_IR_LAUNCHOPS_TD
