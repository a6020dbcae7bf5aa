"""Where attention finds each sequence in its arrays, and which keys each query sees.

This is all kernel code. What a call does not use is `None`, and compiles to nothing.
"""

from typing import Any, NamedTuple

import tilewright as tw


class Sequence(NamedTuple):
    """The positions of one sequence. Those past its length read as zero, whatever they hold."""

    batch: int
    # None if the sequence fills its axis.
    start: int | None
    length: int
    # Its results are zero from its length up to here.
    room: int
    pages: tw.Array | None = None

    def load(
        self, x: tw.Array, head: int, n: tw.Span, *rest: tw.Span, in_page: bool = False
    ) -> Any:
        """`in_page` promises that `n` lies within one page, so that it need not be gathered."""
        if self.start is None:
            return x[self.batch, head, n, *rest]
        if self.pages is None:
            return x[self.batch, head, self.start : self.start + self.length][n, *rest]
        size = x.shape[2]
        if in_page:
            page, first = divmod(n.start, size)
            held = x[self.pages[page], head, : self.length - page * size]
            return held[tw.span(first, n.size), *rest]
        pages = tw.load(self.pages, n.index // size, fill=-1, mask=n.index < self.length)
        return x[pages, head, n.index % size, *rest]

    def store(self, value: tw.Tile, x: tw.Array, head: int, n: tw.Span, *rest: tw.Span) -> None:
        if self.start is None:
            x[self.batch, head, n, *rest] = value
        else:
            index = n.index[:, None] if rest else n.index
            view = x[self.batch, head, self.start : self.start + self.room]
            view[n, *rest] = tw.where(index < self.length, value, 0)


class Side(NamedTuple):
    """How the queries, or the keys and values, hold their sequences.

    Packed ones lie end to end. What lies before the first and after the last counts as the
    sequences -1 and `len(starts) - 1`, which are empty.
    """

    lengths: tw.Array | None = None
    starts: tw.Array | None = None
    table: tw.Array | None = None

    def count_tiles(self, x: tw.Array, TILE: int) -> int:
        """For each batch of `x`. Packed sequences get one more each, for their ragged ends."""
        tiles = tw.cdiv(x.shape[2], TILE)
        return tiles if self.starts is None else tiles + len(self.starts) + 1

    def locate(self, x: tw.Array, batch: int, tile: int, TILE: int) -> tuple[int, int]:
        """The sequence that a tile belongs to, and its first position in that."""
        if self.starts is None:
            return batch, tile * TILE
        # A binary search for the last sequence whose first tile is not past this one.
        low, high = -1, len(self.starts)
        for _ in range(_count_bits(len(self.starts))):
            middle = (low + high) // 2
            has_begun = self.starts[middle] // TILE + middle < tile
            low, high = (middle, high) if has_begun else (low, middle)
        # The clamps only tell the compiler that these fit 32 bits, and that TMA may use them.
        number = max(min(low, len(self.starts)), -1)
        first = tile - (self.starts[number] // TILE + number + 1)
        return number, max(min(first * TILE, x.shape[2]), 0)

    def measure(self, x: tw.Array) -> int:
        """The most positions that a sequence can have."""
        return x.shape[2] if self.table is None else x.shape[2] * self.table.shape[1]

    def find(self, x: tw.Array, number: int) -> Sequence:
        batch, start, room = number, 0, self.measure(x)
        if self.lengths is None and self.starts is None and self.table is None:
            return Sequence(batch, None, room, room)
        length = room
        if self.starts is not None:
            start, stop = self.starts[number], self.starts[number + 1]
            is_last = number == len(self.starts) - 1
            stop = room if is_last else stop
            assert 0 <= start <= stop <= room, "cu_seqlens rise, and stay within their arrays"
            start, stop = min(max(start, 0), room), min(max(stop, 0), room)
            batch, room = 0, max(stop - start, 0)
            length = 0 if number < 0 or is_last else room
        if self.lengths is not None:
            assert 0 <= self.lengths[number] <= room, "seqlens stay within their arrays"
            length = min(max(self.lengths[number], 0), room)
        pages = None if self.table is None else self.table[number]
        return Sequence(batch, start, length, room, pages)


def _count_bits(n: int) -> int:
    """`n.bit_length()`, in a form that the warp which makes TMA's copies can follow."""
    bits = 0
    for width in 32, 16, 8, 4, 2, 1:
        bits += width if n >> (bits + width) else 0
    return bits + 1


class Band(NamedTuple):
    """Query i sees the keys from i + low to i + high. `None` is no limit."""

    low: int | None
    high: int | None

    def reach(self, first: int, size: int, length: int) -> tuple[int, int]:
        """The start and the stop of the keys, among `length`, that any of these queries sees."""
        start = 0 if self.low is None else max(first + self.low, 0)
        return start, length if self.high is None else min(length, first + size + self.high)

    def walk(self, rows: Sequence, tile: tw.Span, columns: Sequence, STEP: int) -> range:
        """The steps along `columns` in which this tile of `rows` sees anything."""
        start, stop = self.reach(tile.start, tile.size, columns.length)
        if rows.start is not None:
            stop = stop if tile.start < rows.length else 0
        return range(start // STEP * STEP, stop, STEP)

    def turn(self) -> "Band":
        """The band in which keys and queries have changed places."""
        return Band(*(None if limit is None else -limit for limit in (self.high, self.low)))

    def narrow(self, seen: Any, rows: tw.Tile, columns: tw.Tile) -> Any:
        if self.high is not None:
            seen = seen & (columns <= rows[:, None] + self.high)
        if self.low is not None:
            seen = seen & (columns >= rows[:, None] + self.low)
        return seen


class Layout(NamedTuple):
    """All of the above for one call."""

    queries: Side = Side()
    keys: Side = Side()
    left: int | None = None
    right: int | None = None

    def find(
        self, q: tw.Array, k: tw.Array, number: int, CAUSAL: bool, LOWER_RIGHT: bool
    ) -> tuple[Sequence, Sequence, Band]:
        queries, keys = self.queries.find(q, number), self.keys.find(k, number)
        shift, right = keys.length - queries.length if LOWER_RIGHT else 0, self.right
        low = None if self.left is None else shift - self.left
        return (
            queries,
            keys,
            Band(low, shift if CAUSAL else None if right is None else shift + right),
        )
