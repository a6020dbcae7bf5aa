"""How an operation that normalises rows shares them out: by CTA, by cluster or over the grid."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import tilewright as tw

from .._arrays import describe
from ._host import CTA_WORDS, find_gpu, tile_size

# A tile that is computed from the arrays at an index, as `locate` gives it.
Term = Callable[[Any], tw.Tile]


# Rows of more bytes than this, which do not start at whole words, are read from the word before.
WORD_BYTES, MIN_STEPPED_BYTES = 16, 8192


class Split(NamedTuple):
    """A program takes `rows` rows, or `columns` of each if they do not fit on chip."""

    rows: int
    columns: int
    warps: int
    ctas: int
    fits: bool
    # If this is above 1, it is the elements of a word, and `locate_words` gives the tiles.
    word: int = 1


def split_rows(x: Any, dtype: str, is_light: bool = False, may_step: bool = False) -> Split:
    """A kernel is light if it holds only one tile, and may step if it uses `locate_words`."""
    length, size = x.shape[-1], np.dtype(getattr(tw, dtype)).itemsize
    # A short row takes one CTA anywhere, and its launch is too quick to spend time on asking.
    max_ctas = find_gpu(x).max_ctas if length > CTA_WORDS // 2 else 1
    word = WORD_BYTES // size
    if may_step and length % word and length * size > MIN_STEPPED_BYTES and _is_dense(x):
        stepped = _split(length + word - 1, size, max_ctas, is_light, is_stepped=True)
        if stepped.fits:
            return stepped._replace(word=word)
    return _split(length, size, max_ctas, is_light)


def _is_dense(x: Any) -> bool:
    steps = itertools.accumulate(x.shape[:0:-1], operator.mul, initial=1)
    return describe("x", x).strides[::-1] == tuple(steps)


@functools.lru_cache(maxsize=256)
def _split(
    length: int, size: int, max_ctas: int, is_light: bool, is_stepped: bool = False
) -> Split:
    per_cta = CTA_WORDS // 2 if size == 8 else CTA_WORDS
    per_warp = per_cta // 16
    if length > max_ctas * per_cta * 3 // 2:
        return Split(1, per_cta, 8, 1, fits=False)
    columns = tile_size(length, 1, 2 * max_ctas * per_cta)
    # The warps at the ends of a stepped row are late. In smaller CTAs, they hold up fewer others.
    share = per_cta // 2 if is_stepped and columns <= max_ctas * per_cta // 2 else per_cta
    ctas = min(max(columns // share, 1), max_ctas)
    rows = max(2 * per_warp // columns, 1)
    # A row that overfills its CTAs is still better read once, by fewer resident threads.
    most_warps = 16 if columns > ctas * per_cta and not is_light else 8 * share // per_cta
    warps = min(rows * columns // ctas // per_warp, most_warps)
    # Every thread takes the same number of whole words.
    step = min(ctas * warps * per_warp // 4, columns)
    return Split(rows, max(-(-length // step), 1) * step, warps, ctas, fits=True)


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


def locate_words(point: Any, x: tw.Array, rows: int, columns: int, word: int) -> Any:
    """If `word` is above 1, the one tile of a dense row starts at the word that the row starts in."""
    if word == 1:
        return locate(point, rows, columns)
    start = 0
    for i, size in zip(point[:-1], x.shape[1:], strict=True):
        start = (start + i) % word * (size % word)
    return *point[:-2], tw.span(point[-2], 1), tw.span(-(start % word), columns)


def count_parts(x: tw.Array, COLUMNS: int, FITS: bool, WORD: int = 1) -> int:
    """The tiles along one row."""
    tw.require(not FITS or x.shape[-1] + WORD - 1 <= COLUMNS, "a row fits in one tile")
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
