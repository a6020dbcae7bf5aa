"""Chooses how a matrix product is cut into programs."""

import functools
import itertools
import math
from typing import NamedTuple

from ._host import FLOAT8, Gpu, tile_size

# Roughly what one of Hopper's multiprocessors does, and its share of the memory's bandwidth. Only
# chips with grouped products use these. Wrong figures cost some speed, never a result.
PRODUCTS_PER_MICROSECOND = 2.9e6
BYTES_PER_MICROSECOND = 30_304  # From memory.
SUMS_PER_MICROSECOND = 12_000  # To or from the second-level cache.
LAUNCH_MICROSECONDS = 4
# More partial sums than these come from a pool of memory, which costs about as much as a launch.
FEW_SUMS = 30_000
# Balancing the last wave has costs that the estimate misses, so it must promise a clear gain.
MIN_BALANCING_GAIN = 1.12
# A split's share of the inner axis must outweigh the extra pass over its partial sums.
MIN_SPLIT_DEPTH = 1024
# No asynchronous copy can load misaligned rows, so their product takes about this much longer.
MISALIGNED_SLOWDOWN = 3
# The side of the largest tile. What lies past a multiple of it is an edge.
BLOCK = 256
# The dtypes whose products have a plan, and the sizes of their elements.
PLANNED_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8}


