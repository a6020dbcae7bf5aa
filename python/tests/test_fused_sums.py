"""A product that is added to running sums accumulates in place, however the sum is spelled."""

import numpy as np
import pytest
from test_products import check, hopper, matrix, notes, product

import tilewright as tw


@tw.kernel
def summed(a, b, c, STEP: tw.Const, BM: tw.Const = 64, BN: tw.Const = 64):
    for i, j in tw.grid(tw.cdiv(len(c), BM), tw.cdiv(c.shape[1], BN)):
        m, n, acc = tw.span(i * BM, BM), tw.span(j * BN, BN), tw.zeros((BM, BN), tw.float32)
        for k0 in range(0, a.shape[1], 64):
            k = tw.span(k0, 64)
            acc = STEP(acc, a[m, k], b[k, n])
        c[m, n] = acc


def added(acc, x, y):
    acc += x @ y
    return acc


def reversed_sum(acc, x, y):
    return x @ y + acc


def decayed(acc, x, y):
    return acc * 0.5 + x @ y


def in_halves(acc, x, y):
    return acc + (x[:, :32] @ y[:32] + x[:, 32:] @ y[32:])


def used_again(acc, x, y):
    step = x @ y
    return acc + step + abs(step)


def added_to_its_own_operand(acc, x, y):
    step = x @ y
    return acc + (step + (step % 3).astype(x.dtype) @ y)


def subtracted(acc, x, y):
    acc -= x @ y
    return acc


def subtracted_in_parts(acc, x, y):
    return acc - x[:, :32] @ y[:32] - (x[:, 32:48] @ y[32:48] + x[:, 48:] @ y[48:])


def subtracted_from_the_product(acc, x, y):
    return x @ y - acc


def read_between_subtractions(acc, x, y):
    acc -= x @ y
    return acc - (acc % 3).astype(x.dtype) @ y


def read_before_its_subtraction(acc, x, y):
    return acc - (x + acc % 3).astype(x.dtype) @ y


SUMS = [added, reversed_sum, decayed, in_halves, used_again, added_to_its_own_operand]
DIFFERENCES = [subtracted, subtracted_in_parts, subtracted_from_the_product]
DIFFERENCES += [read_between_subtractions, read_before_its_subtraction]


@pytest.mark.parametrize("step", SUMS + DIFFERENCES)
def test_each_spelling(run, step):
    a, b = matrix(64, 192, "float16"), matrix(192, 64, "float16", seed=1)
    c, expected = np.zeros((2, 64, 64), "float32")
    run(summed, a, b, c, step)
    for x, y in zip(np.hsplit(a, 3), np.vsplit(b, 3), strict=True):
        expected = step(expected, x.astype("float32"), y.astype("float32"))
    check(c, expected)


@tw.kernel
def trailing_update(a, b, c, seen, steps):
    """`lagging` shares the differences of `rest`, so those must keep their sign."""
    for _ in tw.grid(1):
        m = tw.span(0, 64)
        acc, rest, lagging = c[m, m], c[m, m], c[m, m]
        for _ in range(2):
            for k in range(steps):
                acc -= a[m, tw.span(k * 64, 64)] @ b[m, m]
            for k in range(steps):
                rest -= a[m, tw.span(k * 64, 64)] @ b[m, m]
                lagging = rest
        c[m, m], seen[m, m] = acc, lagging


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_differences_from_loaded_sums(run, steps):
    a, b = matrix(64, 192, "float16"), matrix(64, 64, "float16", seed=1)
    c, seen = matrix(64, 64, "float32", seed=2), np.zeros((64, 64), "float32")
    expected = c - 2 * product(a[:, : steps * 64], np.tile(b, (steps, 1)))
    run(trailing_update, a, b, c, seen, steps)
    check(c, expected)
    check(seen, expected)
    assert (c == 0).any() and not np.signbit(c[c == 0]).any()


@hopper
@pytest.mark.parametrize("step, sign", [(added, 1), (subtracted, -1)])
def test_the_sums_of_the_largest_tile_need_no_second_copy(run, step, sign):
    a, b = matrix(130, 150, "bfloat16"), matrix(150, 300, "bfloat16", seed=1)
    arguments = a, b, matrix(130, 300, "float32"), step, 128, 256
    run(summed, *arguments)
    check(arguments[2], sign * product(a, b))
    assert "spilled" not in notes(summed, *arguments)
    assert "spilled" in notes(summed, *arguments, fma=False)


@pytest.mark.parametrize("step, sign", [(added, 1), (subtracted, -1)])
def test_the_option_keeps_each_product_apart(run, step, sign):
    """The second step's terms change the first one's sum only when they are added together."""
    a, b = np.ones((64, 128), "float32"), np.ones((128, 64), "float32")
    b[:64] = 2**19
    run(summed, a, b, c := np.zeros((64, 64), "float32"), step, fma=False)
    assert (c == sign * (2**25 + 64)).all()
