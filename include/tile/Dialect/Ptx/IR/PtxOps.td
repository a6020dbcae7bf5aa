// Instructions that LLVM has no intrinsic for. Internal: nothing here is kept stable.

#ifndef TILE_DIALECT_PTX_IR_PTXOPS_TD
#define TILE_DIALECT_PTX_IR_PTXOPS_TD

include "tile/Dialect/Simt/IR/SimtOps.td"

def Ptx_Dialect : Dialect {
  let name = "ptx";
  let cppNamespace = "::mlir::tile::ptx";
  let summary = "Internal. PTX instructions that `nvvm` lacks";
  let description = [{
    These ops stand beside `nvvm` at the vendor level. They become inline assembly only in the
    translation to LLVM IR, so the simulator sees what each one means.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

class Ptx_Op<string mnemonic, list<Trait> traits = []> : Op<Ptx_Dialect, mnemonic, traits>;

def Ptx_LoadOp : Ptx_Op<"load", [AllTypesMatch<["otherwise", "result"]>]> {
  let summary = "A predicated `ld`, which gives `otherwise` if the predicate is false";
  let description = "An ordering has the scope of the device.";
  let arguments = (ins Simt_Pointer:$address, I1:$predicate, Simt_Word:$otherwise,
                       OptionalAttr<Simt_Ordering>:$ordering);
  let results = (outs Simt_Word:$result);
  let assemblyFormat = [{
    ($ordering^)? $address `if` $predicate `else` $otherwise attr-dict
    `:` type($address) `->` type($result)
  }];
}

def Ptx_StoreOp : Ptx_Op<"store"> {
  let summary = "A predicated `st`";
  let description = "An ordering has the scope of the device.";
  let arguments = (ins Simt_Word:$value, Simt_Pointer:$address, I1:$predicate,
                       OptionalAttr<Simt_Ordering>:$ordering);
  let assemblyFormat = [{
    ($ordering^)? $value `,` $address `if` $predicate attr-dict `:` type($value) `,` type($address)
  }];
}

def Ptx_AddWordOp : Ptx_Op<"add_word"> {
  let summary = "A predicated `red.add` of a vector, with the operands of `simt.add_word`";
  let arguments = (ins Simt_GlobalPointer:$address, I1:$predicate,
                       Variadic<AnyTypeOf<[F16, BF16, F32]>>:$values);
  let assemblyFormat = "$values `to` $address `if` $predicate attr-dict `:` type($values)";
}

def Ptx_MaskOp : Ptx_Op<"mask", [Pure]> {
  let summary = "`value & keep ^ flip` as one `lop3`, which `ptxas` does not find for two constants";
  let arguments = (ins I32:$value, I32:$keep, I32:$flip);
  let results = (outs I32:$result);
  let assemblyFormat = "$value `,` $keep `,` $flip attr-dict";
}

def Ptx_MbarrierWaitOp : Ptx_Op<"mbarrier_wait"> {
  let summary = "Repeats `mbarrier.try_wait.parity` until it succeeds";
  let arguments = (ins Simt_SharedPointer:$barrier, I32:$parity);
  let assemblyFormat = "$barrier `,` $parity attr-dict";
}

def Ptx_WgmmaOp : Ptx_Op<"wgmma", [AttrSizedOperandSegments]> {
  let summary = "`wgmma.mma_async`, with the operands of `simt.group_mma`";
  let arguments = (ins DenseI64ArrayAttr:$shape, Simt_Operand:$a_kind, Simt_Operand:$b_kind,
                       Variadic<AnyTypeOf<[I32, I64]>>:$a, I64:$b,
                       Variadic<AnyTypeOf<[F32, I32]>>:$acc, I1:$accumulate,
                       UnitAttr:$a_transposed, UnitAttr:$b_transposed);
  let results = (outs Variadic<AnyTypeOf<[F32, I32]>>:$results);
  let assemblyFormat = [{
    $shape $a_kind `(` $a `)` $b_kind `(` $b `)` `(` $acc `)` `if` $accumulate attr-dict
    `:` `(` type($a) `)` `,` `(` type($acc) `)` `->` type($results)
  }];
}

def Ptx_WgmmaWaitOp : Ptx_Op<"wgmma_wait"> {
  let summary = "`wgmma.wait_group`, which hands on the accumulators so that no use moves above it";
  let arguments = (ins I32Attr:$pending, Variadic<AnyTypeOf<[F32, I32]>>:$values);
  let results = (outs Variadic<AnyTypeOf<[F32, I32]>>:$results);
  let assemblyFormat = "$pending `(` $values `)` attr-dict `:` functional-type($values, $results)";
}

def Ptx_PinOp : Ptx_Op<"pin", [AllTypesMatch<["value", "result"]>]> {
  let summary = "The identity, which makes the value be in a register of its own at this point";
  let description = [{
    It keeps the definition of a `wgmma`'s operand above the `wgmma.fence`. With `anew`, `ptxas` too
    must compute it here; all lanes are then active.
  }];
  let arguments = (ins AnyTypeOf<[F32, I32]>:$value, UnitAttr:$anew);
  let results = (outs AnyTypeOf<[F32, I32]>:$result);
  let assemblyFormat = "(`anew` $anew^)? $value attr-dict `:` type($value)";
}

#endif // TILE_DIALECT_PTX_IR_PTXOPS_TD
