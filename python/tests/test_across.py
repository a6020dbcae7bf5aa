"""Scans across the grid, and kernels whose programs have several CTAs."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import tilewright as tw
from tilewright import ops


def integers(shape, dtype, low=-3, high=4):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def compose(earlier, later):
    return earlier[0] * later[0], earlier[1] * later[0] + later[1]


@tw.kernel
def long_cumsum(x, y, B: tw.Const):
    for j in tw.grid(tw.cdiv(x.shape[0], B)):
        n = tw.span(j * B, B)
        y[n] = tw.cumsum(x[n], 0, across=j)


@tw.kernel
def long_recurrence(a, b, h, T: tw.Const, C: tw.Const, REVERSE: tw.Const):
    for c, t in tw.grid(tw.cdiv(a.shape[1], C), tw.cdiv(a.shape[0], T)):
        at = tw.span(t * T, T), tw.span(c * C, C)
        h[at] = tw.scan((a[at], b[at]), 0, compose, reverse=REVERSE, across=t)[1]


@pytest.mark.parametrize(
    "tile, reverse, warps, ctas",
    [((1, 512), False, 2, 1), ((8, 4), True, 2, 1), ((16, 32), True, 1, 4)],
)
def test_rows_of_mixed_types_as_the_carry(run, tile, reverse, warps, ctas):
    shape = 20 * tile[0] - 1, tile[1] + 3
    a, b = integers(shape, "int64") | 1, integers(shape, "int16", -999, 999)
    h, expected = np.zeros_like(b), b.copy()
    rows = range(len(b))[:: -1 if reverse else 1]
    for before, row in itertools.pairwise(rows):
        expected[row] += a[row].astype("int16") * expected[before]
    run(long_recurrence, a, b, h, *tile, reverse, num_warps=warps, num_ctas=ctas)
    assert (h == expected).all()


@pytest.mark.targets("gfx1250")
@pytest.mark.parametrize("ctas, programs", [(2, 41), (16, 5)])
def test_clusters_without_peer_memory_take_more_programs_than_are_resident(
    run, target, ctas, programs
):
    x = integers(programs * 1024 - 5, "int32")
    y = np.zeros_like(x)
    run(long_cumsum, x, y, 1024, num_warps=2, num_ctas=ctas)
    assert (y == x.cumsum()).all()

    kernel = long_cumsum.options(target=target, num_warps=2, num_ctas=ctas)
    assert kernel.explain(x, y, 1024).strided
    assembly = kernel.compile(x, y, 1024).text("asm")
    assert "s_barrier_signal -3" in assembly and f".cluster_dims:\n      - {ctas}\n" in assembly


def test_bits_are_those_of_a_fold_from_the_left(run):
    """With one element in each tile, the order of every addition is known."""
    x = np.random.default_rng(0).standard_normal(300).astype("float32")
    for max_grid in (None, 3):
        y = np.zeros_like(x)
        run(long_cumsum, x, y, 1, num_warps=1, max_grid=max_grid)
        assert (y == np.add.accumulate(x)).all()


@pytest.mark.parametrize("options", [{"group": 2}, {"max_grid": 1}])
def test_scans_across_two_coordinates(run, options):
    @tw.kernel
    def table(x, y):
        for i, j in tw.grid(tw.cdiv(x.shape[0], 8), tw.cdiv(x.shape[1], 16)):
            at = tw.span(i * 8, 8), tw.span(j * 16, 16)
            rows = tw.cumsum(x[at], 1, reverse=True, across=j)
            y[at] = tw.cumsum(tw.cumsum(rows, 0, across=i), 0, across=i)

    x = integers((37, 70), ml_dtypes.bfloat16)
    y = np.zeros(x.shape, "float32")
    run(table, x, y, num_warps=1, **options)
    assert (y == x.astype("float32")[:, ::-1].cumsum(1)[:, ::-1].cumsum(0).cumsum(0)).all()


@pytest.mark.targets("sm_90a")
def test_an_empty_grid_runs_nothing(run):
    y = np.ones(4, "float32")
    run(long_cumsum, np.zeros(0, "float32"), y, 128)
    assert (y == 1).all()


@pytest.mark.targets("sm_90a")
def test_opposite_directions_are_refused(run):
    @tw.kernel
    def there_and_back(x):
        for j in tw.grid(4):
            n = tw.span(j * 8, 8)
            x[n] = tw.cumsum(tw.cumsum(x[n], 0, across=j), 0, reverse=True, across=j)

    with pytest.raises(tw.CompileError, match="must run in one direction"):
        run(there_and_back, np.zeros(32, "float32"))


@pytest.mark.parametrize("write", [tw.store, tw.atomic_exchange])
def test_ctas_agree_on_a_shared_buffer(run, write):
    @tw.kernel
    def scatter(ids, y):
        for _ in tw.grid(1):
            n = tw.span(0, 1024)
            buffer = tw.shared(4, tw.int32)
            write(buffer, ids[n], n.index)
            y[n] = buffer[ids[n]]

    ids = integers(1024, "int32", 0, 4)
    y = np.zeros_like(ids)
    run(scatter, ids, y, num_warps=4, num_ctas=4)
    assert (ids[y] == ids).all()
    assert len(set(y)) == 4


def test_replicas_agree_where_a_multiply_add_fuses(run):
    def merge(p, q):
        """Weighted means: the expression commutes, but its rounding does not."""
        return (p[0] * p[1] + q[0] * q[1]) / (p[1] + q[1]), p[1] + q[1]

    @tw.kernel
    def means(x, w, y):
        for i in tw.grid(x.shape[0]):
            at = i, tw.span(0, 256)
            y[at] = tw.reduce((x[at], w[at]), 0, merge)[0]

    x, w = np.random.default_rng(0).uniform(1, 2, (2, 8, 256)).astype("float32")
    y = np.zeros_like(x)
    run(means, x, w, y, num_warps=1)
    np.testing.assert_allclose(y[:, 0], np.average(x, 1, w), rtol=1e-5)
    assert (y == y[:, :1]).all()


def test_buffers_of_three_quarters_leave_room_for_scratch(run, target):
    size = {"sm_80": 166_912, "sm_90a": 232_448, "gfx942": 65_536}.get(target, 65_536) * 3 // 16

    @tw.kernel
    def transpose(x, y):
        for _ in tw.grid(1):
            n = tw.span(0, 128)
            buffer = tw.shared(size, tw.float32)
            buffer[tw.span(size - 128, 128)] = x[0, n]
            y[n, n] = x[n, n].T
            y[0, n] = buffer[tw.span(size - 128, 128)]

    x = integers((128, 128), "float32", 0, 9999)
    y, expected = np.zeros_like(x), x.T.copy()
    expected[0] = x[0]
    run(transpose, x, y, num_warps=8)
    assert (y == expected).all()


@pytest.mark.gpu
@pytest.mark.targets("sm_90a", any=True)
def test_same_bits_on_a_busy_gpu(target):
    torch = pytest.importorskip("torch")
    x = torch.randn(1 << 28, device="cuda")
    first = ops.cumsum(x, 0)
    torch.testing.assert_close(first.double(), x.double().cumsum(0), rtol=0, atol=0.5)

    rival, noise = torch.cuda.Stream(), torch.randn(2048, 2048, device="cuda")
    differences = torch.zeros((), dtype=torch.bool, device="cuda")
    for launch in range(1000):
        with torch.cuda.stream(rival):
            for _ in range(launch % 4):
                noise @ noise
        differences |= (ops.cumsum(x, 0).view(torch.int32) != first.view(torch.int32)).any()
    assert not differences.item()


@pytest.mark.gpu
@pytest.mark.targets("sm_90a", any=True)
def test_concurrent_streams_and_graph_replay(target):
    torch = pytest.importorskip("torch")
    inputs = torch.randint(-3, 4, (4, 1 << 22), device="cuda").float()
    outputs = torch.zeros_like(inputs)
    streams = [torch.cuda.Stream() for _ in inputs]
    torch.cuda.synchronize()
    for _ in range(20):
        for stream, x, y in zip(streams, inputs, outputs, strict=True):
            with torch.cuda.stream(stream):
                long_cumsum(x, y, 1024)
    torch.cuda.synchronize()
    assert torch.equal(outputs, inputs.cumsum(1))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        long_cumsum(inputs[0], outputs[0], 1024)
    for other in inputs[1:]:
        inputs[0] = other
        graph.replay()
        assert torch.equal(outputs[0], other.cumsum(0))


@pytest.mark.targets("sm_80", "sm_89", any=True)
def test_a_warp_is_whole_after_waiting_for_other_ctas(run):
    """A lane that paused alone at the barrier missed the next iteration's shuffles, on a GPU."""

    @tw.kernel
    def again(x, y, rounds):
        for p in tw.grid(len(x)):
            n, k = tw.span(0, 32), 0
            row = x[p, n]
            while (k := k + 1) < rounds:
                y[p, 0, n] = tw.cumsum(row, 0) % 7
                if k // 2 == 2:
                    y[p, k % 2, tw.arange(128)] = x[p, 0]

    x, y = integers((64, 32), "float32"), np.zeros((64, 2, 128), "float32")
    run(again, x, y, 4, num_warps=4, num_ctas=2)
    np.testing.assert_array_equal(y[:, 0, :32], x.cumsum(1) % 7)
