"""Chooses the tiling of `matmul` on chips with grouped products, by an estimate of its time.

The figures are fitted to the times of some 9,000 tilings of 300 shapes on an H200, and serve
Blackwell too. Wrong ones cost some speed, never a result. `_tiling` chooses for everything else.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import tilewright as tw

from ._host import Gpu
from ._tiling import Tiling


class Rates(NamedTuple):
    """Elements a microsecond, for one dtype."""

    # Products, on one multiprocessor, by the largest tile.
    products: float
    # Operands into one multiprocessor, and out of the whole of memory.
    loads: float
    memory: float
    # Results out of one multiprocessor; partial sums through the second grid of a split.
    results: float
    parts: float


HALF = Rates(3.41e6, 57e3, 1.66e6, 10_400, 0.96e6)
RATES = {
    "float16": HALF,
    "bfloat16": HALF,
    "float32": Rates(1.88e5, math.inf, 0.83e6, 5_800, 2.4e6),
    "float64": Rates(2.29e5, math.inf, 0.41e6, 5_100, 0.37e6),
}
# With the speed of each, relative to the largest.
PRECISE_TILINGS = {
    "float32": {
        Tiling(128, 128, 64): 1.0,
        Tiling(128, 96, 32): 0.89,
        Tiling(64, 64, 32): 0.82,
        Tiling(64, 32, 32): 0.7,
        Tiling(32, 32, 32): 0.58,
    },
    "float64": {
        Tiling(128, 128, 32): 1.0,
        Tiling(96, 128, 32): 0.99,
        Tiling(128, 64, 32): 0.91,
        Tiling(64, 64, 32, stages=3): 0.93,
        Tiling(64, 64, 32): 0.76,
        Tiling(64, 32, 32): 0.56,
    },
}
# Whether a 16-bit tile is turned, its height and its CTAs, and its least and greatest width.
HALF_SHAPES = (
    (False, 64, 1, 32, 256),
    (False, 128, 1, 32, 256),
    (False, 256, 2, 128, 256),
    (True, 64, 1, 8, 256),
    (True, 128, 1, 8, 256),
    (True, 256, 1, 8, 128),
)
# These widths share out a few hundred rows more evenly.
ODD_WIDTHS = 72, 88, 104, 136, 152
# Each is a kernel to compile.
SPLITS = 2, 3, 4, 5, 6, 8, 12, 16, 32, 64, 128
MIN_SPLIT_STEPS = 3
SPLIT_MICROSECONDS, PAIR_MICROSECONDS, BALANCING_MICROSECONDS = 1.06, 0.55, 4.5
# Partial sums that one multiprocessor stores or adds in a microsecond.
BALANCED_SUMS = 18_000


class Product(NamedTuple):
    batches: int
    m: int
    n: int
    k: int
    dtype: str
    # Whether `a` and `b` have neighbours along k. TMA cuts other rows into boxes of 64.
    along_k: tuple[bool, bool] = (True, True)


def list_half_tilings(gpu: Gpu, along_k: tuple[bool, bool]) -> Iterator[Tiling]:
    """An instruction is 64 rows tall and of almost any width, which may lie along either axis."""
    for is_turned, height, ctas, least, most in HALF_SHAPES:
        is_fine = along_k[not is_turned] and gpu.has_wgmma
        fine = (8, *range(16, 257, 16), *(ODD_WIDTHS if is_turned and height <= 128 else ()))
        for width in fine if is_fine else (32, 64, 128, 256):
            if least <= width <= most:
                rows, columns = (width, height) if is_turned else (height, width)
                depth = 128 if height // ctas + width <= 192 else 64
                yield Tiling(rows, columns, depth, ctas, is_turned=is_turned, steps_back=True)


def _estimate_step(tiling: Tiling, product: Product) -> float:
    """The microseconds that a CTA takes for each position along k."""
    (rows, columns, _, ctas), rates = tiling[:4], RATES[product.dtype]
    speeds = PRECISE_TILINGS.get(product.dtype)
    speed = speeds[tiling._replace(splits=1, is_balanced=False)] if speeds else 1
    multiplying = rows * columns / ctas / rates.products / speed
    # Rows to spare cost more than others, and `b` comes from memory once for all of its tiles.
    down = tw.cdiv(product.m, rows)
    left, right = rows + 1.1 * (rows - product.m / down), columns * (1 + 0.19 / down)
    loaded = left + right if ctas == 1 else left / 2 + 0.85 * right
    # Rows that straddle cache lines are fetched twice, but by only one CTA of a pair.
    if product.k % 64:
        loaded = max(loaded, 2 * (rows + columns) / ctas)
    loading = loaded / rates.loads
    return max(multiplying, loading) + 0.21 * min(multiplying, loading)


def estimate(gpu: Gpu, tiling: Tiling, product: Product) -> float:
    """The microseconds of the product, less those of a launch."""
    (batches, m, n, k), rates = product[:4], RATES[product.dtype]
    area, workers = tiling.rows * tiling.columns / tiling.ctas, gpu.multiprocessors
    count = tiling.count_ctas(batches, m, n) * tiling.splits
    steps = max(tw.cdiv(tw.cdiv(k, tiling.depth), tiling.splits), 1)
    step, waves = tiling.depth * _estimate_step(tiling, product), tw.cdiv(count, workers)
    if tiling.is_balanced:
        # A CTA stores up to two partial tiles, and the last to arrive at a tile reads all of its.
        share = max(tw.cdiv(count % workers * steps, workers), 1)
        working = (count // workers * steps + share) * step + waves * area / rates.results
        extra = BALANCING_MICROSECONDS + (6 + steps / share) * area / BALANCED_SUMS
    else:
        # A wave that leaves some of the GPU idle runs at a higher clock.
        working = (0.87 * waves + 0.13 * count / workers) * (steps * step + area / rates.results)
        extra = PAIR_MICROSECONDS * (tiling.ctas > 1)
        if tiling.splits > 1:
            extra += SPLIT_MICROSECONDS + tiling.splits * batches * m * n / rates.parts
    reading = batches * ((m + n) * k + m * n) / rates.memory
    # The two overlap, but not wholly where they are alike.
    return float((working**6.5 + reading**6.5) ** (1 / 6.5)) + extra


def _list_plans(gpu: Gpu, product: Product, may_balance: bool) -> Iterator[Tiling]:
    batches, m, n, k, dtype, along_k = product
    for tiling in PRECISE_TILINGS.get(dtype) or list_half_tilings(gpu, along_k):
        # Among many tiles, the estimate favours the odd widths too much.
        if tiling.rows in ODD_WIDTHS and m > 4 * tiling.rows:
            continue
        count = tiling.count_ctas(batches, m, n)
        # A short ring pays only if each multiprocessor gets two CTAs.
        if not tiling.stages or count >= 2 * gpu.multiprocessors:
            yield tiling
        if tiling.stages:
            continue
        room = gpu.multiprocessors * (3 if dtype in PRECISE_TILINGS else 1) // count
        most = min(room, k // (MIN_SPLIT_STEPS * tiling.depth))
        for splits in (x for x in SPLITS if x <= most):
            yield tiling._replace(splits=splits)
        if may_balance and tiling.ctas == 1 and not tiling.is_turned:
            yield tiling._replace(is_balanced=True, steps_back=False)


@functools.lru_cache(maxsize=1024)
def choose_plan(gpu: Gpu, product: Product, may_balance: bool = True) -> Tiling:
    """The tiling that ends first, for a product that is not empty."""
    plans = _list_plans(gpu, product, may_balance)
    return min(plans, key=lambda tiling: estimate(gpu, tiling, product))
