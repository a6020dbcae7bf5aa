// The tile dialect, with its types, attributes and interfaces.

#ifndef TILE_DIALECT_TILE_IR_TILEBASE_TD
#define TILE_DIALECT_TILE_IR_TILEBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/TensorEncoding.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::mlir::tile";
  let summary = "GPU kernels over tiles and bounds-checked arrays";
  let description = [{
    A kernel holds its arrays' shapes, its requirements and its grid, so it has no pointers, masks
    or launch geometry. Its body mixes `tile` ops with upstream `arith`, `math` and `scf`.

    A *tile* is a builtin `tensor` with static extents from 1 up, or a plain scalar, which stands
    for rank 0. Its elements are `i1`, `i8`, `i16`, `i32`, `i64`, `f16`, `bf16`, `f32`, `f64`, or
    one of the 8-bit floats `f8E4M3FN`, `f8E5M2`, `f8E4M3FNUZ`, `f8E5M2FNUZ` and `f8E8M0FNU`.
    Positions are `i64`; the `index` type is not used.

    A `math` op with `fastmath<afn>` asks for the hardware's fast form.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect"];
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
  private:
    void addTypesAndAttributes();
    void addTileOps();
    void addLaunchOps();
    void addPlanOps();
    void addExchangeOps();
    void addStagingOps();
    void addTensorMemoryOps();
  }];
}

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

//===------------------------------------------------------------------------------------------===//
// Attributes
//===------------------------------------------------------------------------------------------===//

def Tile_LayoutAttr : AttrDef<Tile_Dialect, "Layout",
                              [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]> {
  let mnemonic = "layout";
  let summary = "Where each element of a tile lives";
  let description = [{
    A linear map over GF(2) from hardware indices to tile coordinates. Each level lists its bits
    from the lowest, in runs: `8 by (0, 4)` is three bits that step 4, 8 and 16 along the second
    axis. A step of zero replicates the tile.

    As a tensor's encoding it has the levels `register`, `lane`, `warp` and `cta`, and each bit of
    each coordinate comes from exactly one hardware bit. A layout written in the input is kept. It
    covers the tile's extents rounded up to powers of two.

    ```mlir
    #rows = #tile.layout<register = [4 by (0, 1)], lane = [8 by (0, 4), 4 by (1, 0)],
                         warp = [4 by (4, 0)]>
    ```

    On a shared buffer it has the level `offset`, and covers the last two axes. A step along both
    is a swizzle.

    ```mlir
    #swizzled = #tile.layout<offset = [64 by (0, 1), 8 by (1, 8), 4 by (8, 0)]>
    ```
  }];
  let parameters = (ins AttrOrTypeParameter<"::mlir::tile::Layout", "the map">:$value);
  let genAccessors = 0;
  let extraClassDeclaration = [{ const Layout &getValue() const; }];
  let hasCustomAssemblyFormat = 1;
}

def Tile_PaddingAttr : AttrDef<Tile_Dialect, "Padding"> {
  let mnemonic = "padding";
  let summary = "Internal. Gaps in a shared buffer that has a layout";
  let description = [{
    `#tile.padding<16 every 128>` leaves 16 bytes unused after each 128 that the layout places. It
    keeps banks apart where a swizzle cannot, as in a buffer that the tensor mover fills.
  }];
  let parameters = (ins "int64_t":$bytes, "int64_t":$interval);
  let assemblyFormat = "`<` $bytes `every` $interval `>`";
  let extraClassDeclaration = [{
    /// Where a byte offset ends up. This adds up over offsets that have no bit in common.
    int64_t apply(int64_t offset) const { return offset + (offset / getInterval() * getBytes()); }
  }];
  let genVerifyDecl = 1;
}

def Tile_AtomicKind : I32EnumAttr<"AtomicKind", "an atomic operation", [
    I32EnumAttrCase<"Add", 0, "add">, I32EnumAttrCase<"Max", 1, "max">,
    I32EnumAttrCase<"Min", 2, "min">, I32EnumAttrCase<"Exchange", 3, "exchange">,
    I32EnumAttrCase<"CompareExchange", 4, "cas">, I32EnumAttrCase<"And", 5, "and">,
    I32EnumAttrCase<"Or", 6, "or">, I32EnumAttrCase<"Xor", 7, "xor">]> {
  let cppNamespace = "::mlir::tile";
}

