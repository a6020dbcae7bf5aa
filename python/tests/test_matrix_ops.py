"""The operations that are built on matrix products, against NumPy."""

from functools import partial

import numpy as np
import pytest

import tilewright as tw
from tilewright import ops
from tilewright._native import CHIPS
from tilewright.ops import (
    _attention,
    _grouped_matmul,
    _int4_matmul,
    _matmul,
    _planning,
    _realigning,
    _scaled_matmul,
    _stream_k,
    _tiling,
)
from tilewright.ops._host import Gpu, find_gpu

pytestmark = pytest.mark.targets("sm_90a", any=True)

H100 = Gpu(CHIPS["sm_90a"], 232_448, 132)


def each(function, result):
    return tuple(map(function, result)) if isinstance(result, tuple) else function(result)


def on_host(op, *args, **kwargs):
    return each(lambda x: x.astype("float64"), op(*args, **kwargs))


@pytest.fixture
def call(request, ops_on_target):
    """call(op, *arrays) gives the result as float64, from the GPU if the tests run on one."""

    def on_gpu(op, *args, **kwargs):
        torch = pytest.importorskip("torch")

        def upload(x):
            if not isinstance(x, np.ndarray):
                return x
            bits = torch.from_numpy(x.view(f"int{8 * x.itemsize}")).cuda()
            return bits.view(getattr(torch, x.dtype.name))

        result = op(*map(upload, args), **{name: upload(x) for name, x in kwargs.items()})
        return each(lambda x: x.double().cpu().numpy(), result)

    return on_gpu if request.config.getoption("gpu") else on_host


@pytest.fixture
def small_gpu(monkeypatch):
    """Has small products take the tilings of large ones."""
    for module in _matmul, _scaled_matmul:
        monkeypatch.setattr(module, "find_gpu", lambda x: find_gpu(x)._replace(multiprocessors=4))
    monkeypatch.setattr(_matmul, "is_worth_realigning", lambda *_: True)


def normal(shape, dtype, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def close(actual, expected, tolerance=2e-2):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * (expected.std() or 1))


def multiply_with(tiling):
    def multiply(a, b, c):
        kernel, constants = _matmul.find_kernel(tiling)
        kernel(a, b, c, *constants)
        return c

    return multiply


# Every height, either way round, with a third of the widths; all of them on a GPU.
PLANNED = list(_planning.list_half_tilings(H100, (True, True)))
HALF_TILINGS = [
    *dict(_tiling.WIDE_TILINGS + _tiling.SQUARE_TILINGS),
    *(pytest.param(x, marks=[pytest.mark.gpu] * (n % 3 > 0)) for n, x in enumerate(PLANNED)),
    _tiling.Tiling(8, 64, 128, splits=2, is_turned=True, steps_back=True),
    _tiling.Tiling(256, 144, 64, ctas=2, splits=3, steps_back=True),
]


@pytest.mark.targets("sm_90a")
@pytest.mark.parametrize("tiling", HALF_TILINGS, ids=lambda tiling: str(tuple(tiling)))
def test_every_tiling_of_matmul(call, tiling):
    multiply = multiply_with(tiling)
    a, b = normal((260, 136), "bfloat16"), normal((264, 136), "bfloat16", 1).T
    close(call(multiply, a, b, normal((260, 264), "bfloat16")), a.astype("f8") @ b.astype("f8"))


@pytest.mark.targets("sm_90a")
@pytest.mark.parametrize("is_balanced", [False, True])
@pytest.mark.parametrize(
    "dtype, tiling",
    [(dtype, x) for dtype, choices in _planning.PRECISE_TILINGS.items() for x in choices],
    ids=str,
)
def test_every_tiling_of_the_precise_types(call, dtype, tiling, is_balanced):
    multiply = multiply_with(tiling._replace(is_balanced=is_balanced))
    a, b = normal((140, 76), dtype), normal((132, 76), dtype, 1).T
    result = call(multiply, a, b, normal((140, 132), dtype))
    close(result, a.astype("f8") @ b.astype("f8"), 100 * np.finfo(dtype).eps)


