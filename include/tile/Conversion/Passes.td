// The conversions from tile IR down to the vendors' dialects.

#ifndef TILE_CONVERSION_PASSES_TD
#define TILE_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTileToSimtPass : Pass<"convert-tile-to-simt", "::mlir::ModuleOp"> {
  let summary = "Turn laid-out tile kernels into the code of one thread";
  let description = [{
    A tile becomes the scalars that its layout gives the thread. An array becomes a pointer, then
    its extents, then its strides in elements, as `i64`s; kernel parameters follow the same order.

    An access moves whole words, each under one predicate. A thread whose word is misaligned, partly
    masked or cut by the array's end branches to single elements. Of the threads that hold the same
    element, only the first writes it.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::tile::simt::SimtDialect"];
}

def ConvertSimtToNVVMPass : Pass<"convert-simt-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Lower the code of one thread to NVIDIA's instructions";
  let description = [{
    Expands the language's arithmetic, and turns each kernel into an `llvm.func` over `llvm`, `nvvm`
    and `ptx`. An op that the module's chip lacks is an error. Shared memory is dynamic.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::mlir::NVVM::NVVMDialect", "::mlir::tile::TileDialect",
                           "::mlir::tile::ptx::PtxDialect"];
}

def ConvertSimtToROCDLPass : Pass<"convert-simt-to-rocdl", "::mlir::ModuleOp"> {
  let summary = "Lower the code of one thread to AMD's instructions";
  let description = [{
    Expands the language's arithmetic, and turns each kernel into an `llvm.func` over `llvm` and
    `rocdl`. An op that the module's chip lacks is an error. Shared memory is static.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::mlir::ROCDL::ROCDLDialect", "::mlir::tile::TileDialect"];
}

def PrintCodePass : Pass<"tile-print-code", "::mlir::ModuleOp"> {
  let summary = "Print the assembly of a vendor-level module, and what its binary takes";
  let description = [{
    Builds the binary, then prints the assembly, each kernel's registers, spills and stack, and the
    assembler's notes. The module stays as it is.
  }];
}

#endif // TILE_CONVERSION_PASSES_TD
