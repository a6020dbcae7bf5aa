"""The product of two fp8 or fp4 matrices with their scales."""

from typing import Any

import tilewright as tw

from ._host import FLOAT8, FLOATS, check_array, configure, empty, find_gpu
from ._matmul import multiply_tiles
from ._microscaled import RUNS, multiply_microscaled
from ._operation import operation
from ._tiling import choose_tiling

BLOCK = 128
# Block scales wait in shared memory, this many steps at a time, so that no step waits for a load.
STEPS = 32


@tw.kernel(group=8)
def _row_scaled(
    a: tw.Array, b: tw.Array, scale_a: tw.Array, scale_b: tw.Array, c: tw.Array, TILING: tw.Const
) -> None:
    BM, BN, BK = TILING[:3]
    for i, j in tw.grid(tw.cdiv(c.shape[0], BM), tw.cdiv(c.shape[1], BN)):
        m, n = tw.span(i * BM, BM), tw.span(j * BN, BN)
        c[m, n] = multiply_tiles(a, b, m, n, 0, a.shape[1], BK) * scale_a[m][:, None] * scale_b[n]


@tw.kernel(group=8)
def _block_scaled(
    a: tw.Array, b: tw.Array, scale_a: tw.Array, scale_b: tw.Array, c: tw.Array, TILING: tw.Const
) -> None:
    BM, BN = TILING[:2]
    steps = tw.cdiv(a.shape[1], BLOCK)
    for i, j in tw.grid(tw.cdiv(c.shape[0], BM), tw.cdiv(c.shape[1], BN)):
        m, n, block = tw.span(i * BM, BM), tw.span(j * BN, BN), j * BN // BLOCK
        acc = tw.zeros((BM, BN), tw.float32)
        scales, rows = tw.shared((STEPS, BM), tw.float32), tw.span(0, BM)
        for first in range(0, steps, STEPS):
            t = tw.span(first, STEPS)
            scales[tw.span(0, STEPS), rows] = scale_a[m, t].T * scale_b[t, block][:, None]
            for step in range(min(STEPS, steps - first)):
                k, scale = tw.span((first + step) * BLOCK, BLOCK), scales[step, rows]
                acc += tw.dot(a[m, k], b[k, n]) * scale[:, None]
        c[m, n] = acc


@operation
def scaled_matmul(a: Any, b: Any, scale_a: Any, scale_b: Any) -> Any:
    """The bfloat16 product of fp8 matrices `a` (M x K) and `b` (K x N), each times its scales.

    The scales are one for each row of `a` and column of `b`, with shapes (M,) or (M, 1) and (N,) or
    (1, N). Or they are one for each 1 x 128 block of `a` and 128 x 128 block of `b`, with shapes
    (M, K / 128) and (K / 128, N / 128), rounded up. A column-major `b` is the fastest.

    Scales of float8_e8m0fnu (MXFP8, MXFP4) serve runs of 32 along K, with shapes (M, K / 32) and
    (K / 32, N), and those of float8_e4m3fn (NVFP4, never negative) runs of 16. An operand of uint8
    then holds two fp4 numbers along K in each byte, the first one low. If only `b` is quantised,
    `a` is bfloat16 or float16, and `scale_a` is None.
    """
    if check_array("scale_b", scale_b) in RUNS:
        return multiply_microscaled(a, b, scale_a, scale_b)
    for name, x, dtypes in (
        ("a", a, FLOAT8),
        ("b", b, FLOAT8),
        ("scale_a", scale_a, FLOATS),
        ("scale_b", scale_b, FLOATS),
    ):
        check_array(name, x, dtypes)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"cannot multiply shapes {tuple(a.shape)} and {tuple(b.shape)}")
    (m, k), n = a.shape, b.shape[1]
    steps, blocks = -(-k // BLOCK), -(-n // BLOCK)
    shapes = tuple(scale_a.shape), tuple(scale_b.shape)
    blocked = shapes[0] not in ((m,), (m, 1)) or shapes[1] not in ((n,), (1, n))
    if not blocked:
        scale_a, scale_b = scale_a.reshape(m), scale_b.reshape(n)
    elif shapes != ((m, steps), (steps, blocks)):
        raise ValueError(
            f"the scales must have shapes {(m, 1)} and {(1, n)}, or {(m, steps)} and "
            f"{(steps, blocks)}, but have {shapes[0]} and {shapes[1]}"
        )
    c = empty(a, (m, n), "bfloat16")
    gpu = find_gpu(a)
    tiling = choose_tiling(gpu, 1, m, n, 0, FLOAT8[0], not blocked)
    warps = None
    if blocked and gpu.is_short_of_registers:  # They cannot hold two sums of a larger share.
        tiling, warps = tiling._replace(rows=64), 8
    # A CTA that has a multiprocessor to itself need leave no shared memory for another.
    is_alone = gpu.chip.has_bulk_copy and tiling.count_ctas(1, m, n) <= gpu.multiprocessors
    stages = 6 if blocked and is_alone else None
    kernel = configure(_block_scaled if blocked else _row_scaled, warps, tiling.ctas, stages)
    kernel(a, b, scale_a, scale_b, c, tuple(tiling))
    return c
