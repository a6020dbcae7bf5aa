"""Matrix products on every route from memory to the matrix units, against NumPy.

Inputs are small whole numbers, so every order of summation gives the same bits.
"""

import itertools
import re

import numpy as np
import pytest

import tilewright as tw

hopper = pytest.mark.targets("sm_90a")


def whole(shape, dtype, seed=0):
    low = 0 if dtype == "uint8" else -3
    return np.random.default_rng(seed).integers(low, 4, shape).astype(dtype)


def matrix(rows, columns, dtype, order="C", seed=0):
    """Rows (or columns) start at multiples of 16 bytes, whatever their length."""
    if order == "F":
        return matrix(columns, rows, dtype, "C", seed).T
    return whole((rows, -(-columns // 16) * 16), dtype, seed)[:, :columns]


def product(a, b):
    return a.astype("float64") @ b.astype("float64")


def check(actual, expected):
    np.testing.assert_array_equal(
        actual.astype("float64"), expected.astype(actual.dtype).astype("float64")
    )


def notes(kernel, *args, **options):
    return str(kernel.options(**options).explain(*args))


@tw.kernel
def matmul(a, b, c, BM: tw.Const, BN: tw.Const, BK: tw.Const, PRECISION: tw.Const = None):
    for i, j in tw.grid(tw.cdiv(c.shape[0], BM), tw.cdiv(c.shape[1], BN)):
        m, n = tw.span(i * BM, BM), tw.span(j * BN, BN)
        acc = tw.zeros((BM, BN), tw.int32 if a.dtype in (tw.int8, tw.uint8) else tw.float32)
        for k0 in range(0, a.shape[1], BK):
            k = tw.span(k0, BK)
            acc = tw.dot(a[m, k], b[k, n], acc, precision=PRECISION)
        c[m, n] = acc


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "uint8", "tf32", "float64"])
def test_every_type_in_every_order(run, dtype, orders):
    precision, dtype = ("tf32", "float32") if dtype == "tf32" else (None, dtype)
    a, b = matrix(70, 150, dtype, orders[0]), matrix(150, 41, dtype, orders[1], 1)
    c = np.zeros((70, 41), "float32")
    run(matmul, a, b, c, 64, 32, 32, precision)
    check(c, product(a, b))


@pytest.mark.parametrize(
    "tile, warps, dtype",
    [
        ((1, 1, 1), 1, "float16"),
        ((8, 2, 64), 2, "int8"),
        ((16, 8, 16), 4, "float16"),
        ((32, 64, 32), 8, "float32"),
        ((64, 8, 16), 8, "float16"),
        ((64, 16, 16), 8, "float16"),
        ((64, 64, 128), 16, "float16"),
        ((256, 32, 16), 4, "float16"),
        ((64, 16, 256), 4, "float8_e5m2"),
    ],
)
def test_any_tile_with_any_warps(run, tile, warps, dtype):
    m, n, k = (size + 3 for size in tile)
    a, b, c = matrix(m, 2 * k, dtype), matrix(2 * k, n, dtype, seed=1), np.zeros((m, n), "float32")
    run(matmul, a, b, c, *tile, num_warps=warps)
    check(c, product(a, b))


@pytest.mark.parametrize("stages, ctas", [(1, 1), (2, 1), (3, 2), (5, 4)])
@pytest.mark.parametrize("aligned", [True, False])
def test_rings_carry_on_across_programs(run, stages, ctas, aligned):
    a, b = matrix(270, 113, "float16"), matrix(113, 140, "float16", seed=1)
    if not aligned:
        a, b = a[:, 2:], b[2:]
    c = matrix(270, 140, "float16", seed=2)
    run(matmul, a, b, c, 128, 128, 16, num_stages=stages, num_ctas=ctas, max_grid=ctas)
    check(c, product(a, b))


@tw.kernel
def loops_in_a_row(a, b, c, DEPTHS: tw.Const):
    for _ in tw.grid(1):
        m, acc = tw.span(0, 64), tw.zeros((64, 64), tw.float32)
        for depth in DEPTHS:
            for k0 in range(0, a.shape[1], depth):
                acc = tw.dot(a[m, tw.span(k0, depth)], b[tw.span(k0, depth), m], acc)
        c[m, m] = acc


@pytest.mark.targets("sm_80")
def test_each_loop_gets_the_slots_that_fit_it(run, target):
    # A slot takes 256 bytes for each step of depth, and the chip has 163 KiB.
    depths = 512, 16, 256, 32
    a, b = matrix(64, 600, "float16"), matrix(600, 64, "float16", seed=1)
    c = matrix(64, 64, "float32")
    run(loops_in_a_row, a, b, c, depths, num_stages=3)
    check(c, len(depths) * product(a, b))
    text = notes(loops_in_a_row, a, b, c, depths, num_stages=3, target=target)
    assert re.findall(r"a ring of (\d+)", text) == ["3", "2"]


@hopper
@pytest.mark.parametrize("columns", [128, 136, 131])
@pytest.mark.parametrize("dtype, order", [("float16", "C"), ("int8", "C"), ("float16", "F")])
def test_bulk_stores_stop_at_the_last_element(run, columns, dtype, order):
    a, b = matrix(columns, 32, "float16") % 2, matrix(32, columns, "float16", seed=1)
    a = np.ascontiguousarray(a)
    padded = np.full((160, 160), 99, dtype, order)
    c = padded[:columns, :columns]
    assert "TMA makes the store" in notes(matmul, a, b, c, 128, 128, 32) or order == "F"
    run(matmul, a, b, c, 128, 128, 32, max_grid=1)
    check(c, product(a, b))
    assert (padded[columns:] == 99).all() and (padded[:, columns:] == 99).all()


@hopper
def test_arrays_that_the_copy_engine_cannot_describe_are_still_pipelined(run):
    a, b = matrix(64, 96, "float16")[::-1], matrix(96, 64, "float16", seed=1)
    c = np.zeros((64, 64), "float32")
    assert "by TMA" in notes(matmul, a[::-1], b, c, 64, 64, 32)
    assert "asynchronous copies" in notes(matmul, a, b, c, 64, 64, 32)
    run(matmul, a, b, c, 64, 64, 32)
    check(c, product(a, b))


def test_spans_may_start_anywhere(run):
    @tw.kernel
    def shifted(a, b, c, row, step):
        for _ in tw.grid(1):
            acc, n = tw.zeros((64, 64), tw.float32), tw.span(0, 64)
            for t in range(-1, 3):
                k = tw.span(t * step * 8, 32)
                acc = tw.dot(a[tw.span(row, 64), k], b[k, n], acc)
            c[n, n] = acc

    a, b = matrix(50, 60, "float16"), matrix(60, 64, "float16", seed=1)
    for row, step in (-7, 3), (2**32, 3), (0, 2**29):
        c = np.ones((64, 64), "float32")
        run(shifted, a, b, c, row, step)
        k = np.concatenate([t * step * 8 + np.arange(32) for t in range(-1, 3)])
        k, rows = k[(k >= 0) & (k < 60)], row + np.arange(64)
        live = (rows >= 0) & (rows < 50)
        check(c, product(a[rows % 50][:, k], b[k]) * live[:, None])


def test_gathered_masked_and_filled_operands(run):
    @tw.kernel
    def paged(a, ids, b, c, live):
        for _ in tw.grid(1):
            acc, n = tw.zeros((64, 64), tw.float32), tw.span(0, 64)
            for k0 in range(0, ids.shape[0], 32):
                k = tw.span(k0, 32)
                left = tw.load(a, (n, k), mask=k.index[None, :] < live)
                acc = tw.dot(left, b[ids[k], n], acc)
                acc = tw.dot(tw.load(a, (n, k), fill=2), b[k, n], acc)
            c[n, n] = acc

    a, b = matrix(60, 96, "float16"), matrix(96, 64, "float16", seed=1)
    ids, c = np.random.default_rng(2).permutation(96), np.zeros((64, 64), "float32")
    run(paged, a, ids, b, c, 75)
    filled = np.pad(a, ((0, 4), (0, 0)), constant_values=2)
    check(c, np.pad(product(a[:, :75], b[ids[:75]]), ((0, 4), (0, 0))) + product(filled, b))


@pytest.mark.parametrize("dtype", ["float16", "int8", "float32"])
@pytest.mark.parametrize("ctas", [1, 2])
def test_a_product_feeds_either_side_of_another(run, dtype, ctas):
    @tw.kernel
    def chain(x, left, right):
        for _ in tw.grid(1):
            n = tw.span(0, 64)
            t = x[n, n]
            square = (tw.dot(t, t.T) % 3).astype(x.dtype)
            left[n, n], right[n, n] = tw.dot(square, t), tw.dot(t, square)

    x, (left, right) = whole((64, 64), dtype), np.zeros((2, 64, 64), "float32")
    run(chain, x, left, right, num_ctas=ctas)
    square = product(x, x.T) % 3
    check(left, product(square, x))
    check(right, product(x, square))


def test_a_load_is_a_snapshot_even_when_it_feeds_a_product(run):
    @tw.kernel
    def overwrite(x, y, c):
        for _ in tw.grid(1):
            n, buffer = tw.span(0, 64), tw.shared((64, 64), x.dtype)
            buffer[n, n] = y[n, n]
            a, b = x[n, n], buffer[n, n]
            x[n, n], buffer[n, n] = 1, 2
            c[n, n] = tw.dot(a, b) + tw.dot(x[n, n], buffer[n, n])

    x, y, c = whole((64, 64), "float16"), whole((64, 64), "float16", 1), np.zeros((64, 64), "f4")
    expected = product(x, y) + 128
    run(overwrite, x, y, c)
    check(c, expected)


@hopper
def test_an_operand_from_before_the_loop_lasts_until_the_last_product_ends(run):
    @tw.kernel
    def hoisted(a, b, c):
        for i in tw.grid(len(c)):
            acc, n = tw.zeros((64, 64), tw.float32), tw.span(0, 64)
            left = a[i, n, n]
            for t in range(len(b)):
                acc = tw.dot(left, b[t, n, n], acc)
            c[i, n, n] = acc

    (a, b), c = whole((2, 3, 64, 64), "float16"), np.zeros((3, 64, 64), "float32")
    run(hoisted, a, b, c, max_grid=1)
    check(c, product(a, b.sum(0)))


@hopper
@pytest.mark.parametrize("step", [1, -1])
def test_a_barrier_in_the_loop_does_not_end_a_product_in_flight(run, step):
    @tw.kernel
    def reused(a, b, c, counts):
        for _ in tw.grid(1):
            acc, n = tw.zeros((64, 64), tw.float32), tw.span(0, 64)
            buffer = tw.shared((64, 64), b.dtype)
            buffer[n, n] = b[0, n, n]
            for t in range(len(a)):
                acc = tw.dot(a[t, n, n], buffer[n, n], acc)
                counts[n] = t
                counts[tw.span(1, 64)] = t
            buffer[n, n] = b[1, n, n]
            c[n, n] = acc + buffer[n, n]

    (a, b), c = whole((2, 3, 64, 64), "float16")[:, :, ::step], np.zeros((64, 64), "float32")
    run(reused, a, b, c, np.zeros(65, "int32"), num_warps=8)
    check(c, product(a.sum(0), b[0]) + b[1])


def test_a_barrier_does_not_end_a_copy_in_flight(run):
    @tw.kernel
    def overwrite(x, y, c):
        for _ in tw.grid(1):
            n = tw.span(0, 64)
            y[n] = 1
            a, shifted = x[n, n], y[tw.span(1, 64)]
            x[tw.span(1, 64), n] = 2
            c[n, n] = tw.dot(a, a) + shifted

    x, c = whole((64, 64), "float16"), np.zeros((64, 64), "float32")
    expected = product(x, x) + (np.arange(64) < 63)
    run(overwrite, x, np.zeros(64, "float32"), c)
    check(c, expected)


@hopper
def test_a_producer_is_not_held_up_by_accesses_that_are_apart(run):
    @tw.kernel
    def beside(a, x):
        for i in tw.grid(len(x)):
            n = tw.span(0, 128)
            acc = tw.dot(x[i, 0, n, n], x[i, 0, n, n])
            for t in range(len(a)):
                acc = tw.dot(a[t, n, tw.span(0, 16)], a[t, tw.span(0, 16), n], acc)
            x[i, 1, n.index ^ 1, n] = acc

    a, x = whole((3, 128, 128), "float16"), whole((3, 2, 128, 128), "float16", 1)
    assert "by TMA" in notes(beside, a, x, num_ctas=2)
    run(beside, a, x, num_ctas=2, num_stages=2, max_grid=2)
    check(
        x[:, 1, np.arange(128) ^ 1],
        product(x[:, 0], x[:, 0]) + product(a[:, :, :16], a[:, :16]).sum(0),
    )


@pytest.mark.targets("sm_80", "sm_90a")
def test_buffers_with_no_room_for_a_ring_share_their_bytes(run):
    @tw.kernel
    def many(a, c):
        for _ in tw.grid(1):
            acc, n = tw.zeros((64, 64), tw.float64), tw.span(0, 64)
            for t in range(len(a)):
                for u in tw.static_range(4):
                    acc = tw.dot(a[t, u, 0, n, n], a[t, u, 1, n, n], acc)
            c[n, n] = acc

    a, c = whole((2, 4, 2, 64, 64), "float64"), np.zeros((64, 64))
    run(many, a, c)
    check(c, product(a[:, :, 0], a[:, :, 1]).sum((0, 1)))


@pytest.mark.parametrize("rows, columns", [(64, 32), (32, 64)])
def test_an_operand_may_be_larger_than_its_buffer(run, rows, columns):
    @tw.kernel
    def padded(a, c):
        for _ in tw.grid(1):
            n, buffer = tw.span(0, 64), tw.shared((rows, columns), a.dtype)
            buffer[n, n] = a[n, n]
            c[n, n] = tw.dot(buffer[n, n], a[n, n])

    a, c = whole((64, 64), "float16"), np.zeros((64, 64), "float32")
    run(padded, a, c)
    check(c, product(np.pad(a[:rows, :columns], [(0, 64 - rows), (0, 64 - columns)]), a))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_an_operand_may_be_a_constant_or_come_from_the_prologue(run, dtype):
    @tw.kernel
    def weighted(a, c, first):
        ramp = tw.broadcast_to(first + tw.arange(64) % 3, (64, 64)).astype(a.dtype)
        for i in tw.grid(len(c)):
            acc, n = tw.zeros((64, 64), tw.float32), tw.span(0, 64)
            for t in range(a.shape[1]):
                acc = tw.dot(a[i, t, n, n], tw.full((64, 64), 1, a.dtype), acc)
            c[i, n, n] = tw.dot(a[i, 0, n, n], ramp, acc)

    a, c = whole((3, 2, 64, 64), dtype), np.zeros((3, 64, 64), "float32")
    run(weighted, a, c, 1, max_grid=2)
    ramp = np.broadcast_to(1 + np.arange(64) % 3, (64, 64))
    check(c, product(a.sum(1), np.ones((64, 64))) + product(a[:, 0], ramp))


def test_a_loop_that_writes_its_operand_is_not_read_ahead(run):
    @tw.kernel
    def powers(x, y, w):
        for _ in tw.grid(1):
            n = tw.span(0, 64)
            for t in range(x.shape[0] - 1):
                y[t + 1, n, n] = tw.dot(x[t, n, n], w[n, n]) % 5

    x, w = whole((5, 64, 64), "float16"), whole((64, 64), "float16", 1)
    expected = list(itertools.accumulate(range(4), lambda t, _: product(t, w) % 5, initial=x[0]))
    run(powers, x, x, w)
    check(x, np.array(expected))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("width", [8, 32])
@pytest.mark.parametrize("dtype", ["int8", "float16"])
def test_slices_keep_their_parents_strides(run, transposed, width, dtype):
    @tw.kernel
    def sliced(a, b, c, T: tw.Const, W: tw.Const):
        for _ in tw.grid(1):
            n, k, buffer = tw.span(0, 64), tw.span(32, 32), tw.shared((3, 64, 64), b.dtype)
            for s in range(3):
                buffer[s, n, n] = b[s, n, n]
            for s in range(3):
                for j in range(64 // W):
                    w = tw.span(j * W, W)
                    c[s, n, w] = tw.dot(a[n, k], buffer[s, w, k].T if T else buffer[s, k, w])

    a, b, c = whole((64, 64), dtype), whole((3, 64, 64), dtype, 1), np.zeros((3, 64, 64), "f4")
    run(sliced, a, b, c, transposed, width)
    check(c, product(a[:, 32:], (b.swapaxes(1, 2) if transposed else b)[:, 32:]))


@hopper
def test_blocked_weights_take_bulk_copies(run):
    @tw.kernel
    def blocked(a, w, c):
        for _ in tw.grid(1):
            acc, n, inner = tw.zeros((64, 64), tw.float32), tw.span(0, 64), tw.span(0, 16)
            for t in range(w.shape[1] // 4):
                tile = w[tw.span(0, 4), tw.span(t * 4, 4), inner, inner].permute(0, 2, 1, 3)
                acc = tw.dot(a[n, tw.span(t * 64, 64)], tile.reshape(64, 64).T, acc)
            c[n, n] = acc

    a, b = whole((64, 192), "float8_e4m3fn"), whole((64, 192), "float8_e4m3fn", 1)
    w, c = b.reshape(4, 16, 12, 16).swapaxes(1, 2).copy(), np.zeros((64, 64), "float32")
    assert "by TMA" in notes(blocked, a, w, c)
    run(blocked, a, w, c)
    check(c, product(a, b.T))


@hopper
def test_long_fp8_sums_are_promoted(run):
    """Past 2^13 or so, the matrix unit's own sum would drop each further 1."""
    a, b = np.ones((64, 1024), "float8_e4m3fn"), np.ones((8, 1024), "float8_e4m3fn").T
    a[:, 0], b[0], a[:, 1:128] = 256, 256, 0
    for depth in 128, 512:
        c = np.zeros((64, 8), "float32")
        run(matmul, a, b, c, 64, 8, depth)
        check(c, product(a, b))


@pytest.mark.simulator  # ptxas takes half a minute over so many spills.
def test_operands_too_large_to_stage(run):
    a, b = matrix(16, 4096, "float16"), matrix(4096, 16, "float16", seed=1)
    c = np.zeros((16, 16), "float32")
    run(matmul, a, b, c, 16, 16, 4096, num_warps=1)
    check(c, product(a, b))


@pytest.mark.targets("gfx942", "gfx1201")
@pytest.mark.parametrize("orders", ["CC", "FF"])
@pytest.mark.parametrize("depth", [0, 20, 64, 97])
def test_loads_run_ahead_in_registers(run, target, depth, orders):
    a, b = matrix(70, depth, "float16", orders[0]), matrix(depth, 130, "float16", orders[1], 1)
    c = np.ones((70, 130), "float32")
    run(matmul, a, b, c, 64, 128, 32)
    check(c, product(a, b))
    if depth:
        text = notes(matmul, a, b, c, 64, 128, 32, target=target)
        assert "one iteration ahead" in text
        assert "stay where" not in text and "cannot run ahead" not in text


def test_a_carried_tile_explains_the_loads_that_stay():
    @tw.kernel
    def decaying(a, decays, c, LAGS: tw.Const):
        for _ in tw.grid(1):
            m, acc = tw.span(0, 64), tw.zeros((64, 64), tw.float32)
            last = acc
            for k0 in range(0, a.shape[1], 32):
                if LAGS:
                    acc, last = acc + last, decays[m, tw.span(k0, 64)]
                else:
                    k = tw.span(k0, 32)
                    acc = tw.dot(a[m, k], a[k, m], acc * decays[0, k0])
            c[m, m] = acc

    arguments = matrix(64, 256, "float16"), matrix(64, 256, "float32"), matrix(64, 64, "float32")
    assert "already carries" in notes(decaying, *arguments, True, target="gfx942")
    assert "the products' operands do" in notes(decaying, *arguments, False, target="gfx942")


@pytest.mark.targets("gfx942", "gfx1250")
def test_transposed_and_gathered_operands_run_ahead(run, target):
    @tw.kernel
    def gathered(a, b, ids, c):
        for batch in tw.grid(a.shape[0]):
            m = tw.span(0, 64)
            acc = tw.zeros((64, 64), tw.float32)
            for k0 in range(0, ids.shape[0], 32):
                k = tw.span(k0, 32)
                acc = tw.dot(a[batch, k, m].T, b[tw.load(ids, k, fill=-1), m], acc)
            c[batch, m, m] = acc

    a, b = whole((2, 75, 64), "float16"), whole((40, 64), "float16", 1)
    ids, c = np.arange(75) * 7 % 40, np.zeros((2, 64, 64), "float32")
    run(gathered, a, b, ids, c)
    check(c, product(a.transpose(0, 2, 1), b[ids]))
    assert "one iteration ahead" in notes(gathered, a, b, ids, c, target=target)


@pytest.mark.targets("gfx942", "gfx950", "gfx1250")
@pytest.mark.parametrize("side", [16, 32])
def test_float32_keeps_every_bit_on_amds_matrix_units(run, target, side):
    """Each result is one number, subnormals among them, times a power of two."""
    a = np.random.default_rng(0).standard_normal((side, 24), "float32")
    a[::2] *= np.float32(2.0**-130)
    b, c = 2 * np.eye(24, side, -1, "float32"), np.zeros((side, side), "float32")
    run(matmul, a, b, c, side, side, 16, num_warps=1)
    check(c, product(a, b))
    assert ".f32, as " in notes(matmul, a, b, c, side, side, 16, target=target, num_warps=1)


@pytest.mark.targets("gfx942", "gfx950", "gfx1201", "gfx1250")
@pytest.mark.parametrize("types", list(itertools.permutations(["float8_e4m3fn", "float8_e5m2"])))
def test_every_finite_ocp_fp8_value_on_amd(run, types):
    a = np.arange(32 * 128).astype("uint8").view(types[0]).reshape(32, 128)
    a[~np.isfinite(a)] = 0
    b, c = (-2 * np.eye(128)).astype(types[1]), np.zeros((32, 128), "float32")
    run(matmul, a, b, c, 32, 32, 128, num_warps=1)
    check(c, product(a, b))


@pytest.mark.targets("gfx942")
@pytest.mark.parametrize("orders", ["CC", "FF"])
def test_operands_pass_through_lds_in_whole_words(target, orders):
    a, b = matrix(128, 256, "float16", orders[0]), matrix(256, 128, "float16", orders[1])
    compiled = matmul.options(target=target, num_warps=4).compile(
        a, b, np.zeros((128, 128), "float32"), 128, 128, 64
    )
    assembly = compiled.text("asm")
    assert "ds_read_b128" in assembly
    assert "ds_read_u16" not in assembly
    assert "ds_write_b16" not in assembly


@pytest.mark.targets("sm_89", "sm_100")
def test_the_zeros_that_fill_up_a_depth_of_fp8(run, target):
    """ptxas would misread them, wherever it has to widen the operands."""

    @tw.kernel(num_warps=1)
    def ragged(a, b, c):
        for _ in tw.grid(1):
            m, k = tw.span(0, 16), tw.span(0, 80)
            c[m, m] = tw.dot(a[m, k].astype(tw.float8_e4m3fn), b[k, m].astype(tw.float8_e4m3fn))

    a, b, c = whole((16, 80), "float32"), whole((80, 16), "float32", 1), np.zeros((16, 16), "f4")
    run(ragged, a, b, c)
    check(c, product(a, b))
    assert "%ctaid.y" in ragged.options(target=target).compile(a, b, c).text("asm")
    x, whole_tiles = matrix(64, 64, "float8_e4m3fn"), matmul.options(target=target, num_warps=1)
    assert "%ctaid.y" not in whole_tiles.compile(x, x.T, c, 32, 32, 64).text("asm")


@hopper
def test_a_left_operand_in_registers_outlives_its_loop(run, target):
    """ptxas would give its registers to the second product, and misread the right one's zeros."""

    @tw.kernel(num_warps=4)
    def chained(x, y, rounds):
        for _ in tw.grid(1):
            half, full = tw.span(0, 64), tw.span(0, 128)
            staged = tw.shared((2, 64, 64), x.dtype)
            staged[tw.span(0, 2), half, half] = x[tw.span(0, 2), half, half]
            left, acc = staged[1, half, full], tw.zeros((64, 128), tw.float32)
            for _round in range(rounds):
                scores = tw.dot(left, staged[0, full, full].T) % 7 - 3
                right = staged[1, full, full].astype(tw.float8_e4m3fn)
                acc = tw.dot(scores.astype(x.dtype), right, acc)
            y[half, full] = acc

    x, y = whole((2, 64, 64), "float8_e5m2"), np.zeros((64, 64), "float32")
    run(chained, x, y, 3)
    check(y, 3 * product(product(x[1], x[0].T) % 7 - 3, x[1]))
    assembly = chained.options(target=target).compile(x, y, 3).text("asm")
    assert assembly.count("activemask") >= 16


@hopper
@pytest.mark.filterwarnings("ignore:.*spills")
def test_a_kernel_that_must_spill_has_every_register(run, target):
    """ptxas would take 32. With so few, a product like this one had a wrong right operand."""

    @tw.kernel(num_warps=2, num_ctas=2)
    def crowded(a, b, c, counts, steps):
        for i in tw.grid(len(c)):
            m, n = tw.span(0, 96), tw.span(0, 192)
            acc = tw.zeros((96, 192), tw.float64)
            for k in range(steps):
                left = tw.unpack(a[m, tw.span(k * 2, 2)], "int4").astype(tw.float64)
                acc = tw.dot(left, b[tw.span(k * 16, 16), tw.span(i % 2 * 192, 192)], acc)
            c[i, tw.span(1, 96), n] = acc
            for k in range(3):
                some = tw.span(k * 4, 48)
                counts[i, some] = ((counts[i, some].astype(tw.int64) + 1) % 7 - 3).astype(
                    counts.dtype
                )

    left, b = whole((96, 48), "int32"), matrix(61, 384, "float64", "F", 1)
    a = np.asfortranarray(
        ((left.reshape(96, 6, 8) & 15) << np.arange(0, 32, 4)).sum(2).astype("int32")
    )
    c = np.zeros((2, 195, 97), "bfloat16").transpose(0, 2, 1)
    arguments = a, b, c, np.zeros((2, 64), "float8_e5m2"), 3
    run(crowded, *arguments)
    check(np.hstack(c[:, 1:, :192]), product(left, b[:48]))
    assert "255 per thread" in notes(crowded, *arguments, target=target)


@hopper
def test_threads_finish_reading_a_slot_before_it_is_refilled(run, target):
    """Past the operands' ends the copy engine only writes zeros, which takes it no time."""

    @tw.kernel(num_warps=8, num_stages=2)
    def overlong(a, b, c, steps):
        for i in tw.grid(c.shape[0]):
            m, acc = tw.span(0, 64), tw.zeros((64, 64), tw.float32)
            for step in range(steps):
                k = tw.span(step * 16, 16)
                acc = tw.dot(a[m, k], b[m, k].T, acc)
            c[i, m, m] = acc

    a, b = matrix(64, 32, "float32"), matrix(64, 32, "float32", seed=1)
    c = np.zeros((8, 64, 64), "float32")
    run(overlong, a, b, c, 5)
    check(c, np.broadcast_to(product(a, b.T), c.shape))
    assert "by TMA" in notes(overlong, a, b, c, 5, target=target)