def Tile_Nibble : I32EnumAttr<"Nibble", "a 4-bit number", [
    I32EnumAttrCase<"Int4", 0, "int4">, I32EnumAttrCase<"UInt4", 1, "uint4">,
    I32EnumAttrCase<"Float4", 2, "float4_e2m1fn">]> {
  let cppNamespace = "::mlir::tile";
}

def Tile_MathFunction : I32EnumAttr<"MathFunction", "a function of C's math.h", [
    I32EnumAttrCase<"Hypot", 0, "hypot">, I32EnumAttrCase<"Ldexp", 1, "ldexp">,
    I32EnumAttrCase<"Lgamma", 2, "lgamma">, I32EnumAttrCase<"Logb", 3, "logb">,
    I32EnumAttrCase<"Tgamma", 4, "tgamma">]> {
  let cppNamespace = "::mlir::tile";
}

def Tile_TurnStep : I32EnumAttr<"TurnStep", "a step in taking turns", [
    I32EnumAttrCase<"Open", 0, "open">, I32EnumAttrCase<"Take", 1, "take">,
    I32EnumAttrCase<"Pass", 2, "pass">, I32EnumAttrCase<"Close", 3, "close">]> {
  let cppNamespace = "::mlir::tile";
}

def Tile_RingKind : I32EnumAttr<"RingKind", "what a ring carries", [
    I32EnumAttrCase<"Loads", 0, "loads">, I32EnumAttrCase<"Operands", 1, "operands">,
    I32EnumAttrCase<"Sums", 2, "sums">]> {
  let cppNamespace = "::mlir::tile";
}

def Tile_Assumption : I32EnumAttr<"Assumption", "what a guard protects", [
    I32EnumAttrCase<"Narrow", 0, "narrow">, I32EnumAttrCase<"GridFits", 1, "grid_fits">,
    I32EnumAttrCase<"Bulk", 2, "bulk">, I32EnumAttrCase<"SmallValues", 3, "small_values">,
    I32EnumAttrCase<"WholeWords", 4, "whole_words">]> {
  let cppNamespace = "::mlir::tile";
}

//===------------------------------------------------------------------------------------------===//
// Types
//===------------------------------------------------------------------------------------------===//

