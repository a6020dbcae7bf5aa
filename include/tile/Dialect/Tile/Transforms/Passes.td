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

def RemoveMasksPass : Pass<"tile-remove-masks", "::mlir::tile::KernelOp"> {
  let summary = "Mark the indices that are proven in range, and fold decided comparisons";
  let description = [{
    Proofs rest on constants, loop bounds, branches, the grid's extents and `tile.require`. With
    `n % 64 == 0` required, and `%i` below `cdiv(n, 64)`, the span at `%i * 64` needs no test:

    ```mlir
    %v = tile.load %x[span %start] {tile.below_extent = array<i1: true>,
                                    tile.non_negative = array<i1: true>} : ...
    ```
  }];
}

def ChainScansPass : Pass<"tile-chain-scans", "::mlir::tile::KernelOp"> {
  let summary = "Order the programs of a kernel that scans across its grid";
  let description = [{
    The grid becomes one-dimensional, and each program takes its coordinates from an atomic ticket,
    so that it only ever waits for programs that have started. Each scan's `across` becomes a view of
    a workspace: one row for each earlier program of its chain, and a last one for its own.
  }];
}

def CapGridPass : Pass<"tile-cap-grid", "::mlir::tile::KernelOp"> {
  let summary = "Turn a grid of any size into a launch within the chip's limits";
  let description = [{
    Numbers the programs, and launches one cluster of `num_ctas` CTAs for each. A guard checks that
    they fit one launch. Where they may not, the launch is capped and each cluster loops over its
    share: in the variant behind that guard, with `max_grid`, with the policy `always`, and where
    a program's CTAs exchange data through global memory.

    ```mlir
    tile.grid (%i) in (%n) { ... }
    ```

    With `max_grid = 7` this becomes:

    ```mlir
    %clusters = tile.cap %programs limit 7
    tile.launch %clusters for %programs {
    ^bb0(%cluster: i64):
      scf.for %round = %c0 to %rounds step %c1 : i64 {
        %first = arith.muli %round, %clusters : i64
        %program = arith.addi %first, %cluster : i64
        %i = tile.coordinates %program in (%n) : i64 -> i64
        ...
      } {tile.grid_loop}
    }
    ```
  }];
  let options = [
    Option<"policy", "policy", "std::string", [{"overflow-only"}],
           "When to cap the launch: overflow-only or always">,
    Option<"waves", "waves", "int64_t", "4",
           "With the policy always, the cap as a multiple of the resident clusters">
  ];
}

def SelectIndexWidthPass : Pass<"tile-select-index-width", "::mlir::tile::KernelOp"> {
  let summary = "Compute in 32 bits wherever the result is the same";
  let description = [{
    Each `i64` scalar or tile becomes `i32` if its bounds fit, or if only its low bits are used.
    Bounds that depend on the arguments become guards for the launcher: `narrow` for the offsets of
    each array's elements, and `small_values` for the integers that lead to indices, loop bounds and
    divisions. Either may fail without the other. A value that no guard can bound, such as a loaded
    index, stays 64-bit alone, and a remark says why.

    ```mlir
    %row = arith.muli %i, %pitch : i64
    ```

    becomes

    ```mlir
    tile.guard small_values %fits, "... is at most 2147483647"
    ...
    %row = arith.muli %i32, %pitch32 overflow<nsw> : i32
    ```

    Divisions and shifts lose their tests of sign and range where the bounds allow, and a divisor
    that is the same throughout the launch becomes a multiplication. Arithmetic that was written
    narrow, may wrap and leads to an index gets a warning.
  }];
  let options = [
    Option<"narrowBits", "narrow-bits", "unsigned", "32",
           "For tests: narrow only the values and offsets that fit this many bits">
  ];
}

def ExpandCoordinatesPass : Pass<"tile-expand-coordinates", "::mlir::tile::KernelOp"> {
  let summary = "Recover grid coordinates by multiplication";
  let description = [{
    Replaces `tile.coordinates` by multiplications and shifts, whose constants the launcher computes
    with `tile.divisor`.
  }];
}

def NormalizeLoopsPass : Pass<"tile-normalize-loops", "::mlir::tile::KernelOp"> {
  let summary = "Make every `scf.for` count from 0 by 1";
  let description = [{
    The count of iterations is computed without overflow, and is 0 if the step is not positive. It
    keeps the loop's type where it is known to fit, and is `i64` otherwise. The pass runs after
    `--tile-select-index-width`, whose analysis needs the bounds as they were written.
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

def ReconcileSharedPass : Pass<"tile-reconcile-shared", "::mlir::tile::KernelOp"> {
  let summary = "Keep the copies that a program's CTAs have of a shared buffer alike";
  let description = [{
    Each CTA makes every write to its own copy. After one whose duplicate indices may resolve
    differently in each, they all store the first CTA's outcome.
  }];
}

def AllocateSharedPass : Pass<"tile-allocate-shared", "::mlir::tile::KernelOp"> {
  let summary = "Place buffers and scratch in shared memory";
}

def InsertBarriersPass : Pass<"tile-insert-barriers", "::mlir::tile::KernelOp"> {
  let summary = "Order the accesses of a program's threads";
}

def AddExchangeSpacePass : Pass<"tile-add-exchange-space", "::mlir::tile::KernelOp"> {
  let summary = "Give a program's CTAs a workspace, where they cannot read each other's memory";
  let description = [{
    Does nothing unless the kernel moves data between its CTAs, or joins them at a barrier, on a
    chip without distributed shared memory.
  }];
}

def BuildPlanPass : Pass<"tile-build-plan", "::mlir::ModuleOp"> {
  let summary = "Split each kernel into a launch plan and the code that runs on the device";
  let description = [{
    The prologue moves to a `tile.plan`. The integers, workspaces and tensor maps that the launch
    uses become further arguments of the kernel. Whatever else it uses is computed again inside it,
    as are extents, strides and constant multiples, which cost nothing and which alignment depends
    on. The kernel then holds `tile.launch` alone.
  }];
}

def PrintBoundsPass : Pass<"tile-print-bounds", "::mlir::tile::KernelOp"> {
  let summary = "Show the bounds of each integer, for tests";
  let description = [{
    Each op gets the attribute `bounds`, with an interval for each of its integer region arguments
    and results.
  }];
}

#endif // TILE_DIALECT_TILE_TRANSFORMS_PASSES_TD
