// The conversions from tile IR down to the vendors' dialects.

#ifndef TILE_CONVERSION_PASSES_TD
#define TILE_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTileToSimtPass : Pass<"convert-tile-to-simt", "::mlir::ModuleOp"> {
  let summary = "Turn laid-out tile kernels into the code of one thread";
  let description = [{
    A tile becomes the scalars that its layout gives the thread. An array becomes a pointer, then
    its extents, then its strides in elements, as `i64`s; kernel parameters follow the same order.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::tile::simt::SimtDialect"];
}

#endif // TILE_CONVERSION_PASSES_TD