def Tile_ArrayType : TypeDef<Tile_Dialect, "Array"> {
  let mnemonic = "array";
  let summary = "array";
  let description = [{
    A base address with an extent and a signed stride for each axis. No access leaves its elements.

    Unlike a tile's, its integer elements carry signedness: `i32` is signed and `ui32` unsigned.
    An `i1` takes one byte. Extents are run-time values (`?`), except in the result of
    `tile.shared`, which may also carry a layout.

    ```mlir
    !matrix = !tile.array<?x?xui8>
    !buffer = !tile.array<3x64x64xf16, shared>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "::mlir::Type":$elementType,
                        "bool":$shared, OptionalParameter<"::mlir::tile::LayoutAttr">:$layout,
                        OptionalParameter<"::mlir::tile::PaddingAttr">:$padding);
  let builders = [
    TypeBuilder<(ins "::llvm::ArrayRef<int64_t>":$shape, "::mlir::Type":$elementType,
                     "bool":$shared, "::mlir::tile::LayoutAttr":$layout), [{
      return $_get($_ctxt, shape, elementType, shared, layout, PaddingAttr());
    }]>,
    TypeBuilderWithInferredContext<(ins "unsigned":$rank, "::mlir::Type":$elementType,
                                        CArg<"bool", "false">:$shared), [{
      ::llvm::SmallVector<int64_t> shape(rank, ::mlir::ShapedType::kDynamic);
      return $_get(elementType.getContext(), shape, elementType, shared, LayoutAttr(),
                   PaddingAttr());
    }]>
  ];
  let extraClassDeclaration = [{
    unsigned getRank() const { return getShape().size(); }
    bool hasStaticShape() const;
    /// The signless type of the tiles that are loaded from this array.
    ::mlir::Type getTileElementType() const;
    /// For a buffer with a layout: the bytes that each CTA gives to one matrix.
    int64_t getMatrixBytes() const;
  }];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Tile_TensorMapType : TypeDef<Tile_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "tensor map";
  let description = "Internal. The copy engine's description of an array.";
}

def Tile_SliceType : TypeDef<Tile_Dialect, "Slice"> {
  let mnemonic = "slice";
  let summary = "slice";
  let description = [{
    Internal. A matrix operand that stays in a shared buffer. It has a shape of its own and the
    layout of its *parent*, so strides cannot come from anywhere else.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tile, "::mlir::tile::LayoutAttr":$parent);
  let assemblyFormat = "`<` $tile `of` qualified($parent) `>`";
}

class DefaultValuedEnumParameter<EnumInfo enum, string value> : EnumParameter<enum> {
  let defaultValue = value;
}

def Tile_RingType : TypeDef<Tile_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "ring";
  let description = [{
    Internal. The barriers of a ring of slots, and a thread's places in it. If the ring is
    `multicast`, a slot is free once every CTA of the cluster has released it.

    A ring of `loads` leads from bulk copies to the consumers. One of `operands` leads from those
    copies to the issuer's products, and one of `sums` from these to the consumers.
  }];
  let parameters = (ins "int64_t":$slots, "bool":$multicast,
                        DefaultValuedEnumParameter<Tile_RingKind, "RingKind::Loads">:$kind);
  let assemblyFormat = "`<` $slots `,` `multicast` `=` $multicast (`,` $kind^)? `>`";
}

def Tile_TensorMemoryType : TypeDef<Tile_Dialect, "TensorMemory"> {
  let mnemonic = "tensor_memory";
  let summary = "tensor memory";
  let description = "Internal. A CTA's columns of tensor memory, and its queue of products.";
}

def Tile_TensorMatrixType : TypeDef<Tile_Dialect, "TensorMatrix"> {
  let mnemonic = "tensor_matrix";
  let summary = "matrix in tensor memory";
  let description = [{
    Internal. A matrix in tensor memory. Its layout has the level `lane`, for that memory's 128
    lanes, and `offset`, for the elements along each of them.
  }];
  let parameters = (ins "::mlir::RankedTensorType":$tile, "::mlir::tile::LayoutAttr":$layout);
  let assemblyFormat = "`<` $tile `in` qualified($layout) `>`";
}

def Tile_Element : Type<CPred<"::mlir::tile::isElementType($_self)">,
                        "scalar of a tile element type">;
def Tile_Tensor : Type<CPred<"::mlir::tile::isTileTensor($_self)">,
                       "tensor with static extents and a tile element type",
                       "::mlir::RankedTensorType">;
def Tile_Tile : AnyTypeOf<[Tile_Element, Tile_Tensor]>;

class Tile_TileOf<Type element, string what> : Type<
    And<[Tile_Tile.predicate,
         SubstLeaves<"$_self", "::mlir::getElementTypeOrSelf($_self)", element.predicate>]>,
    "scalar or tile of " # what>;
def Tile_Bools : Tile_TileOf<I1, "i1">;
def Tile_Longs : Tile_TileOf<I64, "i64">;
def Tile_Position : AnyTypeOf<[I64, I32]>;
def Tile_Positions : Tile_TileOf<Tile_Position, "i64 or i32">;

//===------------------------------------------------------------------------------------------===//
// Interfaces
//===------------------------------------------------------------------------------------------===//

def Tile_AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::mlir::tile";
  let description = "An op that reads or writes one tile of an array.";
  let methods = [
    InterfaceMethod<"The array.", "::mlir::TypedValue<::mlir::tile::ArrayType>", "getArray">,
    InterfaceMethod<"One index for each axis.", "::mlir::OperandRange", "getIndices">,
    InterfaceMethod<"The same, to change.", "::mlir::MutableOperandRange", "getIndicesMutable">,
    InterfaceMethod<"Which indices start spans.", "::llvm::ArrayRef<bool>", "getSpans">,
    InterfaceMethod<"The mask, or null.", "::mlir::Value", "getMask">,
    InterfaceMethod<"The type of the tile that moves.", "::mlir::Type", "getTileType">,
  ];
}

#endif // TILE_DIALECT_TILE_IR_TILEBASE_TD
