"""Chooses how a matrix product is cut into programs."""

import functools
import math
from typing import NamedTuple

from ._host import tile_size

# The multiprocessors of a Hopper GPU. A wrong count costs some speed, never a result.
MULTIPROCESSORS = 132
# A split's share of the inner axis must outweigh the extra pass over its partial sums.
MIN_SPLIT_DEPTH = 1024


class Tiling(NamedTuple):
    """One program's part of the product. Its columns are tiles of these widths, side by side."""

    rows: int
    widths: tuple[int, ...]
    depth: int
    ctas: int = 1
    splits: int = 1

    def count_ctas(self, batches: int, m: int, n: int) -> int:
        return batches * -(-m // self.rows) * -(-n // sum(self.widths)) * self.ctas


# The speed of each on a full GPU, relative to the best. Two CTAs share their tile of b.
WIDE_TILINGS = (
    (Tiling(256, (256,), 64, ctas=2), 1.0),
    (Tiling(128, (256,), 64), 0.99),
    (Tiling(256, (128, 64), 64, ctas=2), 0.97),
)
SQUARE_TILINGS = (
    (Tiling(128, (128,), 64), 0.93),
    (Tiling(64, (128,), 128), 0.7),
    (Tiling(64, (64,), 128), 0.47),
)


@functools.lru_cache(maxsize=1024)
def choose_tiling(
    batches: int, m: int, n: int, k: int, dtype: str, target: str, wide: bool = True
) -> Tiling:
    """The tiling whose last wave of CTAs ends first, split along k if it leaves the GPU idle."""

    def time(choice: tuple[Tiling, float]) -> float:
        tiling, speed = choice
        waves = math.ceil(tiling.count_ctas(batches, m, n) / MULTIPROCESSORS)
        return waves * tiling.rows * sum(tiling.widths) / tiling.ctas / speed

    if dtype in ("float32", "float64"):
        best = Tiling(64, (64,), 16)
    elif target != "sm_90a":
        best = Tiling(tile_size(m, 64, 128), (tile_size(n, 64, 128),), 64)
    else:
        best, _ = min((WIDE_TILINGS if wide else ()) + SQUARE_TILINGS, key=time)
        if "8" in dtype:
            best = best._replace(depth=128)
    idle = MULTIPROCESSORS // max(best.count_ctas(batches, m, n), 1)
    return best._replace(splits=max(1, min(idle, k // MIN_SPLIT_DEPTH)))
