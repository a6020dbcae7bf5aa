"""Products whose sums are in Blackwell's tensor memory, against NumPy."""

import re

import numpy as np
import pytest
from test_products import check, matmul, matrix, notes, product, whole

import tilewright as tw

pytestmark = pytest.mark.targets("sm_100a")

ISSUER = "a warp of its own issues the products"


def assemble(kernel, *args, **options):
    """The explanation, for which the assembler must have taken the code without a word."""
    text = notes(kernel, *args, **options)
    assert "ptxas" not in text and " per thread" in text, text
    return text


def multiply(run, target, shape, tile, dtype="float16", orders="CC", **options):
    m, n, k = shape
    a, b = matrix(m, k, dtype, orders[0]), matrix(k, n, dtype, orders[1], 1)
    c = np.full((m, n), 7, "int32" if "int" in dtype else "float32")
    run(matmul, a, b, c, *tile, **options)
    check(c, product(a, b))
    return assemble(matmul, a, b, c, *tile, target=target, **options)


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e5m2", "int8", "uint8"])
def test_every_type_in_every_order(run, target, dtype, orders):
    text = multiply(run, target, (140, 70, 150), (128, 64, 64), dtype, orders)
    assert "tcgen05.mma.m128n64" in text and ISSUER in text


@pytest.mark.targets("sm_103a")
def test_integers_keep_the_old_instruction_on_blackwell_ultra(run, target):
    assert "uses mma.sync" in multiply(run, target, (130, 70, 150), (128, 64, 64), "int8")
    assert "uses tcgen05" in multiply(run, target, (130, 70, 150), (128, 64, 64))


@pytest.mark.parametrize(
    "tile, options, instruction",
    [
        ((64, 16, 16), {"num_warps": 4}, "m64n16"),
        ((64, 64, 32), {"num_warps": 16}, "m64n64"),
        ((128, 32, 32), {"num_warps": 4}, "m128n32"),
        ((128, 32, 32), {"num_warps": 16}, "m128n32"),
        ((256, 64, 16), {"num_warps": 8}, "m128n64"),
        ((64, 512, 16), {}, "m64n256"),
        ((96, 176, 48), {}, "m128n256"),
        ((192, 24, 80), {}, "m128n32"),
        ((128, 128, 32), {"num_ctas": 4}, "m128n32"),
        ((256, 192, 32), {"num_ctas": 2}, "m128n256"),
        ((256, 32, 32), {"num_ctas": 2}, "m256n32"),
        ((256, 256, 32), {}, "m256n256"),
        ((200, 64, 32), {"num_ctas": 2}, "m256n64"),
    ],
)
@pytest.mark.parametrize("stages", [None, 1])
def test_shapes_of_tiles(run, target, tile, options, instruction, stages):
    shape = tile[0] + 9, tile[1] + 5, 3 * tile[2] - 5
    text = multiply(run, target, shape, tile, num_stages=stages, **options)
    assert f"tcgen05.mma.{instruction}" in text


@pytest.mark.parametrize("ctas", [1, 2])
@pytest.mark.parametrize("depth", [0, 32, 300])
def test_the_next_program_runs_during_the_epilogue(run, target, ctas, depth):
    shape, tile = (600, 150, depth), (128 * ctas, 32, 32)
    text = multiply(run, target, shape, tile, num_ctas=ctas, max_grid=ctas)
    assert not depth or f"{ISSUER}, which run on during the epilogue" in text


def test_sums_that_fill_tensor_memory_have_one_slot(run, target):
    text = multiply(run, target, (300, 256, 40), (256, 256, 16), num_ctas=1, max_grid=1)
    assert ISSUER in text and "epilogue" not in text


def test_shared_memory_keeps_out_a_cta_for_which_tensor_memory_has_no_room(target):
    x = np.zeros((256, 256), "float16")
    kernel = matmul.options(target=target, num_stages=1, num_warps=4)
    for columns, ctas in (256, 2), (128, 4):
        text = str(kernel.explain(x, x, x, 64, columns, 16))
        assert 1 <= int(re.search(r"(\d+) CTAs? per multiprocessor", text)[1]) <= ctas


@tw.kernel
def attend(q, k, v, out, ROWS: tw.Const):
    for i in tw.grid(tw.cdiv(len(q), ROWS)):
        m, d = tw.span(i * ROWS, ROWS), tw.span(0, 64)
        queries, acc = q[m, d], tw.zeros((ROWS, 64), tw.float32)
        for start in range(0, len(k), 64):
            n = tw.span(start, 64)
            scores = tw.dot(queries, k[n, d].T)
            top = tw.max(scores, 1, keepdims=True)
            weights = (scores - top) % 3
            acc = tw.dot(weights.astype(v.dtype), v[n, d], acc * (top % 2))
        out[m, d] = acc


