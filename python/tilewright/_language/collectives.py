"""Products, reductions, scans and sorts."""

from collections.abc import Sequence
from typing import Any, Literal, overload

from .kinds import Axes, Combine, Operand, Tile, _kernel_only


def dot(
    a: Tile,
    b: Tile,
    acc: Operand | None = None,
    precision: Literal["ieee", "tf32", "tf32x3"] | None = None,
) -> Tile:
    """`acc + a @ b`, accumulated in `float32`, `float64` or `int32`.

    The matrices have one dtype, though 8-bit floats may mix; integers are 8-bit. A `float32`
    product is IEEE unless `precision` says otherwise. Leading axes are a batch, and broadcast.
    """
    _kernel_only()


def scaled_dot(
    a: Tile, a_scale: Tile | None, b: Tile, b_scale: Tile | None, acc: Operand | None = None
) -> Tile:
    """`dot` in `float32`, after each run of elements along k is multiplied by its scale.

    The scales have the shapes (m, runs) and (runs, n), and None stands for ones. MXFP8, MXFP4 and
    NVFP4 are such products, with fp4 operands written as `unpack(..., float4_e2m1fn)`. NVFP4's
    scales must not be negative.
    """
    _kernel_only()


def sum(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """The sum along `axis`, or of everything, in the arithmetic type."""
    _kernel_only()


def max(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """The largest element along `axis`, or of all; NaN if there is one."""
    _kernel_only()


def min(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """The smallest element along `axis`, or of all; NaN if there is one."""
    _kernel_only()


def any(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """Whether some element is nonzero."""
    _kernel_only()


def all(x: Operand, axis: Axes = None, keepdims: bool = False) -> Tile:
    """Whether every element is nonzero."""
    _kernel_only()


def argmax(x: Operand, axis: int | None = None, keepdims: bool = False) -> Tile:
    """The position of the first largest element, or of the first NaN."""
    _kernel_only()


def argmin(x: Operand, axis: int | None = None, keepdims: bool = False) -> Tile:
    """The position of the first smallest element, or of the first NaN."""
    _kernel_only()


@overload
def reduce(x: Tile, axis: int | None, combine: Combine, keepdims: bool = False) -> Tile: ...
@overload
def reduce(
    x: Sequence[Tile], axis: int | None, combine: Combine, keepdims: bool = False
) -> tuple[Tile, ...]: ...
def reduce(x: Any, axis: int | None, combine: Combine, keepdims: bool = False) -> Any:
    """Folds a tile, or a tuple of tiles, along `axis`, keeping the dtypes.

    `combine(earlier, later)` gets scalars, or tuples of them. It must be associative, and need not
    commute.
    """
    _kernel_only()


def cumsum(
    x: Tile, axis: int, reverse: bool = False, across: int | None = None, exclusive: bool = False
) -> Tile:
    """The running sum along `axis`, in the arithmetic type. See `scan` for the other parameters."""
    _kernel_only()


@overload
def scan(
    x: Tile,
    axis: int,
    combine: Combine,
    reverse: bool = False,
    across: int | None = None,
    initial: Any = None,
    exclusive: bool = False,
) -> Tile: ...
@overload
def scan(
    x: Sequence[Tile],
    axis: int,
    combine: Combine,
    reverse: bool = False,
    across: int | None = None,
    initial: Any = None,
    exclusive: bool = False,
) -> tuple[Tile, ...]: ...
def scan(
    x: Any,
    axis: int,
    combine: Combine,
    reverse: bool = False,
    across: int | None = None,
    initial: Any = None,
    exclusive: bool = False,
) -> Any:
    """Like `reduce`, but gives every prefix. `reverse` starts from the end.

    `initial` stands before the first element. An `exclusive` scan leaves out each element's own
    value, and so needs it.

    `across=j`, with `j` a coordinate of the grid, scans the tiles of the programs that differ only
    in `j` as if they were joined along `axis`. Every program must reach such a scan.
    """
    _kernel_only()


def sort(t: Tile, axis: int | None = -1, descending: bool = False) -> Tile:
    """The values in order. NaN is the largest, and equal values keep their order."""
    _kernel_only()


def argsort(t: Tile, axis: int | None = -1, descending: bool = False) -> Tile:
    """The position that each value of `sort` came from."""
    _kernel_only()


def topk(t: Tile, k: int, axis: int | None = -1) -> tuple[Tile, Tile]:
    """The values and the positions of the first `k` of a descending sort."""
    _kernel_only()


def bincount(t: Tile, length: int) -> Tile:
    """How often each of 0 to `length - 1` occurs. Other values are ignored."""
    _kernel_only()
