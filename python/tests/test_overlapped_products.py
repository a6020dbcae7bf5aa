"""Whatever makes its left operand, a product that runs on into the next step has the right one.

Only a GPU can show a register that is overwritten too early, so `test_hopper_binaries.py` also
reads the machine code of these kernels.
"""

import math
import re

import numpy as np
import pytest
from test_products import check, notes, product, whole
from test_schedules import said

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


@pytest.mark.targets("sm_90a")
def test_a_formula_takes_no_registers_between_its_steps(run):
    """Beside these sums there is room for two tiles of scores, and GELU names three at once."""
    arguments = *make_arguments(128), gelu, 128, 128
    run(two_layers, *arguments)
    check_layers(*arguments[:-1])
    text = notes(two_layers, *arguments)
    assert "overlaps the arithmetic" in text and "spilled" not in text


@tw.kernel
def halved_queries(
    q, k, v, out, BM: tw.Const, BN: tw.Const = 64, D: tw.Const = 64, LOOPS: tw.Const = 1
):
    for i in tw.grid(tw.cdiv(len(q), BM)):
        m, d = tw.span(i * BM, BM), tw.span(0, D)
        queries, acc = (q[m, d] / 2).astype(q.dtype), tw.zeros((BM, D), tw.float32)
        for _ in tw.static_range(LOOPS):
            for n0 in range(0, len(k), BN):
                n = tw.span(n0, BN)
                acc += tw.dot(queries, k[n, d].T).astype(v.dtype) @ v[n, d]
        out[m, d] = acc


@pytest.mark.targets("sm_90a", any=True)
@pytest.mark.parametrize("rows", [64, 128])
@pytest.mark.parametrize("keys", [0, 50, 300])
def test_a_left_operand_that_is_computed_before_the_loop(run, target, rows, keys):
    q, k, v = (whole((n, 64), "float16", seed) for seed, n in enumerate((300, keys, keys)))
    arguments = q, k, v, whole((300, 64), "float32"), rows
    run(halved_queries, *arguments, max_grid=2)
    check(arguments[3], product(product(q, k.T) / 2, v))
    if target == "sm_90a" and keys:
        assert "overlaps the arithmetic" in notes(halved_queries, *arguments)
        assert "activemask" not in halved_queries.options(target=target).compile(*arguments).text(
            "asm"
        )


@pytest.mark.targets("sm_90a")
@pytest.mark.parametrize(
    ("shape", "loops", "options"),
    [
        ((128, 64, 256), 1, {}),
        ((128, 128, 128), 1, {"num_stages": 3}),
        ((128, 64, 128), 2, {}),
        ((256, 128, 128), 1, {"num_ctas": 2}),
    ],
)
def test_such_an_operand_is_stored_wherever_a_loaded_one_fits(run, target, shape, loops, options):
    q, k, v = (whole((300, shape[2]), "float16", seed) for seed in range(3))
    arguments = q, k, v, whole(q.shape, "float32"), *shape, loops
    run(halved_queries, *arguments, **options)
    check(arguments[3], loops * product(product(q, k.T) / 2, v))
    compiled = halved_queries.options(target=target, **options).compile(*arguments)
    assert "activemask" not in compiled.text("asm")


@pytest.mark.targets("sm_90a")
def test_such_an_operand_leaves_a_ring_its_slots(run, target):
    @tw.kernel(num_warps=8)
    def deep(q, k, out):
        for _ in tw.grid(1):
            m, n, acc = tw.span(0, 128), tw.span(0, 192), tw.zeros((128, 192), tw.float32)
            left = (q[m, tw.span(0, 256)] * 2).astype(q.dtype)
            for k0 in range(0, len(k), 256):
                acc = tw.dot(left, k[tw.span(k0, 256), n], acc)
            out[m, n] = acc

    q, k = whole((128, 256), "float16"), whole((512, 192), "float16", 1)
    run(deep, q, k, out := whole((128, 192), "float32"))
    check(out, 2 * product(q, k[:256] + k[256:]))
    assert "a ring of 2 by TMA" in notes(deep, q, k, out, target=target)


@pytest.mark.targets("sm_90a")
def test_such_an_operand_leaves_a_transposed_product_its_buffer(run, target):
    @tw.kernel(num_warps=8)
    def turned(k, q, w, out):
        for _ in tw.grid(1):
            m, d, n = tw.span(0, 128), tw.span(0, 256), tw.span(0, 64)
            keys, acc = (k[m, d] / 2).astype(k.dtype), tw.zeros((128, 64), tw.float32)
            weights = w[m, n]
            for i in range(0, len(q), 128):
                scores = keys @ q[tw.span(i, 128), d].T
                acc += scores.astype(w.dtype).T @ weights
            out[m, n] = acc

    k, q, w = whole((128, 256), "f2"), whole((256, 256), "f2", 1), whole((128, 64), "f2", 2)
    run(turned, k, q, w, out := whole((128, 64), "float32"))
    check(out, product(product(q[:128] + q[128:], k.T) / 2, w))
    assert "a ring of 2 by TMA" in said(turned, "scores = ", k, q, w, out, target=target)


@pytest.mark.targets("sm_90a")
def test_costly_functions_between_products_are_named(target):
    def list_costly(weigh):
        text = notes(two_layers, *make_arguments(), weigh, target=target)
        return set(re.findall(r"the products wait for this: a precise (\w+)", text))

    assert list_costly(sigmoid) == {"exp", "division"}
    assert list_costly(gelu) == {"tanh"}
    assert list_costly(tripled) == set()


@pytest.mark.targets("sm_90a")
def test_a_load_leaves_a_running_product_its_registers(run, target):
    @tw.kernel
    def biased(q, k, v, bias, out):
        for i in tw.grid(tw.cdiv(len(q), 128)):
            m, d = tw.span(i * 128, 128), tw.span(0, 128)
            queries, acc = q[m, d], tw.zeros((128, 128), tw.float32)
            for n0 in range(0, len(k), 128):
                n = tw.span(n0, 128)
                acc += (queries @ k[n, d].T + bias[m, n]).astype(v.dtype) @ v[n, d]
            out[m, d] = acc

    q, k, v = (whole((256, 128), "float16", seed) for seed in range(3))
    arguments = q, k, v, whole((256, 256), "float16"), whole((256, 128), "float32")
    run(biased, *arguments)
    check(arguments[4], product(product(q, k.T) + arguments[3], v))
    text = notes(biased, *arguments, target=target)
    assert "overlaps the arithmetic" in text and "cannot run ahead, for lack of registers" in text


@pytest.mark.targets("sm_90a")
def test_pinned_weights_are_masked_by_one_instruction(run, target):
    @tw.kernel
    def linear(x, w, y):
        for j in tw.grid(len(w) // 64):
            m, n, acc = tw.span(0, 128), tw.span(j * 64, 64), tw.zeros((128, 64), tw.float32)
            for k0 in range(0, x.shape[1], 128):
                k = tw.span(k0, 128)
                acc += x[m, k] @ w[n, k].astype(x.dtype).T
            y[m, n] = acc

    x, w, y = whole((128, 512), "bfloat16"), whole((128, 512), "int8", 1), whole((128, 128), "f4")
    run(linear, x, w, y)
    check(y, product(x, w.T))
    assembly = linear.options(target=target).compile(x, w, y).text("asm")
    assert assembly.count("lop3") == 2 * assembly.count("sub.rn.bf16x2") > 0
