// The importer of Triton's kernels.

#ifndef TILE_TRITON_PASSES_TD
#define TILE_TRITON_PASSES_TD

include "mlir/Pass/PassBase.td"

def ImportTritonPass : Pass<"tile-import-triton", "::mlir::ModuleOp"> {
  let summary = "Turn a Triton kernel into a tile kernel";
  let description = [{
    It takes Triton's first IR (TTIR) in MLIR's generic form, before any of Triton's passes, so
    `tile-opt` needs `--allow-unregistered-dialect`. [Triton kernels](triton.md) has the semantics.

    A pointer becomes its storage, as a vector, and an `i64` offset. Each parameter of the result has
    a `triton.source`: a role, the position of one of Triton's arguments, and a multiple. The grid's
    extents count as three more arguments.

    | Role | What the launcher passes |
    |---|---|
    | `value` | The scalar |
    | `storage` | All the memory that the pointer's tensor is a view of |
    | `origin` | The pointer's offset in that, in elements |
    | `address` | The storage's address |
    | `padding` | Whether a tensor descriptor pads with NaN |
    | `unit` | An extent of the grid that the kernel ignores. Unless that is `irregular`, it is 1 |
    | `memory` | All addresses from 256 up, for pointers that are made from integers |

    Unless its argument is `irregular`, a parameter whose multiple is not 0 must be such a multiple
    and not negative, an extent of the grid must fit 32 bits, and a padding must be false.
  }];
  let options = [
    ListOption<"irregular", "irregular", "unsigned", "The arguments of which nothing is known">,
    Option<"check", "check", "bool", "false",
           "Assert that no access leaves its storage, and that Triton has the same addresses">,
    Option<"sanitized", "sanitized", "bool", "false",
           "The IR was made with `sanitize_overflow`, so arithmetic that has no test may wrap">,
  ];
  let dependentDialects = ["::mlir::tile::TileDialect"];
}

#endif // TILE_TRITON_PASSES_TD
