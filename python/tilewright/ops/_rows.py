"""How an operation that normalises rows shares them out: by CTA, by cluster or over the grid."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import tilewright as tw

from ._host import CTA_WORDS, find_gpu, tile_size

# A tile that is computed from the arrays at an index, as `locate` gives it.
Term = Callable[[Any], tw.Tile]


class Split(NamedTuple):
    """A program takes `rows` rows, or `columns` of each if they do not fit on chip."""

    rows: int
    columns: int
    warps: int
    ctas: int
    fits: bool


def split_rows(x: Any, dtype: str) -> Split:
    length = x.shape[-1]
    # A short row takes one CTA anywhere, and its launch is too quick to spend time on asking.
    return _split(length, dtype, find_gpu(x).max_ctas if length > CTA_WORDS // 2 else 1)


@functools.lru_cache(maxsize=256)
def _split(length: int, dtype: str, max_ctas: int) -> Split:
    per_cta = CTA_WORDS // 2 if dtype == "float64" else CTA_WORDS
    per_warp = per_cta // 16
    if length > max_ctas * per_cta:
        return Split(1, per_cta, 8, 1, fits=False)
    columns = tile_size(length, 1, max_ctas * per_cta)
    ctas = max(columns // per_cta, 1)
    rows = max(2 * per_warp // columns, 1)
    return Split(rows, columns, min(rows * columns // ctas // per_warp, 8), ctas, fits=True)


def wide_dtype(dtype: Any) -> Any:
    return dtype if dtype == tw.float64 else tw.float32


def as_rows(x: Any) -> Any:
    """A vector is a matrix of one row."""
    return x[None] if x.ndim == 1 else x


def count_tiles(x: tw.Array, rows: int) -> Any:
    """The extents of a grid over all axes but the last."""
    return *x.shape[:-2], tw.cdiv(x.shape[-2], rows)


def locate(point: Any, rows: int, columns: int) -> Any:
    return *point[:-2], tw.span(point[-2] * rows, rows), tw.span(point[-1] * columns, columns)


def count_parts(x: tw.Array, COLUMNS: int, FITS: bool) -> int:
    """The tiles along one row."""
    tw.require(not FITS or x.shape[-1] <= COLUMNS, "a row fits in one tile")
    return 1 if FITS else tw.cdiv(x.shape[-1], COLUMNS)


def sum_long_rows(x: tw.Array, term: Term, COLUMNS: int) -> tw.Array:
    """A grid in which a scan across each row leaves its sum with the last program."""
    sums = tw.workspace(x.shape[:-1], wide_dtype(x.dtype))
    last = tw.cdiv(x.shape[-1], COLUMNS) - 1
    for point in tw.grid(*count_tiles(x, 1), last + 1):
        total = tw.cumsum(tw.sum(term(locate(point, 1, COLUMNS)), 1), 0, across=point[-1])
        if point[-1] == last:
            sums[point[:-1]] = total.reshape()
    return sums


def sum_rows(x: tw.Array, term: Term, COLUMNS: int, FITS: bool) -> Term:
    """The sum of a term over whole rows: within the tile if they fit, else from a grid of its own.

    The compiler merges the loads and the sums that a program's terms repeat.
    """
    if FITS:
        return lambda at: tw.sum(term(at), 1, keepdims=True)
    sums = sum_long_rows(x, term, COLUMNS)
    return lambda at: sums[at[:-1]][:, None]
