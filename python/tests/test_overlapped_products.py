"""Whatever makes its left operand, a product that runs on into the next step has the right one.

Only a GPU can show a register that is overwritten too early, so `test_hopper_binaries.py` also
reads the machine code of these kernels.
"""

import math

import numpy as np
import pytest
from test_products import notes, product

import tilewright as tw


def sigmoid(xp, s):
    return (1 / (1 + xp.exp(-s))).astype("float16")


def shifted(xp, s):
    return (xp.exp(s) + 1).astype("float16")


def gelu(xp, s):
    inner = math.sqrt(2 / math.pi) * (s + 0.044715 * s * s * s)
    return (0.5 * s * (1 + xp.tanh(inner))).astype("float16")


def tripled(xp, s):
    return (s.astype("float16").astype("float32") * 3).astype("float16")


def swapped(xp, s):
    return xp.concatenate([s[:, 32:].astype("float16"), s[:, :32].astype("float16")], 1)


def unsigned(xp, s):
    return (s.astype("float16").view("int16") & 0x7FFF).astype("int16").view("float16")


WEIGHTS = [sigmoid, shifted, gelu, tripled, swapped, unsigned]


@tw.kernel
def two_layers(q, k, v, out, WEIGH: tw.Const, BN: tw.Const = 64, D: tw.Const = 64):
    for i in tw.grid(tw.cdiv(len(q), 128)):
        m, d = tw.span(i * 128, 128), tw.span(0, D)
        queries, acc = q[m, d], tw.zeros((128, D), tw.float32)
        for n0 in range(0, len(k), BN):
            n = tw.span(n0, BN)
            acc = tw.dot(WEIGH(tw, tw.dot(queries, k[n, d].T) / 8), v[n, d], acc)
        out[m, d] = acc


def make_arguments(dim=64):
    rng = np.random.default_rng(0)
    q, k, v = (rng.standard_normal((n, dim)).astype("float16") for n in (200, 512, 512))
    return q, k, v, np.zeros((200, dim), "float32")


def check_layers(q, k, v, out, weigh, keys=64):
    scores = (product(q, k.T) / 8).astype("float32")
    weights = np.hstack([weigh(np, part) for part in np.hsplit(scores, len(k) // keys)])
    np.testing.assert_allclose(out, product(weights, v), rtol=1e-3, atol=0.05)


@pytest.mark.targets("sm_90a", any=True)
@pytest.mark.parametrize("weigh", WEIGHTS)
def test_two_layers(run, target, weigh):
    arguments = make_arguments()
    run(two_layers, *arguments, weigh, num_warps=8)
    check_layers(*arguments, weigh)
    if target == "sm_90a":
        assert "overlaps the arithmetic" in notes(two_layers, *arguments, weigh, num_warps=8)
