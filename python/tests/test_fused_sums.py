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
def trailing_update(a, b, c, seen, steps, FORM: tw.Const, BM: tw.Const = 64, BN: tw.Const = 64):
    for _ in tw.grid(1):
        m, n, d = tw.span(0, BM), tw.span(0, BN), tw.span(0, 64)
        acc, other, k = c[m, n], seen[m, n], 0
        if FORM == "while":
            while k < steps:
                acc -= a[m, tw.span(k * 64, 64)] @ b[d, n]
                k += 1
        else:
            for i in range(steps):
                if FORM == "skipping":
                    if i != 1:
                        acc -= a[m, tw.span(i * 64, 64)] @ b[d, n]
                elif FORM == "nested":
                    for j in range(i):
                        acc -= a[m, tw.span(j * 64, 64)] @ b[d, n]
                else:
                    acc -= a[m, tw.span(i * 64, 64)] @ b[d, n]
                if FORM == "shared":
                    other = acc
                elif FORM == "swapped":
                    acc, other = other, acc
                elif FORM == "restarted" and i == 1:
                    acc = other
                elif FORM == "stored":
                    seen[m, n] = acc
                elif FORM == "saved" and i == 2:
                    other = acc
        c[m, n] = acc
        if FORM in ("shared", "swapped", "saved"):
            seen[m, n] = other


FUSED_FORMS = ["plain", "while", "skipping", "nested"]


@pytest.mark.parametrize(
    "form", [*FUSED_FORMS, "shared", "swapped", "restarted", "stored", "saved"]
)
def test_differences_in_each_kind_of_loop(run, form):
    a, b = matrix(64, 192, "float16"), matrix(64, 64, "float16", seed=1)
    for steps in 0, 1, 3:
        c, seen = (matrix(64, 64, "float32", seed=seed) for seed in (2, 3))
        seen[0, 0] = -0.0
        acc, other = c.copy(), seen.copy()
        run(trailing_update, a, b, c, seen, steps, form)
        for i in range(steps):
            for j in {"skipping": {i} - {1}, "nested": range(i)}.get(form, [i]):
                acc = acc - product(np.hsplit(a, 3)[j], b)
            after = {"shared": (acc, acc), "stored": (acc, acc), "swapped": (other, acc)}
            after["saved"] = acc, acc if i == 2 else other
            after["restarted"] = other if i == 1 else acc, other
            acc, other = after.get(form, (acc, other))
        check(c, acc)
        check(seen, other)
        assert steps or np.signbit(seen[0, 0])
        if form in FUSED_FORMS:
            assert (c == 0).any() and not np.signbit(c[c == 0]).any()


@hopper
@pytest.mark.parametrize("form", FUSED_FORMS)
def test_differences_of_the_largest_tile_need_no_second_copy(run, form):
    a, b = matrix(128, 192, "float16"), matrix(64, 256, "float16", seed=1)
    c, seen = (matrix(128, 256, "float32", seed=seed) for seed in (2, 3))
    arguments = a, b, c, seen, 3, form, 128, 256
    terms = {"skipping": [0, 2], "nested": [0, 0, 1]}.get(form, [0, 1, 2])
    expected = c - sum(product(np.hsplit(a, 3)[j], b) for j in terms)
    run(trailing_update, *arguments)
    check(c, expected)
    assert "spilled" not in notes(trailing_update, *arguments)
    assert "spilled" in notes(trailing_update, *arguments, fma=False)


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
