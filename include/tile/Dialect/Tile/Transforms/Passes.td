// The passes over tile IR, in the order in which `--tile-lower` runs them.

#ifndef TILE_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define TILE_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def OutlineGridsPass : Pass<"tile-outline-grids", "::mlir::ModuleOp"> {
  let summary = "Make a kernel of each grid, with workspaces as ordinary arguments";
  let description = [{
    A kernel with several grids, a `tile.workspace` or a `tile.multiprocessors` becomes one kernel
    for each grid, and a `tile.plan` that checks the requirements, sizes the workspaces and ends in
    a `tile.sequence` of those kernels. So each grid gets options, variants and TMA by itself, and
    no later pass sees more than one.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def FuseSumsPass : Pass<"tile-fuse-sums", "::mlir::tile::KernelOp"> {
  let summary = "Make the sums that a product is added to its accumulator";
  let description = [{
    `sums + dot(a, b, 0)` becomes `dot(a, b, sums)`, if the sums come from a loop or from another
    product. A loop that only subtracts products from its floats carries their negative, and adds.
    Floats then round differently, so with `fma = false` they stay apart.

    It runs before `--tile-set-target`, which chooses warps by the tiles that are alive at once.
  }];
}

def SetTargetPass : Pass<"tile-set-target", "::mlir::ModuleOp"> {
  let summary = "Record the chip, check the kernels against it and choose their warps";
  let description = [{
    Refuses ops and types that kernels cannot hold, and options that the chip cannot meet. Where
    an option is left out, the pass chooses it:

    | Option | Choice |
    |---|---|
    | `num_warps` | By the largest tile or accumulator, and twice as many if the tiles that are live together would crowd the registers |
    | `num_ctas` | More than 1 where the sums of a grouped product exceed one CTA's registers |
    | `group` | 8 where a loop of products reads one matrix that a row of programs shares, and one that a column does |

    With TMA, a kernel with products in loops becomes persistent, unless data decides which programs
    have work. If its programs differ in length, every other round of them runs in reverse.
  }];
  let options = [Option<"arch", "arch", "std::string", [{"sm_90a"}], "The chip to compile for">];
}

def PoisonSharedPass : Pass<"tile-poison-shared", "::mlir::tile::KernelOp"> {
  let summary = "Fill each new shared array from a workspace that nothing writes";
  let description = [{
    It acts only in a module with `tile.check`. A shared array would otherwise start with what an
    earlier one left in its bytes. The simulator runs the kernel with two values in the workspace,
    and compares the results.
  }];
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

def ExpandOpsPass : Pass<"tile-expand-ops", "::mlir::tile::KernelOp"> {
  let summary = "Spell the ops that have no lowering of their own with those that have";
  let description = [{
    | Op | Becomes |
    |---|---|
    | `extract` of a load that has no other kind of use | A smaller load |
    | `extract`, `concat` of a few blocks, or of large ones | A `tile.splice`, which renames registers |
    | Any other, `take`, and a `reshape` that moves padding | A store to a shared buffer and a gather from it |
    | `reduce`, `scan` with padding and a loop in the combiner | The same on a whole power of two, with a branch round the combiner |
    | `bincount` | Atomic additions to a shared buffer |
    | `sort` | A `tile.sort_keys` of integers, with positions in their low bits |
    | `reinterpret`, `unpack`, `pack` | Shifts, and splices along the last axis |
    | `dot` | Products of two matrices, whose depth is filled up with zeros to a multiple of the instruction's |
    | `dot` with `scales` | An instruction's packed operands or, where none applies or has room, a product of operands that are scaled first |

    It needs `--tile-set-target`, since what fits registers depends on the number of threads.
  }];
}

def RecoverMatricesPass : Pass<"tile-recover-matrices", "::mlir::tile::KernelOp"> {
  let summary = "Turn flat offsets into spans of a matrix, so that TMA can copy them";
  let description = [{
    It applies to the `tile.storage` arguments of a kernel with a product in a loop. An access whose
    offsets are a start plus `row * pitch + column` becomes two spans of a `tile.matrix`, whose
    extents do the work of its mask. Rows that wrap round, as in `(first + iota) % m`, are cut off
    instead if no store keeps what comes of them.

    Whether that is the same depends on the arguments, so a `bulk` guard tests it.
  }];
}

def RaiseAccessesPass : Pass<"tile-raise-accesses", "::mlir::tile::KernelOp"> {
  let summary = "Turn gathers of neighbouring positions into spans";
  let description = [{
    A gather becomes a span if it is a scalar plus the positions along one axis, and the access's
    other gathers are constant along that axis. Two loads, or two stores, of the even and the odd
    elements of a span become one. A gather that is left moves out of its loop if it is the same in
    every iteration. It is marked with the runs of neighbours that it takes, which move as words, and
    the elements that repeat, which are loaded once. A mask is marked with where it is constant, and a
    `tile.random` of neighbouring positions so that it need not test them.

    ```mlir
    %at = arith.addi %starts, %iota : tensor<64xi64>
    %v = tile.load %x[%at : tensor<64xi64>] : ...
    ```

    becomes `tile.load %x[span %start]`. The pass needs equal values to have been merged by `--cse`.
  }];
}

def SkipMasksPass : Pass<"tile-skip-masks", "::mlir::tile::KernelOp"> {
  let summary = "Branch round a selection by position where it keeps every element";
  let description = [{
    In a loop with a product, an `arith.select` between a tile and a fill moves into an `scf.if` if
    its mask compares positions. Scalars then tell whether the mask is the same throughout, as a
    causal one is on all steps but the diagonal.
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

def TransposeProductsPass : Pass<"tile-transpose-products", "::mlir::tile::KernelOp"> {
  let summary = "Move a loop's computed operand to the left, where `wgmma` takes it from registers";
  let description = [{
    If each product of a kernel multiplies a loaded tile by one that its loop computes, as with
    dequantised weights, `a @ b` becomes `(b.T @ a.T).T`. The loop then carries the transposed sums.
    Nothing changes if `a` has too few rows for `wgmma`, or if two warp groups would compute the
    same part of `b`.

    It needs `--tile-expand-ops` to have run.
  }];
}

def HoistDoublesPass : Pass<"tile-hoist-doubles", "::mlir::tile::KernelOp"> {
  let summary = "Move arithmetic on `f64` arguments to the prologue";
  let description = [{
    Sums, products, quotients, comparisons and conversions of `f64` scalars move out of the program if
    they need only the prologue's values and extents. The launcher then passes their results, so a
    kernel that scales `f32`s by a Python float runs no `f64` instruction.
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

    It needs `--tile-set-target` to have run.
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

def GuardReachPass : Pass<"tile-guard-reach", "::mlir::tile::KernelOp"> {
  let summary = "Prove that each tile spans less than 2 GiB, for buffer instructions";
  let description = [{
    A buffer instruction adds an unsigned 32-bit count of bytes to one base. That base is the tile's
    first element, so an array may have any size: the guard is only that the tile's strides are not
    negative, and that its reach in bytes fits. A gather reaches its whole axis. Loads and stores of
    tiles in the kernel's arguments get `tile.near`, which the tensor mover needs too.

    ```mlir
    tile.guard bulk %fits, "a tile of 'x' runs forwards, over less than 2 GiB"
    ...
    %v = tile.load %x[span %i, span %j] {tile.near} : ...
    ```

    The pass does nothing on a chip without buffer instructions, or with `tile.no_bulk`.

    It needs `--tile-set-target` to have run.
  }];
}

def GuardWordsPass : Pass<"tile-guard-words", "::mlir::tile::KernelOp"> {
  let summary = "Mark the accesses whose words no row's end can cut";
  let description = [{
    Such an access gets `tile.whole_words`, and needs no path that moves single elements. The proof
    is a `tile.require` of the extent or, if the kernel has `tile.may_guard_words`, a new guard:

    ```mlir
    tile.guard whole_words %even, "the rows of 'x' have a multiple of 8 elements"
    ```

    Only matrices with aligned rows, and vectors that share a span with one, are guarded. A kernel
    without products is not, if a thread has 64 elements of a tile.

    It needs `--tile-set-target` to have run.
  }];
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

    An integer that the loop carries and moves by a fixed step, such as `k += 64`, is computed from
    the counter, so that a later step's place is known early.
  }];
}

def StageOperandsPass : Pass<"tile-stage-operands", "::mlir::tile::KernelOp"> {
  let summary = "Choose each product's instruction and put its operands where that reads them";
  let description = [{
    Each `tile.dot` gets one of the chip's matrix instructions, or multiply-adds, and the layouts
    that go with it. Each operand then takes one of these routes:

    | Operand | Route |
    |---|---|
    | Loaded from global memory with a zero fill, then at most permuted or reshaped | A `tile.copy` into a swizzled buffer, or a `bulk` one into a padded buffer where the tensor mover can make it |
    | A whole block of a shared buffer that nothing writes before the product | Read in place through a `tile.slice`, if the instruction reads shared memory |
    | Computed, where the instruction reads only shared memory, or for many multiply-adds | Stored to a buffer |
    | A left operand that is computed before its loop, of `tcgen05.mma`, or of `wgmma` if all operands and their rings still have room | Stored to a buffer |
    | Any other, and all for which shared memory has no room | Stays in registers |

    An instruction that reads shared memory becomes a `tile.mma`. The pass also swizzles each
    `tile.shared` whose accesses are all whole blocks.

    It needs `--tile-set-target` to have run.
  }];
}

def AssignLayoutsPass : Pass<"tile-assign-layouts", "::mlir::tile::KernelOp"> {
  let summary = "Give every tile a layout, and convert where two disagree";
  let description = [{
    Tiles that meet in an elementwise op, a branch or a loop form a class with one layout. Layouts
    that are already written stay. The other classes, the largest first, each take the cheapest of
    the layouts that their accesses and neighbours suggest. Constants, positions and what is computed
    from those alone are never converted: they are computed again in each layout.

    Each access is stamped with how many neighbours move as one word, of up to 16 bytes, and with
    `tile.test_alignment` if the code has to test that their start is aligned.

    ```mlir
    #layout = #tile.layout<register = [4 by (1)], lane = [32 by (4)], warp = [4 by (128)]>
    %v = tile.load %x[span %start] {tile.contiguous = 0, tile.vector = 4}
        : !tile.array<?xf32> -> tensor<512xf32, #layout>
    ```

    It needs `--tile-set-target` to have run.
  }];
}

def PipelineLoopsPass : Pass<"tile-pipeline-loops", "::mlir::tile::KernelOp"> {
  let summary = "Start a loop's loads early, and overlap its products with its arithmetic";
  let description = [{
    Each load in a loop takes the first of these that applies, whatever its neighbours take. A
    remark says why a faster one was refused.

    | Way | Needs |
    |---|---|
    | A producer warp fills a ring by TMA, running ahead across loops and programs | A product in the loop; an aligned argument with a unit stride, which the kernel does not write, or a view of one that is known at launch or slices one outer axis; no mask or gather; indices and control flow made of scalars, `scf.for` and `scf.if` |
    | The loop's threads start a `tile.copy` some iterations early | Asynchronous copies, or the tensor mover; an array that the loop does not write; indices that the loop does not carry; no atomic that orders memory |
    | The loop's threads load one iteration early, into registers | The same array and indices, and registers to spare |
    | The load stays where it is | |

    One budget of registers and shared memory gives the producer warps, the CTAs on a multiprocessor
    and the slots of each ring, up to `num_stages`. With `num_stages = 1` the pass does nothing.

    In a kernel without products, small loads also move above stores to other arrays, so that
    unrolled code waits for memory once.

    A grouped product starts as early as its operands allow, and stays in flight until its result is
    used or its operand overwritten. One that only adds to carried sums may move into the next
    iteration, to run beside that one's arithmetic.

    With a producer, CTAs that need the same operand each load a part of it for all, and TMA also
    makes those stores that would otherwise need a layout conversion. Where the tensor mover loads,
    it also makes the stores of tiles whose lanes go across their rows.

    It needs `--tile-assign-layouts` to have run.
  }];
}

def ReconcileSharedPass : Pass<"tile-reconcile-shared", "::mlir::tile::KernelOp"> {
  let summary = "Keep the copies that a program's CTAs have of a shared buffer alike";
  let description = [{
    Each CTA makes every write to its own copy. After one whose duplicate indices may resolve
    differently in each, they all store the first CTA's outcome.
  }];
}

def SpreadBanksPass : Pass<"tile-spread-banks", "::mlir::tile::KernelOp"> {
  let summary = "Swizzle buffers against the bank conflicts of their own accesses";
  let description = [{
    A buffer is laid out before its accesses are. This permutes its 16-byte chunks further, so that
    the lanes which the chip serves together meet different banks. It leaves alone a buffer that a
    descriptor or the copy engine addresses, one whose layout is not a plain swizzle, and all on a
    chip that loads whole matrices, which the plain swizzles suit.

    It needs `--tile-assign-layouts` to have run.
  }];
}

def AllocateSharedPass : Pass<"tile-allocate-shared", "::mlir::tile::KernelOp"> {
  let summary = "Place buffers and scratch in shared memory";
  let description = [{
    Each buffer, ring and collective that needs shared memory gets a `tile.shared_offset`, and the
    kernel gets `tile.shared_bytes`. Those that are never live together share bytes. A buffer is live
    from its first use to its last, and throughout any loop that uses it but does not make it.

    It is an error to need more than the chip has, or to carry a buffer out of the iteration that
    makes it.

    It needs `--tile-assign-layouts` to have run.
  }];
}

def InsertBarriersPass : Pass<"tile-insert-barriers", "::mlir::tile::KernelOp"> {
  let summary = "Order the accesses of a program's threads";
  let description = [{
    A `tile.barrier` goes between two accesses that may touch the same bytes, if one of them writes:
    also round a loop, and where one buffer takes over another's bytes. It also separates an atomic
    that is not relaxed from the program's other accesses to written arrays. It is `cluster` where
    several CTAs are involved, and `proxy` where a matrix instruction reads what threads wrote.

    None is needed where each element stays with one thread, where indices are provably apart,
    between the arguments of a `tile.disjoint` kernel, between atomics that commute, or between
    different programs' accesses to global memory.

    It needs `--tile-allocate-shared` to have run.
  }];
}

def TakeTurnsPass : Pass<"tile-take-turns", "::mlir::tile::KernelOp"> {
  let summary = "Have a CTA's warp groups take turns at the tensor cores";
  let description = [{
    In a loop of the consumers that starts all of its grouped products at once, and then does
    arithmetic, one warp group starts its products only when the one before has started its own.
    Its softmax then runs beside the other's products. This is known as ping-pong scheduling. A loop
    that computes the left operand of its only product, as from quantised weights, takes turns too.

    It needs `--tile-insert-barriers` to have run.
  }];
}

def UseTensorMemoryPass : Pass<"tile-use-tensor-memory", "::mlir::tile::KernelOp"> {
  let summary = "Keep the sums of Blackwell's products in tensor memory, and have one warp issue them";
  let description = [{
    Until now each product has taken and given its sums as a tile. From here on they stay in tensor
    memory from one product to the next, also round a loop, and are loaded only where arithmetic
    needs them. A left operand or scales that are in registers get stored there.

    A product that needs something from the consumers joins a queue: they hand it over, and later
    await it. In a kernel with roles, the issuer gets a copy of the control flow and starts all
    products. Otherwise the first warp does.

    It needs `--tile-insert-barriers` to have run.
  }];
}

def AddExchangeSpacePass : Pass<"tile-add-exchange-space", "::mlir::tile::KernelOp"> {
  let summary = "Give a program's CTAs a workspace, where they cannot read each other's memory";
  let description = [{
    Does nothing unless the kernel moves data between its CTAs on a chip without distributed shared
    memory, or joins them at a barrier on one without clusters.

    It needs `--tile-assign-layouts` to have run.
  }];
}

def ReportPass : Pass<"tile-report", "::mlir::tile::KernelOp"> {
  let summary = "Remark on how each access moves, and on occupancy";
  let description = [{
    Each access to global memory by threads gets the size of its words and, if those are single
    elements, the cause. The pass changes nothing.

    It needs `--tile-allocate-shared` to have run.
  }];
}

def BuildPlanPass : Pass<"tile-build-plan", "::mlir::ModuleOp"> {
  let summary = "Split each kernel into a launch plan and the code that runs on the device";
  let description = [{
    The prologue moves to a `tile.plan`. The integers, results of `f64` arithmetic, workspaces and tensor
    maps that the launch uses become further arguments of the kernel. Whatever else it uses is computed again inside it,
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
