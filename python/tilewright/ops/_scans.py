"""Running sums and linear recurrences, along any axis and of any length.

Both scan tiles of the last two axes, along either. A long row is held by a cluster, and any longer
axis is scanned across the grid. The arrays are read and written once in every case.
"""

import functools
import math
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

import tilewright as tw

from ._host import CTA_WORDS, FLOATS, Gpu, check_array, configure, empty, find_gpu, tile_size
from ._operation import operation
from ._rows import wide_dtype


def _count_tiles(x: tw.Array, tile: Any, axis: int, across: bool) -> Any:
    """The scanned axis comes first, so that a program's predecessor has had a head start."""
    tw.require(across or x.shape[axis - 2] <= tile[axis], "the scanned axis fits in one tile")
    rows, columns = tw.cdiv(x.shape[-2], tile[0]), tw.cdiv(x.shape[-1], tile[1])
    return (columns, *x.shape[:-2], rows) if axis else (rows, *x.shape[:-2], columns)


def _locate(point: Any, tile: Any, axis: int) -> Any:
    i, j = (point[-1], point[0]) if axis else (point[0], point[-1])
    return *point[1:-1], tw.span(i * tile[0], tile[0]), tw.span(j * tile[1], tile[1])


@tw.kernel
def _cumsum(x: tw.Array, y: tw.Array, TILE: tw.Const, AXIS: tw.Const, ACROSS: tw.Const) -> None:
    for point in tw.grid(*_count_tiles(y, TILE, AXIS, ACROSS)):
        at = _locate(point, TILE, AXIS)
        y[at] = tw.cumsum(x[at], AXIS, across=point[0] if ACROSS else None)


@tw.kernel
def _cumsum_gradient(
    dy: tw.Array, dx: tw.Array, TILE: tw.Const, AXIS: tw.Const, ACROSS: tw.Const
) -> None:
    for point in tw.grid(*_count_tiles(dx, TILE, AXIS, ACROSS)):
        at = _locate(point, TILE, AXIS)
        dx[at] = tw.cumsum(dy[at], AXIS, reverse=True, across=point[0] if ACROSS else None)


def _grow(x: tw.Tile, factor: tw.Tile) -> tw.Tile:
    """Zero stays zero, even where the factor is a product that has overflowed."""
    return x * tw.where(x == 0, 1, factor)


def _compose(earlier: Any, later: Any) -> Any:
    """Two steps of h = a * h + b make one such step."""
    return _grow(earlier[0], later[0]), _grow(earlier[1], later[0]) + later[1]


@tw.kernel
def _recurrence(
    a: tw.Array, b: tw.Array, h: tw.Array, TILE: tw.Const, AXIS: tw.Const, ACROSS: tw.Const
) -> None:
    for point in tw.grid(*_count_tiles(h, TILE, AXIS, ACROSS)):
        at = _locate(point, TILE, AXIS)
        wide = wide_dtype(h.dtype)
        factors, index = a[at].astype(wide), at[AXIS - 2].index
        # A factor of NaN spoils even a state of zero. The first factor meets no state.
        spoils = tw.isnan(factors) & ((index[None, :] if AXIS else index[:, None]) != 0)
        steps = factors, tw.where(spoils, factors, b[at].astype(wide))
        h[at] = tw.scan(steps, AXIS, _compose, across=point[0] if ACROSS else None)[1]


def _shift(at: Any, axis: int, steps: int) -> Any:
    moved = list(at)
    moved[axis - 2] = tw.span(at[axis - 2].start + steps, at[axis - 2].size)
    return tuple(moved)


@tw.kernel
def _recurrence_gradient(
    a: tw.Array,
    h: tw.Array,
    dh: tw.Array,
    da: tw.Array,
    db: tw.Array,
    TILE: tw.Const,
    AXIS: tw.Const,
    ACROSS: tw.Const,
) -> None:
    """`db[t] = a[t + 1] * db[t + 1] + dh[t]` is the same recurrence, run backwards."""
    for point in tw.grid(*_count_tiles(h, TILE, AXIS, ACROSS)):
        at, wide = _locate(point, TILE, AXIS), wide_dtype(h.dtype)
        steps = a[_shift(at, AXIS, 1)].astype(wide), dh[at].astype(wide)
        total = tw.scan(steps, AXIS, _compose, reverse=True, across=point[0] if ACROSS else None)[1]
        da[at], db[at] = _grow(h[_shift(at, AXIS, -1)], total), total


