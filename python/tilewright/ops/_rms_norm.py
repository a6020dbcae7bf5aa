"""Root-mean-square normalisation along the last axis."""

from typing import Any

import tilewright as tw

from ._host import FLOATS, check_array, configure, empty
from ._operation import operation
from ._rows import as_rows, count_parts, count_tiles, locate, split_rows, sum_long_rows


@tw.kernel
def _normalise(
    x: tw.Array,
    weight: tw.Array,
    y: tw.Array,
    eps: float,
    ROWS: tw.Const,
    COLUMNS: tw.Const,
    FITS: tw.Const,
) -> None:
    """If a row fits one tile, it is read only once."""
    length = x.shape[-1]
    tw.require(weight.shape == (length,), "weight has one element for each column of x")
    sums = None if FITS else sum_long_rows(x, lambda at: x[at] * x[at], COLUMNS)
    for point in tw.grid(*count_tiles(x, ROWS), count_parts(x, COLUMNS, FITS)):
        at = locate(point, ROWS, COLUMNS)
        # Loaded now, the weights arrive while a cluster meets.
        v, w = x[at], weight[at[-1]]
        squares = tw.sum(v * v, 1, keepdims=True) if sums is None else sums[point[:-1]]
        y[at] = v * tw.rsqrt(squares / length + eps) * w


@operation
def rms_norm(x: Any, weight: Any, eps: float = 1e-6) -> Any:
    """`x / sqrt(mean(x ** 2) + eps) * weight`, with the mean taken along the last axis."""
    dtype = check_array("x", x, FLOATS)
    check_array("weight", weight, FLOATS)
    y, split = empty(x, x.shape), split_rows(x, dtype)
    kernel = configure(_normalise, split.warps, split.ctas)
    kernel(as_rows(x), weight, as_rows(y), float(eps), split.rows, split.columns, split.fits)
    return y
