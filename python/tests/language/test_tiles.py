"""Shapes, products, reductions and scans, against NumPy."""

import math
import operator

import numpy as np
import pytest

import tilewright as tw

pytestmark = pytest.mark.targets("sm_90a")


@tw.kernel(num_warps=1)
def apply(x, outs, FUNCTION: tw.Const, SHAPE: tw.Const, SHAPES: tw.Const):
    for _ in tw.grid(1):
        tiles = FUNCTION(x[tuple(tw.span(0, n) for n in SHAPE)])
        for out, tile, shape in zip(outs, tiles, SHAPES, strict=True):
            if tile.shape != shape:
                raise ValueError(f"expected shape {shape}, but got {tile.shape}")
            out[tuple(tw.span(0, n) for n in shape)] = tile


def check(run, x, function, expected):
    outs = [np.zeros(np.shape(each)) for each in expected]
    run(apply, x, outs, function, x.shape, tuple(out.shape for out in outs))
    for place, (out, each) in enumerate(zip(outs, expected, strict=True)):
        np.testing.assert_array_equal(out, np.asarray(each).astype(float), f"result {place}")


def numbers(shape, dtype):
    return np.random.default_rng(0).integers(-3, 4, shape).astype(dtype)


def test_shapes(run):
    def like_numpy(t, xp):
        return (
            *(t.reshape(8, 8), t.reshape((-1, 2)), t[:, None], t[None, ..., None], t[..., None, :]),
            t + xp.arange(8),
            xp.arange(4)[:, None] * xp.arange(2)[None, :],
            xp.broadcast_to(xp.arange(2)[:, None, None], (1, 2, 4, 2)),
            xp.where(xp.arange(4)[:, None] < 2, t, xp.arange(8)),
            xp.full((2, 4), t.ndim + t.size + len(t), tw.int32) + xp.zeros(4, tw.float16),
            xp.sum(t).reshape(1, 1),
            xp.sum(t, keepdims=True).reshape(()),
        )

    x = np.arange(64, dtype="float32").reshape(2, 4, 8)
    check(
        run,
        x,
        lambda t: (*like_numpy(t, tw), t.T, t.permute(2, 0, 1), t.permute((-2, 0, 2))),
        (*like_numpy(x, np), x.swapaxes(1, 2), x.transpose(2, 0, 1), x.transpose(1, 0, 2)),
    )


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "bfloat16", "float8_e5m2"])
def test_reductions(run, dtype):
    def reductions(t, xp):
        return (
            *(xp.sum(t, 0), xp.sum(t, (1, 0), keepdims=True), xp.max(t, -1), xp.min(t), t.min(0)),
            *(xp.argmax(t, 1), xp.argmin(t, axis=0, keepdims=True), xp.argmax(t), xp.argmin(t)),
            *(xp.any(t, 0), xp.all(t, 1), xp.cumsum(t, 1)),
        )

    x = numbers((4, 8), dtype)
    if x.dtype.kind not in "biu":
        x[1, 2], x[1, 5], x[2, 6], x[3, 0] = math.nan, math.nan, math.inf, -math.inf
    with np.errstate(invalid="ignore"):
        check(run, x, lambda t: reductions(t, tw), reductions(x.astype(float), np))


def test_combiners(run):
    def affine(earlier, later):
        (a, b), (c, d) = earlier, later
        return a * c, b * c + d

    def last_nonzero(earlier, later):
        if later == 0:
            return earlier
        return later

    def scans(t):
        signs = tw.where(t > 0, 1, -1)
        modulus = tw.max(t) + 2
        return (
            tw.scan((signs, t), 1, affine)[1],
            tw.reduce([signs, t], None, affine)[1],
            tw.scan(t, -1, last_nonzero, reverse=True),
            tw.reduce(t % modulus, 0, lambda a, b: (a + b) % modulus, keepdims=True),
            tw.reduce(t * 0 + 100, 1, operator.add),
            tw.reduce(tw.full((4,), 100, tw.int8), 0, operator.add),
            tw.scan(t, 0, tw.maximum),
            tw.cumsum(t, 0, reverse=True),
        )

    def fold(row):
        total, totals = 0, []
        for v in row:
            totals.append(total := (total if v > 0 else -total) + v)
        return totals

    x = numbers((4, 8), "int32")
    nearest = [[next((v for v in row[k:] if v), 0) for k in range(8)] for row in x]
    expected = (
        *([fold(row) for row in x], fold(x.ravel())[-1], nearest),
        *(x.sum(0, keepdims=True) % (x.max() + 2), [800] * 4, 400 - 512),
        *(np.maximum.accumulate(x), x[::-1].cumsum(0)[::-1]),
    )
    check(run, x, scans, expected)


def test_products(run):
    def products(t):
        small, bytes_ = t.astype(tw.int8), (t + 200).astype(tw.uint8)
        return (
            t @ t.T,
            tw.dot(t.T, t, tw.arange(8)),
            tw.dot(t, t.T, tw.full((4, 4), 1 + 2**-40, tw.float64)),
            tw.dot(small, small.T, 2**40),
            tw.dot(bytes_, bytes_.T),
            tw.dot(t.astype(tw.float8_e4m3fn), t.T.astype(tw.float8_e5m2)),
            tw.dot(t * 1, t.T * 1, precision="tf32"),
        )

    x = numbers((4, 8), float)
    gram = x @ x.T
    expected = (
        gram,
        x.T @ x + np.arange(8),
        gram + 1 + 2**-40,
        gram + 2**40,
        (x + 200) @ (x + 200).T,
    )
    check(run, x.astype("float16"), products, (*expected, gram, gram))


def test_tiles_pass_through_branches_and_loops(run):
    def carried(t):
        total, halves, swapped = 0, [t, t * 0], (t, -t)
        for k in range(tw.max(t)):
            total += t * k
            for h in tw.static_range(2):
                halves[h] = halves[h] + h / 2
            swapped = swapped[::-1]
            if k == 1:
                continue
            total = total + 100
        row = tw.sum(t, 0) if tw.any(t > 9) else 7
        return total, *halves, swapped[0], row

    x = numbers((4, 8), "int8")
    check(run, x, carried, (3 * x.astype(int) + 200, x, x * 0 + 1.5, -x, [7] * 8))
