"""Copies operands whose rows are not whole 16-byte words, so that TMA can load them."""

import functools
from typing import Any

import tilewright as tw

from .._arrays import describe
from ._host import Gpu
from ._planning import HALF, Product, choose_plan, estimate

# The 16-bit elements of a word, and of a cache line.
WORD, LINE = 8, 64
ROWS = 32
# No asynchronous copy can load misaligned rows, so their product takes about this much longer.
MISALIGNED_SLOWDOWN = 3
COPY_MICROSECONDS = 4


def is_misaligned(x: Any) -> bool:
    """Whether neither the rows nor the columns of 16-bit matrices are runs of whole words."""
    inner, outer = sorted(describe("x", x).strides[-2:], key=abs)
    return min(x.shape[-2:]) > 1 and (inner != 1 or outer < 0 or outer % WORD != 0)


@functools.lru_cache(maxsize=1024)
def is_worth_realigning(gpu: Gpu, m: int, n: int, k: int, elements: int) -> bool:
    """Whether a product of 16-bit matrices gains more than a copy of one of them costs."""
    product = Product(1, m, n, k, "float16")
    gain = (MISALIGNED_SLOWDOWN - 1) * estimate(gpu, choose_plan(gpu, product), product)
    # There may be a copy of each.
    return gain > 2 * (2 * elements / HALF.memory + COPY_MICROSECONDS)


def _realign(x: tw.Array) -> Any:
    rows, columns = x.shape
    copy = tw.workspace((rows, tw.cdiv(columns, LINE) * LINE), x.dtype)
    for i, j in tw.grid(tw.cdiv(rows, ROWS), tw.cdiv(columns, LINE)):
        at = tw.span(i * ROWS, ROWS), tw.span(j * LINE, LINE)
        copy[at] = x[at]
    return copy[:, :columns]


@tw.kernel(group=8)
def multiply_realigned(
    a: tw.Array, b: tw.Array, c: tw.Array, COPIES: tw.Const, KERNEL: tw.Const, CONSTANTS: tw.Const
) -> None:
    """Runs another kernel of `c = a @ b`, on copies of those operands that `COPIES` marks."""
    KERNEL(_realign(a) if COPIES[0] else a, _realign(b) if COPIES[1] else b, c, *CONSTANTS)
