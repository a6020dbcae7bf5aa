"""Attention's backward pass, which has the same bits on every run.

One grid owns the queries' gradient and another that of the keys and values, so nothing is added
atomically. Each works the weights out again, as `2 ** (score * scale * log2(e) - level)`.
"""

import functools
from typing import Any

import tilewright as tw

from ._attention_arguments import MAX_DIM, Problem
from ._host import Gpu, empty, find_gpu, tile_size
from ._online_softmax import LOG2_E
from ._sequences import Layout


@tw.kernel
def _gradient(
    q: tw.Array,
    k: tw.Array,
    v: tw.Array,
    out: tw.Array,
    levels: tw.Array,
    dout: tw.Array,
    dq: tw.Array,
    dk: tw.Array,
    dv: tw.Array,
    scale: float,
    layout: Layout,
    CAUSAL: tw.Const,
    LOWER_RIGHT: tw.Const,
    TILES: tw.Const,
) -> None:
    """A program owns `OWN` queries or keys, and meets `STEP` of the other kind at a time."""
    (OWN_Q, STEP_K), (OWN_K, STEP_Q), D, DV = TILES
    d, e, group = tw.span(0, D), tw.span(0, DV), q.shape[1] // k.shape[1]
    # For each query, the weighted mean of its weights' gradients.
    means = tw.workspace(q.shape[:3], tw.float32)

    for b, h, i in tw.grid(q.shape[0], q.shape[1], layout.queries.count_tiles(q, OWN_Q)):
        number, first = layout.queries.locate(q, b, i, OWN_Q)
        queries, keys, band = layout.find(q, k, number, CAUSAL, LOWER_RIGHT)
        m = tw.span(first, OWN_Q)
        tile, pull = queries.load(q, h, m, d), queries.load(dout, h, m, e)
        mean = tw.sum(queries.load(out, h, m, e) * queries.load(dout, h, m, e), 1)
        level, acc = queries.load(levels, h, m), tw.zeros((OWN_Q, D), tw.float32)
        for n0 in band.walk(queries, m, keys, STEP_K):
            n = tw.span(n0, STEP_K)
            others = keys.load(k, h // group, n, d)
            scores = tw.dot(tile, others.T)
            pulls = tw.dot(pull, keys.load(v, h // group, n, e).T)
            weights = tw.exp2(tw.fma(scores, scale * LOG2_E, -level[:, None]), approx=True)
            weights = tw.where(band.narrow(n.index < keys.length, m.index, n.index), weights, 0)
            acc = tw.dot((weights * (pulls - mean[:, None])).astype(k.dtype), others, acc)
        queries.store(acc * scale, dq, h, m, d)
        queries.store(mean, means, h, m)

    # Here the scores are transposed. A query past the end is all zeros, and so adds nothing.
    for b, g, j in tw.grid(k.shape[0], k.shape[1], layout.keys.count_tiles(k, OWN_K)):
        number, first = layout.keys.locate(k, b, j, OWN_K)
        queries, keys, band = layout.find(q, k, number, CAUSAL, LOWER_RIGHT)
        n, band = tw.span(first, OWN_K), band.turn()
        tile, values = keys.load(k, g, n, d), keys.load(v, g, n, e)
        acc_k, acc_v = tw.zeros((OWN_K, D), tw.float32), tw.zeros((OWN_K, DV), tw.float32)
        for h in range(g * group, (g + 1) * group):
            for m0 in band.walk(keys, n, queries, STEP_Q):
                m = tw.span(m0, STEP_Q)
                others, pull = queries.load(q, h, m, d), queries.load(dout, h, m, e)
                scores, pulls = tw.dot(tile, others.T), tw.dot(values, pull.T)
                powers = tw.fma(scores, scale * LOG2_E, -queries.load(levels, h, m))
                weights = tw.exp2(powers, approx=True)
                weights = tw.where(band.narrow(True, n.index, m.index), weights, 0)
                slopes = weights * (pulls - queries.load(means, h, m))
                acc_v = tw.dot(weights.astype(v.dtype), pull, acc_v)
                acc_k = tw.dot(slopes.astype(q.dtype), others, acc_k)
        keys.store(acc_k * scale, dk, g, n, d)
        keys.store(acc_v, dv, g, n, e)


@functools.cache
def _choose_tiles(gpu: Gpu, d: int, dv: int, dtype: str) -> tuple[tuple[int, int], ...]:
    """What a program owns and what a step meets, in the grids of the queries and of the keys."""
    width = tile_size(max(d, dv), 16, MAX_DIM)
    if dtype == "float32":
        return ((16, 16) if width > 64 else (32, 32),) * 2
    if gpu.has_wgmma and width <= 64:
        return (128, 64), (64, 64)
    if gpu.chip.has_grouped_products:
        return ((128, 64), (128, 64)) if width <= 128 else ((64, 64), (64, 32))
    if width <= 64:
        return (64, 32), (64, 32)
    # Without asynchronous copies, the next step's operands wait in registers too.
    own = 8192 // width // (2 if gpu.is_short_of_registers and not gpu.chip.has_async_copy else 1)
    return (own, 32 if gpu.chip.has_async_copy and width == 128 else 16), (own, 16)


def attention_backward(
    dout: Any, q: Any, k: Any, v: Any, out: Any, levels: Any, problem: Problem
) -> tuple[Any, Any, Any]:
    """The gradients of `q`, `k` and `v`, which are not in pages."""
    dtype, causal, lower_right, scale, d, dv, layout = problem
    gradients = empty(q, q.shape), empty(k, k.shape), empty(v, v.shape)
    tiles = *_choose_tiles(find_gpu(q), d, dv, dtype), d, dv
    _gradient(q, k, v, out, levels, dout, *gradients, scale, layout, causal, lower_right, tiles)
    return gradients
