"""A linear layer whose weights take 4 bits each, and share a scale in groups."""

import functools
import math
from typing import Any

import tilewright as tw

from ._host import FLOATS, Gpu, check_array, check_shape, empty, find_gpu, tile_size
from ._matmul import add_splits
from ._operation import operation
from ._tiling import MIN_SPLIT_DEPTH


def _load_codes(
    packed: tw.Array, zeros: tw.Array | None, n: tw.Span, step: int, GROUP: int, BK: int
) -> Any:
    """The weights of outputs `n` for one step of inputs, before their scale."""
    pairs = packed[n, tw.span(step * (BK // 2), BK // 2)]
    if zeros is None:
        return tw.unpack(pairs, tw.int4)
    return tw.unpack(pairs, tw.uint4) - zeros[step * BK // GROUP, n][:, None]


@tw.kernel
def _int4_matmul(
    x: tw.Array,
    packed: tw.Array,
    scales: tw.Array,
    zeros: tw.Array | None,
    y: tw.Array,
    GROUP: tw.Const,
    TILE: tw.Const,
) -> None:
    """The product is transposed: weights are unpacked in registers, where its left operand may be.

    They stay whole numbers, which are exact, and each step's sums take the scale.
    """
    (rows, depth), columns, (BM, BN, BK, SPLITS) = x.shape, len(packed), TILE
    tw.require(packed.shape[1] == tw.cdiv(depth, 2), "packed has a byte for two columns of x")
    tw.require(scales.shape == (tw.cdiv(depth, GROUP), columns), "each group has its scale")
    steps = tw.cdiv(depth, BK)
    share = tw.cdiv(steps, SPLITS)
    parts = tw.workspace((SPLITS, rows, columns), tw.float32) if SPLITS > 1 else None
    for split, i, j in tw.grid(SPLITS, tw.cdiv(rows, BM), tw.cdiv(columns, BN)):
        m, n, acc = tw.span(i * BM, BM), tw.span(j * BN, BN), tw.zeros((BN, BM), tw.float32)
        for step in range(split * share, min((split + 1) * share, steps)):
            codes = _load_codes(packed, zeros, n, step, GROUP, BK).astype(x.dtype)
            scale = scales[step * BK // GROUP, n].astype(tw.float32)
            acc += tw.dot(codes, x[m, tw.span(step * BK, BK)].T) * scale[:, None]
        if parts is None:
            y[m, n] = acc.T
        else:
            parts[split, m, n] = acc.T
    if parts is not None:
        add_splits(parts, y, SPLITS)


@functools.lru_cache(maxsize=1024)
def _choose_tile(gpu: Gpu, m: int, n: int, k: int, group: int) -> tuple[int, int, int, int]:
    """The rows, columns and depth of a step, and the splits of the inner axis."""
    rows = tile_size(m, 8 if gpu.has_wgmma else 16, 128 if gpu.chip.has_grouped_products else 64)
    columns = 128 if rows == 128 else 64
    # Thin tiles are bound by memory, and several of them share a multiprocessor.
    room = gpu.busy_ctas if rows <= 32 else gpu.multiprocessors
    idle = room // max(-(-m // rows) * -(-n // columns), 1)
    return rows, columns, math.gcd(group, 128), max(1, min(idle, k // MIN_SPLIT_DEPTH))


def allocate(x: Any, packed: Any, scales: Any, zeros: Any, group_size: int) -> Any:
    """Checks the arguments, and gives the result."""
    check_array("x", x, ("float16", "bfloat16"))
    check_array("packed", packed, min_rank=2)
    if not isinstance(group_size, int) or group_size <= 0 or group_size % 32:
        raise ValueError(f"group_size must be a positive multiple of 32, not {group_size!r}")
    columns, depth = packed.shape[0], x.shape[-1]
    check_shape("packed", packed, ["uint8"], (columns, (depth + 1) // 2))
    groups = (depth + group_size - 1) // group_size
    check_shape("scales", scales, FLOATS, (groups, columns))
    if zeros is not None:
        check_shape("zeros", zeros, ["uint8"], (groups, columns))
    return empty(x, (*x.shape[:-1], columns))


@operation
def int4_matmul(
    x: Any, packed: Any, scales: Any, zeros: Any = None, *, group_size: int = 128
) -> Any:
    """`x @ w.T`, where `w[n, k] = code[n, k] * scales[k // group_size, n]`.

    `packed` (N x K / 2) has two codes in each byte, the low nibble first. They run from -8 to 7.
    With `zeros`, which has the shape of `scales`, they run from 0 to 15, less their group's zero.
    """
    out = y = allocate(x, packed, scales, zeros, group_size)
    if x.ndim != 2:
        rows = math.prod(x.shape[:-1])
        x, y = x.reshape(rows, x.shape[-1]), y.reshape(rows, y.shape[-1])
    tile = _choose_tile(find_gpu(x), *y.shape, x.shape[1], group_size)
    _int4_matmul(x, packed, scales, zeros, y, group_size, tile)
    return out


@tw.kernel
def _unpack(
    packed: tw.Array, scales: tw.Array, zeros: tw.Array | None, w: tw.Array, GROUP: tw.Const
) -> None:
    BK = math.gcd(GROUP, 128)
    for j, step in tw.grid(tw.cdiv(len(w), 32), tw.cdiv(w.shape[1], BK)):
        n = tw.span(j * 32, 32)
        scale = scales[step * BK // GROUP, n][:, None]
        w[n, tw.span(step * BK, BK)] = _load_codes(packed, zeros, n, step, GROUP, BK) * scale


def unpack_weights(packed: Any, scales: Any, zeros: Any, depth: int, group_size: int) -> Any:
    """The N x K weights in the dtype of `scales`, from which the gradients are plain products."""
    w = empty(scales, (packed.shape[0], depth))
    _unpack(packed, scales, zeros, w, group_size)
    return w
