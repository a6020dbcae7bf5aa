"""Packed 16-bit arithmetic gives the bits that `float32` arithmetic and one rounding give."""

import operator

import numpy as np
import pytest
from random_arguments import hard_values

import tilewright as tw

HALVES = ["float16", "bfloat16"]


def check_bits(actual, expected):
    is_nan = np.isnan(expected.astype("float32"))
    assert np.isnan(actual.astype("float32")[is_nan]).all()
    np.testing.assert_array_equal(actual.view("u2")[~is_nan], expected.view("u2")[~is_nan])


def assembly(kernel, *args):
    return kernel.options(target="sm_90a").compile(*args).text("asm")


@tw.kernel
def combine(x, y, out, OP: tw.Const):
    for i in tw.grid(tw.cdiv(len(out), 1024)):
        n = tw.span(i * 1024, 1024)
        out[n] = x[n] + y[n] if OP == "add" else x[n] - y[n] if OP == "sub" else x[n] * y[n]


@pytest.mark.parametrize("name", ["add", "sub", "mul"])
@pytest.mark.parametrize("dtype", HALVES)
def test_arithmetic(run, dtype, name):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 1 << 16, (2, 1 << 16), "u2").view(dtype)
    x[::4], y[::4] = rng.choice(hard_values(dtype), (2, 1 << 14))
    run(combine, x, y, out := np.zeros_like(x), name)
    with np.errstate(all="ignore"):
        check_bits(out, getattr(operator, name)(x.astype("f4"), y.astype("f4")).astype(dtype))
    assert "f16x2" in assembly(combine, x, y, out, name)


@tw.kernel
def unpack(words, scales, out, BITS: tw.Const, ZERO: tw.Const):
    for i in tw.grid(len(out)):
        shifts = BITS * tw.arange(32 // BITS)
        fields = (words[i, tw.span(0, 256)][:, None] >> shifts) & (2**BITS - 1)
        out[i, tw.span(0, 8192 // BITS)] = (fields.reshape(-1) - ZERO) * scales[i]


@pytest.mark.parametrize(
    ("bits", "zero"), [(2, 0), (4, 8), (4, -128), (4, 300), (8, 128), (8, 0), (8, 7), (8, -5)]
)
@pytest.mark.parametrize("dtype", HALVES)
def test_fields_times_a_scale(run, dtype, bits, zero):
    rng = np.random.default_rng(0)
    words = rng.integers(-(2**31), 2**31, (8, 256), "int32")
    scales = np.array([1, -0.0, 0.337, -1e-7, 3e3, 7.77, 1e-39, -1.1]).astype(dtype)
    out = np.zeros((8, 8192 // bits), dtype)
    run(unpack, words, scales, out, bits, zero)
    fields = (words[..., None] >> bits * np.arange(32 // bits)) & (2**bits - 1)
    with np.errstate(all="ignore"):
        wide = (fields.reshape(8, -1) - zero).astype("f4") * scales.astype("f4")[:, None]
        check_bits(out, wide.astype(dtype))


@tw.kernel
def widen(x, out):
    for i in tw.grid(1):
        out[tw.span(i, 1024)] = x[tw.span(i, 1024)].astype(out.dtype)


@pytest.mark.parametrize("source", ["int8", "uint8"])
@pytest.mark.parametrize("dtype", HALVES)
def test_every_byte(run, dtype, source):
    x, out = (np.arange(1024) * 5 // 4).astype(source), np.zeros(1024, dtype)
    run(widen, x, out)
    check_bits(out, x.astype(dtype))
    assert "f16x2" in assembly(widen, x, out)
