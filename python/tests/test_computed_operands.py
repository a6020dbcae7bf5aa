"""Products whose operands a loop computes, as from quantised weights, keep the fast routes."""

import re

import pytest
from test_products import check, hopper, matrix, notes, product, whole
from test_schedules import BY_TMA

import tilewright as tw

TRANSPOSED = "the product is transposed"


@tw.kernel
def widened(x, w, y, TILE: tw.Const):
    BM, BN, BK = TILE
    for i, j in tw.grid(tw.cdiv(len(y), BM), tw.cdiv(y.shape[1], BN)):
        m, n, acc = tw.span(i * BM, BM), tw.span(j * BN, BN), tw.zeros((BM, BN), tw.float32)
        for k0 in range(0, x.shape[1], BK):
            k = tw.span(k0, BK)
            acc = tw.dot(x[m, k].astype(tw.bfloat16), w[k, n].astype(tw.bfloat16), acc)
        y[m, n] = acc


def multiply(run, target, tile, left="bfloat16", order="F", **options):
    x, w = matrix(150, 400, left), matrix(400, 140, "int8", order, 1)
    w[::7] *= 42
    y = whole((150, 140), "float32")
    run(widened, x, w, y, tile, **options)
    check(y, product(x, w))
    return notes(widened, x, w, y, tile, target=target, **options)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "tile, options, is_transposed",
    [
        ((128, 128, 64), {}, True),
        ((80, 64, 32), {"num_stages": 1}, True),
        ((128, 256, 64), {"num_ctas": 2}, True),
        # Too few rows for `wgmma`, and too few columns for two warp groups.
        ((16, 64, 64), {}, False),
        ((256, 64, 64), {}, False),
    ],
)
def test_weights_go_to_the_side_of_the_registers(run, target, tile, options, is_transposed, order):
    text = multiply(run, target, tile, order=order, **options)
    assert (TRANSPOSED in text) == (is_transposed and target == "sm_90a")


@hopper
@pytest.mark.parametrize("stages", [None, 2])
def test_two_groups_take_turns_at_converting_weights(run, target, stages):
    assert "take turns" in multiply(run, target, (128, 128, 64), num_stages=stages)


@hopper
def test_a_ring_whose_slot_is_held_still_runs_ahead(run, target):
    [slots] = set(re.findall(r"a ring of (\d+)", multiply(run, target, (128, 64, 128))))
    assert int(slots) >= 3


@hopper
def test_a_loop_that_computes_both_operands_has_a_producer(run, target):
    text = multiply(run, target, (128, 128, 64), left="int8")
    assert re.search(BY_TMA, text) and "ahead, in registers" not in text


@tw.kernel
def gated(x, gate, up, scales, y, bias):
    for i in tw.grid(tw.cdiv(len(y), 64)):
        m, n = tw.span(i * 64, 64), tw.span(0, 64)
        g, u = bias[m, n], tw.zeros((64, 64), tw.float32)
        for group in range(len(scales)):
            for step in range(2):
                k = tw.span((2 * group + step) * 32, 32)
                g = tw.dot(x[m, k], gate[k, n].astype(x.dtype), g)
                u += tw.dot(x[m, k], up[k, n].astype(x.dtype)) * scales[group, n]
        y[m, n] = g * u


@tw.kernel
def flipping(x, w, y):
    for _ in tw.grid(1):
        n = tw.span(0, 64)
        acc, square = tw.zeros((64, 64), tw.float32), y[n, n]
        for k0 in range(0, x.shape[1], 32):
            k = tw.span(k0, 32)
            acc, square = tw.dot(x[n, k], w[k, n].astype(x.dtype), acc), square.T
        y[n, n] = acc + square


@hopper
def test_a_tile_that_each_step_transposes_keeps_turning(run, target):
    x, w, y = matrix(64, 96, "float16"), matrix(96, 64, "int8", seed=1), whole((64, 64), "f4", 2)
    expected = product(x, w) + y.T
    run(flipping, x, w, y)
    check(y, expected)
    assert TRANSPOSED in notes(flipping, x, w, y, target=target)


@pytest.mark.parametrize("groups", [0, 3])
def test_transposed_sums_through_nested_loops_and_arithmetic(run, target, groups):
    x, scales = matrix(100, 64 * groups, "float16"), whole((groups, 64), "float32", 3)
    gate, up = (matrix(64 * groups, 64, "int8", seed=seed) for seed in (1, 2))
    y, bias = whole((100, 64), "float32"), whole((100, 64), "float32", 4)
    run(gated, x, gate, up, scales, y, bias)
    check(y, (product(x, gate) + bias) * product(x, up * scales.repeat(64, 0)))
    if target == "sm_90a":
        assert notes(gated, x, gate, up, scales, y, bias, target=target).count(TRANSPOSED) == 2
