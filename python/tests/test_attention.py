"""Attention's masks, layouts and backward pass, against NumPy one sequence at a time."""

import itertools

import numpy as np
import pytest
from sparse_arrays import sparse
from test_matrix_ops import call, close, half, index, normal  # noqa: F401

import tilewright as tw
from tilewright import ops
from tilewright.ops import _attention_gradient
from tilewright.ops._attention import attention_forward
from tilewright.ops._attention_arguments import check_attention
from tilewright.ops._attention_gradient import attention_backward
from tilewright.ops._host import empty

# ruff: noqa: F811 (`call` is a fixture)
pytestmark = pytest.mark.targets("sm_90a", any=True)


def reference(q, k, v, dout, causal=False, scale=None, align="upper_left", window_size=(-1, -1)):
    """The result and the three gradients of one sequence, all of them heads x length x dim."""
    group, scale = len(q) // len(k), q.shape[2] ** -0.5 if scale is None else scale
    q, dout, k, v = (
        q.astype("f8"),
        dout.astype("f8"),
        *(x.astype("f8").repeat(group, 0) for x in (k, v)),
    )
    ahead = np.arange(k.shape[1]) - np.arange(q.shape[1])[:, None]
    ahead -= k.shape[1] - q.shape[1] if align == "lower_right" else 0
    left, right = (np.inf if n == -1 else n for n in window_size)
    seen = (ahead >= -left) & (ahead <= (0 if causal else right))
    scores = np.where(seen, q @ k.mT * scale, -np.inf)
    weights = np.exp(scores - scores.max(2, keepdims=True, initial=-1e300))
    weights /= weights.sum(2, keepdims=True).clip(1)
    pulls = dout @ v.mT
    slopes = weights * (pulls - (weights * pulls).sum(2, keepdims=True)) * scale
    shared = (
        x.reshape(len(x) // group, group, *x.shape[1:]).sum(1)
        for x in (slopes.mT @ q, weights.mT @ dout)
    )
    return weights @ v, slopes @ k, *shared


def both_passes(q, k, v, dout, **options):
    problem, levels = check_attention(q, k, v, **options), empty(q, q.shape[:3], "float32")
    out = attention_forward(q, k, v, problem, levels)
    return out, *attention_backward(dout, q, k, v, out, levels, problem)


def make(batch, heads, queries, keys, dims=(32, 32), dtype="float16"):
    """q, k, v and the gradient of the result."""
    shapes = [(heads[0], queries, dims[0]), (heads[1], keys, dims[0])]
    shapes += [(heads[1], keys, dims[1]), (heads[0], queries, dims[1])]
    return [normal((batch, *shape), dtype, seed) for seed, shape in enumerate(shapes)]


def expect(arrays, rows, columns, **options):
    """Sequence s has the queries `rows[s]` and the keys `columns[s]`. The rest becomes NaN."""
    q, k, v, dout = arrays
    results = [np.zeros(x.shape) for x in (dout, q, k, v)]
    kept = [np.full_like(x, np.nan) for x in arrays]
    for m, n in zip(rows, columns, strict=True):
        parts = reference(q[m], k[n], v[n], dout[m], **options)
        for result, at, part in zip(results, (m, m, n, n), parts, strict=True):
            result[at] = part
        for copy, at, x in zip(kept, (m, n, n, m), arrays, strict=True):
            copy[at] = x[at]
    arrays[:] = kept
    return results


def padded(*lengths):
    return [np.s_[b, :, :length] for b, length in enumerate(lengths)]


def packed(*starts):
    return [np.s_[0, :, start:stop] for start, stop in itertools.pairwise(starts)]


def all_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        close(ours, theirs, 4e-2)


@pytest.mark.parametrize(
    "heads, queries, keys, dims, dtype, options",
    [
        ((4, 2), 150, 150, (128, 128), "bfloat16", {"causal": True}),
        ((1, 1), 70, 133, (40, 24), "float16", {"scale": -0.3}),
        ((2, 1), 70, 50, (3, 5), "float32", {"causal": True, "align": "lower_right"}),
        ((1, 1), 200, 330, (32, 32), "float16", {"window_size": (70, 3), "align": "lower_right"}),
        ((1, 1), 40, 70, (256, 256), "float16", {"window_size": (0, -1)}),
    ],
    ids=["causal", "scaled", "more queries than keys", "window", "wide"],
)
def test_both_passes(call, heads, queries, keys, dims, dtype, options):
    arrays = make(1, heads, queries, keys, dims, dtype)
    expected = expect(arrays, padded(queries), padded(keys), **options)
    all_close(call(both_passes, *arrays, **options), expected)


@pytest.mark.parametrize("scale", [0, 1e-3, 1.3, 5])
def test_any_scale(call, scale):
    arrays = make(1, (1, 1), 20, 40)
    expected = expect(arrays, padded(20), padded(40), causal=True, scale=scale)
    close(call(ops.attention, *arrays[:3], True, scale=scale), expected[0])


MASK = {"causal": True, "align": "lower_right"}


def test_what_lies_beyond_a_length_is_not_used(call):
    arrays, rows, columns = make(4, (2, 1), 140, 150), (140, 3, 0, 70), (131, 150, 9, 0)
    expected = expect(arrays, padded(*rows), padded(*columns), **MASK)
    lengths = {"seqlens_q": index(*rows), "seqlens_k": np.array(columns)}
    all_close(call(both_passes, *arrays, **MASK, **lengths), expected)


def test_packed_sequences(call):
    rows, columns = (2, 133, 133, 134, 256, 260), (0, 128, 140, 300, 300, 310)
    arrays = make(1, (2, 1), 270, 310)
    expected = expect(arrays, packed(*rows), packed(*columns), **MASK)
    starts = {"cu_seqlens_q": index(*rows), "cu_seqlens_k": index(*columns)}
    all_close(call(both_passes, *arrays, **MASK, **starts), expected)


@pytest.mark.simulator
@pytest.mark.parametrize("batch, grids", [(48, 1), (49, 2), (60, 1)])
def test_a_few_programs_beyond_whole_waves_split_the_keys(call, batch, grids):
    """The simulator has 16 multiprocessors."""
    arrays = make(batch, (1, 1), 1, 1536)
    assert len(ops.attention.explain(*arrays[:3]).grids) == grids
    if grids == 2:
        expected = expect(arrays, padded(*[1] * batch), padded(*[1536] * batch))
        all_close([call(ops.attention, *arrays[:3])], expected[:1])


@pytest.mark.parametrize(
    "heads, queries, keys, grids, options",
    [
        ((8, 2), 1, 1100, 2, {}),
        ((6, 2), 7, 700, 2, {**MASK, "window_size": (300, 0)}),
        ((3, 1), 2, 90, 1, MASK),
    ],
)
def test_a_few_queries(call, heads, queries, keys, grids, options):
    arrays, rows, columns = make(3, heads, queries, keys), (queries, 1, 0), (keys - 3, 5, 70)
    expected = expect(arrays, padded(*rows), padded(*columns), **options)
    options = {**options, "seqlens_q": index(*rows), "seqlens_k": index(*columns)}
    explanation = ops.attention.explain(*arrays[:3], **options)
    assert len(explanation.grids) == grids
    assert (explanation.programs > 3 * heads[1]) == (grids == 2)
    all_close(call(both_passes, *arrays, **options), expected)


def scatter(x, size, lengths):
    """Pages in a random order, and their table. What no sequence uses is NaN, or out of range."""
    batch, heads, length, dim = x.shape
    table = np.random.default_rng(0).permutation(batch * length // size).reshape(batch, -1)
    pages = np.empty((table.size, size, heads, dim), x.dtype).swapaxes(1, 2)
    pages[table] = x.reshape(batch, heads, -1, size, dim).swapaxes(1, 2)
    is_used = np.arange(table.shape[1]) * size < np.array(lengths)[:, None]
    return pages, np.where(is_used, table, 1 << 30).astype("int32")


@pytest.mark.parametrize("size", [64, 12])
@pytest.mark.parametrize("starts", [None, (0, 70, 73)], ids=["decoding", "packed queries"])
def test_a_paged_cache(call, size, starts):
    arrays, lengths = make(2, (4, 2), 1, 576), (530, 65)
    if starts:
        arrays[::3] = make(1, (4, 2), starts[-1], 0)[::3]
    expected = expect(arrays, packed(*starts) if starts else padded(1, 1), padded(*lengths), **MASK)
    (k, table), (v, _) = (scatter(x, size, lengths) for x in arrays[1:3])
    tables = {"seqlens_k": index(*lengths), "cu_seqlens_q": starts and index(*starts)}
    close(call(ops.attention, arrays[0], k, v, **MASK, **tables, block_table=table), expected[0])


@pytest.mark.simulator
def test_the_backward_pass_has_the_same_bits_in_any_order(monkeypatch, ops_on_target):
    arrays, results, source = make(1, (2, 1), 140, 140), set(), _attention_gradient._gradient
    for seed in "12":
        monkeypatch.setenv("TILEWRIGHT_SEED", seed)
        fresh = tw.kernel(source.__wrapped__, check=True)
        monkeypatch.setattr(_attention_gradient, "_gradient", fresh)
        results.add(b"".join(x.tobytes() for x in both_passes(*arrays, causal=True)))
    assert len(results) == 1


@pytest.mark.simulator
def test_a_backward_pass_whose_offsets_pass_32_bits(ops_on_target):
    dense = make(2, (1, 1), 20, 30)
    expected = expect(dense, padded(20, 20), padded(30, 30), causal=True)
    arrays = [sparse(x.shape, (2**31 + 1024, 1024, 32, 1), x.dtype) for x in dense]
    for x, values in zip(arrays, dense, strict=True):
        x[...] = values
    all_close([x.astype("f8") for x in both_passes(*arrays, causal=True)], expected)


@pytest.mark.targets("sm_90a")
@pytest.mark.simulator
@pytest.mark.parametrize("dim", [64, 128])
def test_the_backward_pass_takes_hoppers_fast_routes(ops_on_target, dim):
    arrays = make(1, (1, 1), 256, 256, (dim, dim), "bfloat16")
    problem, levels = check_attention(*arrays[:3], causal=True), np.empty((1, 1, 256), "float32")
    inputs = arrays[3], *arrays[:3], arrays[3].copy(), levels, problem
    [(kernel, values, _)] = tw._native.record_calls(attention_backward, inputs, {})
    for grid in map(str, kernel.explain(*values).grids):
        assert "wgmma" in grid and "by TMA" in grid
        assert "spilled" not in grid and "TMA cannot" not in grid
    assert "atomic" not in kernel.compile(*values).text("tile")


X = half(2, 1, 20, 16)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"align": "left"}, ValueError, "align must be 'upper_left' or 'lower_right'"),
        ({"scale": np.nan}, ValueError, "scale must be a finite number"),
        ({"window_size": 3}, ValueError, "window_size must be two integers"),
        ({"window_size": (-2, 0)}, ValueError, "window_size must be two integers"),
        ({"seqlens_k": [1, 2]}, TypeError, "seqlens_k must be an array"),
        ({"seqlens_k": half(2)}, TypeError, "seqlens_k must hold one of int32, int64"),
        ({"seqlens_q": index(1)}, ValueError, r"seqlens_q must have shape \(2,\)"),
        ({"cu_seqlens_q": index(0, 1, 2)}, ValueError, "the batch of q must be 1, not 2"),
        ({"cu_seqlens_k": index()}, ValueError, r"cu_seqlens_k must be \(batch \+ 1,\)"),
        ({"block_table": index(0, 1)}, ValueError, r"block_table must be \(batch, pages\)"),
        ({"block_table": index([0])}, ValueError, "q has 2 sequences, but k has 1"),
        ({"block_table": index([0]), "cu_seqlens_k": index(0)}, ValueError, "not cu_seqlens_k"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        ops.attention(X, X, X, **options)


@pytest.mark.simulator
@pytest.mark.parametrize(
    "options, message",
    [
        ({"seqlens_k": index(21)}, "seqlens stay within"),
        ({"seqlens_k": index(-1)}, "seqlens stay within"),
        ({"cu_seqlens_q": index(9, 3)}, "cu_seqlens rise"),
        ({"cu_seqlens_q": index(0, 21)}, "cu_seqlens rise"),
    ],
)
def test_lengths_that_cannot_be_are_reported(ops_on_target, options, message):
    with pytest.raises(tw.LaunchError, match=message):
        ops.attention(X[:1], X[:1], X[:1], **options)
        tw.synchronize()
