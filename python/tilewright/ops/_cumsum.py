"""Running sums along any axis."""

from typing import Any

from numpy.lib.array_utils import normalize_axis_index

import tilewright as tw

from ._host import check_array, empty, tile_size

_TILE = 4096


@tw.kernel
def _cumsum_columns(x: tw.Array, y: tw.Array, ROWS: tw.Const, COLUMNS: tw.Const) -> None:
    """Sums down the last axis but one. A program walks a band of columns, carrying its totals."""
    for point in tw.grid(*x.shape[:-2], tw.cdiv(x.shape[-1], COLUMNS), 1):
        lead, columns = point[:-2], tw.span(point[-2] * COLUMNS, COLUMNS)
        totals = tw.zeros((COLUMNS,), x.dtype)
        for start in range(0, x.shape[-2], ROWS):
            at = (*lead, tw.span(start, ROWS), columns)
            v = x[at]
            y[at] = totals + tw.cumsum(v, 0)
            totals += tw.sum(v, 0)


@tw.kernel
def _cumsum_rows(x: tw.Array, y: tw.Array, BLOCK: tw.Const) -> None:
    """Sums along the last axis. A program walks one row, carrying its total."""
    for row in tw.grid(*x.shape[:-1]):
        total = tw.zeros((), x.dtype)
        for start in range(0, x.shape[-1], BLOCK):
            columns = tw.span(start, BLOCK)
            v = x[row][columns]
            y[row][columns] = total + tw.cumsum(v, 0)
            total += tw.sum(v)


def cumsum(x: Any, axis: int = -1) -> Any:
    """The inclusive running sum along `axis`. It adds in the wide type and returns that of `x`."""
    check_array("x", x)
    axis = normalize_axis_index(axis, x.ndim)
    y = empty(x, x.shape)
    if axis == x.ndim - 1:
        _cumsum_rows(x, y, tile_size(x.shape[axis], 32, _TILE))
    else:
        columns = tile_size(x.shape[-1], 1, 128)
        rows = tile_size(x.shape[axis], 8, _TILE // columns)
        _cumsum_columns(x.swapaxes(axis, -2), y.swapaxes(axis, -2), rows, columns)
    return y
