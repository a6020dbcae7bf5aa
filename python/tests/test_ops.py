"""`tilewright.ops` against NumPy, for awkward shapes, ranks and strides."""

from unittest.mock import Mock

import numpy as np
import pytest

import tilewright as tw
from tilewright import ops
from tilewright._native import CHIPS
from tilewright.ops._host import _describe_gpu, find_gpu

pytestmark = [
    pytest.mark.simulator,
    pytest.mark.targets("sm_90a", any=True),
    pytest.mark.usefixtures("ops_on_target"),
]


def whole_numbers(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def check(actual, expected, like, rtol=0.0):
    assert (type(actual), actual.dtype, actual.shape) == (type(like), like.dtype, expected.shape)
    np.testing.assert_allclose(
        actual.astype(float), expected.astype(like.dtype).astype(float), rtol
    )


@pytest.mark.parametrize(
    "left, right, dtype",
    [
        ((70, 33), (33, 65), "float16"),
        ((5, 0), (0, 3), "float16"),
        ((2, 1, 9, 20), (3, 20, 7), "float16"),
        ((20,), (2, 20, 7), "float64"),
        ((9, 20), (20,), "int8"),
        ((20,), (20,), "int8"),
    ],
)
def test_matmul(left, right, dtype):
    a, b = whole_numbers(left, dtype), whole_numbers(right[::-1], dtype, 1).T
    check(ops.matmul(a, b), np.asarray(a.astype(float) @ b.astype(float)), a)


def test_matmul_may_write_over_its_operand():
    a, b = whole_numbers((8, 200), "float16"), whole_numbers((200, 200), "float16", 1)
    expected = a.astype(float) @ b.astype(float)
    assert ops.matmul(a, b, out=a) is a
    check(a, expected, b)


class Subclass(np.ndarray):
    pass


class Foreign:
    """Another library's array, which shows its elements only through DLPack."""

    def __init__(self, array):
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype
        self._array = array

    def __getitem__(self, index):
        return Foreign(self._array[index])

    def __dlpack__(self, **keywords):
        return self._array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(
    "as_operand, as_out",
    [
        (np.asarray, lambda x: x.view(Subclass)),
        (Foreign, np.asarray),
    ],
    ids=["subclass", "foreign"],
)
def test_matmul_finds_an_overlap_from_addresses(as_operand, as_out, side):
    memory, other = whole_numbers((131, 130), "float16"), whole_numbers((130, 130), "float16", 1)
    operands = [other, other]
    operands[side] = memory[:-1]
    expected = operands[0].astype(float) @ operands[1].astype(float)
    ops.matmul(*map(as_operand, operands), out=as_out(memory[1:]))
    check(memory[1:], expected, other)


def test_tiled_matmul():
    heights, depths, widths = [70, 0, 3], [5, 40, 1], [9, 66, 2]
    a = [[whole_numbers((m, k), "float16", m) for k in depths] for m in heights]
    b = [[whole_numbers((k, n), "float16", n) for n in widths] for k in depths]
    c = ops.tiled_matmul(a, b)
    assert [[block.shape for block in row] for row in c] == [
        [(m, n) for n in widths] for m in heights
    ]
    check(np.block(c), np.block(a).astype(float) @ np.block(b).astype(float), a[0][0])


ROWS = [
    ((7,), "float64"),
    ((3, 2, 50), "float16"),
    ((2, 9000), "float32"),
    ((3, 0), "float32"),
    # These take a cluster, and the grid.
    ((2, 20_000), "float16"),
    ((2, 140_000), "float32"),
    ((1, 200_000), "float32"),
    ((70_000,), "float64"),
]


@pytest.mark.parametrize("shape, dtype", ROWS)
def test_softmax(shape, dtype):
    x = whole_numbers(shape, dtype)[..., ::-1] + 100
    x[..., : shape[-1] * 19 // 20] = -np.inf
    e = np.exp(x.astype(float) - 100)
    check(ops.softmax(x), e / e.sum(-1, keepdims=True), x, 8 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    "shape, dtype", [((3, 3, 4_099), "float16"), ((5, 20_481), "float32"), ((2, 1_025), "float64")]
)
def test_dense_rows_of_odd_length_move_in_words(shape, dtype):
    x, weight = whole_numbers(shape, dtype), whole_numbers(shape[-1], dtype, 1)
    e, mean = np.exp(x.astype(float)), (x.astype(float) ** 2).mean(-1, keepdims=True)
    check(ops.softmax(x), e / e.sum(-1, keepdims=True), x, 8 * np.finfo(dtype).eps)
    check(ops.rms_norm(x, weight, 0), x / np.sqrt(mean) * weight, x, 8 * np.finfo(dtype).eps)
    for text in str(ops.softmax.explain(x)), str(ops.rms_norm.explain(x, weight)):
        assert text.count("16-byte words where its start has stepped back") == 2


@pytest.mark.parametrize("length", [50, 20_000, 140_000, 200_000])
def test_softmax_of_the_largest_floats(length):
    x = np.linspace(-3e38, 3e38, length).astype("float32")
    check(ops.softmax(x), np.arange(length) == length - 1, x)


@pytest.mark.parametrize("shape, dtype", ROWS)
def test_rms_norm(shape, dtype):
    x, weight = whole_numbers(shape[::-1], dtype).T, whole_numbers(shape[-1], dtype, 1)
    mean = (x.astype(float) ** 2).sum(-1, keepdims=True) / max(shape[-1], 1)
    check(
        ops.rms_norm(x, weight, 0.25), x / np.sqrt(mean + 0.25) * weight, x, 8 * np.finfo(dtype).eps
    )


@pytest.mark.parametrize(
    "shape, axis, dtype",
    [
        ((9000,), 0, "int32"),
        ((3, 2, 50), -1, "float16"),
        ((70, 2, 130), 0, "float32"),
        ((2, 40_000), 1, "float32"),
        ((2, 3000, 3), 1, "int8"),
        ((4, 0), 0, "float64"),
    ],
)
def test_cumsum(shape, axis, dtype):
    x = whole_numbers(shape, dtype)[::-1]
    check(ops.cumsum(x, axis), x.astype(float).cumsum(axis), x)


@pytest.mark.parametrize(
    "chip, multiprocessors, launches, captures, ctas",
    [
        ("gfx1100", 48, True, True, 8),
        ("gfx1100", 6, True, True, 4),
        ("gfx1100", 48, False, True, 1),
        ("gfx1100", 48, True, False, 1),
        ("sm_90a", 16, False, False, 8),
    ],
)
def test_a_row_takes_only_ctas_that_the_card_runs_together(
    monkeypatch, chip, multiprocessors, launches, captures, ctas
):
    driver = Mock(launches_cooperative=launches, captures_cooperative=captures)
    gpu = _describe_gpu(Mock(chip=CHIPS[chip], multiprocessors=multiprocessors, gpu=driver))
    monkeypatch.setattr(ops._rows, "find_gpu", lambda x: gpu)
    x = np.zeros((1, 100_000), "float32")
    assert gpu.max_ctas == ctas
    assert ops._rows.split_rows(x, "float32").ctas == (8 if ctas == 8 else 1)
    assert ops._scans._choose(gpu, (100, 100_000), 1, 1)[2] == (8 if ctas == 8 else 1)
    check(ops.softmax(x), np.full(x.shape, 1e-5), x, 1e-6)


def test_cumsum_of_rows_that_take_a_cluster(monkeypatch):
    monkeypatch.setattr(ops._scans, "find_gpu", lambda x: find_gpu(x)._replace(multiprocessors=1))
    x = whole_numbers((4, 20_001), "float32")
    assert ops._scans._choose(ops._scans.find_gpu(x), x.shape, 1, 1)[2] == 2
    check(ops.cumsum(x), x.cumsum(1), x)


@pytest.mark.parametrize(
    "shape, axis, dtype",
    [((9000,), 0, "float32"), ((2, 300, 40), 1, "float16"), ((9, 2, 3), 0, "float64")],
)
def test_linear_recurrence(shape, axis, dtype):
    a = np.where(whole_numbers(shape, dtype, 1) < 0, -1, 1).astype("float32")
    b = whole_numbers(shape, dtype)
    expected = b.astype(float)
    scales, h = np.moveaxis(a, axis, 0), np.moveaxis(expected, axis, 0)
    for t in range(1, len(h)):
        h[t] += scales[t] * h[t - 1]
    check(ops.linear_recurrence(a, b, axis), expected, b)


@pytest.mark.parametrize("shape, axis", [((9000,), 0), ((3000, 3), 0), ((2, 3000), 1)])
@pytest.mark.parametrize("is_reset", [False, True])
def test_a_state_of_zero_outlasts_factors_whose_product_overflows(shape, axis, is_reset):
    a, b = np.full(shape, 1.5, "float32"), np.zeros(shape, "float32")
    expected = np.zeros(shape)
    factors, terms, h = (np.moveaxis(x, axis, 0) for x in (a, b, expected))
    if is_reset:
        terms[0], factors[3], h[0], h[1], h[2] = 4, 0, 4, 6, 9
    factors[1500], terms[-2], h[-2], h[-1] = 0, 2, 2, 3
    check(ops.linear_recurrence(a, b, axis), expected, b)


def test_a_factor_of_nan_spoils_a_state_of_zero_unless_it_is_the_first():
    a, b = np.ones(100, "float32"), np.zeros(100, "float32")
    a[[0, 70]] = np.nan
    check(ops.linear_recurrence(a, b), np.where(np.arange(100) < 70, 0, np.nan), b)


X = np.zeros((4, 4), "float16")


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: ops.softmax([1.0]), TypeError, "x must be an array, but is list"),
        (lambda: ops.softmax(X.astype("int32")), TypeError, "x must hold one of float16"),
        (lambda: ops.softmax(X[0, 0, ...]), ValueError, "x must have 1 or more axes"),
        (lambda: ops.linear_recurrence(X, X[0], 0), ValueError, r"but b has shape \(4,\)"),
        (lambda: ops.cumsum(X, 2), ValueError, "axis 2 is out of bounds"),
        (lambda: ops.rms_norm(X, X[0, :3], 0), tw.LaunchError, "weight has one element for each"),
        (lambda: ops.matmul(X, X.astype("float32")), TypeError, "b must hold one of float16,"),
        (lambda: ops.matmul(X, X[:3]), tw.LaunchError, "as many columns as b has rows"),
        (lambda: ops.matmul(X, X, out=X[:3]), ValueError, r"but out has shape \(3, 4\)"),
        (lambda: ops.tiled_matmul([[X], []], [[X]]), ValueError, "rectangular"),
        (
            lambda: ops.tiled_matmul([[X, X[:3]]], [[X]]),
            ValueError,
            r"a_blocks\[0\]\[1\] has shape",
        ),
        (lambda: ops.tiled_matmul([[X]], [[X[:3]]]), ValueError, r"\[4\], but b_blocks has rows"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