class Tiling(NamedTuple):
    """One program's part of the product."""

    rows: int
    columns: int
    depth: int
    ctas: int = 1
    splits: int = 1

    def count_ctas(self, batches: int, m: int, n: int) -> int:
        return batches * -(-m // self.rows) * -(-n // self.columns) * self.ctas


class Part(NamedTuple):
    """A rectangle of the result, with its sides as `find_part` takes them."""

    rows: str
    columns: str
    tiling: Tiling


class Plan(NamedTuple):
    """The grids of one product."""

    parts: tuple[Part, ...]
    # If this is set, one grid of such thin tiles does all parts but the first.
    edge_width: int | None = None
    # Whether all CTAs share the steps of the last wave.
    is_balanced: bool = False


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
# On the same scale, from the peak rate and what the tiles load: small ones spend more instructions
# and more of the caches' bandwidth on their operands.
PRECISE_TILINGS = {
    "float32": (
        (Tiling(128, 128, 32), 0.066),
        (Tiling(64, 64, 32), 0.053),
        (Tiling(32, 32, 32), 0.03),
    ),
    "float64": (
        (Tiling(128, 128, 16), 0.075),
        (Tiling(64, 64, 16), 0.055),
        (Tiling(32, 32, 32), 0.028),
    ),
}


def _get_choices(k: int, dtype: str, wide: bool = True) -> list[tuple[Tiling, float]]:
    if dtype in PRECISE_TILINGS:
        return list(PRECISE_TILINGS[dtype][0 if wide else 1 :])
    # Rows that straddle cache lines cost more to load, which only the largest tile can afford.
    largest, *others = (WIDE_TILINGS if wide else ()) + SQUARE_TILINGS
    return [largest, *((tiling, speed * (0.85 if k % 64 else 1)) for tiling, speed in others)]


def _estimate(choice: tuple[Tiling, float], gpu: Gpu, batches: int, m: int, n: int) -> float:
    """The microseconds until the last wave of CTAs ends, for each step along k."""
    tiling, speed = choice
    waves = math.ceil(tiling.count_ctas(batches, m, n) / gpu.multiprocessors)
    area = tiling.rows * tiling.columns / tiling.ctas
    return waves * area / speed / PRODUCTS_PER_MICROSECOND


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
    elif dtype in PRECISE_TILINGS:
        best = Tiling(64, 64, 16)
    else:
        best = Tiling(tile_size(m, 64, 128), tile_size(n, 64, 128), _get_depth(gpu, dtype))
    idle = gpu.multiprocessors // max(best.count_ctas(batches, m, n), 1)
    return best._replace(splits=max(1, min(idle, k // MIN_SPLIT_DEPTH)))


def choose_tile(gpu: Gpu, batches: int, m: int, n: int, dtype: str) -> tuple[int, int, int]:
    """The rows, columns and depth for one CTA of a kernel that does more than multiply."""
    tiling = choose_tiling(gpu, batches, m, n, 0, dtype, wide=dtype not in PRECISE_TILINGS)
    return tiling.rows // tiling.ctas, tiling.columns, tiling.depth


def find_part(side: str, size: int) -> tuple[int, int]:
    """The start and the length of "all" of an axis, of its whole "blocks" or of its "edge"."""
    cut = size // BLOCK * BLOCK
    return {"all": (0, size), "blocks": (0, cut), "edge": (cut, size - cut)}[side]


def _measure(sides: tuple[str, str], m: int, n: int) -> tuple[int, int]:
    return find_part(sides[0], m)[1], find_part(sides[1], n)[1]


def _estimate_step(gpu: Gpu, m: int, n: int, k: int, dtype: str) -> float:
    step = min(_estimate(choice, gpu, 1, m, n) for choice in _get_choices(k, dtype))
    return step / choose_tiling(gpu, 1, m, n, k, dtype).splits


def _estimate_reading(gpu: Gpu, elements: int, dtype: str) -> float:
    return elements * PLANNED_BYTES[dtype] / BYTES_PER_MICROSECOND / gpu.multiprocessors


def _estimate_launch(gpu: Gpu, m: int, n: int, k: int, dtype: str) -> float:
    step = max(_estimate_step(gpu, m, n, k, dtype), _estimate_reading(gpu, m + n, dtype))
    return k * step + LAUNCH_MICROSECONDS


@functools.lru_cache(maxsize=1024)
def is_worth_realigning(gpu: Gpu, m: int, n: int, k: int, elements: int) -> bool:
    """Whether a product of 16-bit matrices gains more than a copy of one of them costs."""
    gain = (MISALIGNED_SLOWDOWN - 1) * k * _estimate_step(gpu, m, n, k, "float16")
    # There may be a copy of each.
    return gain > 2 * (_estimate_reading(gpu, 2 * elements, "float16") + LAUNCH_MICROSECONDS)


def _estimate_balanced(
    choice: tuple[Tiling, float], gpu: Gpu, m: int, n: int, k: int, dtype: str
) -> float:
    """A CTA stores up to two partial tiles, and the last to arrive at a tile reads all of its."""
    tiling, speed = choice
    tiles, area = tiling.count_ctas(1, m, n), tiling.rows * tiling.columns
    left_over = tiles % gpu.multiprocessors
    if not left_over:
        return math.inf
    step = tiles / gpu.multiprocessors * area / speed / PRODUCTS_PER_MICROSECOND
    reading = _estimate_reading(gpu, m + n, dtype)
    words = area * (2 if dtype == "float64" else 1)
    adding = (3 + gpu.multiprocessors / left_over) * words / SUMS_PER_MICROSECOND
    sums = (gpu.multiprocessors + left_over) * min(m, tiling.rows) * tiling.columns
    return k * max(step, reading) + adding + LAUNCH_MICROSECONDS * (1 + (sums > FEW_SUMS))


def _choose_edge_width(gpu: Gpu, m: int, n: int) -> int | None:
    """The tile with which both edges share one grid, if they are thin and fill the GPU."""
    width = max(m % BLOCK, n % BLOCK)
    if width > 32 or (m + n) // 64 < gpu.multiprocessors // 2:
        return None
    return tile_size(width, 8, 32)


@functools.lru_cache(maxsize=1024)
def choose_plan(gpu: Gpu, m: int, n: int, k: int, dtype: str) -> Plan | None:
    """How to multiply one pair of matrices, if the estimates apply to the chip and the dtype.

    A few rows or columns past the last whole tile can cost a whole further wave. They are then
    cheaper as a skinny product of their own, or with that wave shared out along k.
    """
    if not gpu.chip.has_grouped_products or dtype not in PLANNED_BYTES:
        return None

    def cut(rows: str, columns: str) -> list[tuple[str, str]]:
        edges = [("edge", "all")] * (rows == "blocks") + [(rows, "edge")] * (columns == "blocks")
        return [(rows, columns), *edges]

    def time(cut: list[tuple[str, str]]) -> float:
        return sum(_estimate_launch(gpu, *_measure(sides, m, n), k, dtype) for sides in cut)

    # Beside the slow steps of wider types, balancing costs little, and edges need no grids.
    sides = ("all",) if dtype in PRECISE_TILINGS else ("all", "blocks")
    best = min(itertools.starmap(cut, itertools.product(sides, repeat=2)), key=time)
    lone = [choice for choice in _get_choices(k, dtype) if choice[0].ctas == 1]
    balanced, tiling = min((_estimate_balanced(x, gpu, m, n, k, dtype), x[0]) for x in lone)
    if balanced * MIN_BALANCING_GAIN < time(best):
        return Plan((Part("all", "all", tiling),), is_balanced=True)
    parts = tuple(
        Part(*sides, choose_tiling(gpu, 1, *_measure(sides, m, n), k, dtype)) for sides in best
    )
    return Plan(parts, _choose_edge_width(gpu, m, n) if len(parts) == 3 else None)
