// The passes over tile IR, in the order in which `--tile-lower` runs them.

#ifndef TILE_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define TILE_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SetTargetPass : Pass<"tile-set-target", "::mlir::ModuleOp"> {
  let summary = "Record the chip, check the kernels against it and choose their warps";
  let description = [{
    Refuses ops and types that kernels cannot hold, and options that the chip cannot meet. Where
    `num_warps` is left out, it follows from the largest tile or accumulator.
  }];
  let options = [Option<"arch", "arch", "std::string", [{"sm_90a"}], "The chip to compile for">];
}

def StageOperandsPass : Pass<"tile-stage-operands", "::mlir::tile::KernelOp"> {
  let summary = "Choose each product's instruction and put its operands where that reads them";
}

def AssignLayoutsPass : Pass<"tile-assign-layouts", "::mlir::tile::KernelOp"> {
  let summary = "Give every tile a layout, and convert where two disagree";
}

def PipelineLoopsPass : Pass<"tile-pipeline-loops", "::mlir::tile::KernelOp"> {
  let summary = "Feed the products in loops from rings of asynchronous copies";
}

def AllocateSharedPass : Pass<"tile-allocate-shared", "::mlir::tile::KernelOp"> {
  let summary = "Place buffers and scratch in shared memory";
}

def InsertBarriersPass : Pass<"tile-insert-barriers", "::mlir::tile::KernelOp"> {
  let summary = "Order the accesses of a program's threads";
}

#endif // TILE_DIALECT_TILE_TRANSFORMS_PASSES_TD
