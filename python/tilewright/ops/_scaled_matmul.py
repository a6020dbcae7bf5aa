"""The product of two fp8 matrices with their scales."""

from typing import Any

import tilewright as tw

from ._host import FLOAT8, FLOATS, check_array, empty, tile_size

BLOCK = 128


@tw.kernel(group=8)
def _row_scaled(
    a: tw.Array,
    b: tw.Array,
    scale_a: tw.Array,
    scale_b: tw.Array,
    c: tw.Array,
    BM: tw.Const,
    BN: tw.Const,
) -> None:
    for i, j in tw.grid(tw.cdiv(c.shape[0], BM), tw.cdiv(c.shape[1], BN)):
        m, n = tw.span(i * BM, BM), tw.span(j * BN, BN)
        acc = tw.zeros((BM, BN), tw.float32)
        for k0 in range(0, a.shape[1], BLOCK):
            k = tw.span(k0, BLOCK)
            acc = tw.dot(a[m, k], b[k, n], acc)
        c[m, n] = acc * scale_a[m][:, None] * scale_b[n][None, :]


@tw.kernel(group=8)
def _block_scaled(
    a: tw.Array,
    b: tw.Array,
    scale_a: tw.Array,
    scale_b: tw.Array,
    c: tw.Array,
    BM: tw.Const,
    BLOCKS: tw.Const,
) -> None:
    """A program takes `BLOCKS` blocks of columns, each with an accumulator of its own."""
    for i, j in tw.grid(tw.cdiv(c.shape[0], BM), tw.cdiv(c.shape[1], BLOCK * BLOCKS)):
        m, blocks = tw.span(i * BM, BM), [j * BLOCKS + t for t in tw.static_range(BLOCKS)]
        columns = [tw.span(t * BLOCK, BLOCK) for t in blocks]
        accs = [tw.zeros((BM, BLOCK), tw.float32) for _ in blocks]
        for step in range(tw.cdiv(a.shape[1], BLOCK)):
            k = tw.span(step * BLOCK, BLOCK)
            scales = [scale_a[m, step] * scale_b[step, t] for t in blocks]
            left, rights = a[m, k], [b[k, n] for n in columns]
            accs = [
                acc + tw.dot(left, right) * scale[:, None]
                for acc, right, scale in zip(accs, rights, scales, strict=True)
            ]
        for n, acc in zip(columns, accs, strict=True):
            c[m, n] = acc


def scaled_matmul(a: Any, b: Any, scale_a: Any, scale_b: Any) -> Any:
    """The bfloat16 product of fp8 matrices `a` (M x K) and `b` (K x N), each times its scales.

    The scales are one for each row of `a` and column of `b`, with shapes (M,) or (M, 1) and (N,) or
    (1, N). Or they are one for each 1 x 128 block of `a` and 128 x 128 block of `b`, with shapes
    (M, K / 128) and (K / 128, N / 128), rounded up. A column-major `b` is the fastest.
    """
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
    c = empty(a, (m, n), "bfloat16")
    rows = tile_size(m, 64, 128)
    wide = m > 512 and n > 512
    if shapes[0] in ((m,), (m, 1)) and shapes[1] in ((n,), (1, n)):
        scales = scale_a.reshape(m), scale_b.reshape(n)
        _row_scaled(a, b, *scales, c, rows, 256 if wide else 64)
    elif shapes == ((m, steps), (steps, blocks)):
        _block_scaled(a, b, scale_a, scale_b, c, rows, 2 if wide else 1)
    else:
        raise ValueError(
            f"the scales must have shapes {(m, 1)} and {(1, n)}, or {(m, steps)} and "
            f"{(steps, blocks)}, but have {shapes[0]} and {shapes[1]}"
        )
    return c