@functools.lru_cache(maxsize=256)
def _choose(
    gpu: Gpu, shape: tuple[int, ...], axis: int, words: int
) -> tuple[tuple[int, int], int, int]:
    """The tile, the warps and the CTAs, where each element takes this many 32-bit registers."""
    length, others, size = shape[axis - 2], shape[-1 - axis], math.prod(shape) * words
    # Large tiles hide the wait for other programs, so long as there are enough to go round.
    most = tile_size(size // gpu.busy_ctas, CTA_WORDS // 4, CTA_WORDS) // words
    if axis:
        on_chip = CTA_WORDS // words * (gpu.max_ctas if size > gpu.busy_ctas * CTA_WORDS else 1)
        along = tile_size(length, 1, on_chip if length <= on_chip else most)
        beside = tile_size(others, 1, 2048 // words // along)
    else:
        beside = tile_size(others, 1, max(32, 4096 // words // tile_size(length, 1, most)))
        along = tile_size(length, 1, most // beside)
    held = along * beside * words
    warps = tile_size(held // (2048 if length > along else 1024), 1, 8)
    return (beside, along) if axis else (along, beside), warps, max(held // CTA_WORDS, 1)


def _launch(kernel: Any, arrays: list[Any], axis: int, words: int) -> None:
    if arrays[0].ndim == 1:
        arrays, axis = [x[None] for x in arrays], 1
    rank = arrays[0].ndim
    axis %= rank
    if axis < rank - 2:
        arrays = [x.swapaxes(axis, -2) for x in arrays]
    shape, axis = tuple(arrays[0].shape), int(axis == rank - 1)
    tile, warps, ctas = _choose(find_gpu(arrays[0]), shape, axis, words)
    configure(kernel, warps, ctas)(*arrays, tile, axis, shape[axis - 2] > tile[axis])


@operation
def cumsum(x: Any, axis: int = -1) -> Any:
    """The inclusive running sum along `axis`. It adds in the wide type and returns that of `x`."""
    dtype = check_array("x", x)
    axis = normalize_axis_index(axis, x.ndim)
    y = empty(x, x.shape)
    _launch(_cumsum, [x, y], axis, 1 if "float" in dtype and dtype != "float64" else 2)
    return y


@operation
def linear_recurrence(a: Any, b: Any, axis: int = -1) -> Any:
    """`h[t] = a[t] * h[t - 1] + b[t]` along `axis`, starting from `h[0] = b[0]`.

    `a` has the shape of `b`, and may be a broadcast view. The result has the dtype of `b`, and is
    computed in float32, or in float64 if that is the dtype. Factors are multiplied together before
    they meet the state, so their product over a run must be in range unless the state is zero.
    """
    check_array("a", a, FLOATS)
    dtype = check_array("b", b, FLOATS)
    if tuple(a.shape) != tuple(b.shape):
        raise ValueError(f"a has shape {tuple(a.shape)}, but b has shape {tuple(b.shape)}")
    axis = normalize_axis_index(axis, b.ndim)
    h = empty(b, b.shape)
    _launch(_recurrence, [a, b, h], axis, 4 if dtype == "float64" else 2)
    return h


def cumsum_backward(dy: Any, axis: int) -> Any:
    dx = empty(dy, dy.shape)
    _launch(_cumsum_gradient, [dy, dx], axis, 2 if check_array("dy", dy) == "float64" else 1)
    return dx


def linear_recurrence_backward(dh: Any, a: Any, h: Any, axis: int) -> tuple[Any, Any]:
    """The gradients of `a` and `b`, from the result `h` and its gradient."""
    da, db = empty(a, a.shape), empty(h, h.shape)
    words = 8 if check_array("h", h) == "float64" else 4
    _launch(_recurrence_gradient, [a, h, dh, da, db], axis, words)
    return da, db
