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

def LowerMessagesPass : Pass<"tile-lower-messages", "::mlir::tile::KernelOp"> {
  let summary = "Turn prints and assertions into writes to arrays that the runtime reads";
  let description = [{
    The kernel gains arguments, marked `tile.provided`, that the runtime fills in. An assertion
    raises a flag of its own. A print reserves room in a log with one atomic addition and stores the
    bits of its values there; what does not fit is dropped, like any store out of range. The texts
    stay on the host, so no target needs a `printf`.
  }];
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

def BuildPlanPass : Pass<"tile-build-plan", "::mlir::ModuleOp"> {
  let summary = "Split each kernel into a launch plan and the code that runs on the device";
  let description = [{
    The prologue moves to a `tile.plan`. The integers, workspaces and tensor maps that the launch
    uses become further arguments of the kernel. Whatever else it uses is computed again inside it,
    as are extents, strides and constant multiples, which cost nothing and which alignment depends
    on. The kernel then holds `tile.launch` and the constants that stand for its operands.
  }];
}

#endif // TILE_DIALECT_TILE_TRANSFORMS_PASSES_TD
