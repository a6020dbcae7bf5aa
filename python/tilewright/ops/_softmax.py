"""Softmax along the last axis."""

import math
from typing import Any

import tilewright as tw

from ._host import FLOATS, check_array, empty, tile_size

_MAX_BLOCK = 8192


@tw.kernel
def _short_rows(x: tw.Array, y: tw.Array, BLOCK: tw.Const) -> None:
    """One program for each row, which it reads once."""
    tw.require(x.shape[-1] <= BLOCK, "a row fits in one tile")
    for row in tw.grid(*x.shape[:-1]):
        columns = tw.span(0, BLOCK)
        v = tw.load(x[row], columns, fill=-math.inf)
        e = tw.exp(v - tw.max(v))
        y[row][columns] = e / tw.sum(e)


@tw.kernel
def _long_rows(x: tw.Array, y: tw.Array, BLOCK: tw.Const) -> None:
    """One program for each row. It finds the peak and the total together, then reads it again."""
    for row in tw.grid(*x.shape[:-1]):
        peak, total = tw.full((), -math.inf, tw.float32), tw.zeros((), tw.float32)
        for start in range(0, x.shape[-1], BLOCK):
            v = tw.load(x[row], tw.span(start, BLOCK), fill=-math.inf)
            higher = tw.maximum(peak, tw.max(v))
            if higher != -math.inf:
                total = total * tw.exp(peak - higher) + tw.sum(tw.exp(v - higher))
            peak = higher
        for start in range(0, x.shape[-1], BLOCK):
            columns = tw.span(start, BLOCK)
            y[row][columns] = tw.exp(x[row][columns] - peak) / total


def softmax(x: Any) -> Any:
    """`exp(x) / sum(exp(x))` along the last axis, without overflow."""
    check_array("x", x, FLOATS)
    y = empty(x, x.shape)
    kernel = _short_rows if x.shape[-1] <= _MAX_BLOCK else _long_rows
    kernel(x, y, tile_size(x.shape[-1], 32, _MAX_BLOCK))
    return y
