"""Softmax along the last axis.

A row is summed up by its peak and by the total of `exp(x - peak)`. Two such summaries merge, so
each CTA works out its own part of a row, and they need to meet only once.
"""

import math
from typing import Any

import tilewright as tw

from ._host import FLOATS, check_array, configure, empty
from ._operation import operation
from ._rows import (
    as_rows,
    count_parts,
    count_tiles,
    locate,
    locate_words,
    split_rows,
    split_words,
    sum_rows,
    wide_dtype,
)


def _weigh(v: tw.Tile, peak: tw.Tile, approx: bool = False) -> tw.Tile:
    """`exp(v - peak)`, which is 0 for a part that is all minus infinity."""
    return tw.exp(v - tw.where(peak == -math.inf, 0, peak), approx=approx)


def _merge(left: Any, right: Any) -> Any:
    peak = tw.maximum(left[0], right[0])
    return peak, left[1] * _weigh(left[0], peak) + right[1] * _weigh(right[0], peak)


def _summarise(v: tw.Tile) -> Any:
    """The weights, and their peak and total along the first axis and the last."""
    peak = tw.max(tw.max(v * 1.0, 0), -1, keepdims=True)
    # The hardware's exponential is far more precise than a 16-bit result.
    weights = _weigh(v, peak, approx=v.dtype in (tw.float16, tw.bfloat16))
    return weights, peak, tw.sum(tw.sum(weights, 0), -1, keepdims=True)


@tw.kernel
def _on_chip(x: tw.Array, y: tw.Array, SPLIT: tw.Const) -> None:
    """A program holds whole rows, and so reads them once."""
    ROWS, COLUMNS, CTAS, WORD = SPLIT.rows, SPLIT.columns, SPLIT.ctas, SPLIT.word
    # The CTAs share out the largest power of two in the extent, again and again.
    ROUNDS = COLUMNS // (COLUMNS & -COLUMNS)
    tw.require(ROUNDS == 1 or ROWS == 1, "several rows have a power of two of columns")
    for point in tw.grid(*count_tiles(x, ROWS), count_parts(x, COLUMNS, True, WORD)):
        at = locate_words(point, x, ROWS, COLUMNS, WORD)
        parts = tw.load(x, at, fill=-math.inf).reshape(ROUNDS, ROWS, CTAS, -1)
        weights, peaks, totals = _summarise(parts)
        peak, total = tw.reduce((peaks, totals), 1, _merge, keepdims=True)
        y[at] = (weights * (_weigh(peaks, peak) / total)).reshape(ROWS, COLUMNS)


@tw.kernel
def _long_rows(x: tw.Array, y: tw.Array, COLUMNS: tw.Const) -> None:
    """A scan across each row leaves its summary with the last program."""
    peaks, totals = [tw.workspace(x.shape[:-1], wide_dtype(x.dtype)) for _ in range(2)]
    last = tw.cdiv(x.shape[-1], COLUMNS) - 1
    for point in tw.grid(*count_tiles(x, 1), last + 1):
        v = tw.load(x, locate(point, 1, COLUMNS), fill=-math.inf)
        peak, total = tw.scan(_summarise(v[None])[1:], 1, _merge, across=point[-1])
        if point[-1] == last:
            peaks[point[:-1]], totals[point[:-1]] = peak.reshape(), total.reshape()
    for point in tw.grid(*count_tiles(x, 1), last + 1):
        at = locate(point, 1, COLUMNS)
        y[at] = tw.exp(x[at] - peaks[point[:-1]]) * (1 / totals[point[:-1]])


@operation
def softmax(x: Any) -> Any:
    """`exp(x) / sum(exp(x))` along the last axis, without overflow."""
    dtype = check_array("x", x, FLOATS)
    y, split = empty(x, x.shape), split_words(x, dtype, full_warps=8)
    rows = as_rows(x), as_rows(y)
    if split.fits:
        configure(_on_chip, split.warps, split.ctas)(*rows, split)
    else:
        configure(_long_rows, split.warps)(*rows, split.columns)
    return y


@tw.kernel
def _gradient(
    y: tw.Array, dy: tw.Array, dx: tw.Array, ROWS: tw.Const, COLUMNS: tw.Const, FITS: tw.Const
) -> None:
    expected = sum_rows(y, lambda at: y[at] * dy[at], COLUMNS, FITS)
    for point in tw.grid(*count_tiles(y, ROWS), count_parts(y, COLUMNS, FITS)):
        at = locate(point, ROWS, COLUMNS)
        dx[at] = y[at] * (dy[at] - expected(at))


def softmax_backward(dy: Any, y: Any) -> Any:
    """The gradient of the input, from the result `y` and its gradient."""
    dx, split = empty(y, y.shape), split_rows(y, check_array("y", y))
    kernel = configure(_gradient, split.warps, split.ctas)
    kernel(as_rows(y), as_rows(dy), as_rows(dx), split.rows, split.columns, split.fits)
    return dx
