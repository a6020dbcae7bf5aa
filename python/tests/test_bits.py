"""Other widths, nibbles, the rarer 8-bit floats, random numbers and bitwise atomics."""

import numpy as np
import numpy_model
import pytest
from exact_numbers import exact, from_bits, hard_cases, random_bits, round_to
from formulas import agree, check, compute, integers

import tilewright as tw

STORAGE = [tw.float8_e4m3fnuz, tw.float8_e5m2fnuz, tw.float8_e8m0fnu]


@pytest.mark.parametrize(
    "source, to", [("u1", "i8"), ("f8", "u2"), ("f2", "u4"), ("i4", "f2"), ("?", "u4")]
)
def test_a_view_of_another_width(run, source, to):
    agree(run, lambda m, t: t.view(np.dtype(to)), integers((3, 24), source, 0))


@pytest.mark.parametrize("kind", [tw.int4, tw.uint4, tw.float4_e2m1fn], ids=str)
def test_nibbles(run, kind):
    words, name = random_bits(60, "int32").reshape(5, 12), kind.name
    check(run, lambda m, t: m.unpack(t, kind), numpy_model.unpack(words, name), words)
    for x in np.arange(-80, 80, dtype="f4") / 8, np.arange(-20, 20):
        check(run, lambda m, t: m.pack(t, kind), numpy_model.pack(x, name), x)


@pytest.mark.parametrize("dtype", STORAGE, ids=str)
def test_every_storage_float_widens_exactly(run, dtype):
    x = from_bits(np.arange(256), dtype)
    agree(run, lambda m, t: t.astype(m.float32), x)
    check(run, lambda m, t: t.astype(m.bfloat16), x.astype("f4").astype(tw.bfloat16), x)
    check(run, lambda m, t: m.sort(t).astype(m.float64), np.sort(x.astype("f8")), x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", STORAGE, ids=str)
def test_rounding_to_a_storage_float(run, dtype):
    @tw.kernel
    def convert(x, y):
        for i in tw.grid(tw.cdiv(len(x), 1024)):
            y[tw.span(i * 1024, 1024)] = x[tw.span(i * 1024, 1024)]

    x = hard_cases(tw.bfloat16)
    if dtype == tw.float8_e8m0fnu:
        power = np.floor(np.log2(x.astype("f8") / 0.75))
        expected = 2 ** np.clip(power, -127, 127)
    else:
        expected = round_to(exact(x), dtype).astype("f8")
    y = np.zeros(len(x), dtype)
    run(convert, x, y)
    np.testing.assert_array_equal(y.astype("f8"), expected)


@pytest.mark.parametrize("dtype", STORAGE, ids=str)
def test_storage_floats_fill_with_zero_bits(run, dtype):
    @tw.kernel
    def pad(x, y):
        for _ in tw.grid(1):
            n = tw.span(0, 6)
            y[0, n] = x[n]
            y[1, n] = tw.load(x, n, fill=4)
            y[2, n] = tw.zeros(6, x.dtype)
            y[3, n] = tw.take_along_axis(x[n], tw.arange(6) * 9, 0)
            y[4, n] = tw.max(x[tw.span(0, 3)])

    x, y = np.array([1, 8, 2], dtype), np.ones((5, 6), dtype)
    run(pad, x, y)
    one, eight, two, four = np.array([1, 8, 2, 4], dtype).view("u1")
    expected = [one, eight, two, 0, 0, 0], [one, eight, two, *[four] * 3], [0] * 6, [one, *[0] * 5]
    np.testing.assert_array_equal(y.view("u1"), [*expected, [eight] * 6])


def test_a_product_of_storage_floats(run):
    a, b = integers((20, 48), STORAGE[0], -8, 9), integers((48, 24), STORAGE[1], -4, 5)
    check(run, lambda m, a, b: a @ b, a.astype("f4") @ b.astype("f4"), a, b)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8"])
def test_bitwise_count_takes_the_bits_of_the_dtype(run, dtype):
    x = random_bits(100, dtype)
    check(run, lambda m, t: m.bitwise_count(t), np.bitwise_count(x.view(f"u{x.itemsize}")), x)


@pytest.mark.parametrize("start", [0, 4096, 3, 2**34 - 8, -500])
def test_random_bits_from_any_start(run, start):
    seed = -(2**50) - 12345
    expected = numpy_model.random_bits(seed, start + np.arange(1000))
    check(run, lambda m, s, at: m.random_bits(s, at + m.arange(1000)), expected, seed, start)
    expected = numpy_model.random_bits(seed, start * 4 + np.arange(1000))
    check(run, lambda m, s, at: m.random_bits(s, at * 4 + m.arange(1000)), expected, seed, start)
    check(run, lambda m, s, at: m.random_bits(s, at * 4), np.asarray(expected)[0], seed, start)


def test_normals_are_standard_and_independent_of_the_tiling(run):
    @tw.kernel
    def draw(y, SIZE: tw.Const):
        for i in tw.grid(tw.cdiv(len(y), SIZE)):
            y[tw.span(i * SIZE, SIZE)] = tw.random_normal(7, tw.span(i * SIZE, SIZE).index)

    y, z = np.zeros((2, 1 << 16), np.float32)
    run(draw, y, 1024)
    run(draw, z, 333)
    np.testing.assert_allclose(y, z, atol=1e-5)
    moments = [np.mean(y**power) for power in (1, 2, 3, 4)]
    np.testing.assert_allclose(moments, [0, 1, 0, 3], atol=0.1)
    assert abs(np.mean(y[1:] * y[:-1])) < 0.02 and abs(np.mean(y > 1) - 0.1587) < 0.005


def test_the_32_bit_hash(run):
    x = random_bits(50, "u4")
    found = compute(run, lambda m, t: (t * 0x9E3779B1).astype(m.uint32) >> 13, x.astype("i8"), x)
    np.testing.assert_array_equal(found, x * np.uint32(0x9E3779B1) >> 13)


@pytest.mark.parametrize("dtype", ["uint32", "int64"])
@pytest.mark.parametrize("name", ["and", "or", "xor"])
def test_bitwise_atomics(run, name, dtype):
    @tw.kernel
    def combine(values, words, ATOMIC: tw.Const):
        for i in tw.grid(len(values)):
            ATOMIC(words, tw.arange(100) % 70, values[i, tw.span(0, 100)])

    values, words = random_bits(200, dtype).reshape(2, 100), random_bits(64, dtype, 1)
    expected = np.pad(words, (0, 6))
    getattr(np, f"bitwise_{name}").at(expected, np.tile(np.arange(100) % 70, 2), values.ravel())
    run(combine, values, words, getattr(tw, f"atomic_{name}"))
    np.testing.assert_array_equal(words, expected[:64])
