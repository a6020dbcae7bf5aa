"""A product in which each run of rows has its own matrix, as in a mixture of experts."""

from typing import Any

import tilewright as tw

from ._host import FLOATS, INDICES, check_array, check_shape, empty, find_gpu
from ._matmul import zero_product
from ._operation import operation
from ._tiling import choose_tile


def _find_rows(offs: tw.Array, group: int, rows: int) -> tuple[int, int]:
    """Where a group starts and stops. One more than there are holds the rows after the last."""
    ends = offs[group - 1], rows if group >= len(offs) else offs[group]
    start, stop = [max(min(end, rows), 0) for end in ends]
    return start, stop


def _list_tiles(offs: tw.Array, rows: int, BM: int) -> tw.Array:
    """A grid that gives each tile of rows its group, and its number within that.

    There is room for a ragged tile in every group. Those to spare are the last ones.
    """
    tiles = tw.workspace((tw.cdiv(rows, BM) + len(offs), 2), tw.int64)
    for part in tw.grid(tw.cdiv(len(tiles), 16)):
        i, seen = tw.span(part * 16, 16), tw.zeros((), tw.int64)
        group, first = tw.zeros((16,), tw.int64), tw.zeros((16,), tw.int64)
        for g0 in range(0, len(offs), 128):
            g = g0 + tw.arange(128)
            starts, stops = offs[g - 1], offs[g]
            sizes = tw.where(g < len(offs), stops - starts, 0)
            is_rising = (stops >= starts) | (g >= len(offs))
            assert is_rising & (stops <= rows), "offs rise from 0 to at most len(a)"
            counts = tw.cdiv(sizes, BM)
            is_past = (g < len(offs)) & (seen + tw.cumsum(counts, 0) <= i.index[:, None])
            group += tw.sum(tw.where(is_past, 1, 0), 1)
            first += tw.sum(tw.where(is_past, counts, 0), 1)
            seen += tw.sum(counts)
        tiles[i, 0], tiles[i, 1] = group, i.index - first
    return tiles


@tw.kernel(group=8)
def _grouped(a: tw.Array, b: tw.Array, offs: tw.Array, c: tw.Array, TILE: tw.Const) -> None:
    tw.require(a.shape[1] == b.shape[1], "a has as many columns as each matrix of b has rows")
    tw.require(len(offs) == len(b), "offs has one element for each matrix of b")
    BM, BN, BK = TILE
    tiles = _list_tiles(offs, len(a), BM)
    for i, j in tw.grid(len(tiles), tw.cdiv(c.shape[1], BN)):
        group = tiles[i, 0]
        start, stop = _find_rows(offs, group, len(a))
        m, n = tw.span(max(min(tiles[i, 1] * BM, len(a)), 0), BM), tw.span(j * BN, BN)
        acc, rows = zero_product(BM, BN, a.dtype), tw.span(start + m.start, BM)
        for k0 in range(0, a.shape[1] if group < len(b) else 0, BK):
            k = tw.span(k0, BK)
            # Rows of the next group come along, but are not stored.
            acc = tw.dot(a[rows, k], b[group, k, n], acc)
        c[start:stop][m, n] = acc


@tw.kernel(group=8)
def _weight_gradient(
    a: tw.Array, dc: tw.Array, offs: tw.Array, db: tw.Array, TILE: tw.Const
) -> None:
    BM, BN, BK = TILE
    for group, i, j in tw.grid(len(db), tw.cdiv(db.shape[1], BM), tw.cdiv(db.shape[2], BN)):
        start, stop = _find_rows(offs, group, len(a))
        left, right = a[start:stop], dc[start:stop]
        m, n = tw.span(i * BM, BM), tw.span(j * BN, BN)
        acc = zero_product(BM, BN, a.dtype)
        for k0 in range(0, len(left), BK):
            k = tw.span(k0, BK)
            acc = tw.dot(left[k, m].T, right[k, n], acc)
        db[group, m, n] = acc


def _choose_tile(x: Any, groups: int, m: int, n: int) -> tuple[int, int, int]:
    return choose_tile(find_gpu(x), groups, m, n, check_array("a", x))


def allocate(a: Any, b: Any, offs: Any) -> Any:
    """Checks the arguments, and gives the result."""
    check_array("b", b, [check_array("a", a, FLOATS)])
    if a.ndim != 2 or b.ndim != 3 or a.shape[1] != b.shape[1]:
        raise ValueError(
            f"a must be M x K and b groups x K x N, but they are {tuple(a.shape)} and "
            f"{tuple(b.shape)}"
        )
    check_shape("offs", offs, INDICES, [b.shape[0]])
    return empty(a, (a.shape[0], b.shape[2]))


@operation
def grouped_matmul(a: Any, b: Any, offs: Any) -> Any:
    """The rows of `a` (M x K) from `offs[g - 1]` up to `offs[g]`, times `b[g]` (K x N).

    The first group starts at row 0, and rows after the last give zero. Only the device reads
    `offs`, so nothing waits for it.
    """
    c, groups = allocate(a, b, offs), max(b.shape[0], 1)
    _grouped(a, b, offs, c, _choose_tile(a, groups, -(-a.shape[0] // groups), b.shape[2]))
    return c


def grouped_matmul_backward(dc: Any, a: Any, offs: Any) -> Any:
    """The gradient of `b`. That of `a` is the grouped product of `dc` and the transposes of `b`."""
    db = empty(a, (offs.shape[0], a.shape[1], dc.shape[1]))
    _weight_gradient(a, dc, offs, db, _choose_tile(a, *db.shape))
    return db
