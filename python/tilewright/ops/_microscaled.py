"""Products in the formats MXFP8, MXFP4 and NVFP4."""

import functools
from typing import Any

import tilewright as tw

from ._host import FLOAT8, Gpu, check_array, check_shape, empty, find_gpu, tile_size
from ._matmul import add_splits

# The numbers along k that a scale of each dtype serves.
RUNS = {"float8_e8m0fnu": 32, "float8_e4m3fn": 16}
DEPTH = 128
# With this few rows, the time goes into reading `b`.
FEW_ROWS = 32
# A split's share of the steps must outweigh the extra pass over its partial sums.
MIN_SPLIT_STEPS = 8
# One step's scales are too few for TMA, so those of this many wait in shared memory.
HELD_STEPS = 16


def _numbers(x: tw.Array, rows: tw.Span, step: int) -> Any:
    if x.dtype == tw.uint8:
        return tw.unpack(x[rows, tw.span(step * (DEPTH // 2), DEPTH // 2)], tw.float4_e2m1fn)
    return x[rows, tw.span(step * DEPTH, DEPTH)]


def _scales(scale: tw.Array | None, rows: tw.Span, step: int) -> Any:
    if scale is None:
        return None
    runs = DEPTH // RUNS[scale.dtype.name]
    return scale[rows, tw.span(step * runs, runs)]


def _multiply(
    a: tw.Array, b: tw.Array, m: tw.Span, n: tw.Span, step: int, scales: Any, acc: tw.Tile
) -> tw.Tile:
    """Adds one step of a tile of `a @ b.T`, given the scales of both."""
    left, right = _numbers(a, m, step), _numbers(b, n, step).T
    return tw.scaled_dot(left, scales[0], right, None if scales[1] is None else scales[1].T, acc)


@tw.kernel
def _microscaled(
    a: tw.Array,
    b: tw.Array,
    scale_a: tw.Array | None,
    scale_b: tw.Array,
    c: tw.Array,
    steps: int,
    BM: tw.Const,
    BN: tw.Const,
) -> None:
    for i, j in tw.grid(tw.cdiv(c.shape[0], BM), tw.cdiv(c.shape[1], BN)):
        m, n = tw.span(i * BM, BM), tw.span(j * BN, BN)
        acc = tw.zeros((BM, BN), tw.float32)
        for step in range(steps):
            scales = _scales(scale_a, m, step), _scales(scale_b, n, step)
            acc = _multiply(a, b, m, n, step, scales, acc)
        c[m, n] = acc


@tw.kernel
def _few_rows(
    a: tw.Array,
    b: tw.Array,
    scale_a: tw.Array | None,
    scale_b: tw.Array,
    c: tw.Array,
    steps: int,
    BM: tw.Const,
    BN: tw.Const,
    SPLITS: tw.Const,
) -> None:
    """`b` is the left operand, which alone can be unpacked on its way from registers."""
    parts, runs = tw.workspace((SPLITS, *c.shape), tw.float32), DEPTH // RUNS[scale_b.dtype.name]
    share = tw.cdiv(steps, SPLITS)
    for split, j in tw.grid(SPLITS, tw.cdiv(c.shape[1], BN)):
        m, n, acc = tw.span(0, BM), tw.span(j * BN, BN), tw.zeros((BN, BM), tw.float32)
        held, rows = tw.shared((BN, HELD_STEPS * runs), scale_b.dtype), tw.span(0, BN)
        start, stop = split * share, min((split + 1) * share, steps)
        # Every fourth step's scales start at a whole word.
        for first in range(start // 4 * 4, stop, HELD_STEPS):
            held[rows, tw.span(0, held.shape[1])] = scale_b[n, tw.span(first * runs, held.shape[1])]
            for step in range(max(start - first, 0), min(HELD_STEPS, stop - first)):
                scales = _scales(held, rows, step), _scales(scale_a, m, first + step)
                acc = _multiply(b, a, n, m, first + step, scales, acc)
        parts[split, m, n] = acc.T
    add_splits(parts, c, SPLITS)


@functools.cache
def _has_scales(gpu: Gpu) -> bool:
    return any("scale" in kind for kind, *_ in gpu.chip.matrix_instructions)


def multiply_microscaled(a: Any, b: Any, scale_a: Any, scale_b: Any) -> Any:
    """`scaled_matmul` with scales that are 8-bit floats."""
    kind = check_array("scale_b", scale_b, list(RUNS))
    left = check_array("a", a, [*FLOAT8, "uint8", "bfloat16", "float16"])
    right = check_array("b", b, [*FLOAT8, "uint8"])
    if a.ndim != 2 or b.ndim != 2:
        raise ValueError(f"cannot multiply shapes {tuple(a.shape)} and {tuple(b.shape)}")
    m, n = a.shape[0], b.shape[1]
    k, depth = a.shape[1] * (1 + (left == "uint8")), b.shape[0] * (1 + (right == "uint8"))
    if k != depth:
        raise ValueError(f"a holds {k} numbers along k, and b {depth}; a uint8 holds two")
    runs = tw.cdiv(k, RUNS[kind])
    for name, scale, shape in ("scale_a", scale_a, (m, runs)), ("scale_b", scale_b, (runs, n)):
        if scale is not None:
            check_shape(name, scale, [kind], shape)

    c, gpu, steps = empty(a, (m, n), "bfloat16"), find_gpu(a), tw.cdiv(k, DEPTH)
    operands = a, b.T, scale_a, scale_b.T, c, steps
    # Instructions in tensor memory take scales only for 128 rows.
    rows = 128 if gpu.chip.has_grouped_products else 64
    if m <= FEW_ROWS:
        splits = min(
            gpu.busy_ctas * 64 // rows // tw.cdiv(max(n, 1), rows), steps // MIN_SPLIT_STEPS
        )
        _few_rows(
            *operands,
            tile_size(m, 8 if gpu.has_wgmma else 16, FEW_ROWS),
            rows,
            tile_size(splits, 1, 16),
        )
    elif gpu.chip.has_grouped_products:
        _microscaled(*operands, 128, 128)
    else:
        # Scaling in software takes the registers of a larger tile.
        _microscaled(*operands, 128 if _has_scales(gpu) else 64, 64)
    return c
