"""Kernels as they are first written take the fast routes, say so, and give what NumPy gives.

Inputs are small whole numbers wherever that makes every order of summation give the same bits.
"""

import math
import re

import numpy as np
import pytest
from test_products import check, hopper, matmul, matrix, notes, product, whole
from test_saving import launch_saved

import tilewright as tw

BY_TMA = r"a producer warp fills a ring of \d+ by TMA"


def said(kernel, fragment, *args, **options):
    """What `explain` says about the line that holds `fragment`."""
    [block] = [b for b in notes(kernel, *args, **options).split("\n\n") if fragment in b]
    return block.partition("\n")[2]


@tw.kernel
def segment(a, b, c, bounds):
    for i in tw.grid(tw.cdiv(len(c), 64)):
        lo, hi = bounds[0], bounds[1]
        m, n, acc = tw.span(i * 64, 64), tw.span(0, 64), tw.zeros((64, 64), tw.float32)
        k0 = 0
        for _ in range(tw.cdiv(a.shape[1], 32)):
            rows = a[lo:hi][m, tw.span(k0, 32)]
            acc = tw.dot(rows, b[tw.span(k0, 32), n], acc)
            k0 += 32
        c[m, n] = acc


@pytest.mark.parametrize(("lo", "hi"), [(0, 200), (13, 90), (150, 400), (70, 70)])
def test_a_slice_of_rows_with_a_carried_offset(run, target, lo, hi):
    a, b, c = (
        matrix(200, 100, "float16"),
        matrix(100, 64, "float16", seed=1),
        whole((128, 64), "f4"),
    )
    bounds, expected = np.array([lo, hi], "int32"), np.zeros_like(c)
    part = product(a[lo:hi][:128], b)
    expected[: len(part)] = part
    run(segment, a, b, c, bounds)
    check(c, expected)
    if target == "sm_90a":
        assert re.search(BY_TMA, said(segment, "a[lo:hi]", a, b, c, bounds))


