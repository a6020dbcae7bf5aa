"""The loop of attention's forward pass, which never stores the scores."""

import math
from typing import NamedTuple

import tilewright as tw

from ._sequences import Band, Sequence

LOG2_E = math.log2(math.e)
LOWEST_FLOAT32 = -math.ldexp(2**24 - 1, 104)


class Form(NamedTuple):
    """The rarer constants of a call."""

    lower_right: bool = False
    # Whether the scale, in base 2, is outside (0, 2], so that it takes a product of its own.
    scales_first: bool = False
    # Whether every step's keys lie within one page.
    in_page: bool = False


def check_call(
    q: tw.Array, k: tw.Array, v: tw.Array, scale: float, BN: int, D: int, DV: int, FORM: Form
) -> float:
    """Requires what the constants were chosen for, and gives the scale for exponents in base 2."""
    tw.require(q.shape[3] <= D and v.shape[3] <= DV, "a head fits in one tile")
    tw.require(FORM.scales_first or 0 < scale * LOG2_E <= 2, "scale is in (0, 2 log 2]")
    tw.require(not FORM.in_page or k.shape[2] % BN == 0, "a page is a whole number of steps")
    return scale * LOG2_E


def _raise_top(top: tw.Tile, peak: tw.Tile, scale: float, lift: float) -> tuple[tw.Tile, tw.Tile]:
    """Each row's new `top`, and the factor with which a score's exponent is `score * factor - top`.

    That multiply-add leaves the rounding error of `top` in every exponent. Below 2^28 it is at most
    8, and cancels. From there on any score but the peak weighs under 2^-16, so a larger factor does
    no harm, and a power of two leaves no error.
    """
    scaled, exact = peak * scale, 2 if scale > 1 else 1
    lifted = scaled - tw.where(abs(scaled) < 2**24, lift, 0) if lift else scaled
    top = tw.maximum(top, tw.where(abs(scaled) < 2**28, lifted, peak * exact))
    return top, tw.where(abs(top) < 2**28, scale, exact)


def attend(
    queries: tw.Tile,
    rows: tw.Span | tw.Tile,
    k: tw.Array,
    v: tw.Array,
    head: int,
    keys: Sequence,
    steps: range,
    band: Band,
    scale: float,
    BN: int,
    DV: int,
    FORM: Form,
) -> tuple[tw.Tile, tw.Tile, tw.Tile]:
    """For each query `top`, the total of its weights `2 ** (score - top)`, and the weighted values.

    `rows` are the queries' positions. Those of a span take no registers between steps.
    """
    (BM, D), rest = queries.shape, 1.0 if FORM.scales_first else scale
    # Small weights must stay clear of float16's subnormals, which some chips flush.
    lift = 14.0 if v.dtype == tw.float16 else 0.0
    # It starts finite, so that a score of minus infinity always has weight 0.
    top = tw.full((BM,), LOWEST_FLOAT32, tw.float32)
    total, acc = tw.zeros((BM,), tw.float32), tw.zeros((BM, DV), tw.float32)
    for n0 in steps:
        n = tw.span(n0, BN)
        positions = rows.index if isinstance(rows, tw.Span) else rows
        seen = band.narrow(n.index < keys.length, positions, n.index)
        scores = tw.dot(queries, keys.load(k, head, n, tw.span(0, D), in_page=FORM.in_page).T)
        scores = tw.where(seen, scores * scale if FORM.scales_first else scores, -math.inf)
        # The sums are kept relative to the largest score so far.
        new_top, factor = _raise_top(top, tw.max(scores, 1), rest, lift)
        powers = tw.exp2(tw.fma(scores, factor[:, None], -new_top[:, None]), approx=True)
        decay, top = tw.exp2(top - new_top, approx=True), new_top
        total, weights = total * decay + tw.sum(powers, 1), powers.astype(v.dtype)
        values = keys.load(v, head, n, tw.span(0, DV), in_page=FORM.in_page)
        acc = tw.dot(weights, values, acc * decay[:, None])
    return top, total, acc


def invert(total: tw.Tile) -> tw.Tile:
    """A query that sees nothing gets zero."""
    return tw.where(total == 0, 0, 1 / total)


def find_level(top: tw.Tile, total: tw.Tile, scale: float, FORM: Form) -> tw.Tile:
    """The base-2 logarithm of the sum of a query's weights, from which the backward pass starts."""
    if not FORM.scales_first:
        top = tw.where(abs(top) < 2**28, top, top * (scale / (2 if scale > 1 else 1)))
    return tw.where(total == 0, math.inf, top + tw.log2(total))
