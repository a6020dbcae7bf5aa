"""The functions of `math.h` against NumPy's and Python's."""

import math

import numpy as np
import pytest
from exact_numbers import special_values
from formulas import agree, compute, integers

import tilewright as tw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UNARY = [
    "cbrt",
    "log10",
    "tan",
    "arcsin",
    "arccos",
    "arctan",
    "sinh",
    "cosh",
    "arcsinh",
    "arccosh",
    "arctanh",
]
EXACT = {
    "trunc": lambda m, a, b: m.stack([m.trunc(a), m.rint(a), m.fabs(a), m.copysign(a, b)]),
    "tests": lambda m, a, b: m.stack([m.isinf(a), m.isfinite(a), m.signbit(a)]),
    "fmod": lambda m, a, b: m.stack([m.fmod(a, b), m.remainder(a, b)]),
    "fmax": lambda m, a, b: m.stack([m.fmax(a, b), m.fmin(a, b)]) + 0.0,
    "modf": lambda m, a, b: m.stack(m.modf(a)),
    "frexp": lambda m, a, b: m.frexp(a)[0],
    "exponent": lambda m, a, b: m.frexp(a)[1],
    "nextafter": lambda m, a, b: m.nextafter(a, b),
}


def pairs(dtype):
    values = special_values(np.dtype(dtype))
    return np.repeat(values, len(values)), np.tile(values, len(values))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_inexact_functions(run, dtype):
    def formula(m, a, b):
        unary = [getattr(m, name)(a) for name in UNARY]
        return m.stack([*unary, m.arctan2(a, b), m.hypot(a, b), m.power(a, b)])

    a, b = (
        np.append(x, integers(100 + k)[:100] / 37).astype(dtype) for k, x in enumerate(pairs(dtype))
    )
    expected = formula(np, a.astype("f8"), b.astype("f8")).astype(dtype)
    found, info = compute(run, formula, expected, a, b), np.finfo(dtype)
    np.testing.assert_allclose(found, expected, 4 * info.eps, 4 * info.smallest_subnormal)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_functions_that_numpy_lacks(run, dtype):
    x = (integers(200, low=0, high=900) / 100 + 0.01).astype(dtype)
    expected = np.array([list(map(f, x)) for f in (math.erfc, math.gamma, math.lgamma)], dtype)
    found = compute(run, lambda m, t: m.stack([m.erfc(t), m.gamma(t), m.lgamma(t)]), expected, x)
    eps = np.finfo(dtype).eps
    np.testing.assert_allclose(found[:2], expected[:2], 16 * eps)
    np.testing.assert_allclose(found[2], expected[2], 16 * eps, 16 * eps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", EXACT)
def test_exact_functions(run, name, dtype):
    agree(run, EXACT[name], *pairs(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_ldexp(run, dtype):
    exponents = np.array([0, 3, -130, 200, -1070, 1500, 2**30, -(2**30)], np.int32)
    agree(run, lambda m, x, e: m.ldexp(x, e), special_values(np.dtype(dtype))[:, None], exponents)


def test_integers_and_narrow_floats(run):
    a, b = integers(100), integers(101, low=-5, high=6)[:100]
    agree(run, lambda m, a, b: m.stack([m.fmod(a, b), m.fmax(a, b), m.power(a, 2)]), a, b)
    a, b = pairs(tw.float16)
    agree(run, lambda m, a, b: m.nextafter(a, b), a[a != b], b[a != b])


@tw.kernel
def beside_a_product(a, x, y):
    for i in tw.grid(len(x) // 64):
        m, n = tw.span(i * 64, 64), tw.span(0, 64)
        y[m, n] = tw.exp(tw.dot(a[m, n], a[n, n]) + x[m, n])


@pytest.mark.targets("sm_90a")
def test_the_shorter_exp_beside_a_product(run, target):
    """The second half repeats the first, but each thread there also has a number out of range."""
    random, info = np.random.default_rng(0), np.finfo("float32")
    plain = random.uniform(-87, 87, (128, 64)) * random.choice([1, 1, 1e-2, 1e-7, 0], (128, 64))
    x = np.concatenate([plain, plain]).astype("float32")
    ends = [*np.linspace(-106, -87, 900), *np.linspace(88.7, 88.74, 117), 88.72283, 88.72284]
    x[128:, :8].flat = [*ends, -np.inf, np.inf, np.nan, -3e38, 3e38]
    a, y = np.zeros(x.shape, "float16"), np.zeros_like(x)
    run(beside_a_product, a, x, y)
    with np.errstate(over="ignore"):
        expected = np.exp(x.astype("float64")).astype("float32")
    np.testing.assert_allclose(y, expected, 3 * info.eps, 3 * info.smallest_subnormal)
    np.testing.assert_array_equal(y[:128, 8:], y[128:, 8:])
    assert (y[x == 0] == 1).all()
    # Only the library rounds down, and `fma=False` keeps its bits.
    for fma in True, False:
        assembly = beside_a_product.options(target=target, fma=fma).compile(a, x, y).text("asm")
        assert ("fma.rm" in assembly) != fma


@tw.kernel
def divide_beside_a_product(a, x, y, out):
    for i in tw.grid(len(x) // 64):
        m, n = tw.span(i * 64, 64), tw.span(0, 64)
        out[m, n] = x[m, n] / (tw.dot(a[n, n], a[n, n]) + y[m, n])


@pytest.mark.targets("sm_90a")
def test_divisions_beside_a_product_round_correctly(run, target):
    """Each 64 rows have their own magnitudes, in or near the range of the short way."""
    random = np.random.default_rng(0)
    powers = [(p, q) for p in (0, -89, -91, -135, 84, 91) for q in (0, -30, -31, 29, 31, 126)]
    x, y = random.uniform(1, 2, (2, len(powers), 64, 64)).astype("float32")
    x[..., :16], y[..., 8:24], y[..., 24:28] = 1, 2 - 2**-23, 1
    x *= random.choice([-1, 1, 1, 0, -0.0], x.shape)
    x, y = (
        np.ldexp(v, p[:, None, None]).reshape(-1, 64)
        for v, p in zip((x, y), np.transpose(powers), strict=True)
    )
    x[:4, 0], y[4:9, 0] = [np.inf, np.nan, 0, 3e38], [np.inf, np.nan, 0, -3, 1e-40]
    a, out = np.zeros((64, 64), "float16"), np.zeros_like(x)
    run(divide_beside_a_product, a, x, y, out)
    with np.errstate(all="ignore"):
        expected = x / y
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(np.signbit(out[out == 0]), np.signbit(expected[out == 0]))
    kernel = divide_beside_a_product.options(target=target)
    assert "rcp.approx" in kernel.compile(a, x, y, out).text("asm")


@tw.kernel
def silu_of_a_product(a, b, c):
    for _ in tw.grid(1):
        m, n, k = tw.span(0, 128), tw.span(0, 256), tw.span(0, 64)
        sums = tw.dot(a[m, k], b[k, n])
        c[m, n] = sums / (1 + tw.exp(-sums))


@pytest.mark.targets("sm_90a")
def test_a_formula_on_the_largest_tile_goes_piece_by_piece(run, target):
    """The later columns have sums that are out of the short ways' ranges."""
    random = np.random.default_rng(0)
    a, b = (random.integers(-2, 3, shape).astype("float16") for shape in ((128, 64), (64, 256)))
    b *= np.repeat([1 / 8, 1 / 8, 1, 4], 64).astype("float16")
    c, sums = np.zeros((128, 256), "float32"), a.astype("float64") @ b.astype("float64")
    run(silu_of_a_product, a, b, c)
    np.testing.assert_allclose(c, sums / (1 + np.exp(-sums)), 1e-6, 1e-36)
    assert "spilled" not in str(silu_of_a_product.options(target=target).explain(a, b, c))
