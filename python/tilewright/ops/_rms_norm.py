"""Root-mean-square normalisation along the last axis."""

from typing import Any

import tilewright as tw

from ._host import FLOATS, check_array, empty, tile_size

_MAX_BLOCK = 8192


@tw.kernel
def _rms_norm(
    x: tw.Array, weight: tw.Array, y: tw.Array, eps: float, BLOCK: tw.Const, FITS: tw.Const
) -> None:
    """One program for each row. A row that FITS in one tile is read once, and any other twice."""
    length = x.shape[-1]
    tw.require(weight.shape == (length,), "weight has one element for each column of x")
    tw.require(not FITS or length <= BLOCK, "a row fits in one tile")
    for row in tw.grid(*x.shape[:-1]):
        if FITS:
            columns = tw.span(0, BLOCK)
            v = x[row][columns]
            y[row][columns] = v * tw.rsqrt(tw.sum(v * v) / length + eps) * weight[columns]
        else:
            squares = tw.zeros((BLOCK,), tw.float32)
            for start in range(0, length, BLOCK):
                squares += x[row][tw.span(start, BLOCK)] ** 2
            scale = tw.rsqrt(tw.sum(squares) / length + eps)
            for start in range(0, length, BLOCK):
                columns = tw.span(start, BLOCK)
                y[row][columns] = x[row][columns] * scale * weight[columns]


def rms_norm(x: Any, weight: Any, eps: float = 1e-6) -> Any:
    """`x / sqrt(mean(x ** 2) + eps) * weight`, with the mean taken along the last axis."""
    check_array("x", x, FLOATS)
    check_array("weight", weight, FLOATS)
    y, length = empty(x, x.shape), x.shape[-1]
    _rms_norm(x, weight, y, float(eps), tile_size(length, 32, _MAX_BLOCK), length <= _MAX_BLOCK)
    return y