@pytest.mark.parametrize("keys", [0, 64, 320])
@pytest.mark.parametrize(
    "rows, dtype, options",
    [
        (64, "float16", {}),
        (64, "float16", {"num_warps": 8}),
        (128, "bfloat16", {"max_grid": 1}),
        (128, "float8_e4m3fn", {"num_stages": 1}),
        (256, "float16", {"num_ctas": 2}),
    ],
)
def test_weights_are_an_operand_in_tensor_memory(run, target, rows, dtype, options, keys):
    q, k, v = (whole((n, 64), dtype, seed) for seed, n in enumerate([300, keys, keys]))
    out, expected = np.ones((300, 64), "float32"), np.zeros((300, 64))
    run(attend, q, k, v, out, rows, **options)
    for start in range(0, keys, 64):
        scores = product(q, k[start : start + 64].T)
        top = scores.max(1, keepdims=True)
        expected = expected * (top % 2) + product((scores - top) % 3, v[start : start + 64])
    check(out, expected)
    assembly = attend.options(target=target, **options).compile(q, k, v, out, rows).text("asm")
    assert re.search(r"tcgen05\.mma\S* \[%r\d+\], \[%r\d+\]", assembly)


def steps(a, b):
    return [product(a[:, k : k + 32], b[k : k + 32]) for k in range(0, len(b), 32)]


def step(a, b, k, acc=None):
    depth = tw.span(32 * k, 32)
    return tw.dot(a[tw.span(0, 128), depth], b[depth, tw.span(0, 128)], acc)


def from_memory(a, b, c, count):
    acc = c[tw.span(0, 128), tw.span(0, 128)]
    for k in range(count):
        acc = step(a, b, k, acc)
    return acc


def two_sums(a, b, c, count):
    first, second = tw.zeros((128, 128), tw.float32), tw.zeros((128, 128), tw.float32)
    for k in range(count):
        first, second = step(a, b, k, step(a, b, k, first)), step(a, b, k, second)
    return first * second


def nested(a, b, c, count):
    acc = tw.zeros((128, 128), tw.float32)
    for outer in range(count):
        for k in range(outer):
            acc = step(a, b, k, acc)
    return step(a, b, 0, acc)


def every_prefix(a, b, c, count):
    acc, total = tw.zeros((128, 128), tw.float32), tw.zeros((128, 128), tw.float32)
    for k in range(count):
        before, acc = acc, step(a, b, k, acc)
        total += before
    return total - acc


def one_step_late(a, b, c, count):
    last, total = tw.zeros((128, 128), tw.float32), tw.zeros((128, 128), tw.float32)
    for k in range(count):
        new = step(a, b, k)
        total, last = 2 * total + last, new
    return total - last


def in_a_branch(a, b, c, count):
    acc = tw.zeros((128, 128), tw.float32)
    for k in range(count):
        if k % 2:
            acc = step(a, b, k, acc)
    return acc


def while_sums_differ(a, b, c, count):
    acc, k = tw.zeros((128, 128), tw.float32), 0
    while k < count and tw.max(acc) < 1e9:
        acc, k = step(a, b, k, acc), k + 1
    return step(a, b, 0, acc)


def more_than_fit(a, b, c, count):
    parts = [step(a, b, k) for k in (0, 1, 2, 3, 4)]
    return parts[0] * parts[4] + parts[1] - parts[2] * parts[3]


FORMS = {
    from_memory: lambda s, n, c: c + sum(s[:n]),
    two_sums: lambda s, n, c: 2 * sum(s[:n]) ** 2 + 0 * c,
    nested: lambda s, n, c: s[0] + sum(sum(s[:k]) for k in range(n)),
    every_prefix: lambda s, n, c: sum(sum(s[:k]) for k in range(n)) - sum(s[:n]) + 0 * c,
    one_step_late: lambda s, n, c: (
        sum(s[k] * 2 ** (n - 2 - k) for k in range(n - 1)) - sum(s[:n][-1:]) + 0 * c
    ),
    in_a_branch: lambda s, n, c: sum(s[1:n:2]) + 0 * c,
    while_sums_differ: lambda s, n, c: s[0] + sum(s[:n]),
    more_than_fit: lambda s, n, c: s[0] * s[4] + s[1] - s[2] * s[3],
}


@pytest.mark.parametrize("stages", [None, 1])
@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.__name__)
def test_sums_are_loaded_and_stored_where_they_must_be(run, form, stages):
    @tw.kernel(num_warps=8, num_stages=stages)
    def kernel(a, b, c, count):
        for _ in tw.grid(1):
            c[tw.span(0, 128), tw.span(0, 128)] = form(a, b, c, count)

    a, b = whole((128, 160), "float16"), whole((160, 128), "float16", 1)
    for count in 0, 1, 5:
        c = whole((128, 128), "float32", 2)
        expected = FORMS[form](steps(a, b), count, c.copy())
        run(kernel, a, b, c, count)
        check(c, expected)


def test_sums_for_which_there_is_no_room_stay_in_registers(run, target):
    @tw.kernel(num_warps=16, num_ctas=1)
    def kernel(a, b, c):
        for _ in tw.grid(1):
            k = tw.span(0, 16)
            for m, n in (256, 256), (128, 16):
                rows, columns = tw.span(0, m), tw.span(0, n)
                c[rows, columns] = c[rows, columns] + tw.dot(a[rows, k], b[k, columns])

    a, b, c = whole((256, 16), "f2"), whole((16, 256), "f2", 1), np.zeros((256, 256), "f4")
    run(kernel, a, b, c)
    expected = product(a, b)
    expected[:128, :16] *= 2
    check(c, expected)
    assert "tensor memory has no room for the sums" in notes(kernel, a, b, c, target=target)
