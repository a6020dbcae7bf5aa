"""Root-mean-square normalisation along the last axis."""

from typing import Any

import tilewright as tw

from ._host import FLOATS, check_array, configure, empty
from ._operation import operation
from ._rows import as_rows, count_parts, count_tiles, locate_words, split_words, sum_long_rows


def _shift(weight: tw.Array, WORD: int, COLUMNS: int) -> tw.Array:
    """Row s is the weights after s zeros, for tiles that start s columns early."""
    shifted = tw.workspace((WORD, COLUMNS), weight.dtype)
    for s, j in tw.grid(WORD, tw.cdiv(COLUMNS, 1024)):
        shifted[s, tw.span(j * 1024, 1024)] = weight[tw.span(j * 1024 - s, 1024)]
    return shifted


@tw.kernel
def _normalise(x: tw.Array, weight: tw.Array, y: tw.Array, eps: float, SPLIT: tw.Const) -> None:
    """If a row fits one tile, it is read only once."""
    ROWS, COLUMNS, FITS, WORD = SPLIT.rows, SPLIT.columns, SPLIT.fits, SPLIT.word
    length = x.shape[-1]
    tw.require(weight.shape == (length,), "weight has one element for each column of x")
    sums = None if FITS else sum_long_rows(x, lambda at: x[at] * x[at], COLUMNS)
    shifted = _shift(weight, WORD, COLUMNS) if WORD > 1 else None

    def load_weights(n: tw.Span) -> Any:
        return weight[n] if shifted is None else shifted[-n.start, tw.span(0, COLUMNS)]

    for point in tw.grid(*count_tiles(x, ROWS), count_parts(x, COLUMNS, FITS, WORD)):
        at = locate_words(point, x, ROWS, COLUMNS, WORD)
        # Loaded now, the weights arrive while a cluster meets, if there are registers to spare.
        v, w = x[at], load_weights(at[-1]) if SPLIT.warps <= 8 else None
        squares = tw.sum(v * v, 1, keepdims=True) if sums is None else sums[point[:-1]]
        y[at] = v * tw.rsqrt(squares / length + eps) * (load_weights(at[-1]) if w is None else w)


@operation
def rms_norm(x: Any, weight: Any, eps: float = 1e-6) -> Any:
    """`x / sqrt(mean(x ** 2) + eps) * weight`, with the mean taken along the last axis."""
    dtype = check_array("x", x, FLOATS)
    check_array("weight", weight, FLOATS)
    y, split = empty(x, x.shape), split_words(x, dtype, full_warps=16)
    kernel = configure(_normalise, split.warps, split.ctas)
    kernel(as_rows(x), weight, as_rows(y), float(eps), split)
    return y
