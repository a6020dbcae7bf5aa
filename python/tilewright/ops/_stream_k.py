"""A matrix product whose last wave is shared evenly by all CTAs, which is known as stream-K."""

import tilewright as tw

from ._rows import wide_dtype

# Tiles go down bands of this many rows, so that a wave's operands stay in the cache.
BAND = 8
# Partial sums are added this many rows at a time, which keeps them in registers.
ROWS = 32


def _locate(tile: int, down: int, across: int, BM: int, BN: int) -> tuple[tw.Span, tw.Span]:
    band, place = divmod(max(tile, 0), max(BAND * across, 1))
    j, i = divmod(place, max(min(BAND, down - band * BAND), 1))
    return tw.span((band * BAND + i) * BM, BM), tw.span(j * BN, BN)


@tw.kernel
def multiply_balanced(a: tw.Array, b: tw.Array, c: tw.Array, TILING: tw.Const) -> None:
    """Each program takes a run of steps: a whole tile's, or an equal share of those left over.

    Nobody waits. The last program to finish its part of a tile adds all of them, in the order of k.
    """
    tw.require(a.shape[1] == b.shape[0], "a has as many columns as b has rows")
    (BM, BN, BK), workers, wide = TILING[:3], tw.multiprocessors(), wide_dtype(a.dtype)
    down, across = tw.cdiv(c.shape[0], BM), tw.cdiv(c.shape[1], BN)
    tiles, steps = down * across, max(tw.cdiv(a.shape[1], BK), 1)
    whole = tiles // workers * workers
    share = max(tw.cdiv((tiles - whole) * steps, workers), 1)
    # From one part to the next, the worker or the tile moves on. So their sum names a part.
    parts = tw.workspace((workers + tiles - whole, min(BM, len(c)), BN), wide)
    arrivals = tw.workspace((workers,), tw.int32, zeroed=True)
    for p in tw.grid(whole + workers):
        start = min(p, whole) * steps + max(p - whole, 0) * share
        stop = min(start + (steps if p < whole else share), tiles * steps)
        for tile in range(start // steps, tw.cdiv(stop, steps)):
            m, n = _locate(tile, down, across, BM, BN)
            low, high = max(start - tile * steps, 0), min(stop - tile * steps, steps)
            acc = tw.zeros((BM, BN), wide)
            for step in range(low, high):
                k = tw.span(step * BK, BK)
                acc = tw.dot(a[m, k], b[k, n], acc)
            if high - low == steps:
                c[m, n] = acc
                continue
            extra, columns = tile - whole, tw.span(0, BN)
            parts[p - whole + extra, tw.span(0, BM), columns] = acc
            first, last = extra * steps // share, ((extra + 1) * steps - 1) // share
            if tw.atomic_add(arrivals, extra, 1) == last - first:
                for row in range(0, BM, ROWS):
                    total = tw.zeros((ROWS, BN), wide)
                    for worker in range(first, last + 1):
                        total += parts[worker + extra, tw.span(row, ROWS), columns]
                    c[tw.span(m.start + row, ROWS), n] = total
