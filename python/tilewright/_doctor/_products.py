"""Checks of the matrix units, and of every route by which their operands come and go."""

from functools import partial
from typing import Any

import numpy as np

import tilewright as tw

from ._trial import Check, Trial, Values, expect


@tw.kernel
def _multiply(a: tw.Array, b: tw.Array, c: tw.Array, TILE: tw.Const, PRECISION: tw.Const) -> None:
    rows, columns, depth = TILE
    for i, j in tw.grid(tw.cdiv(c.shape[0], rows), tw.cdiv(c.shape[1], columns)):
        m, n = tw.span(i * rows, rows), tw.span(j * columns, columns)
        acc = tw.zeros((rows, columns), tw.float32 if c.dtype == tw.float16 else c.dtype)
        for start in range(0, a.shape[1], depth):
            k = tw.span(start, depth)
            acc = tw.dot(a[m, k], b[k, n], acc, precision=PRECISION)
        c[m, n] = acc


def _exactly(a: Values, b: Values) -> Values:
    return a.astype(np.float64) @ b.astype(np.float64)


def _check_product(
    trial: Trial,
    dtype: Any,
    tile: tuple[int, int, int],
    other: Any = None,
    result: Any = None,
    precision: str | None = None,
    row_major: bool = False,
    transposed: bool = False,
    shift: int = 0,
    **options: Any,
) -> None:
    """Every edge is ragged, and the loop is longer than any ring.

    `row_major` is of `b`, and `transposed` of `a`. `shift` misaligns the rows.
    """
    rows, columns, depth = tile
    m, n, k = rows * (trial.programs // 2) + 5, columns - 8, 9 * depth - 3
    if trial.programs > 8:
        n += columns
    is_integer = np.dtype(dtype).kind in "iu"
    limit = 127 if is_integer else 4 if np.dtype(dtype).itemsize == 1 else 15
    a = trial.integers(limit, (m, 9 * depth), dtype)[:, shift : shift + k]
    if transposed:
        a = trial.integers(limit, (k, m + -m % 16), dtype)[:, :m].T
    if row_major:
        b = trial.integers(limit, (k, n + 8), other or dtype)[:, shift : shift + n]
    else:
        b = trial.integers(limit, (n, 9 * depth), other or dtype)[:, shift : shift + k].T
    wide = np.int32 if is_integer else np.promote_types(np.float32, f"f{max(a.itemsize, 2)}")
    c = np.zeros((m, n), result or wide)
    trial.run(_multiply, a, b, c, tile, precision, **options)
    expect("the product", c, _exactly(a, b).astype(c.dtype))


@tw.kernel
def _chain(q: tw.Array, k: tw.Array, v: tw.Array, out: tw.Array, ROWS: tw.Const) -> None:
    for i in tw.grid(tw.cdiv(len(q), ROWS)):
        m, d = tw.span(i * ROWS, ROWS), tw.span(0, 64)
        queries, acc = q[m, d], tw.zeros((ROWS, 64), tw.float32)
        for start in range(0, len(k), 32):
            n = tw.span(start, 32)
            scores = tw.dot(queries, k[n, d].T)
            weights = (scores - tw.max(scores, 1, keepdims=True)).astype(tw.int32) & 7
            acc = tw.dot(weights.astype(v.dtype), v[n, d], -acc)
        out[m, d] = acc


def _check_chain(trial: Trial, dtype: Any) -> None:
    """As in attention, arithmetic makes an operand and changes the sums at every step."""
    q, k, v = (trial.integers(3, (n, 64), dtype) for n in (64 * trial.programs - 3, 160, 160))
    scores = _exactly(q, k.T).reshape(len(q), -1, 32)
    weights = (scores - scores.max(2, keepdims=True)) % 8
    weights[:, 1::2] *= -1
    for rows, ctas in (64, 1), (128, 1), (256, 2):
        out = np.zeros(q.shape, np.float32)
        trial.run(_chain, q, k, v, out, rows, num_ctas=ctas)
        expect("the product", out, _exactly(weights.reshape(len(q), -1), v))


@tw.kernel
def _gather(a: tw.Array, rows: tw.Array, b: tw.Array, c: tw.Array) -> None:
    for i in tw.grid(tw.cdiv(len(c), 64)):
        m, n = tw.span(i * 64, 64), tw.span(0, 64)
        picked, acc = rows[m], tw.zeros((64, 64), tw.float32)
        for start in range(0, len(b), 32):
            k = tw.span(start, 32)
            acc = tw.dot(a[picked, k], b[k, n], acc)
        c[m, n] = acc


def _check_gather(trial: Trial) -> None:
    """No copy engine gathers, so the threads move these tiles themselves."""
    a, b = trial.integers(15, (99, 296), np.float16), trial.integers(15, (296, 64), np.float16)
    rows = trial.random.integers(len(a), size=64 * trial.programs - 3)
    c = np.zeros((len(rows), 64), np.float32)
    trial.run(_gather, a, rows, b, c)
    expect("the product", c, _exactly(a[rows], b))


def _numbers(x: tw.Array, rows: tw.Span, step: int) -> Any:
    if x.dtype == tw.uint8:
        return tw.unpack(x[rows, tw.span(step * 128, 128)], tw.float4_e2m1fn)
    return x[rows, tw.span(step * 256, 256)]


@tw.kernel
def _scale(
    a: tw.Array, sa: tw.Array, b: tw.Array, sb: tw.Array, c: tw.Array, TILE: tw.Const
) -> None:
    rows, columns, runs = TILE
    for i in tw.grid(tw.cdiv(len(c), rows)):
        m, n = tw.span(i * rows, rows), tw.span(0, columns)
        acc = tw.zeros((rows, columns), tw.float32)
        for step in range(sa.shape[1] // runs):
            s = tw.span(step * runs, runs)
            left, right = _numbers(a, m, step), _numbers(b, n, step)
            acc = tw.scaled_dot(left, sa[m, s], right.T, sb[n, s].T, acc)
        c[m, n] = acc


def _check_scales(trial: Trial, is_packed: bool, kind: Any, run: int) -> None:
    """Alone and in a pair of CTAs, with enough columns that their scales take several words."""
    for rows, columns, ctas in (128, 64, 1), (256, 128, 2):
        operands, values = [], []
        for count in rows * (trial.programs // 4) + 5, columns - 3:
            stored = exact = trial.integers(4, (count, 768), tw.float8_e4m3fn)
            if is_packed:
                codes = exact.astype(tw.float4_e2m1fn).view(np.uint8)
                stored = codes[:, ::2] | codes[:, 1::2] << 4
            scales = 2.0 ** trial.integers(1, (count, 768 // run), np.int8)
            operands += [stored, scales.astype(kind)]
            values.append(exact.astype(np.float64) * scales.repeat(run, 1))
        c = np.zeros((len(values[0]), len(values[1])), np.float32)
        trial.run(_scale, *operands, c, (rows, columns, 256 // run), num_ctas=ctas)
        expect("the product", c, _exactly(values[0], values[1].T))


def _check_unit(trial: Trial, dtype: Any, **keywords: Any) -> None:
    """A chip has different instructions for a large tile, and for small ones of each depth."""
    depth = 128 // np.dtype(dtype).itemsize
    _check_product(trial, dtype, (64, 64, depth), num_warps=4, **keywords)
    for side, share in (16, 1), (16, 2), (16, 4), (32, 8):
        _check_product(trial, dtype, (side, side, depth // share), num_warps=1, **keywords)


_LARGE = 128, 128, 64
_POWERS = tw.float8_e8m0fnu

CHECKS = (
    Check("products: float16", partial(_check_unit, dtype=tw.float16)),
    Check("products: bfloat16", partial(_check_unit, dtype=tw.bfloat16)),
    Check("products: float8_e4m3fn", partial(_check_unit, dtype=tw.float8_e4m3fn)),
    Check(
        "products: float8_e5m2 by float8_e4m3fn",
        partial(_check_unit, dtype=tw.float8_e5m2, other=tw.float8_e4m3fn),
    ),
    Check("products: int8", partial(_check_unit, dtype=tw.int8)),
    Check("products: uint8", partial(_check_unit, dtype=tw.uint8)),
    Check("products: tf32", partial(_check_unit, dtype=tw.float32, precision="tf32")),
    Check("products: float32", partial(_check_unit, dtype=tw.float32)),
    Check("products: float64", partial(_check_unit, dtype=tw.float64)),
    Check(
        "products: a row-major operand, and a narrow result",
        partial(_check_product, dtype=tw.float16, tile=_LARGE, row_major=True, result=tw.float16),
    ),
    Check(
        "products: misaligned operands",
        partial(_check_product, dtype=tw.float16, tile=(64, 64, 32), row_major=True, shift=2),
    ),
    Check(
        "products: the largest tile",
        partial(_check_product, dtype=tw.bfloat16, tile=(128, 256, 32)),
    ),
    Check(
        "products: an operand that two CTAs share",
        partial(_check_product, dtype=tw.bfloat16, tile=(256, 128, 64), num_ctas=2),
    ),
    Check(
        "products: a row-major operand in one warp",
        partial(_check_product, dtype=tw.float16, tile=(32, 32, 32), row_major=True, num_warps=1),
    ),
    Check(
        "products: a column-major left operand",
        partial(_check_product, dtype=tw.float16, tile=_LARGE, transposed=True),
    ),
    Check(
        "products: a transposed 8-bit operand",
        partial(_check_product, dtype=tw.int8, tile=(128, 128, 64), row_major=True),
    ),
    Check(
        "products: a cut-off tile that two CTAs share",
        partial(_check_product, dtype=tw.bfloat16, tile=(256, 176, 32), num_ctas=2),
    ),
    Check("products: MXFP8", partial(_check_scales, is_packed=False, kind=_POWERS, run=32)),
    Check("products: MXFP4", partial(_check_scales, is_packed=True, kind=_POWERS, run=32)),
    Check("products: NVFP4", partial(_check_scales, is_packed=True, kind=tw.float8_e4m3fn, run=16)),
    Check("products: gathered rows", _check_gather),
    Check("products: an operand from registers", partial(_check_chain, dtype=tw.float16)),
    Check("products: fp8 from registers", partial(_check_chain, dtype=tw.float8_e4m3fn)),
)
