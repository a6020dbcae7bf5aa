// The public ops of the tile dialect.

#ifndef TILE_DIALECT_TILE_IR_TILEOPS_TD
#define TILE_DIALECT_TILE_IR_TILEOPS_TD

include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "tile/Dialect/Tile/IR/BitOps.td"
include "tile/Dialect/Tile/IR/ForeignOps.td"
include "tile/Dialect/Tile/IR/PartOps.td"
include "tile/Dialect/Tile/IR/TileBase.td"

//===------------------------------------------------------------------------------------------===//
// Kernels
//===------------------------------------------------------------------------------------------===//

def Tile_KernelOp : Tile_Op<"kernel", [FunctionOpInterface, IsolatedFromAbove, NoTerminator,
                                       SingleBlock, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A GPU kernel";
  let description = [{
    Arguments are global arrays and scalars. The body ends with a `tile.grid`, and may hold more.
    Each starts once the one before has finished, and sees its writes. All else is the *prologue*,
    which the launcher evaluates first, and which therefore cannot touch the contents of arrays.
    An argument may carry `tile.name`, the name that messages use for it.

    The compiler chooses any option that is left out. None changes a result, float rounding order
    aside.

    | Option | Meaning |
    |---|---|
    | `num_warps` | Warps per CTA, a power of two |
    | `num_stages` | Depth of load pipelines |
    | `num_ctas` | CTAs that share one program's tiles, a power of two up to 16 |
    | `group` | Walk the last two grid axes in bands of this many rows |
    | `max_grid` | Launch at most this many CTAs, which loop over the other programs |
    | `index_bits` | 64 switches narrowing off |
    | `fma` | `false` leaves every `arith.mulf` and `tile.dot` rounded, so that only `math.fma` is fused |

    ```mlir
    tile.kernel @clear(%x: !tile.array<?xf32> {tile.name = "x"}) attributes {num_warps = 1} {
      %n = tile.dim %x, 0 : !tile.array<?xf32>
      tile.grid (%i) in (%n) {
        %zero = arith.constant 0.0 : f32
        tile.store %zero, %x[%i] : f32, !tile.array<?xf32>
      }
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs,
                       OptionalAttr<I64Attr>:$num_warps, OptionalAttr<I64Attr>:$num_stages,
                       OptionalAttr<I64Attr>:$num_ctas, OptionalAttr<I64Attr>:$group,
                       OptionalAttr<I64Attr>:$max_grid, OptionalAttr<I64Attr>:$index_bits,
                       OptionalAttr<BoolAttr>:$fma);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return {}; }
    ::mlir::Region *getCallableRegion() { return &getBodyRegion(); }
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def Tile_RequireOp : Tile_Op<"require", [MemoryEffects<[MemWrite]>]> {
  let summary = "A condition that the launcher checks";
  let description = [{
    Stands in the prologue. A launch that breaks it is refused with the message and the values
    compared, and runs nothing. The compiler may rely on it.

    ```mlir
    tile.require %flag, "a row fits in one tile"
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
  let hasVerifier = 1;
}

def Tile_GridOp : Tile_Op<"grid", [HasParent<"KernelOp">, NoTerminator, SingleBlock,
                                   MemoryEffects<[MemWrite]>]> {
  let summary = "Runs its body once for each point of a grid";
  let description = [{
    Each point is a *program*. Programs run in any order and in parallel, with neighbours along the
    last axis scheduled together. There are fewer than 2^63 of them, and none if an extent is zero
    or less. A program's own accesses take effect in program order.

    ```mlir
    tile.grid (%row, %column) in (%m, %n) {
    }
    ```
  }];
  let arguments = (ins Variadic<I64>:$extents);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Tile_WorkspaceOp : Tile_Op<"workspace"> {
  let summary = "A global array that lasts for one call";
  let description = [{
    Stands directly in the prologue, and all the kernel's grids share it. It overlaps nothing else.
    It starts with zero bits if it is `zeroed`, and else unspecified. A negative extent counts as 0.

    ```mlir
    %sums = tile.workspace [%m, %n] zeroed : !tile.array<?x?xf32>
    ```
  }];
  let arguments = (ins Variadic<I64>:$extents, UnitAttr:$zeroed);
  let results = (outs Res<Tile_ArrayType, "", [MemAlloc]>:$result);
  let assemblyFormat = [{
    `[` $extents `]` (`zeroed` $zeroed^)? attr-dict `:` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_MultiprocessorsOp : Tile_Op<"multiprocessors", [Pure]> {
  let summary = "The device's count of multiprocessors";
  let description = [{
    ```mlir
    %count = tile.multiprocessors
    ```
  }];
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_AssertOp : Tile_Op<"assert", [MemoryEffects<[MemWrite]>]> {
  let summary = "Records a failure unless every element holds";
  let description = [{
    Execution goes on. The failure is reported, with this op's location, when the host next waits
    for the device or launches a kernel.

    ```mlir
    tile.assert %flag, "ids are sorted" : i1
    ```
  }];
  let arguments = (ins Tile_Bools:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

def Tile_PrintOp : Tile_Op<"print", [MemoryEffects<[MemWrite]>]> {
  let summary = "Prints text and tiles, once for each program";
  let description = [{
    Prints the first text, the first value, the second text, and so on; there is one more text than
    there are values. Integers print as signed, unless `unsigned_values` marks them.

    ```mlir
    tile.print ["row ", " holds ", "\n"], %i, %v : i64, tensor<64xf32>
    ```
  }];
  let arguments = (ins StrArrayAttr:$texts, Variadic<Tile_Tile>:$values,
                       OptionalAttr<DenseBoolArrayAttr>:$unsigned_values);
  let assemblyFormat = "$texts (`,` $values^ `:` type($values))? attr-dict";
  let hasVerifier = 1;
}

//===------------------------------------------------------------------------------------------===//
// Arrays
//===------------------------------------------------------------------------------------------===//

def Tile_DimOp : Tile_Op<"dim", [Pure]> {
  let summary = "The extent of one axis of an array";
  let description = [{
    ```mlir
    %columns = tile.dim %x, 1 : !tile.array<?x?xf32>
    ```
  }];
  let arguments = (ins Tile_ArrayType:$array, I64Attr:$axis);
  let results = (outs I64:$result);
  let assemblyFormat = "$array `,` $axis attr-dict `:` qualified(type($array))";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_ViewOp : Tile_Op<"view", [Pure]> {
  let summary = "Part of an array, with bounds of its own";
  let description = [{
    A scalar drops its axis; if it is out of range, every extent of the view is 0. A slice
    `%lo to %hi` keeps its axis, with both bounds clamped to it. Axes left out stay whole.

    ```mlir
    %part = tile.view %x[%i, %m to %n] : !tile.array<?x?xf32> -> !tile.array<?xf32>
    ```
  }];
  let arguments = (ins Tile_ArrayType:$array, Variadic<I64>:$bounds, DenseBoolArrayAttr:$slices);
  let results = (outs Tile_ArrayType:$result);
  let assemblyFormat = [{
    $array `` custom<ViewBounds>($bounds, $slices) attr-dict
    `:` qualified(type($array)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_PickOp : Tile_Op<"pick", [Pure]> {
  let summary = "Chooses among arrays at run time";
  let description = [{
    An index out of range gives an array whose extents are all 0. Arrays also pass through
    `arith.select` and the `scf` ops.

    ```mlir
    %chosen = tile.pick %i of %x, %x : !tile.array<?x?xf32>
    ```
  }];
  let arguments = (ins I64:$index, Variadic<Tile_ArrayType>:$arrays);
  let results = (outs Tile_ArrayType:$result);
  let assemblyFormat = [{
    $index `of` $arrays attr-dict `:` custom<SameTypes>(ref($arrays), type($arrays), type($result))
  }];
  let hasVerifier = 1;
}

def Tile_SharedOp : Tile_Op<"shared"> {
  let summary = "An on-chip array that is private to one program";
  let description = [{
    It has any static shape, and unspecified contents at first. All of the program's CTAs see the
    same contents.

    ```mlir
    %buffer = tile.shared : !tile.array<3x64x64xf16, shared>
    ```
  }];
  let results = (outs Res<Tile_ArrayType, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

class Tile_AccessOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, traits # [AttrSizedOperandSegments, Tile_AccessOpInterface]> {
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_AccessOp<"load"> {
  let summary = "Reads a tile of an array";
  let description = [{
    Each axis of the array gets one index:

    | Index | Contributes to the tile's shape |
    |---|---|
    | `%i`, a scalar | nothing |
    | `span %start`, which may start anywhere | one axis, whose extent is the span's size |
    | `%ids : tensor<…>`, a gather | all gathers have one shape, which stands where the first does |

    An element that is out of range, below zero included, or whose `mask` is false, reads as `fill`
    (by default zero). A load is a snapshot: later stores do not change the tile.

    ```mlir
    %row = tile.load %x[%i, span %n] fill %f : !tile.array<?x?xf32> -> tensor<64xf32>
    %rows = tile.load %x[%ids : tensor<64xi64>, span %n] : !tile.array<?x?xf32> -> tensor<64x8xf32>
    ```
  }];
  let arguments = (ins Arg<Tile_ArrayType, "", [MemRead]>:$array, Variadic<Tile_Positions>:$indices,
                       DenseBoolArrayAttr:$spans, Optional<Tile_Element>:$fill,
                       Optional<Tile_Bools>:$mask);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $array `` custom<Indices>($indices, type($indices), $spans) (`fill` $fill^)? (`mask` $mask^)?
    attr-dict `:` qualified(type($array)) `->` type($result)
    `` custom<FillType>(ref($fill), type($fill), ref(type($result)))
    `` custom<MaskType>(ref($mask), type($mask), ref(type($result)))
  }];
  let extraClassDeclaration = [{
    ::mlir::Type getTileType() { return getType(); }
    /// Whether it reads zero wherever it reads nothing, as a copy does.
    bool fillsZero();
  }];
}

def Tile_StoreOp : Tile_AccessOp<"store"> {
  let summary = "Writes a tile to an array";
  let description = [{
    Indices are those of `tile.load`. An element that is out of range, or whose `mask` is false, is
    dropped. Of duplicate indices, one is kept.

    ```mlir
    tile.store %v, %x[%i, span %n] mask %live : tensor<64xf32>, !tile.array<?x?xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$value, Arg<Tile_ArrayType, "", [MemWrite]>:$array,
                       Variadic<Tile_Positions>:$indices, DenseBoolArrayAttr:$spans,
                       Optional<Tile_Bools>:$mask);
  let assemblyFormat = [{
    $value `,` $array `` custom<Indices>($indices, type($indices), $spans) (`mask` $mask^)?
    attr-dict `:` type($value) `,` qualified(type($array))
    `` custom<MaskType>(ref($mask), type($mask), ref(type($value)))
  }];
  let extraClassDeclaration = [{ ::mlir::Type getTileType() { return getValue().getType(); } }];
}

def Tile_AtomicOp : Tile_AccessOp<"atomic", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Updates a tile of an array atomically, element by element";
  let description = [{
    The kinds are `add`, `max`, `min`, `exchange` and `cas`, which stores `value` where the array
    holds the bits of `expected`. All work on 32- and 64-bit elements, and `add` on 16-bit floats
    too. `max` and `min` follow the array's signedness, and propagate NaN. The kinds `and`, `or`
    and `xor` take integers.

    Indices are those of `tile.load`. The result holds the old values, and 0 where an element was
    dropped. Unless it is `relaxed`, the op acquires and releases the program's other accesses
    across the device.

    ```mlir
    %old = tile.atomic add relaxed %v, %x[%i, span %n] : tensor<64xf32>, !tile.array<?x?xf32>
    %seen = tile.atomic cas %f, %x[%i, %n] expected %f : f32, !tile.array<?x?xf32>
    ```
  }];
  let arguments = (ins Tile_AtomicKind:$kind, UnitAttr:$relaxed, Tile_Tile:$value,
                       Arg<Tile_ArrayType, "", [MemRead, MemWrite]>:$array,
                       Variadic<Tile_Positions>:$indices, DenseBoolArrayAttr:$spans,
                       Optional<Tile_Tile>:$expected, Optional<Tile_Bools>:$mask);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    $kind (`relaxed` $relaxed^)? $value `,` $array
    `` custom<Indices>($indices, type($indices), $spans) (`expected` $expected^)? (`mask` $mask^)?
    attr-dict `:` type($value) `,` qualified(type($array))
    `` custom<OptionalType>(ref($expected), type($expected), ref(type($value)))
    `` custom<MaskType>(ref($mask), type($mask), ref(type($value)))
  }];
  let extraClassDeclaration = [{ ::mlir::Type getTileType() { return getType(); } }];
}

//===------------------------------------------------------------------------------------------===//
// Shapes
//===------------------------------------------------------------------------------------------===//

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "The integers from 0, in order";
  let description = [{
    ```mlir
    %positions = tile.iota : tensor<64xi64>
    ```
  }];
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_SplatOp : Tile_Op<"splat", [Pure,
    TypesMatchWith<"the operand is an element of the result", "result", "source",
                   "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "A tile with one value in every element";
  let description = [{
    ```mlir
    %all = tile.splat %f : tensor<16x64xf32>
    ```
  }];
  let arguments = (ins Tile_Element:$source);
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
  let hasFolder = 1;
}

class Tile_ShapeOp<string mnemonic> : Tile_Op<mnemonic, [Pure, SameOperandsAndResultElementType]> {
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def Tile_BroadcastOp : Tile_ShapeOp<"broadcast"> {
  let summary = "Repeats a tile along its axes of extent 1";
  let description = [{
    The rank stays the same; `tile.reshape` adds axes.

    ```mlir
    %column = tile.reshape %v : tensor<64xf32> -> tensor<64x1xf32>
    %wide = tile.broadcast %column : tensor<64x1xf32> -> tensor<64x32xf32>
    ```
  }];
  let arguments = (ins Tile_Tensor:$source);
  let results = (outs Tile_Tensor:$result);
}

def Tile_ReshapeOp : Tile_ShapeOp<"reshape"> {
  let summary = "The same elements in the same row-major order, with another shape";
  let description = [{
    Either side may be a scalar if the other has one element.

    ```mlir
    %square = tile.reshape %v : tensor<64xf32> -> tensor<8x8xf32>
    ```
  }];
  let arguments = (ins Tile_Tile:$source);
  let results = (outs Tile_Tile:$result);
}

def Tile_PermuteOp : Tile_ShapeOp<"permute"> {
  let summary = "Reorders a tile's axes";
  let description = [{
    Axis `k` of the result is axis `order[k]` of the source.

    ```mlir
    %transposed = tile.permute %a [1, 0] : tensor<64x32xf16> -> tensor<32x64xf16>
    ```
  }];
  let arguments = (ins Tile_Tensor:$source, DenseI64ArrayAttr:$order);
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = "$source $order attr-dict `:` type($source) `->` type($result)";
}

//===------------------------------------------------------------------------------------------===//
// Arithmetic that is defined for every input, where upstream's is not
//===------------------------------------------------------------------------------------------===//

class Tile_IntegerOp<string mnemonic>
    : Tile_Op<mnemonic, [Pure, Elementwise, SameOperandsAndResultType]> {
  let arguments = (ins Tile_Positions:$lhs, Tile_Positions:$rhs, UnitAttr:$is_unsigned);
  let results = (outs Tile_Positions:$result);
  let assemblyFormat = "(`unsigned` $is_unsigned^)? $lhs `,` $rhs attr-dict `:` type($result)";
  let hasFolder = 1;
}

def Tile_DivOp : Tile_IntegerOp<"div"> {
  let summary = "Integer division that rounds down";
  let description = [{
    A zero divisor gives 0, and overflow wraps.

    ```mlir
    %quotient = tile.div %m, %n : i64
    ```
  }];
}

def Tile_CeilDivOp : Tile_IntegerOp<"cdiv"> {
  let summary = "Integer division that rounds up";
  let description = [{
    A zero divisor gives 0, and overflow wraps.

    ```mlir
    %tiles = tile.cdiv %m, %n : i64
    ```
  }];
}

def Tile_ModOp : Tile_IntegerOp<"mod"> {
  let summary = "The remainder of `tile.div`, which has the divisor's sign";
  let description = [{
    A zero divisor gives 0.

    ```mlir
    %rest = tile.mod unsigned %m, %n : i64
    ```
  }];
}

def Tile_ShlOp : Tile_IntegerOp<"shl"> {
  let summary = "Shift to the left";
  let description = [{
    A count that is negative, or not below the width, shifts every bit out.

    ```mlir
    %scaled = tile.shl %m, %n : i64
    ```
  }];
}

def Tile_ShrOp : Tile_IntegerOp<"shr"> {
  let summary = "Shift to the right, which copies the sign unless it is `unsigned`";
  let description = [{
    A count that is negative, or not below the width, shifts every bit out.

    ```mlir
    %halved = tile.shr %m, %n : i64
    ```
  }];
}

def Tile_CastOp : Tile_Op<"cast", [Pure, Elementwise]> {
  let summary = "Converts to or from a float type";
  let description = [{
    To a float it rounds once, to nearest even, and saturates for 8-bit floats. To an integer it
    truncates and saturates, with NaN giving 0. The integer is signed unless the op is `unsigned`.
    `arith` converts between integers, and to and from `i1`. `f8E8M0FNU` has neither sign nor zero:
    0 gives its least number, a negative one NaN, and a tie rounds up.

    ```mlir
    %bytes = tile.cast unsigned %v : tensor<64xf32> to tensor<64xi8>
    ```
  }];
  let arguments = (ins Tile_Tile:$source, UnitAttr:$is_unsigned);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = [{
    (`unsigned` $is_unsigned^)? $source attr-dict `:` type($source) `to` type($result)
  }];
  let hasFolder = 1;
  let hasVerifier = 1;
}

//===------------------------------------------------------------------------------------------===//
// Products, reductions and scans
//===------------------------------------------------------------------------------------------===//

def Tile_DotOp : Tile_Op<"dot", [Pure, AllTypesMatch<["acc", "result"]>]> {
  let summary = "Adds a matrix product to an accumulator";
  let description = [{
    The operands have one element type, except that the 8-bit floats may mix. `f64` accumulates
    in `f64`, other floats in `f32`, and `i8` (signed unless the op is `unsigned`) in `i32`. An
    `f32` product is IEEE unless the op is `tf32`, or `tf32x3`: three such products that together
    keep about 21 bits. Runs of up to 128 fp8 products may use the hardware's narrower sum.

    All three tiles have one rank. Axes before the last two are a batch, along which an operand of
    extent 1 is broadcast.

    With `scales`, one for each operand, every run of elements along k is first multiplied by its
    scale, and the product is that of `f32`s. A scale has its operand's shape but for k, where its
    extent divides the operand's. All four may be any floats but `f64`. A constant 1 costs nothing.
    Negative `f8E4M3FN` scales of two fp4 operands may give NaN, since NVFP4 has none.

    ```mlir
    %sum = tile.dot %a, %b, %acc : tensor<64x32xf16>, tensor<32x64xf16> -> tensor<64x64xf32>
    %one = arith.constant dense<1.0> : tensor<64x1xf16>
    %two = arith.constant dense<2.0> : tensor<2x64xf8E8M0FNU>
    %scaled = tile.dot %a, %b, %acc scales(%one, %two : tensor<64x1xf16>, tensor<2x64xf8E8M0FNU>)
        : tensor<64x32xf16>, tensor<32x64xf16> -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins Tile_Tensor:$a, Tile_Tensor:$b, Tile_Tensor:$acc,
                       Variadic<Tile_Tensor>:$scales, UnitAttr:$is_unsigned, UnitAttr:$tf32,
                       UnitAttr:$tf32x3);
  let results = (outs Tile_Tensor:$result);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$a, "::mlir::Value":$b, "::mlir::Value":$acc,
                   CArg<"bool", "false">:$isUnsigned, CArg<"bool", "false">:$tf32,
                   CArg<"bool", "false">:$tf32x3), [{
      build($_builder, $_state, acc.getType(), a, b, acc, ValueRange(), isUnsigned, tf32, tf32x3);
    }]>
  ];
  let assemblyFormat = [{
    (`unsigned` $is_unsigned^)? (`tf32` $tf32^)? (`tf32x3` $tf32x3^)?
    $a `,` $b `,` $acc (`scales` `(` $scales^ `:` type($scales) `)`)? attr-dict
    `:` type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

class Tile_CombiningOp<string mnemonic, list<Trait> traits>
    : Tile_Op<mnemonic, traits # [SingleBlock]> {
  let regions = (region SizedRegion<1>:$combiner);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def Tile_ReduceOp : Tile_CombiningOp<"reduce", [Pure]> {
  let summary = "Combines the elements along one axis";
  let description = [{
    The sources have one shape and any element types. The combiner takes the earlier scalars, one
    for each source, then the later ones. It has no side effects and must be associative, but need
    not commute. The results lack the axis, so those of rank-1 sources are scalars.

    ```mlir
    %total = tile.reduce %v axis 0 (%earlier: f32, %later: f32) {
      %sum = arith.addf %earlier, %later : f32
      tile.yield %sum : f32
    } : tensor<64xf32> -> f32
    ```
  }];
  let arguments = (ins Variadic<Tile_Tensor>:$sources, I64Attr:$axis);
  let results = (outs Variadic<Tile_Tile>:$results);
}

def Tile_ScanOp : Tile_CombiningOp<"scan", [AttrSizedOperandSegments, Pure]> {
  let summary = "The prefixes along one axis";
  let description = [{
    Sources and combiner are those of `tile.reduce`. `reverse` is flip, scan, flip.

    `initial` gives a tile for each source, whose elements are put before the prefixes at their
    places. An `exclusive` scan leaves out each element's own value, and so needs them.

    `across %j`, with `%j` a grid coordinate, scans the tiles of the programs that differ only in
    `%j` as if they were joined along the axis. Such a scan stands directly in the grid's body,
    and those across one coordinate all run in one direction. `--tile-chain-scans` replaces the
    coordinate by an internal array.

    ```mlir
    %suffixes = tile.scan %v axis 0 reverse (%earlier: f32, %later: f32) {
      %sum = arith.addf %earlier, %later : f32
      tile.yield %sum : f32
    } : tensor<64xf32>
    %before = tile.scan %v axis 0 exclusive initial(%v) (%earlier: f32, %later: f32) {
      %most = arith.maximumf %earlier, %later : f32
      tile.yield %most : f32
    } : tensor<64xf32>
    ```
  }];
  let arguments = (ins Variadic<Tile_Tensor>:$tiles,
                       Optional<AnyTypeOf<[I64, Tile_ArrayType]>>:$across, I64Attr:$axis,
                       UnitAttr:$reverse, UnitAttr:$exclusive);
  let results = (outs Variadic<Tile_Tensor>:$results);
  let extraClassDeclaration = [{
    ::mlir::OperandRange getSources() { return getTiles().take_front(getNumResults()); }
    ::mlir::OperandRange getInitial() { return getTiles().drop_front(getSources().size()); }
  }];
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, ReturnLike, Terminator]> {
  let summary = "Gives a combiner's results";
  let arguments = (ins Variadic<Tile_Element>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

#endif // TILE_DIALECT_TILE_IR_TILEOPS_TD
