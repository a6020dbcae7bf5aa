"""Layer normalisation along the last axis, and the gradient that it shares with `rms_norm`."""

from typing import Any

import tilewright as tw

from ._host import FLOATS, check_array, check_shape, configure, empty, tile_size
from ._operation import operation
from ._rows import Term, as_rows, count_parts, count_tiles, locate, split_rows, sum_rows, wide_dtype

# The widest tile of the gradient, which holds five such at a time.
MAX_COLUMNS = 8192


def _standardise(
    x: tw.Array, eps: float, CENTRE: bool, COLUMNS: int, FITS: bool
) -> tuple[Term, Term]:
    """The rows less their means, if they are to be centred, and what scales those to 1."""
    share = 1 / x.shape[-1]
    total = sum_rows(x, lambda at: x[at], COLUMNS, FITS) if CENTRE else None

    def centred(at: Any) -> Any:
        if total is None:
            return x[at]
        return tw.where(at[-1].index < x.shape[-1], x[at] - total(at) / x.shape[-1], 0)

    squares = sum_rows(x, lambda at: centred(at) * centred(at), COLUMNS, FITS)
    return centred, lambda at: tw.rsqrt(squares(at) * share + eps)


@tw.kernel
def _layer_norm(
    x: tw.Array,
    weight: tw.Array | None,
    bias: tw.Array | None,
    y: tw.Array,
    eps: float,
    ROWS: tw.Const,
    COLUMNS: tw.Const,
    FITS: tw.Const,
) -> None:
    centred, scale = _standardise(x, eps, True, COLUMNS, FITS)
    for point in tw.grid(*count_tiles(x, ROWS), count_parts(x, COLUMNS, FITS)):
        at = locate(point, ROWS, COLUMNS)
        unit = centred(at) * scale(at)
        weighted = unit if weight is None else unit * weight[at[-1]]
        y[at] = weighted if bias is None else weighted + bias[at[-1]]


@operation
def layer_norm(x: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Any:
    """`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, along the last axis."""
    dtype = check_array("x", x, FLOATS)
    for name, vector in ("weight", weight), ("bias", bias):
        if vector is not None:
            check_shape(name, vector, FLOATS, [x.shape[-1]])
    y, split = empty(x, x.shape), split_rows(x, dtype)
    kernel = configure(_layer_norm, split.warps, split.ctas)
    kernel(as_rows(x), weight, bias, as_rows(y), float(eps), split.rows, split.columns, split.fits)
    return y


@tw.kernel
def _gradient(
    x: tw.Array,
    weight: tw.Array | None,
    dy: tw.Array,
    dx: tw.Array,
    sums: tw.Array,
    eps: float,
    CENTRE: tw.Const,
    ROWS: tw.Const,
    COLUMNS: tw.Const,
    FITS: tw.Const,
) -> None:
    """Each program adds up its own rows' share of `sums`, and a last grid adds those in order."""
    (rows, length), wide = x.shape, sums.dtype
    centred, scale = _standardise(x, eps, CENTRE, COLUMNS, FITS)

    def pull(at: Any) -> Any:
        return dy[at] if weight is None else dy[at] * weight[at[-1]]

    along = sum_rows(x, lambda at: pull(at) * centred(at), COLUMNS, FITS)
    level = sum_rows(x, pull, COLUMNS, FITS) if CENTRE else lambda at: 0
    tiles, across = tw.cdiv(rows, ROWS), count_parts(x, COLUMNS, FITS)
    busy = tw.multiprocessors() * max(MAX_COLUMNS // (ROWS * COLUMNS), 1)
    parts = tw.workspace((len(sums), min(tiles, tw.cdiv(busy, across)), length), wide)
    for p, j in tw.grid(parts.shape[1], across):
        dweight, dbias = tw.zeros((ROWS, COLUMNS), wide), tw.zeros((ROWS, COLUMNS), wide)
        for i in range(p, tiles, parts.shape[1]):
            at = locate((i, j), ROWS, COLUMNS)
            # Without `eps`, a row past the end would have an infinite scale.
            factor = tw.where(at[0].index[:, None] < rows, scale(at), 0)
            unit = centred(at) * factor
            dweight, dbias = dweight + dy[at] * unit, dbias + dy[at]
            dx[at] = (pull(at) - unit * (along(at) * factor / length) - level(at) / length) * factor
        parts[0, p, tw.span(j * COLUMNS, COLUMNS)] = tw.sum(dweight, 0)
        if CENTRE:
            parts[1, p, tw.span(j * COLUMNS, COLUMNS)] = tw.sum(dbias, 0)
    for which, j in tw.grid(len(sums), tw.cdiv(length, 32)):
        n, total = tw.span(j * 32, 32), tw.zeros((64, 32), wide)
        for p in range(0, parts.shape[1], 64):
            total += parts[which, tw.span(p, 64), n]
        sums[which, n] = tw.sum(total, 0)


def norm_backward(dy: Any, x: Any, weight: Any, eps: float, centre: bool) -> tuple[Any, Any]:
    """The gradient of a matrix `x`, and in the wide type a row with that of the weight.

    `centre` is for `layer_norm`, and adds a row for the bias.
    """
    wide, length = str(wide_dtype(check_array("x", x))), x.shape[1]
    dx, sums = empty(x, x.shape), empty(x, (1 + centre, length), wide)
    columns = tile_size(length, 1, MAX_COLUMNS // 2 if wide == "float64" else MAX_COLUMNS)
    rows = max(2048 // columns, 1)
    kernel = configure(_gradient, rows * columns // 512)
    kernel(x, weight, dy, dx, sums, eps, centre, rows, columns, length <= columns)
    return dx, sums