@tw.kernel
def packed(x, y, lo, hi, FIRST: tw.Const = None):
    """Multiplies blocks of `x[1]`, whose bounds the launcher knows, into a block of `y`."""
    a, c = x[1, 3:, lo if FIRST is None else FIRST : hi], y[2:, lo // 8 * 8 :][:, :70]
    for i in tw.grid(tw.cdiv(len(c), 128)):
        m, n, acc = tw.span(i * 128, 128), tw.span(0, 128), tw.zeros((128, 128), tw.float32)
        for k0 in range(0, 160, 32):
            left = a[m, tw.span(k0, 32)]
            right = x[0][5:90][:, 16:77][tw.span(k0, 32), n]
            acc = tw.dot(left, right, acc)
        c[m, n] = acc


def pack(lo, hi):
    """The arguments of `packed`, and its result."""
    x, y = whole((2, 200, 160), "float16"), whole((210, 256), "float16", 1)
    a, b, block = x[1, 3:, lo:hi][:, :85], x[0, 5:90, 16:77], np.zeros((208, 70))
    block[:197, :61] = product(a, b[: a.shape[1]])
    expected = y.copy()
    expected[2:, lo // 8 * 8 :][:, :70] = block
    return (x, y, lo, hi), expected


@pytest.mark.parametrize("ctas", [1, 2])
@pytest.mark.parametrize(("lo", "hi"), [(0, 160), (24, 91), (136, 999), (3, 80), (40, 40)])
def test_views_that_are_known_at_launch(run, target, lo, hi, ctas):
    args, expected = pack(lo, hi)
    run(packed, *args, num_ctas=ctas)
    check(args[1], expected)
    if target == "sm_90a":
        text = notes(packed, *args, num_ctas=ctas)
        if lo % 8 == 0 and lo < hi:
            assert len(re.findall(BY_TMA, text)) == 2 and "TMA makes the store" in text
        else:
            assert "no bulk copies of views: this one of 'x'" in text


@pytest.mark.targets("sm_90a")
def test_a_view_that_cannot_be_aligned_leaves_the_other_operand_its_route(target):
    args, _ = pack(8, 80)
    assert "TMA cannot make this load" in said(packed, "left = ", *args, 3, target=target)
    assert re.search(BY_TMA, said(packed, "right = ", *args, 3, target=target))


@pytest.mark.simulator
@pytest.mark.targets("sm_90a")
def test_a_saved_kernel_keeps_the_tensor_maps_of_its_views(tmp_path, target):
    compiled = packed.options(target=target).compile(*pack(0, 160)[0])
    compiled.save(tmp_path / "packed.twk", targets=target, simulator=True)
    for bounds in (24, 91), (3, 80):
        args, expected = pack(*bounds)
        launch_saved(tmp_path / "packed.twk", target, *args)
        check(args[1], expected)


@tw.kernel
def through_a_workspace(a, b, c, lo, hi):
    kept = tw.workspace((128, 256), tw.float16, zeroed=True)
    for left, result in (a[:, lo:hi], kept[:, 128:]), (kept[:, 64:], c):
        for _ in tw.grid(1):
            m, acc = tw.span(0, 128), tw.zeros((128, 128), tw.float32)
            for k0 in range(0, len(b), 32):
                weights = b[tw.span(k0, 32), m]
                acc = tw.dot(left[m, tw.span(k0, 32)], weights, acc)
            result[m, m] = acc


@pytest.mark.parametrize(("lo", "hi"), [(8, 24), (3, 19), (0, 0)])
def test_views_of_a_workspace_and_views_that_fail_alone(run, target, lo, hi):
    a, b, c = whole((128, 32), "float16"), whole((96, 128), "float16", 1), whole((128, 128), "f4")
    run(through_a_workspace, a, b, c, lo, hi)
    check(c, product(product(a[:, lo:hi], b[: hi - lo])[:, :32], b[64:]))
    if target == "sm_90a":
        text = notes(through_a_workspace, a, b, c, lo, hi)
        assert len(re.findall(BY_TMA, text)) == (4 if lo == 8 else 3)
        assert "TMA makes the store" in text or lo != 8


@tw.kernel
def routed(a, b, c, order):
    for i in tw.grid(tw.cdiv(len(c), 64)):
        m, n, acc = tw.span(i * 64, 64), tw.span(0, 64), tw.zeros((64, 64), tw.float32)
        rows = order[m]
        for k0 in range(0, a.shape[1], 32):
            tokens = a[rows, tw.span(k0, 32)]
            weights = b[tw.span(k0, 32), n]
            acc = tw.dot(tokens, weights, acc)
        c[m, n] = acc


def test_a_gather_leaves_the_other_operand_its_route(run, target):
    a, b, c = matrix(50, 230, "float16"), matrix(230, 64, "float16", seed=1), whole((100, 64), "f4")
    order = np.random.default_rng(0).integers(0, 50, 100).astype("int32")
    run(routed, a, b, c, order)
    check(c, product(a[order], b))
    if target == "sm_90a":
        assert re.search(BY_TMA, said(routed, "weights = ", a, b, c, order))
        assert "TMA cannot make this load" in said(routed, "tokens = ", a, b, c, order)


@tw.kernel
def quantised(a, packed, scales, c, BM: tw.Const, TURNED: tw.Const):
    for i in tw.grid(tw.cdiv(len(c), BM)):
        m, n = tw.span(i * BM, BM), tw.span(0, 64)
        acc = tw.zeros((64, BM) if TURNED else (BM, 64), tw.float32)
        for step in range(tw.cdiv(a.shape[1], 64)):
            words = packed[tw.span(step * 8, 8), n]
            scale = scales[step, n]
            fields = (words[:, None, :] >> (4 * tw.arange(8))[:, None]) & 15
            w = ((fields.reshape(64, 64) - 8) * scale).astype(a.dtype)
            x = a[m, tw.span(step * 64, 64)]
            acc = tw.dot(w.T, x.T, acc) if TURNED else tw.dot(x, w, acc)
        c[m, n] = acc.T if TURNED else acc


@pytest.mark.parametrize("steps", [0, 1, 7])
@pytest.mark.parametrize(("rows", "turned"), [(16, False), (128, False), (64, True)])
def test_weights_of_four_bits(run, target, rows, turned, steps):
    a, c = matrix(150, 64 * steps, "bfloat16"), whole((150, 64), "float32")
    fields = np.random.default_rng(1).integers(0, 16, (8 * steps, 8, 64))
    packed = (fields << 4 * np.arange(8)[:, None]).sum(1).astype("uint32").view("int32")
    scales = whole((steps, 64), "bfloat16", 2)
    run(quantised, a, packed, scales, c, rows, turned)
    check(c, product(a, (fields.reshape(-1, 64) - 8) * scales.astype("f4").repeat(64, 0)))
    if target == "sm_90a" and steps > 1:
        for line in "words = ", "scale = ":
            assert re.search(BY_TMA, said(quantised, line, a, packed, scales, c, rows, turned))


@tw.kernel
def attention(q, k, v, out, CAUSAL: tw.Const):
    for i in tw.grid(tw.cdiv(len(q), 128)):
        m, d = tw.span(i * 128, 128), tw.span(0, 64)
        queries, acc = q[m, d], tw.zeros((128, 64), tw.float32)
        top, total = tw.full((128,), -math.inf, tw.float32), tw.zeros((128,), tw.float32)
        for n0 in range(0, min(len(k), i * 128 + 128) if CAUSAL else len(k), 64):
            n = tw.span(n0, 64)
            seen = n.index < len(k)
            if CAUSAL:
                seen = seen & (n.index <= m.index[:, None])
            scores = tw.where(seen, tw.dot(queries, k[n, d].T) / 8, -math.inf)
            before, top = top, tw.maximum(top, tw.max(scores, 1))
            p, decay = tw.exp(scores - top[:, None]), tw.exp(before - top)
            total = total * decay + tw.sum(p, 1)
            acc = tw.dot(p.astype(v.dtype), v[n, d], acc * decay[:, None])
        out[m, d] = acc / total[:, None]


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("keys", [1, 64, 333])
def test_textbook_attention(run, target, keys, causal):
    rng = np.random.default_rng(0)
    q, k, v = (rng.standard_normal((n, 64)).astype("float16") for n in (380, keys, keys))
    out = np.zeros((380, 64), "float32")
    run(attention, q, k, v, out, causal, num_warps=8, max_grid=2)
    scores = product(q, k.T) / 8
    if causal:
        scores[np.triu_indices(380, 1, keys)] = -np.inf
    weights = np.exp(scores - scores.max(1, keepdims=True))
    np.testing.assert_allclose(out, weights / weights.sum(1, keepdims=True) @ v, atol=2e-3)
    if target == "sm_90a" and keys > 1:
        text = notes(attention, q, k, v, out, causal, num_warps=8)
        assert "overlaps the arithmetic of the next step" in text
        assert "take turns" in text


@tw.kernel
def rotate_pairs(x, y, start):
    for row in tw.grid(len(x)):
        even = start * 8 + 2 * tw.arange(512)
        first = x[row, even]
        y[row, even] = -x[row, even + 1]
        y[row, even + 1] = first


@pytest.mark.parametrize(("width", "start"), [(1024, 0), (1001, 2), (1100, -1)])
def test_strided_pairs(run, width, start):
    x, y = matrix(3, width, "float16"), matrix(3, width, "float16", seed=1)
    expected, padded = y.copy(), np.pad(x, ((0, 0), (0, 1)))
    for at in range(max(start * 8, 0), min(start * 8 + 1024, width)):
        expected[:, at] = x[:, at - 1] if at % 2 else -padded[:, at + 1]
    run(rotate_pairs, x, y, start)
    check(y, expected)
    assert "reads 16-byte words" in said(rotate_pairs, "first = ", x, y, start)


@tw.kernel
def add_rows(x, total):
    for row in tw.grid(len(x)):
        n = tw.span(0, 1024)
        tw.atomic_add(total, n, x[row, n], order="relaxed")


@pytest.mark.parametrize("width", [1024, 1001])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_atomic_sums_of_words(run, target, dtype, width):
    x, total = matrix(9, width, dtype), matrix(1, width, dtype, seed=1)[0]
    expected = total + x.astype("float64").sum(0)
    run(add_rows, x, total)
    check(total, expected)
    if target == "sm_90a":
        assert "writes 16-byte words" in said(add_rows, "atomic_add", x, total)


def test_atomic_sums_of_words_keep_subnormals(run):
    x, total = np.full((5, 1024), 2.0**-140, "float32"), np.zeros(1024, "float32")
    x[:, ::3] = 1
    run(add_rows, x, total)
    check(total, 5 * x[0])


@tw.kernel
def shifted(x, y, shift):
    for i in tw.grid(tw.cdiv(len(y), 1024)):
        v = x[i * 1024 + shift + tw.arange(1024)]
        y[tw.span(i * 1024, 1024)] = v


@tw.kernel
def stepped_rows(x, y, sums, first, N: tw.Const):
    for i in tw.grid(len(x)):
        n = tw.span(-((first + i * x.shape[1]) % 8), N)
        row = tw.load(x, (i, n), fill=100)
        y[i, n], sums[i] = row + 1, tw.sum(row)


# The last is wrong about where the rows start, which may only cost speed.
@pytest.mark.parametrize("offset, first", [(0, 0), (3, 3), (3, 0)])
@pytest.mark.parametrize(
    "length, size",
    # One thread has both ends of the first two and of 259. The last ends in its tile's padding.
    [
        (1, 1024),
        (5, 1024),
        (13, 1024),
        (259, 1024),
        (1001, 1024),
        (1016, 1024),
        (1030, 1024),
        (1283, 1280),
    ],
)
def test_a_row_that_steps_back_to_a_word(run, target, length, size, offset, first):
    source, memory = whole(9 * length + 16, "float16"), np.zeros(9 * length + 16, "float16")
    x, y = (array[offset : offset + 9 * length].reshape(9, length) for array in (source, memory))
    sums, expected = np.zeros(9, "float32"), memory.copy()
    run(stepped_rows, x, y, sums, first, size, num_warps=1)
    for i, row in enumerate(x.astype("f8")):
        held = row[: size - (first + i * length) % 8]
        expected[offset + i * length :][: len(held)] = held + 1
        assert sums[i] == held.sum() + 100 * (size - len(held))
    np.testing.assert_array_equal(memory, expected)
    if length % 8 and length > 1:
        text = said(stepped_rows, "row = ", x, y, sums, first, size, target=target)
        assert "reads 16-byte words where its start has stepped back" in text


@tw.kernel
def unrolled(x, y):
    for i in tw.grid(tw.cdiv(len(y), 4 * 512)):
        for part in tw.static_range(4):
            n = tw.span((4 * i + part) * 512, 512)
            y[n] = x[n] + part


def list_accesses(x, y):
    assembly = unrolled.options(target="sm_90a").compile(x, y).text("asm")
    return re.findall(r"\b(ld|st)\.global\.v4", assembly)


def test_loads_start_before_stores_to_other_arrays(run):
    x, y = whole(3000, "float32"), np.zeros(3000, "float32")
    run(unrolled, x, y)
    check(y, x + np.arange(3000) // 512 % 4)
    assert list_accesses(x, y) == ["ld"] * 4 + ["st"] * 4


def test_loads_stay_after_stores_that_may_reach_them(run):
    memory = np.zeros(5 * 512, "float32")
    run(unrolled, memory[:-512], memory[512:])
    check(memory, np.array([0, 0, 1, 3, 6]).repeat(512))
    assert list_accesses(memory[:-512], memory[512:]) == ["ld", "st"] * 4


@hopper
def test_a_pair_keeps_its_producer_if_the_result_is_column_major(run, target):
    a, b = matrix(300, 136, "float16"), matrix(136, 170, "float16", "F", 1)
    c = matrix(300, 170, "float16", "F")
    run(matmul, a, b, c, 256, 160, 64, num_ctas=2)
    check(c, product(a, b))
    text = notes(matmul, a, b, c, 256, 160, 64, num_ctas=2, target=target)
    assert re.search(BY_TMA, text) and "across CTAs" not in text


@pytest.mark.targets("sm_90a", "sm_80")
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_multiply_adds_read_whole_words_of_either_order(run, target, orders):
    a, b = matrix(130, 70, "float32", orders[0]), matrix(70, 140, "float32", orders[1], 1)
    c = matrix(130, 140, "float32")
    run(matmul, a, b, c, 128, 128, 32)
    check(c, product(a, b))
    text = matmul.options(target=target).compile(a, b, c, 128, 128, 32).text("asm")
    assert "ld.shared.v4" in text and not re.search(r"ld\.shared\.[bf]32", text)


def test_remarks_on_words_are_true():
    x, y = np.zeros(4096, "float16"), np.zeros(2048, "float16")
    assert "only where its start is aligned" in said(shifted, "v = ", x, y, 1)
    assert "2-byte words: no axis of the array has stride 1" in said(shifted, "v = ", x[::2], y, 0)
    assert said(shifted, "] = v", x, y, 1).strip() == "writes 16-byte words"


@hopper
def test_tiles_past_one_cta_take_a_cluster(run):
    a, b = matrix(300, 70, "float16"), matrix(70, 260, "float16", seed=1)
    c = np.zeros((300, 260), "float32")
    run(matmul, a, b, c, 256, 256, 32)
    check(c, product(a, b))
    assert re.search(r"registers +\d+ per thread\n", notes(matmul, a, b, c, 256, 256, 32))


def test_explain_gives_occupancy():
    a, c = np.zeros((256, 256), "float16"), np.zeros((256, 256), "float32")
    line = "1 CTA per multiprocessor (12 of 64 warps), limited by shared memory"
    assert f"occupancy      {line}" in notes(matmul, a, a, c, 128, 128, 64)
    x = np.zeros(4096, "float32")
    assert "(64 of 64 warps), limited by threads" in notes(shifted, x, x.copy(), 0, num_warps=32)


@hopper
@pytest.mark.gpu
def test_heavy_spills_warn_once(run, recwarn):
    @tw.kernel
    def crowded(x, y):
        for i in tw.grid(len(x)):
            v = x[i, tw.span(0, 32_768)]
            y[i, tw.span(0, 32_768)] = v - tw.max(v)

    x = whole((2, 32_768), "float32")
    for _ in range(2):
        run(crowded, x, y := np.zeros_like(x), num_warps=2)
    check(y, x - 3)
    [warning] = [w for w in recwarn if "spills" in str(w.message)]
    assert warning.filename == __file__


@hopper
@pytest.mark.filterwarnings("ignore:.*spills")
def test_heavy_spills_leave_no_register_unused(target):
    @tw.kernel(num_warps=16)
    def softmax(x, y):
        for i in tw.grid(len(x)):
            row = x[i, tw.span(0, 65_536)]
            weights = tw.exp(row - tw.max(row))
            y[i, tw.span(0, 65_536)] = weights / tw.sum(weights)

    x = whole((2, 65_536), "float32")
    assert "128 per thread" in notes(softmax, x, x.copy(), target=target)


@tw.kernel
def grouped_peaks(q, k, v, out):
    for i in tw.grid(1):
        m, d = tw.span(i, 128), tw.span(0, 64)
        queries, acc = q[m, d], tw.zeros((128, 64), tw.float32)
        for n0 in range(0, len(k), 64):
            halves = tw.dot(queries, k[tw.span(n0, 64), d].T).reshape(128, 2, 32)
            p = (halves - tw.max(halves, 2)[:, :, None]).reshape(128, 64)
            acc = tw.dot(p.astype(v.dtype), v[tw.span(n0, 64), d], acc)
        out[m, d] = acc


def test_a_reshape_between_two_products(run):
    q, k, v = (matrix(n, 64, "float16", seed=seed) for seed, n in enumerate([128, 192, 192]))
    run(grouped_peaks, q, k, v, out := np.zeros((128, 64), "float32"), num_warps=8)
    halves = product(q, k.T).reshape(128, 6, 32)
    check(out, product((halves - halves.max(2, keepdims=True)).reshape(128, 192), v))


@pytest.mark.targets("sm_90a", "sm_100a")
def test_a_product_stays_in_flight_only_if_its_buffer_has_room(run):
    """The reshapes go through shared memory, in the bytes of the second product's operand."""

    @tw.kernel
    def chain(x, v, c):
        for _ in tw.grid(1):
            m, d = tw.span(0, 96), tw.span(0, 80)
            queries, acc = x[m, d], tw.zeros((96, 80), tw.float32)
            for start in range(0, len(x), 96):
                n = tw.span(start, 96)
                weights = (tw.dot(queries, x[n, d].T).reshape(96, 2, 48) % 3).reshape(96, 96)
                acc = tw.dot(weights.astype(v.dtype), (v[n, d] + 1).astype(v.dtype), acc)
            c[m, d] = acc

    x, v = whole((80, 192), "float16").T, whole((192, 81), "float16", 1)[:, 1:]
    run(chain, x, v, c := np.zeros((96, 80), "float32"))
    check(c, product(product(x[:96], x.T) % 3, v + 1))


@pytest.mark.targets("sm_90a")
def test_stages_that_are_asked_for_come_before_a_second_cta(target):
    @tw.kernel
    def halving(a, b, c):
        for i in tw.grid(tw.cdiv(len(c), 64)):
            m, n, acc = tw.span(i * 64, 64), tw.span(0, 128), tw.zeros((64, 128), tw.float32)
            for start in range(0, len(b), 64):
                acc += tw.dot(a[m, tw.span(start, 64)], b[tw.span(start, 64), n]) / 2
            c[m, n] = acc

    x = matrix(256, 256, "float16")
    assert "ring of 6 by TMA" in notes(halving, x, x, x.copy(), target=target, num_stages=6)


@hopper
def test_a_ring_has_room_for_the_last_box_of_a_multicast(run):
    a, b = matrix(256, 640, "float16"), matrix(352, 640, "float16", seed=1).T
    run(matmul, a, b, c := np.zeros((256, 352), "float32"), 256, 176, 64, num_ctas=2)
    check(c, product(a, b))


@hopper
def test_a_cluster_with_a_producer_also_stores_in_a_loop(run):
    @tw.kernel
    def both(a, b, c, x, y):
        for i in tw.grid(len(x)):
            m, n, acc = tw.span(i * 128, 128), tw.span(0, 64), tw.zeros((128, 64), tw.float32)
            for k0 in range(0, len(b), 64):
                acc = tw.dot(a[m, tw.span(k0, 64)], b[tw.span(k0, 64), n], acc)
            c[m, n] = acc
            for start in range(0, x.shape[1], 4):
                y[i, tw.span(start, 4)] = x[i, tw.span(start, 4)]

    a, b, x = matrix(768, 192, "float16"), matrix(192, 64, "float16", seed=1), whole((6, 20), "f4")
    args = a, b, np.zeros((768, 64), "float32"), x, np.zeros_like(x)
    run(both, *args, num_ctas=2, max_grid=2)
    check(args[2], product(a, b))
    check(args[4], x)
    assert re.search(BY_TMA, notes(both, *args, num_ctas=2))


@hopper
def test_two_rings_are_released_after_the_last_product(run):
    @tw.kernel
    def twice(a, b, c):
        for i in tw.grid(1):
            m = tw.span(i * 64, 64)
            fixed, acc = a[0, m, m], tw.zeros((64, 64), tw.float32)
            for _ in range(3):
                acc = tw.dot(a[1, m, m], b[tw.span(64, 64), m], acc)
                acc = tw.dot(b[tw.span(64, 64), tw.span(0, 64)].T, fixed, acc)
            c[m, m] = acc

    a, b = whole((2, 64, 64), "float16"), matrix(128, 64, "float16", seed=1)
    run(twice, a, b, c := np.zeros((64, 64), "float32"))
    check(c, 3 * (product(a[1], b[64:]) + product(b[64:].T, a[0])))


@hopper
def test_a_deep_left_operand_assembles_with_many_warps(run):
    @tw.kernel
    def chained(a, b, v, c):
        for i in tw.grid(1):
            m, n, acc = tw.span(i, 96), tw.span(0, 192), tw.zeros((96, 192), tw.float32)
            for step in range(len(v) // 192):
                k = tw.span(step * 16, 16)
                left = (tw.dot(a[m, k], b[n, k].T) % 7 - 3).astype(v.dtype)
                acc = tw.dot(left, v[tw.span(step * 192, 192), n], acc)
            c[m, n] = acc

    a, b, v = (
        matrix(96, 16, "bfloat16"),
        whole((192, 16), "bfloat16"),
        whole((192, 192), "bfloat16"),
    )
    run(chained, a, b, v, c := np.zeros((96, 192), "float32"), num_warps=16)
    check(c, product(product(a, b.T) % 7 - 3, v))
    assert re.search(r"registers +\d+", notes(chained, a, b, v, c, num_warps=16))


@tw.kernel
def copy_in_parts(x, y, limit, ROWS: tw.Const, PART: tw.Const):
    for i in tw.grid(tw.cdiv(len(x), ROWS * PART)):
        at = (i * ROWS + tw.arange(ROWS)[:, None]) * PART + tw.arange(PART)
        tw.store(y, at, tw.load(x, at, mask=at < 8 * limit, fill=7) + x[at // 4], mask=at != 13)


@pytest.mark.parametrize(
    "rows, part, word", [(3, 1024, 16), (4, 1280, 16), (96, 24, 16), (3, 1100, 8), (6, 11, 2)]
)
def test_gathers_of_any_extent_move_words(run, target, rows, part, word):
    x, y = whole((2 * rows * part + 5,), "float16"), whole((2 * rows * part + 3,), "float16", 1)
    at = np.arange(len(y))
    expected = np.where(at == 13, y, np.where(at < 96, x[at], 7) + x[at // 4])
    run(copy_in_parts, x, y, 12, rows, part)
    check(y, expected)
    text = said(copy_in_parts, "tw.store", x, y, 12, rows, part, target=target)
    assert f"writes {word}-byte words" in text
