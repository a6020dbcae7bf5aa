"""How an operation that normalises rows shares them out: by CTA, by cluster or over the grid."""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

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


def split_rows(x: Any, dtype: str) -> Split:
    return _split(x.shape[-1], _get_size(dtype), _find_max_ctas(x))


def split_words(x: Any, dtype: str, full_warps: int) -> Split:
    """The same for a kernel that holds little and uses `locate_words`.

    A row that overfills its CTAs by up to half is still better read once, with up to `full_warps`.
    """
    length, size, max_ctas = x.shape[-1], _get_size(dtype), _find_max_ctas(x)
    word = WORD_BYTES // size
    if length % word and length * size > MIN_STEPPED_BYTES and _is_dense(x):
        stepped = _split(length + word - 1, size, max_ctas, full_warps, word)
        if stepped.fits:
            return stepped
    return _split(length, size, max_ctas, full_warps)


def _get_size(dtype: str) -> int:
    return int(getattr(tw, dtype).itemsize)


def _find_max_ctas(x: Any) -> int:
    # A short row takes one CTA anywhere, and its launch is too quick to spend time on asking.
    return find_gpu(x).max_ctas if x.shape[-1] > CTA_WORDS // 2 else 1


def _is_dense(x: Any) -> bool:
    steps = itertools.accumulate(x.shape[:0:-1], operator.mul, initial=1)
    return describe("x", x).strides[::-1] == tuple(steps)


@functools.lru_cache(maxsize=256)
def _split(length: int, size: int, max_ctas: int, full_warps: int = 0, word: int = 1) -> Split:
    """`full_warps` are those of an overfilled CTA, if the kernel may have one."""
    per_cta = CTA_WORDS // 2 if size == 8 else CTA_WORDS
    per_warp, room = per_cta // 16, max_ctas * per_cta
    if length > (room * 3 // 2 if full_warps else room):
        return Split(1, per_cta, 8, 1, fits=False)
    columns = tile_size(length, 1, 2 * room)
    # The warps at the ends of a stepped row are late. In smaller CTAs, they hold up fewer others.
    share = per_cta // 2 if word > 1 and columns <= room // 2 else per_cta
    ctas = min(max(columns // share, 1), max_ctas)
    rows = max(2 * per_warp // columns, 1)
    most_warps = full_warps if columns > room else 8 * share // per_cta
    warps = min(rows * columns // ctas // per_warp, most_warps)
    if rows == 1:
        # Every thread takes the same number of whole words.
        step = ctas * warps * per_warp // 4
        columns = tw.cdiv(length, step) * step
    return Split(rows, columns, warps, ctas, True, word)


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
    """If `word` is above 1, the one tile of a dense row starts at that row's first word."""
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