@pytest.mark.targets("sm_90a")
@pytest.mark.parametrize(
    "m, n, k, orders, copies",
    [
        (259, 261, 131, "CF", 2),
        (259, 261, 131, "FC", 2),
        (513, 520, 27, "CC", 1),
        (300, 261, 136, "CC", 1),
        (300, 261, 136, "CF", 0),
    ],
)
def test_misaligned_operands_are_copied_for_tma(call, small_gpu, m, n, k, orders, copies):
    a, b = normal((m, k), "float16"), normal((k, n), "float16", 1)
    a, b = a.copy(orders[0]), b.copy(orders[1])
    text = str(ops.matmul.explain(a, b))
    assert text.count("copy[at] = x[at]") == copies
    assert "by TMA" in text and "TMA cannot make this load" not in text
    close(call(ops.matmul, a, b), a.astype("f8") @ b.astype("f8"))


def test_small_or_skinny_products_are_not_worth_a_copy():
    assert _realigning.is_worth_realigning(H100, 2001, 3001, 1001, 3001 * 1001)
    for m, n, k in (201, 301, 401), (1, 50257, 4097):
        assert not _realigning.is_worth_realigning(H100, m, n, k, k * n)


def test_tiles_follow_the_figures_of_the_card():
    def choose(gpu, m, n, k):
        return _tiling.choose_tiling(gpu, 1, m, n, k, "bfloat16")

    assert choose(H100, 4096, 4096, 4096) == _tiling.Tiling(256, 256, 64, 2)
    assert choose(H100, 1024, 1024, 1024) == _tiling.Tiling(64, 128, 128)
    assert choose(H100._replace(multiprocessors=16), 1024, 1024, 1024) == _tiling.Tiling(
        256, 256, 64, 2
    )
    ada = Gpu(CHIPS["sm_89"], 101_376, 128)
    assert choose(ada, 256, 256, 1 << 16).splits == 32
    assert choose(ada._replace(multiprocessors=24), 256, 256, 1 << 16).splits == 6

    assert _attention._choose_tile(H100, 128, 128, 128, "bfloat16") == (128, 128)
    assert _attention._choose_tile(H100, 128, 256, 256, "bfloat16") == (128, 64)
    smaller = H100._replace(shared_bytes=101_376)
    assert _attention._choose_tile(smaller, 128, 128, 128, "bfloat16") == (128, 64)


@pytest.mark.gpu
def test_managed_memory_gets_the_tiles_of_its_gpu(monkeypatch):
    cupy = pytest.importorskip("cupy")
    monkeypatch.setenv("TILEWRIGHT_TARGET", "gfx942")
    managed = cupy.ndarray((4,), "float32", cupy.cuda.malloc_managed(16))
    assert find_gpu(managed) == find_gpu(cupy.zeros(4)) != find_gpu(np.zeros(4))


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_a_skinny_product_is_split_along_k(call, dtype):
    a, b = normal((2, 3, 3100), dtype), normal((3100, 40), dtype, 1)
    assert len(ops.matmul.explain(a, b).grids) == 2
    exact = a.astype("f8") @ b.astype("f8")
    close(call(ops.matmul, a, b), exact.astype("int64").astype(dtype) if dtype == "int8" else exact)


def plan(m, n, k, dtype="bfloat16", along_k=(True, True)):
    return _planning.choose_plan(H100, _planning.Product(1, m, n, k, dtype, along_k))


