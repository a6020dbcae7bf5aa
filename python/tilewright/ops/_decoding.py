"""Attention for a few queries on many keys, which is bound by reading the keys and values.

The heads that share keys share a tile too, so that those are read once. If that leaves too few
programs, the keys are split among more, and a second grid merges their sums in order.
"""

import tilewright as tw

from ._online_softmax import LOWEST_FLOAT32, attend, check_call, find_level, invert
from ._sequences import Layout

MAX_SPLITS = 64
# A split's keys must outweigh the writing and reading of its sums.
MIN_SPLIT_KEYS, MIN_TAIL_KEYS = 256, 1536


def count_splits(programs: int, keys: int, multiprocessors: int) -> int:
    """As many as give each multiprocessor two programs.

    A few long programs beyond whole waves would end alone, and cannot keep memory busy.
    """
    waves, rest = programs // multiprocessors, programs % multiprocessors
    has_tail = 3 <= waves < 12 and 0 < 3 * rest <= multiprocessors and keys >= MIN_TAIL_KEYS
    wanted = 4 if has_tail else 2 * multiprocessors // max(programs, 1)
    return max(min(wanted, keys // MIN_SPLIT_KEYS, MAX_SPLITS), 1)


@tw.kernel
def decode(
    q: tw.Array,
    k: tw.Array,
    v: tw.Array,
    out: tw.Array,
    scale: float,
    CAUSAL: tw.Const,
    BM: tw.Const,
    BN: tw.Const,
    D: tw.Const,
    DV: tw.Const,
    FORM: tw.Const,
    layout: Layout,
    levels: tw.Array | None,
    SPLIT: tw.Const,
) -> None:
    scale = check_call(q, k, v, scale, BN, D, DV, FORM)
    (batch, heads, length), group = q.shape[:3], q.shape[1] // k.shape[1]
    grid, splits, dv = (batch, k.shape[1], tw.cdiv(length * group, BM)), 1, tw.span(0, DV)
    if SPLIT:
        programs = grid[0] * grid[1] * grid[2]
        splits = count_splits(programs, layout.keys.measure(k), tw.multiprocessors())
        sums = tw.workspace((2, batch, heads, length, splits), tw.float32)
        parts = tw.workspace((batch, heads, length, splits, DV), tw.float32)
    for b, g, i, split in tw.grid(*grid, splits):
        queries, keys, band = layout.find(q, k, b, CAUSAL, FORM.lower_right)
        rows = i * BM + tw.arange(BM)
        at = b, g * group + rows % group, rows // group
        is_live = at[2] < queries.length
        start, stop = band.reach(0, queries.length, keys.length)
        share = tw.cdiv(tw.cdiv(max(stop, 0), BN) - start // BN, splits)
        start = max(start // BN + split * share, 0) * BN
        steps = range(start, min(start + share * BN, stop), BN)
        tile = tw.load(q, (*at, tw.span(0, D)), mask=is_live[:, None])
        top, total, acc = attend(tile, at[2], k, v, g, keys, steps, band, scale, BN, DV, FORM)
        total = tw.where(is_live, total, 0)
        if SPLIT:
            sums[0, *at, split], sums[1, *at, split], parts[*at, split, dv] = top, total, acc
        else:
            out[*at, dv] = acc * invert(total)[:, None]
            if levels is not None:
                levels[at] = find_level(top, total, scale, FORM)
    if SPLIT:
        for b, h, t in tw.grid(batch, heads, length):
            at, s = (b, h, t), tw.span(0, MAX_SPLITS)
            tops = tw.load(sums, (0, *at, s), fill=LOWEST_FLOAT32)
            top = tw.max(tops)
            decay = tw.exp2(tops - top, approx=True)
            total = tw.sum(sums[1, *at, s] * decay)
            out[*at, dv] = tw.sum(parts[*at, s, dv] * decay[:, None], 0) * invert(total)
            if levels is not None:
                levels[at] = find_level(top, total, scale, FORM)
