// The public ops that run a vendor's own code, element by element.

#ifndef TILE_DIALECT_TILE_IR_FOREIGNOPS_TD
#define TILE_DIALECT_TILE_IR_FOREIGNOPS_TD

include "tile/Dialect/Tile/IR/TileBase.td"

def Tile_AsmOp : Tile_Op<"asm", [Elementwise, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Inline PTX, for each element";
  let description = [{
    The text and the constraints are those of LLVM's inline assembly, with an output for each
    result. Unless it is `pure`, it may touch any memory, and nothing checks how. It runs only on
    NVIDIA's GPUs, and not on the simulator.

    ```mlir
    %t = tile.asm pure "tanh.approx.f32 $0, $1;", "=f,f" (%v) : (tensor<64xf32>) -> tensor<64xf32>
    ```
  }];
  let arguments = (ins UnitAttr:$pure, StrAttr:$text, StrAttr:$constraints,
                       Variadic<Tile_Tile>:$inputs);
  let results = (outs Variadic<Tile_Tile>:$results);
  let assemblyFormat = [{
    (`pure` $pure^)? $text `,` $constraints ` ` `(` $inputs `)` attr-dict
    `:` functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
}

def Tile_ExternOp : Tile_Op<"extern", [Pure, Elementwise]> {
  let summary = "A function of the vendor's math library, for each element";
  let description = [{
    It is one of libdevice's on NVIDIA, and of OCML's on AMD, and must have these types. The
    simulator has only those that are also C's.

    ```mlir
    %x0 = tile.extern "__nv_erfinvf" (%v) : (tensor<64xf32>) -> tensor<64xf32>
    ```
  }];
  let arguments = (ins StrAttr:$symbol, Variadic<Tile_Tile>:$inputs);
  let results = (outs Tile_Tile:$result);
  let assemblyFormat = "$symbol ` ` `(` $inputs `)` attr-dict `:` functional-type($inputs, $result)";
}

#endif // TILE_DIALECT_TILE_IR_FOREIGNOPS_TD
