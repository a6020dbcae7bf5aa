"""Indexing, views, nests, shared buffers, atomics, `print` and `assert`."""

import math

import numpy as np
import pytest

import tilewright as tw

pytestmark = pytest.mark.targets("sm_90a")


def test_loads_and_stores(run):
    @tw.kernel(num_warps=1)
    def access(x, ids, tiny, scalar, out, fill):
        for _ in tw.grid(1):
            n, four = tw.span(0, 8), tw.span(0, 4)
            out[0, n] = tw.load(x, (1, 2, tw.span(-2, 8)), fill=fill)
            out[1, n] = tw.load(x, (0, 0, n), fill=-1, mask=n.index % 2 == 0)
            out[2, n] = x[ids[n], 1, ids[n] + 1]
            out[3, n] = x[tw.arange(2)[:, None], four, tw.arange(1)].permute(0, 2, 1).reshape(8)
            tw.store(out, (4, n), scalar[()], mask=n.index < n.size - 5)
            tw.store(out, (4, n), 9, mask=False)
            out[5, ids[n]] = 1
            out[5, n] += 2
            out[6, n] = tw.load(tiny, n, fill=-math.inf)
            out[7, tw.span(fill, 8)] = tw.span(3, 8).index
            scalar[()] = x[fill + 2, 0, 0]

    x, ids = np.arange(100, 160).reshape(3, 4, 5), np.array([2, 0, -1, 3, 1, 1, 0, 9], "int8")
    out, scalar = np.zeros((8, 8)), np.array(5)
    run(access, x, ids, np.ones(7, tw.float8_e5m2), scalar, out, -3)
    assert scalar == 0
    assert out.tolist() == [
        [-3, -3, *x[1, 2], -3],
        [100, -1, 102, -1, 104, -1, -1, -1],
        [x[i, 1, i + 1] if 0 <= i < 3 else 0 for i in ids],
        x[:2, :, 0].ravel().tolist(),
        [5, 5, 5, 0, 0, 0, 0, 0],
        [3, 3, 3, 3, 2, 2, 2, 2],
        [1] * 7 + [-math.inf],
        [6, 7, 8, 9, 10, 0, 0, 0],
    ]


def describe(view):
    """A view's extents, and the sum of what it holds."""
    return *view.shape, tw.sum(view[tw.span(-1, 8), tw.span(-1, 8)])


def test_views(run):
    @tw.kernel(num_warps=1)
    def views(x, bounds, out):
        for p in tw.grid(len(bounds)):
            lo, hi = bounds[p, 0], bounds[p, 1]
            shrunk = x[0]
            for _ in range(hi):
                shrunk = shrunk[1:]
            chosen = x[1] if lo > 0 else x[2, :2]
            each = x[lo], x[1, lo:hi], x[:, hi, lo:], x[..., 0][:hi], shrunk, chosen
            for row, view in enumerate(each):
                for column, value in enumerate(describe(view)):
                    out[p, row, column] = value

    x, bounds = np.arange(60).reshape(3, 4, 5), [(1, 3), (-2, 2), (2, 9), (3, 1)]
    out = np.zeros((len(bounds), 6, 3), "int64")
    run(views, x, np.array(bounds), out)
    for (lo, hi), rows in zip(bounds, out.tolist(), strict=True):
        nothing, start = np.zeros((0, 0)), max(lo, 0)
        expected = [
            *(x[lo] if 0 <= lo < 3 else nothing, x[1, start:hi]),
            *(x[:, hi, start:] if hi < 4 else nothing, x[:hi, :, 0], x[0, hi:]),
            x[1] if lo > 0 else x[2, :2],
        ]
        assert rows == [[*view.shape, view.sum()] for view in expected]


def test_nests_and_optional_arguments(run):
    def first_with_rows(arrays, count):
        for k in range(len(arrays)):
            if len(arrays[k]) >= count:
                return arrays[k][:count]
        return arrays[0][:0]

    @tw.kernel(num_warps=1)
    def nests(blocks, out, missing, *extra):
        for i, j in tw.grid(4, 3):
            out[i, j, 0] = describe(blocks[i - 1][j])[2] + (100 if missing is None else missing)
            out[i, j, 1] = describe(first_with_rows([row[0] for row in blocks], i))[2]
            out[i, j, 2] = extra[0] * extra[1][j] if extra[2] else -1

    blocks = [[np.full((p + 1, 2), 10 * p + q + 1) for q in range(2)] for p in range(2)]
    out = np.zeros((4, 3, 3))
    run(nests, blocks, out, None, 0.5, (2, 4), True)
    assert (out[..., 0] - 100).tolist() == [[0, 0, 0], [2, 4, 0], [44, 48, 0], [0, 0, 0]]
    assert out[:, 0, 1].tolist() == [0, 2, 44, 0]
    assert out[0, :, 2].tolist() == [1, 2, 0]