@pytest.mark.parametrize("m", [1, 20, 135, 300, 1025, 4097])
def test_a_plan_wastes_little_of_the_last_tile_of_rows(m):
    tiling = plan(m, 16_384, 8_192)
    assert -m % tiling.rows <= max(31, m // 8)


@pytest.mark.parametrize("extent", [1, 71, 72, 73, 129, 144, 150])
def test_the_last_tile_steps_back_but_stays_aligned(extent):
    @tw.kernel
    def place(starts, extent):
        for i in tw.grid(len(starts)):
            starts[i] = _matmul._place(i, 72, extent, True).start

    place(starts := np.zeros(-(-extent // 72), "int64"), extent)
    assert list(starts[:-1]) == list(range(0, extent - 72, 72)) and starts[-1] % 8 == 0
    assert 0 <= starts[-1] + 72 - max(extent, 72) < 8


def test_rows_that_tma_would_cut_finely_get_whole_boxes():
    assert plan(4096, 2112, 7168).columns % 64 and plan(300, 37_888, 3584).rows % 64
    for shape in (4096, 2112, 7168), (300, 37_888, 3584):
        tiling = plan(*shape, along_k=(False, False))
        assert tiling.rows % 32 == 0 == tiling.columns % 32


# On 16 multiprocessors: one tile, a wave and two tiles, a wave exactly, and no step at all.
@pytest.mark.targets("sm_90a")
@pytest.mark.parametrize(
    "m, n, k", [(3, 20, 1100), (570, 40, 328), (250, 120, 136), (70, 40, 0)], ids=str
)
def test_a_balanced_product(call, m, n, k):
    def multiply(a, b, c):
        _stream_k.multiply_balanced(a, b, c, _tiling.Tiling(64, 32, 128))
        return c

    a, b = normal((m, k), "float16"), normal((n, k), "float16", 1).T
    close(call(multiply, a, b, normal((m, n), "float32")), a.astype("f8") @ b.astype("f8"), 1e-4)


@pytest.mark.simulator
@pytest.mark.targets("sm_90a")
def test_a_balanced_product_has_the_same_bits_in_any_order(monkeypatch, target):
    a, b, results = normal((70, 1100), "float16"), normal((1100, 24), "float16", 1), set()
    for seed in "123":
        monkeypatch.setenv("TILEWRIGHT_SEED", seed)
        kernel, c = (
            tw.kernel(_stream_k.multiply_balanced.__wrapped__, check=True),
            np.empty((70, 24), "f4"),
        )
        kernel(a, b, c, (64, 32, 128))
        results.add(c.tobytes())
    assert len(results) == 1
    close(c, a.astype("f8") @ b.astype("f8"), 1e-4)


def test_the_last_wave_is_balanced_only_where_that_clearly_pays():
    assert plan(1344, 2624, 2112, "float32").is_balanced
    assert not plan(4096, 4224, 2048, "float32").is_balanced
    for shape in (4096, 4096, 4096), (4096, 2112, 7168), (128, 7168, 7168), (4097, 4104, 4104):
        assert not plan(*shape).is_balanced


@pytest.mark.parametrize(
    "view, shape",
    [
        (lambda x: x, (60, 24)),
        (lambda x: x[:, :, :1], (12, 24)),
        (lambda x: x[:, :2], (3, 2, 5, 24)),
    ],
    ids=["dense", "single rows", "uneven"],
)
def test_a_batch_times_one_matrix_is_one_product(call, view, shape):
    a, b = view(normal((3, 4, 5, 24), "float16")), normal((24, 16), "float16", 1)
    [(_, (left, *_), _)] = tw._native.record_calls(ops.matmul, (a, b), {})
    assert left.shape == shape
    close(call(ops.matmul, a, b), a.astype("f8") @ b.astype("f8"))


def index(*values):
    return np.array(values, "int32")


@pytest.mark.parametrize(
    "rows, ends, dtype",
    [
        (300, (0, 131, 131, 132, 290), "bfloat16"),
        (70, (64, 70), "float32"),
        (5, (), "bfloat16"),
        (200, (*(g // 50 for g in range(140)), 150, 199), "float16"),
    ],
)
def test_grouped_matmul(call, rows, ends, dtype):
    a, b = normal((rows, 72), dtype), normal((len(ends), 40, 72), dtype, 1).mT
    dc, offs = normal((rows, 40), dtype, 2), index(*ends)
    a[max(ends, default=0) :] = dc[max(ends, default=0) :] = np.nan
    c, db = np.zeros((rows, 40)), np.zeros(b.shape)
    for group, part in enumerate(map(slice, (0, *ends), ends)):
        left = a[part].astype("f8")
        c[part], db[group] = left @ b[group].astype("f8"), left.T @ dc[part].astype("f8")
    close(call(ops.grouped_matmul, a, b, offs), c)
    if ends:
        close(call(_grouped_matmul.grouped_matmul_backward, dc, a, offs), db)


@pytest.mark.simulator
@pytest.mark.parametrize("ends", [(3, 2), (-1, 2), (2, 9), (5, -(2**63), -2)])
@pytest.mark.usefixtures("ops_on_target")
def test_groups_out_of_order_are_reported(ends):
    with pytest.raises(tw.LaunchError, match="offs rise from 0"):
        ops.grouped_matmul(half(8, 16), half(len(ends), 16, 16), np.array(ends, "int64"))
        tw.synchronize()


@pytest.mark.parametrize(
    "shape, group, has_zeros, dtype",
    [
        ((2, 3, 2304), 128, False, "bfloat16"),
        ((70, 101), 32, True, "float16"),
        ((600,), 256, True, "bfloat16"),
    ],
)
def test_int4_matmul(call, shape, group, has_zeros, dtype):
    random, depth = np.random.default_rng(0), shape[-1]
    x, packed = normal(shape, dtype), random.integers(256, size=(70, -(-depth // 2)), dtype="uint8")
    scales = normal((-(-depth // group), 70), dtype, 1)
    zeros = random.integers(16, size=scales.shape, dtype="uint8") if has_zeros else None
    codes = np.stack([packed & 15, packed >> 4], -1).reshape(70, -1)[:, :depth].T.astype(int)
    codes = codes - zeros.repeat(group, 0)[:depth] if has_zeros else (codes ^ 8) - 8
    weights = codes * scales.astype("f8").repeat(group, 0)[:depth]
    close(
        call(ops.int4_matmul, x, packed, scales, zeros, group_size=group), x.astype("f8") @ weights
    )
    close(call(_int4_matmul.unpack_weights, packed, scales, zeros, depth, group), weights.T)


@pytest.mark.parametrize("m, n, k", [(5, 130, 200), (250, 500, 144), (250, 380, 144), (3, 4, 0)])
@pytest.mark.parametrize("blocked", [False, True])
@pytest.mark.usefixtures("small_gpu")
def test_scaled_matmul(call, m, n, k, blocked):
    a, b = normal((m, k), "float8_e4m3fn"), normal((n, k), "float8_e5m2", 1).T
    steps, blocks = -(-k // 128), -(-n // 128)
    sa = normal((m, steps if blocked else 1), "float32", 2)
    sb = normal((steps, blocks) if blocked else (1, n), "float32", 3)
    wide_a = sa.repeat(128, 1)[:, :k] if blocked else sa
    wide_b = sb.repeat(128, 0).repeat(128, 1)[:k, :n] if blocked else sb
    expected = (a.astype("f8") * wide_a) @ (b.astype("f8") * wide_b)
    close(call(ops.scaled_matmul, a, b, sa, sb), expected)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "heads, queries, keys, dim, dtype",
    [
        ((4, 2), 300, 300, 128, "bfloat16"),
        ((1, 1), 1, 131, 40, "float16"),
        ((2, 1), 140, 7, 256, "float16"),
        ((1, 1), 70, 50, 3, "float32"),
    ],
)
def test_attention(call, heads, queries, keys, dim, dtype, causal):
    q = normal((1, heads[0], queries, dim), dtype)
    k, v = (normal((1, heads[1], keys, dim), dtype, seed) for seed in (1, 2))
    wide_k, wide_v = (x.astype("f8").repeat(heads[0] // heads[1], 1) for x in (k, v))
    weights = np.exp(q.astype("f8") @ wide_k.swapaxes(2, 3) / np.sqrt(dim))
    weights = np.tril(weights) if causal else weights
    expected = weights / weights.sum(3, keepdims=True) @ wide_v
    close(call(ops.attention, q, k, v, causal=causal), expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_attention_where_one_large_score_stands_out(call, dtype):
    """Query i scores 64 q[i] k[j], from about 2^8 to the limit of the format, of either sign."""
    largest = 15 if dtype == "float16" else 60
    sizes = 1.37 * 2.0 ** np.linspace(6, largest, 32)
    q = np.concatenate([sizes, -sizes])[None, None, :, None].repeat(64, 3).astype(dtype)
    for size in 1, 2.0 ** (largest - 1):
        k, v = np.full((1, 1, 200, 64), 2 * size, dtype), normal((1, 1, 200, 64), dtype)
        k[:, :, 150], k[:, :, 7] = 3 * size, size
        expected = v[:, :, [150] * 32 + [7] * 32].astype("f8")
        ulp = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-22}[dtype]
        np.testing.assert_allclose(call(ops.attention, q, k, v), expected, ulp, 1e-7)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_attention_among_large_scores_that_nearly_tie(call, dtype):
    """Query i scores 2^(14 + i) plus a small multiple of its last bit, growing along the keys."""
    q, (k, v) = np.zeros((1, 1, 14, 16), dtype), np.zeros((2, 1, 1, 300, 16), dtype)
    q[..., 0], q[..., 1] = 2.0 ** np.arange(2, 16), 2.0 ** np.arange(-9, 5)
    k[..., 0], k[..., 1], v[:] = 2**12, np.arange(300) // 50, normal(v.shape, dtype)
    scores = q.astype("f8") @ k.astype("f8").mT / 4
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    close(call(ops.attention, q, k, v), weights / weights.sum(-1, keepdims=True) @ v, 2e-3)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_attention_ignores_keys_that_score_minus_infinity(call, dtype, causal):
    q, k = np.ones((2, 1, 1, 300, 16), dtype)
    k[:, :, :200], v = -np.inf, normal((1, 1, 300, 16), dtype)
    weights = np.tri(300, 300, 0 if causal else 300) * (np.arange(300) >= 200)
    expected = weights / weights.sum(1, keepdims=True).clip(1) @ v.astype("f8")
    close(call(ops.attention, q, k, v, causal=causal), expected, 2e-3)


@pytest.mark.targets("sm_90a", "gfx90a")
def test_attention_keeps_weights_that_are_subnormal_in_float16(call):
    q, (k, v) = np.ones((1, 1, 1, 16), "float16"), np.zeros((2, 1, 1, 1000, 16), "float16")
    k[:, :, 0], v[:, :, 1:] = 4, 1000
    small = 999 * np.exp(-16)
    close(call(ops.attention, q, k, v), np.full(q.shape, 1000 * small / (1 + small)), 1e-3)


def test_attention_without_keys_is_zero(call):
    none = np.zeros((1, 1, 0, 16), "float16")
    assert (call(ops.attention, normal((1, 1, 5, 16), "float16"), none, none) == 0).all()


def half(*shape):
    return np.zeros(shape, "float16")


FP8 = np.zeros((4, 4), "float8_e4m3fn")
BYTES = np.zeros((4, 4), "uint8")


@pytest.mark.parametrize(
    "op, args, message",
    [
        (ops.attention, (half(2, 3, 4),) * 3, "q must be .batch, heads, length, dim"),
        (ops.attention, (half(1, 3, 4, 8), *(half(1, 2, 4, 8),) * 2), "3 heads are no multiple"),
        (ops.attention, (half(1, 1, 4, 8), *(half(1, 1, 4, 9),) * 2), "share batch and dim"),
        (ops.attention, (half(1, 1, 1, 300),) * 3, "dim is at most 256"),
        (ops.matmul, (half(2, 4, 4), half(3, 4, 4)), "batches of a .* do not broadcast"),
        (ops.grouped_matmul, (half(4, 4), half(2, 5, 4), index(1, 2)), "a must be M x K and b"),
        (ops.grouped_matmul, (half(4, 4), half(2, 4, 4), index(1)), r"offs must have shape \(2,"),
        (ops.int4_matmul, (half(9), BYTES, half(1, 4)), r"packed must have shape \(4, 5\)"),
        (ops.int4_matmul, (half(8), BYTES, half(4, 1)), r"scales must have shape \(1, 4\)"),
        (ops.int4_matmul, (half(8), BYTES, half(1, 4), BYTES), "zeros must have shape"),
        (partial(ops.int4_matmul, group_size=48), (half(8), BYTES, half(1, 4)), "group_size must"),
        (ops.scaled_matmul, (FP8, FP8[:3], half(4), half(4)), "cannot multiply"),
        (ops.scaled_matmul, (FP8, FP8, half(4), half(5)), "scales must have shapes"),
    ],
)
def test_bad_shapes_are_named(op, args, message):
    with pytest.raises(ValueError, match=message):
        op(*args)
