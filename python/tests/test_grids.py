"""Any grid runs each of its programs once, within the chip's limits, or is refused."""

import itertools
import math

import numpy as np
import pytest

import tilewright as tw

pytestmark = pytest.mark.targets("sm_90a", "gfx942")


@tw.kernel(num_warps=1)
def visit(counts):
    for point in tw.grid(*counts.shape):
        tw.atomic_add(counts, point, 1)


@tw.kernel(num_warps=1)
def count(total, extents):
    for _ in tw.grid(*extents):
        tw.atomic_add(total, 0, 1)


@pytest.mark.parametrize(
    "options",
    [{}, {"max_grid": 5}, {"group": 4}, {"group": 2**62, "max_grid": 7, "index_bits": 64}],
    ids=str,
)
def test_each_program_runs_once(run, options):
    for shape in (1, 1, 1, 1), (2, 3, 9, 5), (3, 1, 8, 1), (1, 2, 3, 7):
        counts = np.zeros(shape, np.int32)
        run(visit, counts, **options)
        assert (counts == 1).all()


@pytest.mark.parametrize("max_grid", [None, 1, 5])
def test_ctas_that_share_programs_stay_in_step(run, max_grid):
    @tw.kernel(num_warps=1, num_ctas=2)
    def sum_odd_rows(x, sums):
        for row in tw.grid(x.shape[0]):
            if row % 2 == 0:
                continue
            sums[row] = tw.sum(x[row, tw.span(0, 256)])

    x, sums = np.arange(7 * 250, dtype=np.int32).reshape(7, 250), np.zeros(7, np.int32)
    run(sum_odd_rows, x, sums, max_grid=max_grid)
    np.testing.assert_array_equal(sums, x.sum(1) * (np.arange(7) % 2))


def test_a_group_is_walked_in_bands(run):
    @tw.kernel(num_warps=1, group=3, max_grid=1)
    def number(tickets, order):
        for i, j in tw.grid(*order.shape):
            order[i, j] = tw.atomic_add(tickets, 0, 1)

    order = np.zeros((5, 2), np.int32)
    run(number, np.zeros(1, np.int32), order)
    assert order.tolist() == [[0, 3], [1, 4], [2, 5], [6, 8], [7, 9]]


@pytest.mark.parametrize("options", [{}, {"max_grid": 2, "group": 2}], ids=str)
def test_an_empty_axis_empties_the_grid(run, options):
    total = np.zeros(1, np.int32)
    for extents in {*itertools.permutations([0, 2**62, 2**62]), (-2, -3, 4), (5, 2**63 - 1, -1)}:
        run(count, total, extents, **options)
    assert total[0] == 0


def test_too_many_programs_are_refused(run, target):
    total = np.zeros(1, np.int32)
    for extents in (2**32, 2**31, 1), (2**32, 2**32, 1), (2**21, 2**21, 2**22 + 1):
        with pytest.raises(tw.LaunchError, match=r"fewer than 2\^63 programs"):
            run(count, total, extents)
    most = count.options(target=target).explain(total, (7, 7, (2**63 - 1) // 49))
    assert most.programs == 2**63 - 1


@pytest.mark.parametrize("num_ctas", [1, 4])
def test_launches_keep_to_the_limits(target, num_ctas):
    kernel = count.options(target=target, num_warps=8, num_ctas=num_ctas)
    for programs in 1, 2**22, 2**24, 2**29, 2**31 - 1, 2**31, 2**40:
        launch = kernel.explain(np.zeros(1, np.int32), (programs, 1))
        ctas = math.prod(launch.grid)
        assert launch.programs == programs and ctas % num_ctas == 0
        assert launch.strided == (ctas < programs * num_ctas)
        if target.startswith("gfx"):
            assert ctas * launch.threads < 2**32
        else:
            assert ctas < 2**31 and launch.strided == (programs * num_ctas >= 2**31)