def test_spans_and_buffers_pass_through_branches(run):
    def staged(values, flip):
        for row in tw.static_range(2):
            if row == flip:
                buffer = tw.shared((2, 4), tw.int64)
                buffer[row, tw.span(0, 4)] = values
                return buffer[row]
        return tw.shared(4, tw.int64)[:0]

    @tw.kernel(num_warps=1)
    def walk(out):
        for p in tw.grid(3):
            n = tw.span(0, 4)
            for _ in range(p):
                n = tw.span(n.start + 2, 4)
            out[p, n] = staged(n.index, p)[3 - tw.arange(4)]

    out = np.full((3, 8), -1)
    run(walk, out)
    assert out.tolist() == [
        [3, 2, 1, 0] + [-1] * 4,
        [-1, -1, 5, 4, 3, 2, -1, -1],
        [-1] * 4 + [0] * 4,
    ]


def test_shared_buffers(run):
    @tw.kernel(num_warps=1)
    def smooth(x, out, rounds):
        front = tw.shared((2, 11), tw.int32)
        for p in tw.grid(len(x)):
            n = tw.span(0, 16)
            source, target = front[1], tw.shared(front.shape[1], tw.int32)
            source[n] = x[p, n]
            for _ in range(rounds):
                target[n] = source[tw.span(-1, 16)] + source[tw.span(1, 16)]
                source, target = target, source
            out[p, n] = source[n] + tw.zeros(front[0, 3:].shape, tw.int32).size + len(front[2 * p])

    x = expected = np.arange(22, dtype="int32").reshape(2, 11)
    out = np.zeros_like(x)
    run(smooth, x, out, 3)
    for _ in range(3):
        padded = np.pad(expected, [(0, 0), (1, 1)])
        expected = padded[:, :-2] + padded[:, 2:]
    assert out.tolist() == (expected + 8 + np.array([[11], [0]])).tolist()


def test_atomics(run):
    @tw.kernel(num_warps=1)
    def update(x, old):
        for _ in tw.grid(1):
            n = tw.span(0, 4)
            old[0, n] = tw.atomic_add(x, (0, n), 10, mask=n.index != 1, order="relaxed")
            old[1, n] = tw.atomic_max(x, (1, n), 5)
            old[2, n] = tw.atomic_min(x, (2, n), n.index + 6)
            old[3, n] = tw.atomic_exchange(x, (3, n), -1.5)
            old[4, n] = tw.atomic_cas(x, (4, n), 14, 0)

    x, old = np.arange(1, 16, dtype="int32").reshape(5, 3), np.ones((5, 4), "int32")
    run(update, x, old)
    assert x.tolist() == [[11, 2, 13], [5, 5, 6], [6, 7, 8], [-1, -1, -1], [13, 0, 15]]
    assert old.tolist() == [
        [1, 0, 3, 0],
        [4, 5, 6, 0],
        [7, 8, 9, 0],
        [10, 11, 12, 0],
        [13, 14, 15, 0],
    ]


def test_a_lock(run):
    @tw.kernel(num_warps=2)
    def count(lock, total):
        for p in tw.grid(5):
            while tw.atomic_cas(lock, 0, 0, 1) != 0:
                pass
            total[tw.span(0, 64)] += p
            tw.atomic_exchange(lock, 0, 0)

    total = np.zeros(64, "int32")
    run(count, np.zeros(1, "int32"), total)
    assert (total == 10).all()


def test_print(run, capfd):
    @tw.kernel(num_warps=1)
    def report(x, NAME: tw.Const):
        print("shape", x.shape, x.dtype)
        for i in tw.grid(2):
            if i == 0:
                print(f"{NAME!r:>9} has {x[i]}", [i, "s"], None, sep="|", end=".\n")

    run(report, np.array([200], "uint8"), '"%d\\é')
    tw.synchronize()
    assert capfd.readouterr().out == "shape (1,) uint8\n '\"%d\\\\é' has 200|[0, 's']|None.\n"


def test_a_failed_assert_is_raised_later(run):
    @tw.kernel(num_warps=1)
    def checked(x, limit):
        assert limit >= 0, f"{limit} is no limit"
        for _ in tw.grid(1):
            assert x[tw.span(0, 4)] < limit
            x[0] = -1

    x = np.arange(4)
    run(checked, x, 4)
    with pytest.raises(tw.LaunchError, match=r"\{limit\} is no limit"):
        run(checked, x, -1)
    x[0] = 0
    with pytest.raises(tw.LaunchError, match=r"x\[tw.span\(0, 4\)\] < limit"):
        run(checked, x, 3)
        tw.synchronize()
    assert x[0] == -1


def test_a_requirement_that_folds_still_refuses_the_launch(run):
    @tw.kernel
    def matrices_only(x):
        tw.require(x.ndim == 2, "x is a matrix")
        for i in tw.grid(x.shape[1]):
            x[0, i] = 1

    with pytest.raises(tw.LaunchError, match=r"x is a matrix \(x.ndim == 2 compares 1 and 2\)"):
        run(matrices_only, np.zeros(3))
