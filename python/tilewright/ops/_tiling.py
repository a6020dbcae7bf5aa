"""Cuts a matrix product into programs, with the few tiles that suit every chip and kernel."""

import functools
import math
from typing import NamedTuple

from ._host import FLOAT8, Gpu, tile_size

# A split's share of the inner axis must outweigh the extra pass over its partial sums.
MIN_SPLIT_DEPTH = 1024
PRECISE = "float32", "float64"


class Tiling(NamedTuple):
    """One program's part of the product."""

    rows: int
    columns: int
    depth: int
    ctas: int = 1
    splits: int = 1
    # Whether it computes the transpose, so that its rows are the instruction's width.
    is_turned: bool = False
    # Whether all CTAs share the steps of the last wave.
    is_balanced: bool = False
    # A ring this short leaves room for a second CTA.
    stages: int | None = None
    # Whether the last tile on an axis overlaps the one before, and not the array's edge.
    steps_back: bool = False

    def count_ctas(self, batches: int, m: int, n: int) -> int:
        return batches * -(-m // self.rows) * -(-n // self.columns) * self.ctas


# The speed of each on a full GPU, relative to the best. Two CTAs share their tile of b.
WIDE_TILINGS = (
    (Tiling(256, 256, 64, ctas=2), 1.0),
    (Tiling(128, 256, 64), 0.99),
    (Tiling(256, 192, 64, ctas=2), 0.97),
)
SQUARE_TILINGS = (
    (Tiling(128, 128, 64), 0.93),
    (Tiling(64, 128, 128), 0.7),
    (Tiling(64, 64, 128), 0.47),
    (Tiling(64, 32, 128), 0.28),
)
SMALL_TILINGS = ((Tiling(64, 64, 32), 1.0), (Tiling(32, 32, 32), 0.65))


def _get_choices(k: int, dtype: str, wide: bool = True) -> list[tuple[Tiling, float]]:
    if dtype in PRECISE:
        return list(SMALL_TILINGS)
    # Rows that straddle cache lines cost more to load, which only the largest tile can afford.
    largest, *others = (WIDE_TILINGS if wide else ()) + SQUARE_TILINGS
    return [largest, *((tiling, speed * (0.85 if k % 64 else 1)) for tiling, speed in others)]


def _estimate(choice: tuple[Tiling, float], gpu: Gpu, batches: int, m: int, n: int) -> float:
    """The time until the last wave of CTAs ends, in no particular unit."""
    tiling, speed = choice
    waves = math.ceil(tiling.count_ctas(batches, m, n) / gpu.multiprocessors)
    area = tiling.rows * tiling.columns / tiling.ctas
    return waves * area / speed


def _get_depth(gpu: Gpu, dtype: str) -> int:
    """Enough steps along k for the chip's best instruction. Only fp8's can be deeper than 64."""
    depths = (k for kind, _, _, k in gpu.chip.matrix_instructions if kind == "fp8")
    return max(64, next(depths, 0) if dtype in FLOAT8 else 0)


@functools.lru_cache(maxsize=1024)
def choose_tiling(
    gpu: Gpu, batches: int, m: int, n: int, k: int, dtype: str, wide: bool = True
) -> Tiling:
    """The tiling that ends first, split along k if it leaves the GPU idle."""
    if gpu.chip.has_grouped_products:
        best, _ = min(
            _get_choices(k, dtype, wide), key=lambda choice: _estimate(choice, gpu, batches, m, n)
        )
        if "8" in dtype:
            best = best._replace(depth=128)
    elif dtype in PRECISE:
        best = Tiling(64, 64, 16)
    else:
        best = Tiling(tile_size(m, 64, 128), tile_size(n, 64, 128), _get_depth(gpu, dtype))
    idle = gpu.multiprocessors // max(best.count_ctas(batches, m, n), 1)
    return best._replace(splits=max(1, min(idle, k // MIN_SPLIT_DEPTH)))


def choose_tile(gpu: Gpu, batches: int, m: int, n: int, dtype: str) -> tuple[int, int, int]:
    """The rows, columns and depth for one CTA of a kernel that does more than multiply."""
    tiling = choose_tiling(gpu, batches, m, n, 0, dtype)
    return tiling.rows // tiling.ctas, tiling.columns, tiling.depth
